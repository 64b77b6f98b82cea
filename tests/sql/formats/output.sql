CREATE TABLE t (id UInt8, `odd "name"	here` String) ENGINE = MergeTree ORDER BY id;
INSERT INTO t VALUES (1, 'a'), (2, 'b');

SELECT * FROM t ORDER BY id FORMAT TabSeparated;
SELECT * FROM t ORDER BY id FORMAT TSV;
SELECT * FROM t ORDER BY id FORMAT TabSeparatedWithNames;
SELECT * FROM t ORDER BY id FORMAT TSVWithNames;
SELECT * FROM t ORDER BY id FORMAT CSV;
SELECT * FROM t ORDER BY id FORMAT CSVWithNames;
SELECT * FROM t ORDER BY id FORMAT JSONEachRow;
SELECT * FROM t ORDER BY id FORMAT Values;
SELECT * FROM t ORDER BY id SETTINGS format_csv_delimiter = ';' FORMAT CSVWithNames;

-- An empty result keeps its header.
SELECT * FROM t WHERE id > 2 FORMAT TabSeparatedWithNames;
SELECT * FROM t WHERE id > 2 FORMAT CSVWithNames;
SELECT * FROM t WHERE id > 2 FORMAT JSONEachRow;
SELECT * FROM t WHERE id > 2 FORMAT Values;

SELECT count(), max(id) + 1, 'x', NULL, true, 1 = 1 FROM t FORMAT TabSeparatedWithNamesAndTypes;
SELECT count(), max(id) + 1, 'x', NULL, true, 1 = 1 FROM t FORMAT JSONEachRow;

SELECT 1 FORMAT NoSuchFormat;
