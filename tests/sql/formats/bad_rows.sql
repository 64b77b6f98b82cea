-- One bad row refuses the whole statement, although a good row precedes it.
CREATE TABLE t (id UInt32, s String, d Date) ENGINE = MergeTree PARTITION BY id ORDER BY id;

INSERT INTO t FORMAT CSV
1,good,2024-01-01
x,not a number,2024-01-01
;
INSERT INTO t FORMAT CSV
1,good,2024-01-01
2,too few
;
INSERT INTO t FORMAT CSV
1,good,2024-01-01
2,too many,2024-01-01,1
;
INSERT INTO t FORMAT CSV
1,good,2024-01-01
2,not a date,yesterday
;
INSERT INTO t FORMAT TabSeparated
1	good	2024-01-01
2.5	not an integer	2024-01-01
;
INSERT INTO t FORMAT TabSeparated
1	good	2024-01-01
2	too few
;
INSERT INTO t FORMAT TabSeparated
1	good	2024-01-01
2	too many	2024-01-01	1
;
INSERT INTO t FORMAT JSONEachRow
{"id":1,"s":"good"}
{"id":"x"}
;
INSERT INTO t FORMAT JSONEachRow
{"id":1,"s":"good"}
{"id":2,"id":3}
;
INSERT INTO t FORMAT JSONEachRow
{"id":1,"s":"good"}
not an object
;
INSERT INTO t VALUES (1, 'good', '2024-01-01'), (2, 'too few');
INSERT INTO t VALUES (1, 'good', '2024-01-01'), ('x', 'not a number', '2024-01-01');
INSERT INTO t (id, nope) VALUES (1, 'no such column');
INSERT INTO t FORMAT NoSuchFormat
1
;

SELECT count() FROM t;
