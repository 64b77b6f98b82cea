-- Column lists, expressions among VALUES, and defaults that read one another.
CREATE TABLE t (id UInt32, late UInt64 DEFAULT early + 1, early UInt64 DEFAULT id * 10, s String, d Nullable(Date))
ENGINE = MergeTree ORDER BY id;

INSERT INTO t VALUES (1, 2, 3, 'all', '2024-01-31');
INSERT INTO TABLE test.t (s, id) VALUES ('some', 2), ('more', 3);
INSERT INTO t (id, early) VALUES(4, 0);
INSERT INTO t (*) VALUES (2 + 3, DEFAULT, 7, concat('a', 'b'), toDate('2024-02-28') + 1);
insert /* a ' comment */ into `t` ("id") settings max_threads = 1 values (6) (7);
SELECT * FROM t ORDER BY id;

-- None of these stores a row.
INSERT INTO nosuch VALUES (1);
INSERT INTO t (nosuch) VALUES (1);
INSERT INTO t (id, id) VALUES (1, 1);
INSERT INTO t (id) VALUES (8), (nosuch(1));
INSERT INTO t (id) SETTINGS no_such_setting = 1 VALUES (8);
INSERT INTO system.one VALUES (1);
SELECT count() FROM t;

-- A table that is not replicated stores a repeated insert again.
INSERT INTO t (id) VALUES (9);
INSERT INTO t (id) VALUES (9);
SELECT count() FROM t WHERE id = 9;
