-- Parts that were detached before an ALTER come back with the table's columns, indexes and TTL.
CREATE TABLE t (k UInt8, a UInt8, n Nested(x UInt8), e Enum8('a' = 1), z Nullable(UInt8), day Date,
    INDEX i a TYPE minmax)
ENGINE = MergeTree PARTITION BY k ORDER BY k;
INSERT INTO t VALUES (1, 7, [1, 2], 'a', NULL, '2100-01-01'), (2, 255, [], 'a', 1, '2100-01-01'),
    (3, 0, [3], 'a', 2, '2100-01-01'), (4, 1, [], 'a', 3, '2100-01-01'), (4, 2, [], 'a', 4, '2001-01-01');
ALTER TABLE t DETACH PARTITION ALL;
ALTER TABLE t ADD COLUMN n.y Array(String);
ALTER TABLE t DROP INDEX i;
ALTER TABLE t MODIFY COLUMN a String, MODIFY COLUMN z Nullable(Float64), MODIFY COLUMN n.x Array(Int64);
ALTER TABLE t ADD INDEX j a TYPE set(0);
ALTER TABLE t ATTACH PARTITION 1;
ALTER TABLE t ATTACH PARTITION 2;
SELECT * FROM t ORDER BY k;
SELECT k FROM t WHERE a = '255';
ALTER TABLE t DELETE WHERE z IS NULL SETTINGS mutations_sync = 1;
ALTER TABLE t MODIFY COLUMN z Int16 DEFAULT 9, MODIFY COLUMN e Enum8('c' = 1);
ALTER TABLE t ATTACH PARTITION 3;
ALTER TABLE t MODIFY TTL day;
ALTER TABLE t ATTACH PARTITION 4;
OPTIMIZE TABLE t FINAL;
SELECT * FROM t ORDER BY k;

-- The columns of an engine that a mutation may write.
CREATE TABLE r (k UInt8, v UInt8, d UInt8) ENGINE = ReplacingMergeTree(v, d) ORDER BY k;
INSERT INTO r VALUES (1, 1, 0), (2, 1, 0), (3, 1, 1);
ALTER TABLE r UPDATE d = 1 - d WHERE k != 2 SETTINGS mutations_sync = 1;
SELECT * FROM r FINAL ORDER BY k;
ALTER TABLE r UPDATE v = 2 WHERE k = 2 SETTINGS mutations_sync = 1;
INSERT INTO r VALUES (2, 1, 1), (3, 1, 1);
SELECT * FROM r FINAL ORDER BY k;
ALTER TABLE r CLEAR COLUMN d;
CREATE TABLE s (k UInt8, a UInt8, b UInt8) ENGINE = SummingMergeTree((a, b)) ORDER BY k;
INSERT INTO s VALUES (1, 1, 1);
ALTER TABLE s CLEAR COLUMN a SETTINGS mutations_sync = 1;
ALTER TABLE s DROP COLUMN b;
SELECT * FROM s;
