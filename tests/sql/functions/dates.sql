CREATE TABLE t (id UInt8, d Date, dt DateTime, ny DateTime('America/New_York'), n Nullable(Date)) ENGINE = MergeTree ORDER BY id;
-- The ends of the ranges, a leap day, a week that spans a new year, and both changes of New York's clocks.
INSERT INTO t VALUES (1, '1970-01-01', 0, 86400, NULL), (2, '2024-02-29', '2024-02-29 23:59:59', 1710054000, '2024-01-31'),
    (3, '2021-01-03', '2021-01-03 12:34:56', 1730613600, '2023-12-31'), (4, '2149-06-06', 4294967295, 4102444800, NULL);
SELECT toYear(d), toQuarter(d), toMonth(d), toDayOfMonth(d), toDayOfYear(d), toDayOfWeek(d), toDayOfWeek(d, 2), toISOYear(d),
    toISOWeek(d), toYYYYMM(d), toYYYYMMDD(n) FROM t ORDER BY id;
SELECT toHour(dt), toMinute(dt), toSecond(dt), toHour(ny), toHour(ny, 'Asia/Kolkata'), toYYYYMMDD(ny), EXTRACT(YEAR FROM ny),
    toTimezone(ny, 'UTC'), timezoneOf(ny) FROM t ORDER BY id;
SELECT toStartOfYear(d), toStartOfQuarter(d), toStartOfMonth(n), toMonday(d), toStartOfWeek(d), toStartOfWeek(ny, 1),
    toLastDayOfMonth(d), toStartOfDay(d) FROM t ORDER BY id;
SELECT toStartOfDay(ny), toStartOfHour(dt, 'Asia/Kolkata'), toStartOfFifteenMinutes(dt), toStartOfFiveMinutes(dt),
    toStartOfMinute(dt) FROM t WHERE id > 1 ORDER BY id;
SELECT toStartOfInterval(dt, INTERVAL 7 SECOND), toStartOfInterval(dt, INTERVAL 7 SECOND, 'Asia/Kolkata'),
    toStartOfInterval(ny, INTERVAL 5 HOUR), toStartOfInterval(d, INTERVAL 2 WEEK), toStartOfInterval(d, INTERVAL 5 MONTH),
    date_trunc('month', dt), date_trunc('hour', ny) FROM t WHERE id > 1 ORDER BY id;
SELECT d + 1, d - 1, dt + 1, d - n, dt - ny, n + INTERVAL 1 MONTH, d - INTERVAL 1 YEAR, d + INTERVAL 1 HOUR FROM t ORDER BY id;
SELECT ny - INTERVAL 1 DAY, ny - INTERVAL 24 HOUR, addWeeks(d, id), subtractMonths(dt, id), addQuarters(n, -1) FROM t WHERE id IN (2, 3) ORDER BY id;
SELECT dateDiff('day', d, dt), dateDiff('week', n, d), dateDiff('month', n, dt), dateDiff('year', n, d), dateDiff('hour', dt, ny),
    dateDiff('second', d, dt) FROM t WHERE id < 4 ORDER BY id;
SELECT formatDateTime(ny, '%F %T %z|%a %W %b %M|%j %V %G %u %w|%e %I %p %%'), formatDateTime(n, '%D') FROM t ORDER BY id;
SELECT makeDate(2024, 2, 29), makeDate(2024, 366), makeDate(2024, 13, 1), makeDateTime(2024, 2, 29, 1, 2, 3, 'Asia/Tokyo'),
    fromUnixTimestamp(1700000000), fromUnixTimestamp(1700000000, '%Y'), today() - yesterday(), now() = now();
SELECT toStartOfDay(toDate(0), 'Asia/Tokyo'), toStartOfInterval(toDateTime(0), INTERVAL 1 YEAR, 'Asia/Tokyo'), toDateTime(9) + 9223372036854775807;
SELECT toHour(d) FROM t;
SELECT toYear(1);
SELECT toStartOfMonth(d, 'UTC') FROM t;
SELECT d + d FROM t;
SELECT d + 9223372036854775808 FROM t;
SELECT addDays(d, nan) FROM t;
SELECT toStartOfInterval(dt, INTERVAL 0 DAY) FROM t;
SELECT dateDiff('fortnight', d, d) FROM t;
SELECT formatDateTime(d, '%') FROM t;
