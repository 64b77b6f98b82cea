CREATE TABLE t (id UInt32, s String, n Int32) ENGINE = MergeTree ORDER BY id;

INSERT INTO t FORMAT JSONEachRow
{"id":1,"s":"plain","n":1}
{"n":2,"s":"any order","id":2}
{ "id" : 3 , "s" : "spaces" , "n" : -3 }

{"id":4,"s":"one line"} {"id":5,"s":"and a comma"},{"id":6}
{
  "id": 7,
  "s": "several lines }{"
}
{"id":8,"s":"\" \\ \/ \b \f \n \r \t \u00e9 \ud83d\ude42"}
{"id":"9","n":"-9"}
{"id":10,"unknown":{"deep":[1,{"a":"}"}],"b":null},"s":"skipped a field"}
{"id":11,"s":123}
{"id":12,"s":true,"n":true}
{"id":13,"s":{"a":[1,2]}}
{"\u0069d":14,"s":"escaped key"}
;
INSERT INTO t FORMAT JSONEachRow
[{"id":20,"s":"inside"},
 {"id":21,"s":"an array"}]
;
SELECT * FROM t ORDER BY id;

INSERT INTO t SETTINGS input_format_skip_unknown_fields = 0 FORMAT JSONEachRow
{"id":30,"unknown":1}
;
SELECT count() FROM t WHERE id = 30;
