CREATE TABLE t (id UInt32, s String, n Int32) ENGINE = MergeTree ORDER BY id;

INSERT INTO t FORMAT CSV
1,plain,1
2,"quoted, with a comma",2
3,"a ""quote"" inside",3
4,"two
lines",4
5,  trimmed  ,  5
6,"  kept  ",6
"7","quoted numbers","-7"
8,back\slash,+8
9,mid"quote,9
10,'single',10
11,semicolon;,11
;
SELECT * FROM t ORDER BY id;

-- A header orders the columns, and may name ones that the table lacks.
INSERT INTO t FORMAT CSVWithNames
n,"id",extra,s
-1,20,ignored,by name
;
INSERT INTO t FORMAT CSVWithNamesAndTypes
id,s,n
UInt32,String,Int32
21,with types,0
;
INSERT INTO t FORMAT CSVWithNames
id,s,n
;
INSERT INTO t SETTINGS format_csv_delimiter = '|' FORMAT CSV
22|a,b|1
;
-- Plain CSV recognises a header too.
INSERT INTO t FORMAT CSV
id,s,n
23,detected header,1
;
SELECT * FROM t WHERE id >= 20 ORDER BY id;

-- A byte order mark, and Windows line ends.
INSERT INTO t FORMAT CSV
﻿30,crlf,1
31,"crlf",2
;
SELECT * FROM t WHERE id >= 30 ORDER BY id;
