SELECT nan = nan, nan != nan, nan > 5, -1 < 18446744073709551615, 9007199254740993 = 9007199254740992., 0. = -0.;
SELECT 1 = NULL, NULL <=> NULL, 1 <=> NULL, 1 IS DISTINCT FROM NULL, 'a' < 'b', '' < '\0', 'é' > 'z';
SELECT 2 NOT IN (1, NULL), 1 IN (1, NULL), NULL IN (1), 1 AND NULL, 0 AND NULL, 1 OR NULL, NOT NULL, xor(1, 1, 1);
SELECT true AND 1, 2 AND 3, NOT true, not(toNullable(true)), toTypeName(1 = 1);

CREATE TABLE t (id UInt8, i Int64, u UInt64, f Float32, s String, n Nullable(Int8), d Date, dt DateTime)
ENGINE = MergeTree ORDER BY id;
INSERT INTO t VALUES (1, -1, 18446744073709551615, nan, '', NULL, '1970-01-01', '1970-01-01 00:00:00'),
    (2, 0, 0, -0., 'a string longer than a view', 0, '2024-02-29', '2024-02-29 00:00:00'),
    (3, 5, 5, 0.1, 'b', 5, '2149-06-06', '2024-02-29 12:00:00');
SELECT i = u, i < u, f = f, f = 0, f >= 0.1, f != i, n = i, n <=> i, n > -1, id < 300, id = 1.5, id > -1 FROM t ORDER BY id;
SELECT s = '', s < 'b', s >= 'a string longer', s != s, id = '2', id < '300', f = '0.1' FROM t ORDER BY id;
SELECT d = '2024-02-29', d < '2200-01-01', dt > '2024-02-29', dt = '2024-02-29T12:00:00Z', d = dt, d > dt, dt = 0 FROM t ORDER BY id;
SELECT n IS NULL, n IS NOT NULL, s IS NULL, n AND i, n OR i, NOT n, xor(n, 1), f AND 1 FROM t ORDER BY id;
SELECT id IN (1, 300, -1), n IN (0, NULL), n NOT IN (0, NULL), s IN ('', 'b'), d IN ('2024-02-29'), u IN (-1) FROM t ORDER BY id;
SELECT id FROM t WHERE n;
SELECT id FROM t WHERE i != 0 AND intDiv(10, i) > 0;
SELECT id FROM t WHERE i = 0 OR intDiv(10, i) > 0 ORDER BY id;
SELECT id = s FROM t;
SELECT id = 'x' FROM t;
SELECT d = 'x' FROM t;
SELECT d = '2024-02-29 00:00:00' FROM t;
SELECT dt = 'x' FROM t;
SELECT d = 1 FROM t;
SELECT i < toDate(1) FROM t;
SELECT id <=> s FROM t;
SELECT s AND 1 FROM t;
