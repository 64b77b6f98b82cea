SELECT if(NULL, 1, 2), if(1, 1, -1), toTypeName(if(materialize(1), 1, -1)), coalesce(NULL, NULL), ifNull(NULL, 'a');
SELECT greatest(1, NULL, 2.5), least('b', 'a'), nullIf(1, 1), CASE WHEN 0 THEN 1 END, if(0, intDiv(1, 0), 2);

CREATE TABLE t (id UInt8, i Int32, f Float64, s Nullable(String), n Nullable(UInt8), d Date, dt DateTime)
ENGINE = MergeTree ORDER BY id;
INSERT INTO t VALUES (1, 0, nan, NULL, NULL, '2149-06-06', '2024-01-01 01:02:03'),
    (2, -5, 1.5, 'a string longer than a view', 0, '2020-01-01', '2024-01-01 01:02:03'), (3, 7, -1, '', 1, '1970-01-01', 0);
SELECT if(n, i, f), if(n, s, 'no'), if(id = 1, NULL, id), id > 1 ? 'a' : 'b', if(id < 3, d, dt) FROM t ORDER BY id;
SELECT multiIf(i < 0, 'below', i > 0, 'above', s), CASE id WHEN 1 THEN 10 WHEN 2 THEN -1 END FROM t ORDER BY id;
SELECT CASE s WHEN '' THEN 'empty' ELSE 'other' END, CASE WHEN n = 0 THEN 0.5 ELSE n END FROM t ORDER BY id;
SELECT coalesce(n, i), coalesce(s, NULL, 'none'), ifNull(n, 300), nullIf(i, 0), nullIf(s, ''), toNullable(id) FROM t ORDER BY id;
SELECT toTypeName(coalesce(n, i)), toTypeName(coalesce(n, n)), toTypeName(assumeNotNull(s)), toTypeName(if(n, 1, NULL)) FROM t LIMIT 1;
SELECT greatest(i, f), least(i, f), greatest(n, id), least(n, NULL), least(d, dt), assumeNotNull(s) FROM t ORDER BY id;

-- A branch raises no error in the rows that do not take it.
SELECT if(i = 0, -1, intDiv(100, i)), multiIf(i = 0, NULL, 100 % i = 0, 1, 2), if(id = 1, 0, toInt8(f)) FROM t ORDER BY id;
SELECT if(s, 1, 2) FROM t;
SELECT multiIf(n, 1, n, 2) FROM t;
