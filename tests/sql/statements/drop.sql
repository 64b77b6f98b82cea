-- Databases and tables come and go, and a new table has none of the old one's rows.
CREATE DATABASE other;
CREATE DATABASE other;
CREATE DATABASE IF NOT EXISTS other;
EXISTS DATABASE other;
SELECT name FROM system.databases WHERE name IN ('other', 'system', 'test') ORDER BY name;

CREATE TABLE t (a UInt8) ENGINE = MergeTree ORDER BY a;
CREATE TABLE other.t (s String) ENGINE = MergeTree ORDER BY s;
INSERT INTO t VALUES (1);
INSERT INTO other.t VALUES ('a');
SHOW TABLES FROM other FORMAT TabSeparatedWithNames;
EXISTS TABLE other.t FORMAT TabSeparatedWithNamesAndTypes;

DROP TABLE t;
EXISTS t;
SELECT * FROM t;
SELECT * FROM other.t;
DROP TABLE t;
DROP TABLE IF EXISTS t;
DESCRIBE t;
SHOW CREATE TABLE t;
CREATE TABLE t (a UInt8) ENGINE = MergeTree ORDER BY a;
SELECT count() FROM t;

DROP DATABASE other SYNC;
EXISTS DATABASE other;
EXISTS TABLE other.t;
SELECT * FROM other.t;
SHOW TABLES FROM other;
DROP TABLE other.t;
DROP TABLE IF EXISTS other.t;
DROP DATABASE other;
DROP DATABASE IF EXISTS other;

CREATE DATABASE other;
SHOW TABLES FROM other;
DROP DATABASE other;
