CREATE TABLE m1 (a UInt8, b String) ENGINE = ReplacingMergeTree ORDER BY a;
CREATE TABLE m2 (a UInt32, c Nullable(Date), l UInt64 ALIAS a + 1) ENGINE = Log;
CREATE TABLE other (a UInt8) ENGINE = Memory;
CREATE VIEW m3 AS SELECT a, 'view' AS b FROM other;
INSERT INTO m1 VALUES (1, 'x'), (255, '');
INSERT INTO m1 VALUES (1, 'y');
INSERT INTO m2 VALUES (300, '2020-01-01'), (0, NULL);
INSERT INTO other VALUES (9);

SELECT a, b, c, _table, _database, toTypeName(a), toTypeName(_table) FROM merge('^m\\d') WHERE b != 'x' ORDER BY ALL;
SELECT a, l FROM merge(test, '^m2$') ORDER BY a;
SELECT count() FROM merge(REGEXP('^test$'), '^m2|other');
SELECT * FROM merge(currentDatabase(), '^m1$') FINAL ORDER BY a;

-- It matches its own name, casts to its own types, and gives defaults for what a table lacks.
CREATE TABLE mall (a UInt16, b String, missing Array(UInt8), twice UInt64 ALIAS a * 2) ENGINE = Merge(currentDatabase(), '^m');
SHOW CREATE TABLE mall;
SELECT *, twice FROM mall WHERE b != 'x' ORDER BY ALL;
SELECT _table, max(a) FROM mall GROUP BY _table ORDER BY _table;
SELECT a FROM mall WHERE _table = 'm2' AND a > 0;
SELECT DISTINCT a FROM mall WHERE a IN (1, 9, 300) AND _table != 'm3' ORDER BY a;
SELECT x.a, x._table FROM mall AS x JOIN other USING a;
CREATE TABLE m4 (a Int8) ENGINE = Memory;
INSERT INTO m4 VALUES (-1);
SELECT a FROM mall WHERE _table = 'm4';

CREATE TABLE inferred ENGINE = Merge(REGEXP('^test$'), '^m1$');
SHOW CREATE TABLE inferred;
SELECT *, _table FROM merge('^inferred$') FINAL ORDER BY a;
CREATE TABLE copied AS m1 ENGINE = Merge(test, '^nothing');
SELECT *, _table FROM copied;
SELECT count() FROM copied;
ALTER TABLE mall ADD COLUMN c Nullable(Date);
SELECT max(c) FROM mall;
SELECT a, b FROM mall FINAL ORDER BY a;

INSERT INTO mall (a) VALUES (1);
TRUNCATE TABLE mall;
SELECT * FROM merge('^nothing');
SELECT * FROM merge();
SELECT * FROM merge(missing, 'a');
CREATE TABLE bad (a UInt8) ENGINE = Merge('^m');
CREATE TABLE bad (a UInt8) ENGINE = Merge(test, '(');

-- The virtual columns of parts, also through a view with TO.
CREATE TABLE p1 (a UInt8) ENGINE = MergeTree PARTITION BY a % 2 ORDER BY a SAMPLE BY a;
CREATE TABLE p2 (a UInt8) ENGINE = Log;
INSERT INTO p2 VALUES (9);
CREATE MATERIALIZED VIEW shown TO p1 AS SELECT a FROM p2;
INSERT INTO p1 VALUES (1), (2), (200);
SELECT a, _partition_id, _part != '', _table FROM merge('^p[12]$') ORDER BY a;
SELECT a, _sample_factor FROM merge('^p1$') SAMPLE 0.5 ORDER BY a;
SELECT * FROM shown WHERE _partition_id = '0' AND _part LIKE '0%' ORDER BY a;
