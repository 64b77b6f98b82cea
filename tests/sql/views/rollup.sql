-- The usual case: an hourly rollup of an event table.
CREATE TABLE download (when DateTime, userid UInt32, bytes UInt64) ENGINE = MergeTree PARTITION BY toYYYYMM(when) ORDER BY (userid, when);
INSERT INTO download SELECT toDateTime('2020-01-31 22:00:00') + number * 37, number % 3, number * 1000003 % 9973 FROM numbers(400);

CREATE MATERIALIZED VIEW own ENGINE = SummingMergeTree PARTITION BY toYYYYMM(hour) ORDER BY (userid, hour) POPULATE
AS SELECT toStartOfHour(when) AS hour, userid, count() AS downloads, sum(bytes) AS bytes FROM download GROUP BY userid, hour;
CREATE TABLE download_hour (hour DateTime, userid UInt32, downloads UInt32, bytes UInt64) ENGINE = SummingMergeTree ORDER BY (userid, hour);
CREATE MATERIALIZED VIEW to_hour TO download_hour
AS SELECT sum(bytes) AS bytes, toStartOfHour(when) AS hour, count() AS downloads, userid FROM download GROUP BY userid, hour;
-- A chain, into aggregate states.
CREATE TABLE download_day (day Date, users AggregateFunction(uniq, UInt32), bytes SimpleAggregateFunction(sum, UInt64)) ENGINE = AggregatingMergeTree ORDER BY day;
CREATE MATERIALIZED VIEW to_day TO download_day
AS SELECT toDate(hour) AS day, uniqState(userid) AS users, sum(bytes) AS bytes FROM download_hour GROUP BY day;

INSERT INTO download VALUES ('2020-01-31 23:59:59', 0, 5), ('2020-02-01 00:00:00', 0, 7), ('2020-02-01 00:00:00', 9, 0);
INSERT INTO download SELECT toDateTime('2020-01-31 23:00:00') + number * 11, number % 2, number FROM numbers(700);
INSERT INTO download SELECT * FROM download WHERE 0;
SELECT toStartOfHour(when) AS hour, userid, count(), sum(bytes) FROM download GROUP BY ALL ORDER BY ALL;
SELECT hour, userid, sum(downloads), sum(bytes) AS bytes FROM own GROUP BY hour, userid ORDER BY hour, userid;
SELECT * FROM to_hour FINAL ORDER BY hour, userid FORMAT TSVWithNamesAndTypes;
SELECT day, uniqMerge(users), sum(bytes) FROM download_day GROUP BY day ORDER BY day;
OPTIMIZE TABLE own FINAL;
SELECT * FROM own WHERE userid = 0 ORDER BY hour;
OPTIMIZE TABLE to_hour;
ALTER TABLE to_hour DELETE WHERE 1;

SELECT name, engine, arraySort(dependencies_table), dependencies_database FROM system.tables WHERE database = 'test' AND name NOT LIKE '.%' ORDER BY name;
SELECT target_database, target_table, create_table_query, as_select FROM system.tables WHERE database = 'test' AND name = 'to_day';
SELECT table_name, table_type FROM information_schema.tables WHERE table_schema = 'test' AND table_name NOT LIKE '.%' ORDER BY 1;
DESCRIBE own;
EXISTS VIEW own;

TRUNCATE TABLE own;
TRUNCATE TABLE to_hour;
RENAME TABLE own TO renamed;
DROP VIEW to_day;
INSERT INTO download VALUES ('2021-01-01 01:02:03', 4, 18446744073709551615);
SELECT * FROM renamed;
SELECT (SELECT sum(downloads) FROM download_hour), (SELECT max(day) FROM download_day);
DROP TABLE renamed;
INSERT INTO download VALUES ('2021-01-01 01:02:03', 4, 1);
SELECT count() FROM download;
