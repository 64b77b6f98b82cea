-- A missing or null value becomes the column's default.
CREATE TABLE t (id UInt8, n Int32, s String, d Date, seven Int32 DEFAULT 7, twice UInt16 DEFAULT id * 2)
ENGINE = MergeTree ORDER BY id;

INSERT INTO t (id) VALUES (1);
INSERT INTO t VALUES (2, NULL, NULL, NULL, NULL, NULL);
INSERT INTO t (twice, id) FORMAT CSV
100,3
;
INSERT INTO t FORMAT CSV
4,,,,,
5,\N,\N,\N,\N,\N
6,1,a,2024-01-01,0,0
;
INSERT INTO t FORMAT TabSeparated
7	\N	\N	\N	\N	\N
;
INSERT INTO t FORMAT JSONEachRow
{"id":8}
{"id":9,"seven":0}
{"id":10,"n":null,"seven":null,"twice":1}
;
INSERT INTO t FORMAT CSVWithNames
s,id
x,11
;

SELECT * FROM t ORDER BY id;
