CREATE TABLE s (a UInt32, b Nullable(String), d UInt8 DEFAULT 3, m UInt64 MATERIALIZED a * 2, l UInt64 ALIAS a + 1) ENGINE = MergeTree ORDER BY a;
CREATE TABLE names (a UInt32, name String) ENGINE = Memory;
INSERT INTO names VALUES (3, 'three'), (4, 'four');
INSERT INTO s (a) VALUES (1), (2);

-- Columns match by name, are converted, and get the target's defaults. Two views share a target.
CREATE TABLE t (n Int64, a String, b String DEFAULT 'none', twice Int64 MATERIALIZED n * 2, rest Array(UInt8)) ENGINE = MergeTree ORDER BY n;
CREATE MATERIALIZED VIEW first TO t AS SELECT a, m + l + d AS n FROM s;
CREATE MATERIALIZED VIEW IF NOT EXISTS second TO t AS SELECT -a AS n, ifNull(b, 'null') AS b FROM s WHERE a > 3;
CREATE MATERIALIZED VIEW IF NOT EXISTS second TO t AS SELECT 0 AS n FROM s;
CREATE MATERIALIZED VIEW second TO t AS SELECT 0 AS n FROM s;
-- Each mention of the source is the inserted rows. Other tables are whole.
CREATE MATERIALIZED VIEW joined ENGINE = Memory AS SELECT s.a AS a, name, (SELECT count() FROM s) AS rows, a IN (SELECT a FROM names) AS known FROM s LEFT JOIN names ON s.a = names.a;
CREATE MATERIALIZED VIEW pairs ENGINE = Log AS SELECT x.a AS x, y.a AS y FROM s AS x CROSS JOIN s AS y WHERE x < y;
CREATE MATERIALIZED VIEW nested (k UInt8, z String DEFAULT 'z') ENGINE = TinyLog AS WITH q AS (SELECT a FROM (SELECT * FROM s)) SELECT arrayJoin([a, a + 10]) AS k FROM q;
CREATE MATERIALIZED VIEW united ORDER BY a AS SELECT a FROM (SELECT a FROM s UNION ALL SELECT a + 100 FROM s);
CREATE MATERIALIZED VIEW nothing ENGINE = MergeTree ORDER BY a AS SELECT a FROM s WHERE a > 1000;
INSERT INTO s (a, b) VALUES (3, ''), (4, NULL), (5, 'x');
SELECT *, twice FROM t ORDER BY n;
SELECT * FROM joined ORDER BY a;
SELECT * FROM pairs ORDER BY ALL;
SELECT * FROM nested ORDER BY k;
SELECT * FROM united ORDER BY a;
SELECT count() FROM nothing;
INSERT INTO nothing VALUES (8);
SELECT * FROM nothing;

-- A Null source, a Null in the middle, and an insert into a view with TO.
CREATE TABLE raw (line String) ENGINE = Null;
CREATE TABLE words (word String) ENGINE = Null;
CREATE TABLE counts (word String, n UInt64) ENGINE = SummingMergeTree ORDER BY word;
CREATE MATERIALIZED VIEW split TO words AS SELECT arrayJoin(splitByChar(' ', line)) AS word FROM raw;
CREATE MATERIALIZED VIEW counted TO counts AS SELECT word, count() AS n FROM words GROUP BY word;
INSERT INTO raw VALUES ('a b a'), ('');
INSERT INTO raw VALUES ('a b a'), ('');
INSERT INTO counted VALUES ('c', 7);
SELECT * FROM counts FINAL ORDER BY word;

ALTER TABLE counted MODIFY QUERY SELECT upper(word) AS word, 10::UInt64 AS n FROM words;
ALTER TABLE nothing MODIFY QUERY SELECT a + 1 AS a FROM s;
ALTER TABLE counted MODIFY COMMENT 'shouts';
INSERT INTO words VALUES ('a');
INSERT INTO s (a) VALUES (6);
SELECT * FROM counted FINAL ORDER BY word;
SELECT * FROM nothing ORDER BY a;
ALTER TABLE s DROP COLUMN d;
ALTER TABLE s ADD COLUMN unused UInt8;
ALTER TABLE s DROP COLUMN unused;
ALTER TABLE counted ADD COLUMN k UInt8;
CREATE OR REPLACE MATERIALIZED VIEW split TO words AS SELECT line AS word FROM raw;
INSERT INTO raw VALUES ('x y');
SELECT * FROM counts WHERE word LIKE 'X%';

CREATE MATERIALIZED VIEW bad TO t ENGINE = Memory AS SELECT a FROM s;
CREATE MATERIALIZED VIEW bad TO missing AS SELECT a FROM s;
CREATE MATERIALIZED VIEW bad TO t AS SELECT a FROM missing;
CREATE MATERIALIZED VIEW bad TO t AS SELECT a, 1 AS extra FROM s;
CREATE MATERIALIZED VIEW bad TO t AS SELECT a AS twice FROM s;
CREATE MATERIALIZED VIEW bad (a UInt8) ENGINE = Memory AS SELECT a, b FROM s;
CREATE MATERIALIZED VIEW bad TO t AS SELECT missing AS a FROM s;
CREATE MATERIALIZED VIEW bad TO t AS SELECT number AS a FROM numbers(3);
CREATE TABLE bad AS first;
EXISTS TABLE bad;

-- A NULL for a column that cannot hold one fails an insert, and is the default in POPULATE.
CREATE TABLE maybe (n Nullable(UInt8)) ENGINE = Memory;
INSERT INTO maybe VALUES (NULL);
CREATE MATERIALIZED VIEW surely (n UInt8 DEFAULT 7) ENGINE = Log POPULATE AS SELECT n FROM maybe;
INSERT INTO maybe VALUES (1);
INSERT INTO maybe VALUES (2), (NULL);
SELECT n FROM surely ORDER BY n;
