CREATE TABLE t (a UInt8, b Nullable(Int32), s String, f Float64) ENGINE = MergeTree ORDER BY a;
INSERT INTO t VALUES (1, NULL, 'x', 0), (2, 5, 'X', -0.0), (3, 5, 'y', nan), (4, NULL, 'y', nan), (5, -1, '', 1.5);

SELECT b, count(), sum(a) FROM t GROUP BY b ORDER BY b;
SELECT s, b, count() FROM t GROUP BY (s, b) ORDER BY s, b;
SELECT count() FROM t GROUP BY f ORDER BY f;
SELECT a % 2 + 1, count() FROM t GROUP BY a % 2 ORDER BY 1;
SELECT LOWER(s), count() FROM t GROUP BY lower(t.s) ORDER BY 1;
SELECT b IS NULL, max(a) FROM t GROUP BY isNull(b) ORDER BY 1;
SELECT a % 2, s, count() FROM t GROUP BY 1, 2, 1 ORDER BY 1, 2;
SELECT count(), s FROM t GROUP BY -1 ORDER BY s;
SELECT a % 2 + count(), s, 5 FROM t GROUP BY ALL ORDER BY ALL;
SELECT s FROM t GROUP BY s ORDER BY sum(a) DESC, s;
SELECT s, sum(a) + a FROM t GROUP BY s, a ORDER BY a;
SELECT toTypeName(b), count() FROM t;

SELECT s FROM t GROUP BY s HAVING count() > 1;
SELECT b FROM t GROUP BY b HAVING b ORDER BY b;
SELECT 1 FROM t HAVING count() > 1;
SELECT count() FROM t HAVING count() > 100;
SELECT a FROM t HAVING a > 3 ORDER BY a;

-- Without GROUP BY there is one row even for no input; with it, even by a constant, there is none.
SELECT count(), sum(a), min(s), max(b), avg(a) FROM t WHERE a > 100;
SELECT count(), 'k' FROM t WHERE a > 100 GROUP BY 2;
SELECT count(), 'k' FROM t GROUP BY 2;
SELECT count(), 5 FROM t WHERE a > 100 GROUP BY ALL;
SELECT count() FROM t GROUP BY NULL;
SELECT count() FROM t GROUP BY a + NULL;
SELECT count(), sum(1), sum(NULL);
SELECT sum(NULL) FROM t;
SELECT count() WHERE 0;

SELECT count(DISTINCT s), count(DISTINCT b), sum(DISTINCT b), count(b) FROM t;
SELECT DISTINCT b FROM t ORDER BY b;
SELECT DISTINCT b, b, 1 FROM t ORDER BY -b LIMIT 2;
SELECT DISTINCT 'one' FROM t;
SELECT DISTINCT 'none' FROM t WHERE a > 100;
SELECT DISTINCT count() FROM t GROUP BY s ORDER BY 1;
SELECT DISTINCT a > 2 FROM t ORDER BY a DESC;

SELECT count() FROM (SELECT * FROM t);
SELECT count() FROM (SELECT DISTINCT s, b FROM t);
SELECT count() FROM (SELECT s, sum(a) FROM t GROUP BY s);
SELECT 7 FROM (SELECT sum(a) FROM t);
SELECT n, count() FROM (SELECT s, count() AS n FROM t GROUP BY s) GROUP BY n ORDER BY n;
SELECT number % 3 AS k, count(), sum(number) FROM numbers(100000) GROUP BY k ORDER BY k;

-- DISTINCT stops at its LIMIT, even on an endless table.
SELECT count() FROM (SELECT DISTINCT number % 3 FROM system.numbers LIMIT 3) SETTINGS max_execution_time = 20;
SELECT count() FROM (SELECT DISTINCT intDiv(number, 20000) FROM numbers(200000) LIMIT 4 OFFSET 3);
SELECT count() FROM (SELECT * FROM (SELECT DISTINCT intDiv(number, 20000) AS x FROM numbers(200000)) WHERE x > 6 LIMIT 2);
