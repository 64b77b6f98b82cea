SELECT * FROM generate_series(1, 7, 3) FORMAT TSVWithNamesAndTypes;
SELECT groupArray(generate_series) FROM generateSeries(5, 1);
SELECT groupArray(generate_series) FROM generate_series(5, 0, -2);
SELECT groupArray(generate_series) FROM generate_series(1, 5, -2);
SELECT groupArray(generate_series) FROM generate_series(18446744073709551614, 18446744073709551615);
SELECT count(), sum(generate_series) FROM generate_series(0, 100000, 7);
SELECT * FROM generate_series(-1, 1);
SELECT * FROM generate_series(1, 5, 0);
SELECT * FROM generate_series(1);
SELECT * FROM generate_series(0, 18446744073709551615) LIMIT 1;

SELECT * FROM zeros(2) FORMAT TSVWithNamesAndTypes;
SELECT count(), sum(zero) FROM zeros_mt(20000);
SELECT * FROM zeros() LIMIT 1;
SELECT * FROM zeros(1, 2);

SELECT * FROM view(SELECT 1 AS a UNION ALL SELECT 1);
SELECT v.a FROM viewIfPermitted(SELECT 1 AS a ELSE null('a UInt8')) AS v;
SELECT * FROM viewIfPermitted(SELECT dummy FROM system.one ELSE null('dummy UInt8'));
SELECT * FROM viewIfPermitted(SELECT 1 AS a FROM missing ELSE null('a UInt8'));
SELECT 1 else FORMAT TSVWithNames;
DESCRIBE view(SELECT 1 AS a);

-- As clickhouse-client asks for its completions.
SELECT DISTINCT arrayJoin(extractAll(name, '[\\w_]{2,}')) AS res FROM (
    SELECT * FROM viewIfPermitted(SELECT name FROM system.table_functions ELSE null('name String'))
    UNION ALL SELECT * FROM viewIfPermitted(SELECT name FROM system.merge_tree_settings ELSE null('name String'))
    UNION ALL SELECT * FROM viewIfPermitted(SELECT keyword FROM system.keywords ELSE null('keyword String'))
    UNION ALL SELECT * FROM viewIfPermitted(SELECT DISTINCT name FROM system.dictionaries LIMIT 10000 ELSE null('name String'))
    UNION ALL SELECT * FROM viewIfPermitted(SELECT concat(func.name, comb.name) AS x FROM system.functions AS func
        CROSS JOIN system.aggregate_function_combinators AS comb WHERE is_aggregate ELSE null('x String'))
) WHERE res IN ('zeros', 'PREWHERE', 'uniqMerge', 'index_granularity') ORDER BY res;

CREATE TABLE t (p Tuple(a UInt8, b Array(Tuple(c String))), q Tuple(UInt8, String)) ENGINE = Memory;
DESCRIBE t;
DESCRIBE (SELECT [p] AS x FROM t);
SET print_pretty_type_names = 0;
DESCRIBE t;
SELECT toTypeName(CAST((1, 2) AS Tuple(a UInt8, b UInt8)));
SET print_pretty_type_names = DEFAULT;
