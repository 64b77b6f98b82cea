CREATE TABLE t (id UInt8, n Nullable(Int32), f Nullable(Float64), s Nullable(String), d Nullable(Date), dt Nullable(DateTime))
ENGINE = MergeTree ORDER BY id;

INSERT INTO t VALUES (1, NULL, NULL, NULL, NULL, NULL), (2, 0, 0, '', '1970-01-01', 0), (3, -1, 1.5, 'NULL', '2024-01-02', '2024-01-02 03:04:05');
INSERT INTO t FORMAT TabSeparated
4	\N	\N	\N	\N	\N
5	1	1	\\N	\N	\N
6	1	1		\N	\N
;
INSERT INTO t FORMAT CSV
7,\N,\N,\N,\N,\N
8,,,,,
9,1,1,"\N",,
10,1,1,"",,
;
INSERT INTO t FORMAT JSONEachRow
{"id":11,"n":null,"f":null,"s":null,"d":null,"dt":null}
{"id":12}
{"id":13,"s":"null"}
;
INSERT INTO t (id) VALUES (14);
INSERT INTO t SETTINGS format_csv_null_representation = 'NA' FORMAT CSV
15,NA,NA,NA,NA,NA
16,1,1,NAME,NA,NA
17,1,1,"NA",NA,NA
;

SELECT * FROM t ORDER BY id;
SELECT * FROM t WHERE id <= 3 ORDER BY id FORMAT CSVWithNamesAndTypes;
SELECT * FROM t WHERE id <= 3 ORDER BY id FORMAT JSONEachRow;
SELECT * FROM t WHERE id <= 3 ORDER BY id FORMAT Values;
SELECT * FROM t WHERE id = 1 SETTINGS format_csv_null_representation = 'NA' FORMAT CSV;

OPTIMIZE TABLE t FINAL;
SELECT count(), count(n), count(f), count(s), count(d), count(dt) FROM t;
