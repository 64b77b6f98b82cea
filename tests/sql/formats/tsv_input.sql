CREATE TABLE t (id UInt32, s String, n Int32) ENGINE = MergeTree ORDER BY id;

INSERT INTO t FORMAT TabSeparated
1	plain	1
2	a\tb\nc\\d\'e	2
3	"quotes" and 'quotes' stay	3
4	  spaces stay  	4
5		5
6	\x41\0	6
7	escaped\
newline	7
;
INSERT INTO t FORMAT TSV
8	short name	-8
;
INSERT INTO t FORMAT TabSeparatedWithNames
n	extra	id	s
9	ignored	9	by name
;
INSERT INTO t FORMAT TSVWithNames
id
10
;
INSERT INTO t FORMAT TSVWithNamesAndTypes
id	s	n
UInt32	String	Int32
11	with types	11
;
INSERT INTO t FORMAT TSV
;
SELECT id, s, length(s), n FROM t ORDER BY id;
