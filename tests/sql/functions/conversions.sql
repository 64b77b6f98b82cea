SELECT CAST(300 AS UInt8), -1::Int8, toUInt64(-1), toInt32(1e10), toUInt8(300.7), toFloat32(0.1), toBool(256), toString(NULL);
SELECT toUInt8('300'), toUInt8OrNull('300'), toInt8OrZero('x'), CAST('x' AS Nullable(UInt8)), toFloat64('1e999'), toBool('yes');
SELECT toDate(65535), toDate(65536), toDate(-1), toDate(1700000000, 'Asia/Tokyo'), toDateTime(-1), toDateTime(5000000000);
SELECT toDate('2024-02-31'), toDate('2024-13-01'), toDate('1950-01-01'), toDate('2200-01-01'), toDate('2024/2/3'), DATE('20240102');
SELECT toDateTime('2024-01-02T03:04:05+02:00'), toDateTime('2024-01-02'), toDateTime('2023-03-26 01:30:00', 'Europe/London');
SELECT toDateTime(toDate(0), 'Asia/Tokyo'), toTypeName(CAST(toDateTime(0, 'Asia/Tokyo') AS DateTime)), toUnixTimestamp(toDate(2));
SELECT toUInt8('');
SELECT toUInt8('-1');
SELECT toUInt8('1.5');
SELECT toFloat64('x');
SELECT toFloat64('1x');
SELECT toBool('x');
SELECT toDate('x');
SELECT toDate('2024-01-02x');
SELECT toDateTime('2024-02-31 00:00:00');
SELECT toInt64(nan);
SELECT toUInt8OrNull(1);
SELECT CAST(NULL AS UInt8);
SELECT CAST(1 AS Nope);
SELECT toDateTime(0, 'Nowhere/Land');

CREATE TABLE texts (id UInt8, s String, n Nullable(String)) ENGINE = MergeTree ORDER BY id;
INSERT INTO texts VALUES (1, '', NULL), (2, '-128', '-128'), (3, '256', 'x'), (4, '1.5e3', '1'), (5, '2024-02-29', '2024-02-29'),
    (6, '2024-02-29 13:14:15', '2024-02-29T13:14:15Z'), (7, '2024-02-29 13:14:15.5', '1700000000'), (8, '18446744073709551616', '+7');
SELECT toInt8OrNull(s), toUInt16OrZero(s), toUInt64OrNull(s), toFloat32OrNull(s), toInt16(n), n::Nullable(Float64) FROM texts ORDER BY id;
SELECT toDateOrNull(s), toDateOrZero(s), toDateTimeOrNull(s), toDateTimeOrZero(s, 'Asia/Tokyo') FROM texts ORDER BY id;
SELECT toDateTime(n), CAST(n AS Nullable(DateTime)), toUnixTimestamp(n) FROM texts WHERE id IN (1, 3, 5, 6, 7) ORDER BY id;
SELECT toInt32(s) FROM texts WHERE id = 4;
SELECT CAST(n AS String) FROM texts;
SELECT CAST(n AS String) FROM texts WHERE id = 3;

CREATE TABLE t (id UInt8, i Int64, f Nullable(Float64), b Bool, d Date, dt DateTime('America/New_York')) ENGINE = MergeTree ORDER BY id;
INSERT INTO t VALUES (1, -9223372036854775808, NULL, false, '1970-01-01', 86400), (2, 70000, -1.5, true, '2024-02-29', 1709175600),
    (3, 4294967296, 1e21, true, '2100-01-01', 4294967295);
SELECT toUInt16(i), toInt32(i), toFloat32(i), toInt64(f), toBool(f), toUInt8(b), toUInt16(d), toInt64(dt) FROM t ORDER BY id;
SELECT toString(i), toString(f), toString(b), toString(d), toString(dt), toString(dt, 'UTC') FROM t ORDER BY id;
SELECT toDate(i), toDate(f), toDate(dt), toDate(dt, 'UTC'), toDateTime(i), toDateTime(d), toDateTime(dt, 'UTC') FROM t ORDER BY id;
