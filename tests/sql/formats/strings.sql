-- A String is any bytes, and each format escapes them in its own way.
CREATE TABLE t (id UInt8, s String) ENGINE = MergeTree ORDER BY id;

INSERT INTO t VALUES
    (1, ''), (2, 'tab\there'), (3, 'line\nbreak\r'), (4, 'back\\slash'), (5, 'it''s'), (6, 'say "hi"'),
    (7, 'a,b'), (8, 'é日本🙂'), (9, '\0\b\f'), (10, '\\N'), (11, 'a/b'), (12, ' padded '), (13, '\x01\x1f\x7f'),
    (14, 'longer than the twelve bytes that a view holds inline'), (15, '\xe2\x80\xa8\xe2\x80\xa9'), (16, 'NULL');

SELECT * FROM t ORDER BY id;
SELECT * FROM t ORDER BY id FORMAT JSONEachRow;
SELECT * FROM t ORDER BY id FORMAT Values;
SELECT * FROM t WHERE id != 9 ORDER BY id FORMAT CSV;
SELECT id, length(s) FROM t ORDER BY s;

-- Bytes that are not UTF-8 are stored and printed as they came.
INSERT INTO t VALUES (20, '\xff\xfe');
INSERT INTO t FORMAT TabSeparated
21	\xc3
;
SELECT id, length(s), s FROM t WHERE id >= 20 ORDER BY id;
SELECT s FROM t WHERE id >= 20 ORDER BY id FORMAT JSONEachRow;
