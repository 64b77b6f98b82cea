-- An alias is visible in every clause, and wins over a column.
CREATE TABLE t (a UInt8, b UInt8) ENGINE = MergeTree ORDER BY a;
INSERT INTO t VALUES (1, 10), (2, 20), (3, 20);

SELECT a + 10 AS a FROM t WHERE a > 11 ORDER BY a;
SELECT a + 10 AS a FROM t WHERE t.a > 2;
SELECT c * 2, a + 1 AS c FROM t ORDER BY c DESC FORMAT TSVWithNames;
SELECT (a + 2 AS e) + 1, e FROM t ORDER BY a FORMAT TSVWithNames;
SELECT w FROM t WHERE (a * b AS w) > 10 ORDER BY w;
SELECT k, count() FROM t GROUP BY b + 1 AS k ORDER BY k;
SELECT b AS k, sum(a) AS total FROM t GROUP BY k HAVING total > 1;
SELECT sum(a) AS a, a + 1 FROM t FORMAT TSVWithNames;
SELECT 2 AS n FROM numbers(5) LIMIT n;
SELECT *, a + 1 AS a, t.a + 1 FROM t ORDER BY a FORMAT TSVWithNames;

-- Inside its own definition, an alias's name is the column.
SELECT a + 1 AS b, b + 1 AS a FROM t WHERE t.a = 1;
SELECT (a + 1 AS c) + 1 AS a, c FROM t WHERE t.a = 1;
SELECT 1 AS x, 1 AS x, (a AS y) + (t.a AS y) FROM t ORDER BY a;

WITH 2 AS n, n * n AS m SELECT m, a * m FROM t ORDER BY a FORMAT TSVWithNames;
WITH 2 AS n SELECT * FROM numbers(n);
WITH (1, 3) AS odd SELECT a FROM t WHERE a IN odd ORDER BY a;
WITH sum(a) AS total SELECT total FROM t;
WITH nosuch AS unused SELECT 1;
WITH 5 AS a SELECT a FROM t LIMIT 1;

-- A subquery sees the aliases around it, after its own columns.
WITH a + 1 AS z SELECT * FROM (SELECT z FROM t) ORDER BY 1;
WITH 5 AS a SELECT * FROM (SELECT a AS c FROM t) ORDER BY c;
SELECT x + 1 AS x FROM (SELECT a + 1 AS x FROM (SELECT a * 2 AS a FROM t)) ORDER BY x;

-- A branch that a constant rules out is not evaluated.
SELECT if(0, intDiv(1, 0), 2), CASE WHEN 1 THEN 3 ELSE intDiv(1, 0) END;
WITH 0 AS n SELECT n = 0 ? 0 : intDiv(10, n);
