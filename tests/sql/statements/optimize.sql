-- OPTIMIZE merges the parts of one partition, or of each.
CREATE TABLE t (d Date, kind UInt8, n UInt32) ENGINE = MergeTree PARTITION BY (toYYYYMM(d), kind) ORDER BY n;
INSERT INTO t VALUES ('2024-01-31', 1, 3), ('2024-02-01', 1, 3), ('2024-02-01', 2, 3);
INSERT INTO t VALUES ('2024-01-01', 1, 1), ('2024-02-02', 1, 1), ('2024-02-02', 2, 1);

OPTIMIZE TABLE t PARTITION (202401, 1) FINAL;
SELECT partition, partition_id, rows FROM system.parts
WHERE database = 'test' AND active AND partition_id = '202401-1';

OPTIMIZE TABLE t PARTITION ID '202402-2' FINAL;
SELECT partition, partition_id, rows FROM system.parts
WHERE database = 'test' AND active AND partition_id = '202402-2';

OPTIMIZE TABLE t FINAL;
SELECT partition_id, rows FROM system.parts WHERE database = 'test' AND active ORDER BY partition_id;
SELECT * FROM t ORDER BY ALL;

OPTIMIZE TABLE t;
OPTIMIZE TABLE t PARTITION (190001, 1);
OPTIMIZE TABLE t PARTITION 202401;
OPTIMIZE TABLE nosuch;
SYSTEM SYNC REPLICA t;

CREATE TABLE daily (d Date) ENGINE = MergeTree PARTITION BY d ORDER BY d;
INSERT INTO daily VALUES ('2024-01-31');
INSERT INTO daily VALUES ('2024-01-31');
OPTIMIZE TABLE daily PARTITION '2024-01-31' FINAL;
SELECT partition, partition_id, rows, min_block_number, max_block_number FROM system.parts
WHERE database = 'test' AND table = 'daily' AND active;
