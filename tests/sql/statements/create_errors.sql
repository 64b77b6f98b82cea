-- A bad definition gets ClickHouse's error code, and leaves nothing behind.
CREATE TABLE nosuch.t (a UInt8) ENGINE = MergeTree ORDER BY a;
CREATE TABLE t (a UInt8) ENGINE = NoSuchEngine ORDER BY a;
CREATE TABLE t (a NoSuchType) ENGINE = MergeTree ORDER BY a;
CREATE TABLE t (a UInt8, a String) ENGINE = MergeTree ORDER BY a;
CREATE TABLE t (a UInt8, b Nullable(UInt8) NULL) ENGINE = MergeTree ORDER BY a;
CREATE TABLE t (a UInt8, b Nullable(Nothing)) ENGINE = MergeTree ORDER BY a;
CREATE TABLE t (a UInt8) ENGINE = MergeTree ORDER BY a SETTINGS no_such_setting = 1;
CREATE TABLE t (a UInt8) ENGINE = MergeTree ORDER BY a SETTINGS index_granularity = 0;

CREATE TABLE t (a UInt8) ENGINE = MergeTree ORDER BY b;
CREATE TABLE t (a UInt8) ENGINE = MergeTree ORDER BY nosuch(a);
CREATE TABLE t (a UInt8) ENGINE = MergeTree ORDER BY (a, a);
CREATE TABLE t (a UInt8) ENGINE = MergeTree ORDER BY (a, 1);
CREATE TABLE t (a UInt8) ENGINE = MergeTree ORDER BY a + now();
CREATE TABLE t (a UInt8, b UInt8) ENGINE = MergeTree ORDER BY (a, b) PRIMARY KEY b;
CREATE TABLE t (a Nullable(UInt8)) ENGINE = MergeTree ORDER BY a;
CREATE TABLE t (a UInt8, f Float64) ENGINE = MergeTree PARTITION BY f ORDER BY a;
CREATE TABLE t (a UInt8) ENGINE = MergeTree PARTITION BY b ORDER BY a;

CREATE TABLE t (a UInt8, b UInt8 DEFAULT c) ENGINE = MergeTree ORDER BY a;
CREATE TABLE t (a UInt8 DEFAULT b, b UInt8 DEFAULT a) ENGINE = MergeTree ORDER BY a;
CREATE TABLE t (a UInt8, b UInt8 DEFAULT 'text') ENGINE = MergeTree ORDER BY a;

SHOW TABLES;
