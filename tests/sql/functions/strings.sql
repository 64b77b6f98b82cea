SELECT length('é'), upper('é'), substring('hello', -3, 2), substring('hello', 0, 2), concat('a', NULL), concat(1, '-', 2.5);
SELECT replaceRegexpAll('abc', 'b*', '-'), regexp_replace('aaa', 'a', 'b'), match('a\nb', 'a.b'), match('٣', '\\d'), 'é' LIKE '_';

CREATE TABLE t (id Int8, s String, n Nullable(String)) ENGINE = MergeTree ORDER BY id;
INSERT INTO t VALUES (-2, '', NULL), (0, '  Hello, World  ', 'l'), (2, 'héllo', ''), (3, '100%_a string longer than a view', '%a%');
SELECT length(s), lengthUTF8(s), length(n), empty(s), notEmpty(n), lower(s), upper(s), reverse(n) FROM t ORDER BY id;
SELECT substring(s, 4), substring(s, id, 1) = '', substring(s, 4, -1), left(n, id), right(s, id), trim(s), trimLeft(s, ' H1') FROM t ORDER BY id;
SELECT s || n, concat(s, id), concat_ws('/', s, id, 'x'), repeat(n, id), leftPad(n, 5, 'xy'), rightPad(n, 2) FROM t ORDER BY id;
SELECT position(s, 'l'), position(s, n), position(s, 'l', 6), startsWith(s, n), endsWith(s, 'lo') FROM t ORDER BY id;
SELECT s LIKE '%', s LIKE '', s LIKE 'h_llo', s LIKE '100\%\_%', s NOT LIKE '%view', s ILIKE '%HELLO%', s LIKE n FROM t ORDER BY id;
SELECT match(s, '^\\s+H'), match(s, n), extract(s, '(\\w+),'), extract(s, '[0-9]+') FROM t ORDER BY id;
SELECT replaceOne(s, 'l', 'L'), replaceAll(s, n, '<>'), replaceRegexpAll(s, '(l+)(o)', '\\2\\1'), replaceRegexpOne(s, '^', '>') FROM t ORDER BY id;
SELECT length(id) FROM t;
SELECT match(s, '(') FROM t;
SELECT replaceRegexpAll(s, 'a', '\\1') FROM t;
SELECT repeat(s, 2000000) FROM t;
