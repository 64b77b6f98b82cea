-- The columns of a SELECT match by position, and are cast to the table's types.
CREATE TABLE t (id UInt32, s String, d Date, seven Int8 DEFAULT 7) ENGINE = MergeTree ORDER BY id;

INSERT INTO t SELECT number, number * 2 AS id, '2024-01-31', -1 FROM numbers(2);
INSERT INTO t (s, id) SELECT 'short', 2;
INSERT INTO t (id, s, seven) SELECT number, nullIf('x', 'x'), if(number = 3, NULL, 1) FROM numbers(3, 2);
INSERT INTO t (id, seven) SELECT 5, NULL;
INSERT INTO t SELECT * FROM t WHERE 0;
SELECT * FROM t ORDER BY id;

INSERT INTO t SELECT 1;
INSERT INTO t (id) SELECT 'text';
INSERT INTO t (id) SELECT intDiv(1, number - 2) FROM numbers(3);
SELECT count() FROM t;

-- A table may read itself: it sees the rows that it had at the start.
INSERT INTO t SELECT id + 10, s, d, seven FROM t;
SELECT count(), sum(id) FROM t;

-- Enough rows for several threads to read.
CREATE TABLE large (n UInt64, s String) ENGINE = MergeTree PARTITION BY n % 3 ORDER BY n;
INSERT INTO large SELECT number, toString(number % 1000) FROM numbers(300000);
SELECT count(), sum(n), uniqExact(s), max(s) FROM large;
SELECT s, count(), min(n) FROM large GROUP BY s ORDER BY s DESC LIMIT 2;
SELECT n FROM large ORDER BY n DESC LIMIT 2 OFFSET 100000;
SELECT count() FROM (SELECT DISTINCT s FROM large WHERE n % 2 = 0);
SELECT count() FROM (SELECT n FROM large WHERE n % 2 = 0 LIMIT 100000 OFFSET 70000);
SELECT sum(n) FROM (SELECT n FROM (SELECT n FROM large ORDER BY n DESC LIMIT 10) ORDER BY n LIMIT 3);
SELECT n FROM (SELECT n FROM large ORDER BY n DESC) WHERE n % 100000 = 1;

INSERT INTO large SELECT number, '' FROM numbers(3) SETTINGS max_partitions_per_insert_block = 2;
SELECT count() FROM large;

-- Text that does not parse is an error, and only a NULL stands for the default.
CREATE TABLE staging (a UInt8, v Nullable(String)) ENGINE = MergeTree ORDER BY a;
INSERT INTO staging VALUES (1, '12'), (2, NULL), (3, '7'), (4, 'n/a');
CREATE TABLE typed (a UInt8, i Int32 DEFAULT 5, d Date) ENGINE = MergeTree ORDER BY a;
INSERT INTO typed (a, i) SELECT a, v FROM staging;
INSERT INTO typed (a, d) SELECT a, v FROM staging WHERE a = 4;
INSERT INTO typed (a, i) SELECT a, v FROM staging WHERE a < 4;
INSERT INTO typed (a, i) SELECT 9, NULL;
SELECT * FROM typed ORDER BY a;
