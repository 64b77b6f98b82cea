CREATE TABLE t (id UInt32, s String, n Int32, d Date) ENGINE = MergeTree ORDER BY id;

INSERT INTO t VALUES (1,'tight',1,'2024-01-01'),(2,'tight',-2,'2024-01-02');
INSERT INTO t VALUES ( 3 , 'loose' , 3 , '2024-01-03' ) ,
    ( 4 , 'brackets ),( and ; stay' , 4 , '2024-01-04' );
INSERT INTO t VALUES (5, 'no comma', 5, '2024-01-05') (6, 'between rows', 6, '2024-01-06');
INSERT INTO t (s, id) VALUES ('it\'s', 7), ('it''s', 8);
INSERT INTO t FORMAT Values
(9, 'as a format', 9, '2024-01-09')
;

-- Values may be expressions.
INSERT INTO t VALUES (5 * 2, concat('a', 'b'), -(1 + 2), toDate('2024-01-31') + 1), (11, 'plain again', 0, '2024-02-02');
INSERT INTO t VALUES ('12', 12, '-12', toDate(0));

SELECT * FROM t ORDER BY id;
