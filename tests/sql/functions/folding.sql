-- What ClickHouse's own folding and rewriting of an expression changes in its answer.
CREATE TABLE t (k UInt8, a Array(Int32), s LowCardinality(String), d32 Decimal(9, 2), d64 Decimal(18, 4)) ENGINE = Memory;
INSERT INTO t VALUES (1, [5], 'a', 1.5, 2);

-- A constant that passes through identity, or comes from a subquery, counts as a column for LowCardinality.
SELECT concat(toLowCardinality('a'), identity('b')) AS p, concat(s, identity('b')) AS q, concat(identity(toLowCardinality('a')), 'b') AS r,
    jaroSimilarity(CAST(NULL AS LowCardinality(Nullable(String))), identity('ab')) AS u, if(identity(1), 'a', 'b') AS v,
    if(k, identity('a'), 'b') AS w FROM t FORMAT TSVWithNamesAndTypes;
SELECT concat(c, 'x') AS p, concat(c, d) AS q FROM (SELECT toLowCardinality('a') AS c, 'b' AS d) FORMAT TSVWithNamesAndTypes;

-- A call that can never be computed fails without rows, and in most branches that are never taken. It still has a type.
SELECT min(a[0]) FROM t WHERE 0;
SELECT k, minArray([a[0]]) FROM t WHERE k > NULL GROUP BY ROLLUP(k);
SELECT sum(d32 / d64) FROM t WHERE 0;
SELECT multiIf(k, 1, 0, a[0], 2) FROM t;
SELECT multiIf(1, 1, k, d32 % d64, 2) FROM t;
SELECT if(NULL, a[0], 1) FROM t;
SELECT coalesce(1, a[0]) FROM t;
SELECT CASE 1 WHEN 1 THEN 2 ELSE a[0] END FROM t;
SELECT if(0, a[0], 1), multiIf(0, a[0], 1), a[0] IS NULL, 1 OR a[0], toTypeName(a[0]) FROM t;
SELECT toTypeName(d32 / d64), toTypeName(d32 % d64), toTypeName(intDiv(d32, d64)), defaultValueOfArgumentType(d32 / d64) FROM t;

-- A distinct count hashes the value inside a call that keeps values apart. Its state hashes what it is given.
SELECT uniqHLL12(toString(number)), uniqHLL12(hex(number)), uniqHLL12(negate(number)), uniqHLL12(bitNot(toInt32(number))),
    uniqHLL12(reverse(toString(number))), uniqHLL12(toString(toDate(number))), uniqHLL12(toString(number), bin(number)),
    uniqHLL12If(toString(number), number % 2), uniqCombined(toString(number)), uniqCombined64(toString(toNullable(number))),
    uniqHLL12(toString(number / 3)), finalizeAggregation(uniqHLL12State(toString(number)))
FROM numbers(10355);
SELECT uniq(negate(toString(number))) FROM numbers(1);

-- From 20 places on, rounding a float adds no error of its own.
SELECT round(toFloat32(4118140800), 20), round(toFloat32(4118140800), 19), round(1.55e30, -29), round(toFloat32(1.55e30), -29),
    floor(-1.5, -20), ceil(1.5, -20), round(-1.5, -20), round(1.234e-25, 26), floor(1.234e-25, 20), ceil(1.234e-25, 20),
    trunc(-1.289e-20, 21), round(1.234e-20, 309), round(1.55e30, -400), ceil(1.5, -400), round(nan, 20), round(-inf, -20), round(-0., 20);
SELECT p, sum(cityHash64(round(x, p), floor(x, p), ceil(x, p), round(toFloat32(x), p)))
FROM (SELECT intHash32(number) * [1e-30, 1e-15, 1., 1e15][number % 4 + 1] AS x FROM numbers(40)) ARRAY JOIN [-25, -20, -19, 19, 20, 25] AS p
GROUP BY p ORDER BY p;

-- Nor are these calls constants for LowCardinality.
WITH toLowCardinality(1) AS low SELECT low + length(emptyArrayInt8()), low + transform(1, [0], [1]), low + ignore(1),
    low + hasSubsequence('a', 'a'), low + arrayRotateLeft([1], 1)[1], low + length(extractGroups('a', '(a)')) FORMAT TSVWithNamesAndTypes;
SELECT arrayFirst(x -> x > 0, [1]) + toLowCardinality(1) AS p, arraySum([1]) + toLowCardinality(1) AS q FORMAT TSVWithNamesAndTypes;
SELECT rightPad('a', 3) || toLowCardinality('b') AS p, leftPadUTF8('a', 3) = toLowCardinality('b') AS q FORMAT TSVWithNamesAndTypes;

-- A large literal may be signed, in a set operation too.
SELECT x, toTypeName(x) FROM (SELECT 1234567890123 AS x UNION ALL SELECT -k FROM t) ORDER BY x;
SELECT toDateTime64(0, 6, 'Europe/Berlin') AS x UNION ALL SELECT toDateTime64(0, 6, 'Asia/Tokyo') UNION DISTINCT SELECT toDateTime64(0, 3)
FORMAT TSVWithNamesAndTypes;
SELECT transform(1234567890123, [0], [-1]) AS x FORMAT TSVWithNamesAndTypes;
SELECT [1234567890123] AS x EXCEPT SELECT [-1] FORMAT TSVWithNamesAndTypes;
SELECT toUInt64(1234567890123) + k, sum(cityHash64('a')), max(toUInt64(1234567890123)) OVER (), toUInt64(1234567890123) FROM t GROUP BY k;
SELECT has([a], [12345678901234]), has([toNullable(k)], toNullable(toUInt64(1))), has(a, toUInt64(5)) FROM t;
SELECT has([a], [toUInt64(5)]) FROM t;
SELECT has(CAST(a AS Array(Nullable(Int32))), toNullable(toUInt64(5))) FROM t;

SELECT modulo(nullIf(d32, d32), d64) AS x FROM t FORMAT TSVWithNamesAndTypes;
SELECT modulo(toNullable(d32), d64) FROM t;
SELECT positiveModulo(k, toInt8(-128)), positiveModulo(-128 * k, toInt8(-128)) FROM t;
SELECT positiveModulo(-k, toInt32(-2147483648)) FROM t;

WITH toDateTime(17999, 'America/New_York') AS time
SELECT toStartOfDay(time), dateTrunc('day', materialize(time)), toStartOfInterval(time, INTERVAL 1 DAY);
SELECT JSON_VALUE('{"a":0.0001}', '$.a'), JSON_QUERY('[0.001, 1e5, 1e4, 123456789.0, 1e21, -1.5e-7, 120000.0, -0.0, {"a": 1e14}]', '$[*]');
SELECT CASE WHEN k THEN toFixedString('a', 2) ELSE toFixedString(s, 3) END, multiIf(k, toFixedString('a', 2), k, 'b', 'c'),
    multiIf(1, toFixedString('a', 2), 'b') FROM t;
SELECT if(k, toFixedString('a', 1), 'b') AS p, multiIf(k, 'a', k, toFixedString('b', 1), 'c') AS q, multiIf(k, 'a', k, NULL, 'c') AS r,
    toLowCardinality(1) + coalesce(1, k) AS u FROM t FORMAT TSVWithNamesAndTypes;

SELECT count() FROM t AS l JOIN t AS r ON l.k / 1 = toUInt64(r.k);
SELECT count() FROM t AS l LEFT JOIN t AS r ON l.k = r.k AND toInt64(r.k) = l.k / 1;
SELECT count() FROM t AS l JOIN t AS r ON l.k / 1 = toInt32(r.k) AND l.k / 1 = toUInt64(l.k) WHERE l.k / 1 = toUInt64(r.k);
SELECT toStartOfInterval(toDateTime64('1903-01-01 00:00:00', 3), INTERVAL 15 YEAR), toStartOfInterval(toDate32('1901-01-01'), INTERVAL 7 YEAR);
SELECT s || CASE 1 WHEN 1 THEN 'a' ELSE toString(k) END AS x FROM t FORMAT TSVWithNamesAndTypes;
WITH toFloat32(3.4028235e38) AS most SELECT floor(most, -2), round(most, -2), trunc(-most, -2), ceil(most, -2);
WITH toDateTime('1999-12-31 05:29:59', 'Asia/Kolkata') AS time, toDate32('1999-12-31') AS day
SELECT day < time, materialize(day) < time, day < materialize(time), materialize(day) = time + 1, materialize(time) + 1 = day, toDate(day) < time;
