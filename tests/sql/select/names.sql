-- Result columns have ClickHouse's names and types.
CREATE TABLE t (a UInt8, b Nullable(Int32), s String, d Date, `x y` UInt8, `n.m` UInt8, `#1` UInt8) ENGINE = MergeTree ORDER BY a;
INSERT INTO t VALUES (1, NULL, 'abc', '2024-02-29', 7, 8, 9);

SELECT 1, 256, -1, - 1, -(1), - -1, -0, 1.0, -0.0, .5, 1e3, 1e21, 1e-7, inf, -inf, nan FORMAT TSVWithNamesAndTypes;
SELECT 0x10, 0b11, 010, 1_000, 18446744073709551615, 18446744073709551616, -9223372036854775808 FORMAT TSVWithNamesAndTypes;
SELECT true, FALSE, NULL, 'a''b', 'a\nb', 'é', x'41', b'01000010', $$c'd$$ FORMAT TSVWithNamesAndTypes;
SELECT length('\xff'), length('\d\%\_'), length('a\Nb'), length('\0\t\\\'') FORMAT TSV;

SELECT * FROM t FORMAT TSVWithNamesAndTypes;
SELECT t.a, test.t.a, t.a + 1, `x y` + 1, t."x y", n.m, t.n.m, `#1` + 1 FROM t FORMAT TSVWithNames;
SELECT u.a, t.a, u.* FROM test.t AS u FORMAT TSVWithNames;
SELECT a, a, a + 1, a + 1, 1, 1 FROM t FORMAT TSVWithNames;
SELECT `#1`, sum(`#1`) + 1 FROM t GROUP BY `#1` FORMAT TSVWithNames;

SELECT a + 2 * 3 - 4, a / 2, a % 2, a DIV 2, a MOD 2, -a * 2, s || 'x' || s FROM t FORMAT TSVWithNamesAndTypes;
SELECT a = 1, a == 1, a != 1, a <> 1, a < 1, a <= 1, a > 1, a >= 1, b <=> NULL FROM t FORMAT TSVWithNamesAndTypes;
SELECT a AND a AND 0, (a AND a) AND a, 0 OR a AND 0, NOT a = 2, NOT b IS NULL, b = 1 IS NULL FROM t FORMAT TSVWithNamesAndTypes;
SELECT a BETWEEN 1 AND 2, a NOT BETWEEN 1 AND 2, b BETWEEN 1 AND 2, b IS NOT NULL FROM t FORMAT TSVWithNamesAndTypes;
SELECT a IN (1, 2), a IN (1), a IN 2, a NOT IN (2, NULL), a IN [1, 2], a IN (1 + 1, 3), a IN (), b IN (1) FROM t FORMAT TSVWithNamesAndTypes;
SELECT s LIKE 'a%', s NOT LIKE 'a%', s ILIKE 'A%', s NOT ILIKE 'A%' FROM t FORMAT TSVWithNamesAndTypes;
SELECT CASE WHEN a THEN 1 ELSE 2 END, CASE WHEN a = 2 THEN 1 END, CASE a WHEN 1 THEN 'x' ELSE 'y' END, a ? 1 : 2 FROM t FORMAT TSVWithNamesAndTypes;
SELECT CAST(a AS Int32), cast(a, 'String'), a::Float64, -1::Int32, -a::Int8, NULL::Nullable(String), CAST(a AS Nullable( int )) FROM t FORMAT TSVWithNamesAndTypes;
SELECT d + INTERVAL 1 DAY, d - INTERVAL '2 month', d + INTERVAL a + 1 YEARS, date_add(day, 1, d), DATE '2020-01-02' FROM t FORMAT TSVWithNamesAndTypes;
SELECT EXTRACT(YEAR FROM d), extract(day FROM d), EXTRACT(HOUR FROM TIMESTAMP '2020-01-02 03:04:05'), date_diff(day, d, d + 1) FROM t FORMAT TSVWithNamesAndTypes;
SELECT SUBSTRING(s FROM 2 FOR 1), position('b' IN s), trim(LEADING 'a' FROM s), trim(s), LOWER(s) FROM t FORMAT TSVWithNamesAndTypes;
SELECT count(), COUNT(*), count(1), count(b), count(DISTINCT a), Sum(a) + 1, sum(a) FILTER (WHERE a > 1) FROM t FORMAT TSVWithNamesAndTypes;

SELECT * FORMAT TSVWithNamesAndTypes;
SELECT plus(*) FROM (SELECT 1 AS a, 2 AS b) FORMAT TSVWithNames;
SELECT * FROM (SELECT a, a, a + 1, 2 AS two FROM t) FORMAT TSVWithNamesAndTypes;
SELECT `plus(a, 1)`, q.s FROM (SELECT a + 1, s FROM t) AS q FORMAT TSVWithNames;
FROM t SELECT a FORMAT TSVWithNames;
SELECT a, s, FROM t FORMAT TSVWithNames;
SELECT 1 AS from, 2 AS interval, interval + 1, 3 AS `a``b`, 4 "c d" /* a /* nested */ comment */ FORMAT TSVWithNames;
