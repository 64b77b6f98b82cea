CREATE TABLE t (
    k UInt32, n Nullable(Int32), f Float64, s String, l LowCardinality(Nullable(String)), a Array(String),
    twice ALIAS k * 2,
    INDEX m (n, f) TYPE minmax GRANULARITY 2,
    INDEX st (n, s, l) TYPE set(3),
    INDEX b (n, s) TYPE bloom_filter,
    INDEX ba a TYPE bloom_filter(0.01),
    INDEX tk s TYPE tokenbf_v1(16, 2, 7),
    INDEX ng lower(s) TYPE ngrambf_v1(3, 16, 2, 0) GRANULARITY 4,
    INDEX `a b` twice + 1 TYPE MINMAX
) ENGINE = MergeTree ORDER BY k SETTINGS index_granularity = 2;
INSERT INTO t VALUES (1, 1, 1, 'ab cd', NULL, ['x']), (2, NULL, nan, 'éfgh', 'u', []), (3, 5, 2, 'a', 'v', ['y', 'z']), (4, 5, -0., 'a', 'v', []), (5, NULL, nan, '', NULL, []);
SELECT splitByString(' SETTINGS', create_table_query)[1] FROM system.tables WHERE database = 'test' AND name = 't';
SELECT table, name, type, type_full, if(name = 'a b', '', expr), creation, granularity FROM system.data_skipping_indices WHERE database = 'test';

-- Virtual columns.
SELECT _part, _partition_id, _sample_factor, k FROM t WHERE k < 3 ORDER BY k FORMAT TSVWithNamesAndTypes;
SELECT COLUMNS('^[k_]') FROM t WHERE _part = 'all_1_1_0' AND t._partition_id LIKE 'a%' ORDER BY k LIMIT 1;
SELECT count() FROM t WHERE _part IN ('all_2_2_0');
SELECT _part FROM (SELECT * FROM t);

-- The settings.
SELECT k FROM t WHERE k != 3 ORDER BY k SETTINGS force_primary_key = 1;
SELECT k FROM t WHERE k = 3 OR s = '' SETTINGS force_primary_key = 1;
SELECT k FROM t WHERE s = '' SETTINGS force_index_by_date = 1;
SELECT k FROM t WHERE s = 'ab cd' SETTINGS force_data_skipping_indices = 'tk, `b`';
SELECT k FROM t WHERE s = 'ab cd' SETTINGS force_data_skipping_indices = 'tk,ba';
SELECT k FROM t WHERE s = 'ab cd' SETTINGS force_data_skipping_indices = 'nope';
SELECT k FROM t WHERE s = 'ab cd' SETTINGS force_data_skipping_indices = 'tk', ignore_data_skipping_indices = 'tk';
SELECT k FROM t WHERE s = 'ab cd' SETTINGS force_data_skipping_indices = 'tk', use_skip_indexes = 0;
SELECT k FROM t WHERE has(a, 'y') SETTINGS force_data_skipping_indices = 'ba';
SELECT k FROM t WHERE lower(s) LIKE '%fgh%' SETTINGS force_data_skipping_indices = 'ng';
SELECT k FROM t WHERE hasToken(s, 'cd') SETTINGS force_data_skipping_indices = 'tk';
SELECT k FROM (SELECT k FROM t WHERE n IS NULL SETTINGS use_skip_indexes = 0) ORDER BY k;
CREATE TABLE days (d Date, x UInt8) ENGINE = MergeTree PARTITION BY toYYYYMM(d) ORDER BY x;
INSERT INTO days VALUES ('2024-01-01', 1), ('2024-02-01', 2);
SELECT x, _partition_id FROM days WHERE d > '2024-01-15' SETTINGS force_index_by_date = 1;
SELECT x FROM days WHERE x = 1 SETTINGS force_index_by_date = 1;

-- Changes.
ALTER TABLE t DROP COLUMN n;
ALTER TABLE t MODIFY COLUMN f Float32;
ALTER TABLE t RENAME COLUMN a TO items;
SELECT k FROM t WHERE has(items, 'z') AND f > 1 SETTINGS force_data_skipping_indices = 'ba, m';
ALTER TABLE t ADD INDEX m k TYPE minmax;
ALTER TABLE t ADD INDEX IF NOT EXISTS m k TYPE set(1);
ALTER TABLE t ADD INDEX z k TYPE minmax AFTER nope;
ALTER TABLE t ADD INDEX z tuple(k) TYPE minmax FIRST, ADD INDEX y length(s) TYPE set(0) AFTER m, DROP INDEX st;
ALTER TABLE t DROP INDEX nope;
ALTER TABLE t DROP INDEX IF EXISTS nope;
ALTER TABLE t MATERIALIZE INDEX y, MATERIALIZE INDEX IF EXISTS nope SETTINGS mutations_sync = 1;
ALTER TABLE t CLEAR INDEX b IN PARTITION tuple() SETTINGS mutations_sync = 1;
CREATE INDEX c1 ON t (k, s) TYPE minmax GRANULARITY 3;
CREATE INDEX IF NOT EXISTS c1 ON t k TYPE set(0);
CREATE INDEX c2 ON t (k);
DROP INDEX `a b` ON t;
DROP INDEX IF EXISTS nope ON t;
SELECT name, expr, type_full, granularity, data_uncompressed_bytes > 0 FROM system.data_skipping_indices WHERE database = 'test';
SELECT k FROM t WHERE length(s) = 1 AND s = 'a' ORDER BY k;
CREATE TABLE copy AS t;
CREATE TABLE plain AS t ENGINE = Memory;
SELECT table, count() FROM system.data_skipping_indices WHERE database = 'test' GROUP BY table ORDER BY table;

-- What is refused.
ALTER TABLE t ADD INDEX e k TYPE nope;
ALTER TABLE t ADD INDEX e k;
ALTER TABLE t ADD INDEX e k TYPE set;
ALTER TABLE t ADD INDEX e k TYPE set(-1);
ALTER TABLE t ADD INDEX e k TYPE bloom_filter(2.);
ALTER TABLE t ADD INDEX e k TYPE bloom_filter(0.1, 2);
ALTER TABLE t ADD INDEX e toDecimal32(k, 2) TYPE bloom_filter;
ALTER TABLE t ADD INDEX e [n] TYPE bloom_filter;
ALTER TABLE t ADD INDEX e map(s, k) TYPE bloom_filter;
ALTER TABLE t ADD INDEX e k TYPE tokenbf_v1(1, 1, 1);
ALTER TABLE t ADD INDEX e l TYPE tokenbf_v1(1, 1, 1);
ALTER TABLE t ADD INDEX e s TYPE tokenbf_v1(1, 1);
ALTER TABLE t ADD INDEX e s TYPE tokenbf_v1(0, 1, 1);
ALTER TABLE t ADD INDEX e s TYPE tokenbf_v1(1, 0, 1);
ALTER TABLE t ADD INDEX e s TYPE ngrambf_v1(0, 1, 1, 1);
ALTER TABLE t ADD INDEX e 1 TYPE minmax;
ALTER TABLE t ADD INDEX e rand() + k TYPE minmax;
ALTER TABLE t ADD INDEX e nope TYPE minmax;
ALTER TABLE t MODIFY COLUMN s Nullable(String);
CREATE TABLE e (k UInt8, INDEX i k TYPE minmax) ENGINE = Memory;
CREATE TABLE e (k UInt8, INDEX i k TYPE minmax, INDEX i k TYPE set(0)) ENGINE = MergeTree ORDER BY k;
CREATE TABLE divided (k UInt8, INDEX i intDiv(1, k) TYPE minmax) ENGINE = MergeTree ORDER BY k;
INSERT INTO divided VALUES (1), (0);
SELECT count() FROM divided;
