-- A table large enough to be read on several threads gives the same answers, whatever stands on the scan.
CREATE TABLE t (id UInt32, g UInt8, f Float64, n Nullable(Int32), s String, d Date, ts DateTime, nf Nullable(Float32), b Bool)
ENGINE = MergeTree PARTITION BY toYYYYMM(d) ORDER BY (g, id);
INSERT INTO t SELECT number, number % 7, multiIf(number % 11 = 0, nan, number % 13 = 0, -0., number % 5 / 2),
    if(number % 3 = 0, NULL, number % 17 - 8), concat('string number ', toString(number % 100)),
    toDate('2024-01-01') + number % 90, toDateTime('2024-01-01 00:00:00') + number * 60,
    if(number % 4 = 0, NULL, number % 3), number % 2
FROM numbers(200000);
CREATE TABLE e (a UInt8, s String, n Nullable(Int8)) ENGINE = MergeTree ORDER BY a;

SELECT count(), count(n), sum(n), min(s), max(d), round(avg(id), 3) FROM t;
SELECT count(), sum(a), min(s), max(n), avg(a), any(s), uniq(a) FROM e;
SELECT a, count() FROM e GROUP BY a;
SELECT count() FROM e WHERE a = 1 HAVING count() > 0;
SELECT count() + 1, count() FROM t;
SELECT count(), 1 FROM t LIMIT 1;
SELECT count() FROM t WHERE g = 3;
SELECT count() FROM t WHERE 0;
SELECT count() FROM t WHERE NULL;
SELECT count() FROM t WHERE n;
SELECT count(n), count(id), count(1), count(NULL) FROM t;
SELECT count(NULL) FROM t;
SELECT count(n) FROM t;
SELECT min(id) FROM t;
SELECT f, count() FROM t GROUP BY f ORDER BY f, 2;
SELECT DISTINCT nf FROM t ORDER BY nf DESC;
SELECT DISTINCT b, n IS NULL FROM t ORDER BY ALL;
SELECT n, count() c FROM t GROUP BY n ORDER BY c DESC, n NULLS FIRST LIMIT 3 OFFSET 1;
SELECT s, g, count() FROM t WHERE g = 2 GROUP BY s, g ORDER BY s LIMIT 2;
SELECT g, count() FROM t WHERE g = 2 GROUP BY g;
SELECT id FROM t WHERE g = 2 ORDER BY g, id LIMIT 2;
SELECT * FROM t ORDER BY f DESC, id LIMIT 2;
SELECT * FROM t ORDER BY s DESC, n, id LIMIT 2 FORMAT JSONEachRow;
SELECT count() FROM (SELECT * FROM t LIMIT 5);
SELECT count() FROM (SELECT * FROM t LIMIT 10 OFFSET 199995);
SELECT count() FROM (SELECT * FROM t OFFSET 7);
SELECT count() FROM (SELECT 1 FROM t WHERE id % 2 LIMIT 7);
SELECT count() FROM (SELECT g FROM t GROUP BY g);
SELECT count() FROM (SELECT count() FROM e);
SELECT count() FROM (SELECT id FROM t GROUP BY id LIMIT 150000);
SELECT g, sum(c) FROM (SELECT g, s, count() c FROM t GROUP BY g, s ORDER BY g) GROUP BY g ORDER BY g;
SELECT g, count() FROM (SELECT g FROM t ORDER BY g DESC LIMIT 50000) GROUP BY g ORDER BY g;
SELECT id FROM (SELECT id FROM t ORDER BY id LIMIT 10 OFFSET 5) LIMIT 2 OFFSET 3;
SELECT id FROM (SELECT id FROM t ORDER BY id LIMIT 10) WHERE id > 7 LIMIT 5;
SELECT id FROM (SELECT id FROM t ORDER BY id LIMIT 3) ORDER BY id DESC;
SELECT 1 FROM t LIMIT 2;
SELECT 'x' FROM t ORDER BY id LIMIT 2;
SELECT 1 FROM t GROUP BY g;
SELECT 5 AS k, count() FROM t GROUP BY k;
SELECT NULL, count() FROM t GROUP BY NULL;
SELECT DISTINCT 1, 'a' FROM t;
SELECT sum(NULL), max(NULL), count() FROM t;
SELECT intDiv(10, n) FROM t WHERE n != 0 ORDER BY id LIMIT 2;
SELECT count() FROM t WHERE n != 0 AND intDiv(10, n) > 1;
SELECT count() FROM t WHERE g != 0 AND intDiv(10, g) > 1;
SELECT sum(if(g = 0, 0, intDiv(10, g))) FROM t;
SELECT toStartOfMonth(d) m, uniqExact(s), countIf(b), argMax(id, ts), quantileExact(0.5)(id) FROM t GROUP BY m ORDER BY m FORMAT CSVWithNames;
SELECT sum(id), sum(id) + 1, sumIf(id, b), sumIf(id, NOT b), sum(DISTINCT g), count(DISTINCT g) FROM t;
SELECT count() FROM t WHERE d BETWEEN '2024-02-01' AND '2024-02-03' AND s LIKE '%7' AND g IN (1, 2);
SELECT count() FROM t WHERE toYYYYMM(d) = 202403 OR ts < '2024-01-01 01:00:00';
