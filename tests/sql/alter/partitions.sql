CREATE TABLE t (p UInt8, k UInt32, v Nullable(String)) ENGINE = MergeTree PARTITION BY p ORDER BY k;
SYSTEM STOP MERGES t;
INSERT INTO t VALUES (1, 1, 'a'), (2, 2, NULL);
INSERT INTO t VALUES (1, 3, ''), (3, 2, 'b');
OPTIMIZE TABLE t FINAL;
CHECK TABLE t PARTITION 2 FORMAT TSVWithNamesAndTypes;
CHECK TABLE t PART '1_3_3_0';
CHECK TABLE t PARTITION 9;
CHECK TABLE t SETTINGS check_query_single_value_result = 1 FORMAT TSVWithNamesAndTypes;
CHECK TABLE t PART '1_9_9_0';
CHECK TABLE t PART 'x';
CHECK TABLE t PARTITION ALL;

-- What names nothing.
ALTER TABLE t DROP PART '1_9_9_0';
ALTER TABLE t DETACH PART '1_9_9_0';
ALTER TABLE t DROP PART '../x';
ALTER TABLE t ATTACH PART '9_1_1_0';
ALTER TABLE t ATTACH PART '../x';
ALTER TABLE t DROP PARTITION ID 'x/../y';
ALTER TABLE t DROP PARTITION tuple();
ALTER TABLE t DROP PARTITION 9, DETACH PARTITION '9', ATTACH PARTITION tuple(9), DROP PARTITION ID 'all';

ALTER TABLE t DETACH PARTITION 1;
SELECT table, partition_id, name, reason, min_block_number, max_block_number, level, bytes_on_disk > 0
FROM system.detached_parts WHERE database = 'test' ORDER BY name FORMAT TSVWithNamesAndTypes;
SELECT * FROM t ORDER BY ALL;
ALTER TABLE t ATTACH PARTITION ID '1';
ALTER TABLE t DETACH PART '1_5_5_0';
ALTER TABLE t DROP PART '1_6_6_0';
ALTER TABLE t ATTACH PART '1_5_5_0';
SELECT name, rows FROM system.parts WHERE database = 'test' AND active ORDER BY name;
ALTER TABLE t DETACH PARTITION ALL;
SELECT count() FROM t;
ALTER TABLE t DROP DETACHED PARTITION 3;
ALTER TABLE t DROP DETACHED PART '3_9_9_0' SETTINGS allow_drop_detached = 1;
ALTER TABLE t DROP DETACHED PART '..' SETTINGS allow_drop_detached = 1;
ALTER TABLE t DROP DETACHED PART '../detached' SETTINGS allow_drop_detached = 1;
ALTER TABLE t DROP DETACHED PARTITION 3 SETTINGS allow_drop_detached = 1;
ALTER TABLE t ATTACH PARTITION ALL;
SELECT * FROM t ORDER BY ALL;

-- Between tables.
CREATE TABLE u (v Nullable(String) CODEC(ZSTD), k UInt32, p UInt8) ENGINE = MergeTree PARTITION BY p ORDER BY k
SETTINGS index_granularity = 3, min_bytes_for_wide_part = 0;
INSERT INTO u VALUES ('own', 7, 1), ('own', 8, 2), ('own', 9, 4);
ALTER TABLE u ATTACH PARTITION 1 FROM t;
ALTER TABLE u REPLACE PARTITION 2 FROM t;
SELECT * FROM u ORDER BY k;
ALTER TABLE u REPLACE PARTITION 4 FROM t;
ALTER TABLE u REPLACE PARTITION ALL FROM t;
ALTER TABLE u REPLACE PARTITION 4 FROM t SETTINGS allow_replace_partition_from_empty_source = 1;
ALTER TABLE u REPLACE PARTITION 1 FROM u;
ALTER TABLE u ATTACH PARTITION 2 FROM u;
CREATE TABLE twin AS u;
ALTER TABLE twin ATTACH PARTITION ALL FROM u;
ALTER TABLE u DROP PARTITION ALL;
SELECT * FROM twin ORDER BY k;
CHECK TABLE twin SETTINGS check_query_single_value_result = 1;
ALTER TABLE twin MOVE PARTITION 1 TO TABLE u;
ALTER TABLE u MOVE PARTITION 1 TO TABLE u, MOVE PARTITION 9 TO TABLE twin;
CREATE TABLE plain AS t;
ALTER TABLE twin MOVE PARTITION 2 TO TABLE plain;
SELECT (SELECT count() FROM twin), (SELECT sum(k) FROM u), (SELECT groupArray((p, k, v)) FROM plain);
CREATE TABLE typed (p UInt8, k UInt32, v String) ENGINE = MergeTree PARTITION BY p ORDER BY k;
ALTER TABLE typed ATTACH PARTITION 1 FROM t;
ALTER TABLE t MOVE PARTITION 1 TO TABLE typed;
CREATE TABLE ordered (p UInt8, k UInt32, v Nullable(String)) ENGINE = MergeTree PARTITION BY p ORDER BY (p, k);
ALTER TABLE ordered REPLACE PARTITION 1 FROM t;
CREATE TABLE m (p UInt8, k UInt32, v Nullable(String)) ENGINE = Memory;
ALTER TABLE t ATTACH PARTITION 1 FROM m;
ALTER TABLE m DROP PARTITION 1;
CHECK TABLE m;
SYSTEM STOP MERGES m;

-- The parts that a merge has replaced.
SYSTEM START MERGES t;
CREATE TABLE d (day Date, at DateTime('UTC'), n UInt8) ENGINE = MergeTree PARTITION BY toYYYYMM(day) ORDER BY n;
INSERT INTO d VALUES ('2024-02-03', 1, 1), ('2024-02-29', 2, 2);
OPTIMIZE TABLE d FINAL;
SELECT name, active, rows, min_date, max_date, toUInt32(max_time), data_version, remove_time > 0
FROM system.parts WHERE database = 'test' AND table = 'd' ORDER BY name;
SELECT name, column, type, column_position FROM system.parts_columns
WHERE database = 'test' AND table = 'd' AND active ORDER BY column_position;
SELECT database, table, elapsed, progress, num_parts, source_part_names, result_part_name, is_mutation, rows_read
FROM system.merges WHERE 0 FORMAT TSVWithNamesAndTypes;

-- A part leaves with the table's present columns.
CREATE TABLE whole (k UInt8, a UInt8) ENGINE = MergeTree ORDER BY k;
INSERT INTO whole VALUES (1, 2);
ALTER TABLE whole RENAME COLUMN a TO b;
ALTER TABLE whole ADD COLUMN c UInt8 DEFAULT b + 1;
ALTER TABLE whole DETACH PARTITION tuple();
ALTER TABLE whole ATTACH PARTITION tuple();
SELECT * FROM whole;

DETACH TABLE t;
SELECT * FROM t;
SELECT table, is_permanently FROM system.detached_tables WHERE database = 'test';
CREATE TABLE t (a UInt8) ENGINE = Memory;
CREATE OR REPLACE TABLE t (a UInt8) ENGINE = Memory;
CREATE TABLE IF NOT EXISTS t (a UInt8) ENGINE = Memory;
RENAME TABLE m TO t;
DROP TABLE t;
DETACH TABLE t;
DETACH TABLE IF EXISTS t;
ATTACH TABLE t;
ATTACH TABLE t;
ATTACH TABLE IF NOT EXISTS t;
ATTACH TABLE nothing;
SELECT * FROM t ORDER BY ALL;
DETACH TABLE u PERMANENTLY SYNC;
SELECT table, is_permanently FROM system.detached_tables WHERE database = 'test';
