-- Result types widen, so that only 64 bits wrap.
SELECT 200 + 200, 200 * 200, 1 - 2, 7 / 2, 1 / 0, -1 / 0, 0 / 0, 18446744073709551615 + 1, -(-128), abs(-128);
SELECT toTypeName(1 + 1), toTypeName(1 - 1), toTypeName(256 * -1), toTypeName(toFloat32(1) + 1), toTypeName(-toUInt8(1));
SELECT intDiv(-7, 2), -7 % 2, 7 % -2, 7.5 % 2, intDiv(7.9, 2), intDiv(1000000000000, toFloat32(3)), intDivOrZero(1, 0), moduloOrZero(1, 0), 1 + NULL;
SELECT intDiv(1, 0);
SELECT 1 % 0;
SELECT intDiv(toInt8(-128), -1);
SELECT intDiv(1, inf);
SELECT 1 + 'a';
SELECT plus(1);

CREATE TABLE t (id UInt8, u UInt8, i Int32, big UInt64, f Float64, n Nullable(Int16)) ENGINE = MergeTree ORDER BY id;
INSERT INTO t VALUES (1, 0, 0, 0, 0, NULL), (2, 255, -2147483648, 18446744073709551615, -2.5, -32768),
    (3, 7, 2147483647, 9223372036854775808, 1e300, 0), (4, 1, -7, 3, nan, 25);
SELECT u + u, u * u, 0 - u, i + i, i * i, big + u, big * 2, big - 1, i / u, f * f, n + u, n * n FROM t ORDER BY id;
SELECT -u, -i, -f, -n, abs(i), abs(f), abs(n), sign(i), sign(f) FROM t ORDER BY id;
SELECT intDivOrZero(i, u), moduloOrZero(i, u), intDiv(big, 10), big % 10, i % 10, intDiv(n, 7) FROM t ORDER BY id;
SELECT bitAnd(i, u), bitOr(big, u), bitXor(n, 1), intHash32(big), intHash64(i) FROM t ORDER BY id;
SELECT intDiv(i, u) FROM t;
-- The zero under a NULL is no divisor.
SELECT intDiv(100, n) FROM t WHERE id != 3 ORDER BY id;

SELECT round(2.5), round(3.5), round(25, -1), round(-25, -1), roundBankers(25, -1), round(255, -1), round(1.005, 2);
SELECT round(f), floor(f), ceil(f), trunc(f), round(f, 1), round(i, -2), floor(n, -1), ceil(u, -1) FROM t ORDER BY id;
SELECT toTypeName(floor(1)), toTypeName(round(toFloat32(1))), round(log(100), 6), sqrt(-1), pow(2, 10), log10(1000);
SELECT isNaN(f), isFinite(f), isInfinite(f * f), round(sqrt(u), 6), exp2(u % 4) FROM t ORDER BY id;
