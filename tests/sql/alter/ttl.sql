-- Rows, conditions and columns. The time 0 means never.
CREATE TABLE t (k UInt8, d DateTime, x UInt8 DEFAULT 7 TTL d + INTERVAL 1 DAY, s Nullable(String) TTL d, keep DateTime, flag Nullable(UInt8))
ENGINE = MergeTree PARTITION BY k % 2 ORDER BY k TTL keep DELETE, d + 1 DELETE WHERE flag, d TO VOLUME IF EXISTS 'none';
SELECT extract(engine_full, 'TTL (.*) SETTINGS') FROM system.tables WHERE database = 'test' AND table = 't';
DESCRIBE t;
INSERT INTO t VALUES (1, '2000-01-01', 1, 'a', 0, 0), (2, '2100-01-01', 1, 'b', 0, 1), (3, '2000-01-01', 1, 'c', 0, 1), (4, '2000-01-01', 1, 'd', '2100-01-01', NULL), (5, '2100-01-01', 1, 'e', 1, 0), (6, 0, 1, 'f', 0, 0);
OPTIMIZE TABLE t FINAL;
SELECT * FROM t ORDER BY k;
SELECT partition, delete_ttl_info_min FROM system.parts WHERE database = 'test' AND table = 't' AND active ORDER BY partition;
CREATE TABLE copy AS t;
SELECT extract(engine_full, 'TTL (.*) SETTINGS') FROM system.tables WHERE database = 'test' AND table = 'copy';

-- Every type of time, before 1970 and beyond the range of its type.
CREATE TABLE kinds (k UInt8, a Date, b Date32, c DateTime('Asia/Tokyo'), e DateTime64(3)) ENGINE = MergeTree ORDER BY k
TTL a + INTERVAL 100 YEAR WHERE k = 1, b WHERE k = 2, addYears(c, 100) WHERE k = 3, e WHERE k = 4, c + 3000000000 WHERE k = 5, a + INTERVAL 1 HOUR WHERE k = 6, a WHERE k = 7, c - INTERVAL 40 YEAR WHERE k = 8;
INSERT INTO kinds SELECT number, '2100-01-01', '2200-01-01', '2020-01-01', '2200-01-01' FROM numbers(1, 7);
INSERT INTO kinds VALUES (2, 0, '1950-01-01', 0, 0), (4, 0, 0, 0, '1950-01-01 00:00:00.5'), (6, '2001-01-01', 0, 0, 0), (7, '2001-01-01', 0, 0, 0), (7, 0, 0, 0, 0), (8, 0, 0, '2001-01-01', 0);
OPTIMIZE TABLE kinds FINAL;
SELECT k, a FROM kinds ORDER BY k, a;

-- Composite columns, in a wide part, with a key that is computed.
CREATE TABLE nest (k UInt8, d Date, n Nested(a UInt8, b String) TTL d, m Map(String, UInt8) TTL d, l LowCardinality(String) DEFAULT toString(k) TTL d)
ENGINE = MergeTree ORDER BY -k SETTINGS min_bytes_for_wide_part = 0, index_granularity = 2;
INSERT INTO nest SELECT number, if(number % 3, '2000-01-01', '2100-01-01'), [1], ['x'], map('a', 1), 'l' FROM numbers(7);
OPTIMIZE TABLE nest FINAL;
SELECT * FROM nest WHERE -k > -5 ORDER BY k;

-- What is MATERIALIZED from an expired value follows it, unless it is a key.
CREATE TABLE follow (d DateTime, x UInt8 TTL d, y UInt8 MATERIALIZED x + 1, z UInt8 MATERIALIZED y + 1, k UInt8 MATERIALIZED x) ENGINE = MergeTree ORDER BY k;
INSERT INTO follow VALUES ('2000-01-01', 5), ('2100-01-01', 3);
OPTIMIZE TABLE follow FINAL;
SELECT *, y, z, k FROM follow ORDER BY k;

-- The engine's rule comes first.
CREATE TABLE newest (k UInt8, v UInt8, d Date) ENGINE = ReplacingMergeTree(v) ORDER BY k TTL d;
INSERT INTO newest SETTINGS optimize_on_insert = 0 VALUES (1, 1, '2100-01-01'), (2, 1, '2000-01-01'), (1, 2, '2000-01-01'), (2, 2, '2100-01-01');
OPTIMIZE TABLE newest FINAL;
SELECT * FROM newest;
CREATE TABLE sums (k UInt8, n UInt32, d Date) ENGINE = SummingMergeTree ORDER BY k TTL d WHERE n < 5;
INSERT INTO sums SETTINGS optimize_on_insert = 0 VALUES (1, 3, '2000-01-01'), (2, 3, '2000-01-01'), (1, 3, '2000-01-01');
OPTIMIZE TABLE sums FINAL;
SELECT * FROM sums;

-- ALTER, in a small and in a wide part.
CREATE TABLE m (k UInt8, d DateTime, x UInt8, y UInt8 MATERIALIZED x + 1) ENGINE = MergeTree PARTITION BY k > 4 ORDER BY k;
INSERT INTO m VALUES (1, '2000-01-01', 1), (2, '2100-01-01', 2), (3, '2100-01-01', 3);
ALTER TABLE m MODIFY SETTING min_bytes_for_wide_part = 0, merge_with_ttl_timeout = 60, ttl_only_drop_parts = 0;
INSERT INTO m VALUES (5, '2000-01-01', 5), (6, '2100-01-01', 6), (7, '2100-01-01', 7);
ALTER TABLE m REMOVE TTL;
ALTER TABLE m MODIFY COLUMN x REMOVE TTL;
ALTER TABLE m MATERIALIZE TTL;
ALTER TABLE m MODIFY COLUMN x TTL d + 1 SETTINGS mutations_sync = 2;
SELECT *, y FROM m ORDER BY k;
ALTER TABLE m MODIFY COLUMN x UInt16;
ALTER TABLE m MODIFY TTL d + 1 SETTINGS materialize_ttl_after_modify = 0;
SELECT count() FROM m;
ALTER TABLE m MATERIALIZE TTL SETTINGS mutations_sync = 2;
SELECT * FROM m ORDER BY k;
ALTER TABLE m DROP COLUMN d;
ALTER TABLE m MODIFY COLUMN d String;
ALTER TABLE m RENAME COLUMN d TO e;
DESCRIBE m;
SELECT DISTINCT delete_ttl_info_min, delete_ttl_info_max FROM system.parts WHERE database = 'test' AND table = 'm' AND active;
ALTER TABLE m UPDATE e = '2000-01-01' WHERE k IN (2, 6) SETTINGS mutations_sync = 2;
ALTER TABLE m UPDATE e = '2101-01-01' WHERE 1 SETTINGS mutations_sync = 2;
SELECT * FROM m ORDER BY k;
SELECT DISTINCT delete_ttl_info_min FROM system.parts WHERE database = 'test' AND table = 'm' AND active;
ALTER TABLE m REMOVE TTL;
ALTER TABLE m MODIFY COLUMN x REMOVE TTL;
INSERT INTO m VALUES (1, '2000-01-01', 1), (5, '2000-01-01', 1);
OPTIMIZE TABLE m FINAL;
SELECT * FROM m ORDER BY k;
ALTER TABLE m MODIFY TTL e - INTERVAL 90 YEAR WHERE k > 4 SETTINGS mutations_sync = 2;
SELECT * FROM m ORDER BY k;

-- Stopped.
CREATE TABLE stopped (d Date) ENGINE = MergeTree ORDER BY () TTL d;
SYSTEM STOP TTL MERGES stopped;
INSERT INTO stopped VALUES ('2000-01-01');
OPTIMIZE TABLE stopped FINAL;
SELECT * FROM stopped;
SYSTEM START TTL MERGES stopped;
OPTIMIZE TABLE stopped FINAL;
SELECT count() FROM stopped;

-- Refused.
CREATE TABLE bad (d Nullable(DateTime)) ENGINE = MergeTree ORDER BY () TTL d;
CREATE TABLE bad (d UInt32) ENGINE = MergeTree ORDER BY () TTL d;
CREATE TABLE bad (d Date) ENGINE = MergeTree ORDER BY () TTL now();
CREATE TABLE bad (d Date) ENGINE = MergeTree ORDER BY () TTL d + rand();
CREATE TABLE bad (d Date) ENGINE = MergeTree ORDER BY () TTL d, d + 1;
CREATE TABLE bad (d Date) ENGINE = MergeTree ORDER BY () TTL z;
CREATE TABLE bad (d Date, k UInt8 TTL d) ENGINE = MergeTree ORDER BY k;
CREATE TABLE bad (d Date TTL d) ENGINE = MergeTree ORDER BY () PARTITION BY d;
CREATE TABLE bad (d Date, v Int8 ALIAS 1 TTL d) ENGINE = MergeTree ORDER BY ();
CREATE TABLE bad (d Date, v Date ALIAS d + 1) ENGINE = MergeTree ORDER BY () TTL v;
CREATE TABLE bad (d Date TTL d) ENGINE = Memory;
CREATE TABLE bad (d Date) ENGINE = Memory TTL d;
CREATE TABLE bad (d Date) ENGINE = MergeTree ORDER BY () TTL d TO DISK 'x';
CREATE TABLE bad (d Date) ENGINE = MergeTree ORDER BY () TTL d TO VOLUME 'x';
CREATE TABLE bad (d Date) ENGINE = MergeTree ORDER BY () SETTINGS storage_policy = 'x';
ALTER TABLE m MOVE PART 'all_9_9_9' TO DISK 'default';
ALTER TABLE m MOVE PARTITION 1 TO DISK 'x';
ALTER TABLE m MOVE PARTITION 1 TO VOLUME 'x';

-- A mutation that only drops parts.
CREATE TABLE whole (k UInt8, d Date) ENGINE = MergeTree PARTITION BY k > 2 ORDER BY k SETTINGS ttl_only_drop_parts = 1;
INSERT INTO whole VALUES (1, '2000-01-01'), (2, '2100-01-01'), (3, '2000-01-01');
ALTER TABLE whole MODIFY TTL d SETTINGS mutations_sync = 2;
SELECT k FROM whole ORDER BY k;
OPTIMIZE TABLE whole FINAL;
SELECT k FROM whole ORDER BY k;

-- Indexes follow the values that expire.
CREATE TABLE indexed (k UInt8, d Date, s String DEFAULT 'gone' TTL d, INDEX i s TYPE bloom_filter, INDEX j d TYPE minmax) ENGINE = MergeTree ORDER BY k SETTINGS index_granularity = 1, min_bytes_for_wide_part = 0;
INSERT INTO indexed VALUES (1, '2100-01-01', 'a'), (2, '2100-01-01', 'b');
ALTER TABLE indexed UPDATE d = '2000-01-01' WHERE k = 1 SETTINGS mutations_sync = 2;
SELECT k FROM indexed WHERE s = 'gone' AND d < '2001-01-01';
