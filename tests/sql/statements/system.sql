-- System tables have ClickHouse's column names, types and values.
CREATE TABLE t (d Date COMMENT 'day', id UInt32, s String DEFAULT 'x', n Nullable(Int8))
ENGINE = MergeTree PARTITION BY toYYYYMM(d) PRIMARY KEY id ORDER BY (id, s) COMMENT 'sample';
INSERT INTO t (d, id) VALUES ('2024-01-31', 1), ('2024-01-01', 2);

SELECT * FROM system.numbers WHERE number % 10000 = 1 LIMIT 2 FORMAT TabSeparatedWithNamesAndTypes;
SELECT * FROM system.one FORMAT TabSeparatedWithNamesAndTypes;

SELECT database, name, engine, is_temporary, partition_key, sorting_key, primary_key, total_rows, active_parts, comment
FROM system.tables WHERE database = currentDatabase() FORMAT TabSeparatedWithNamesAndTypes;
-- ClickHouse's releases differ in the settings that they write in.
SELECT substring(create_table_query, 1, position(create_table_query, '8192') + 3),
    substring(engine_full, 1, position(engine_full, '8192') + 3)
FROM system.tables WHERE database = 'test';

SELECT table, name, type, position, default_kind, default_expression, comment,
    is_in_partition_key, is_in_sorting_key, is_in_primary_key
FROM system.columns WHERE database = 'test' ORDER BY position FORMAT TabSeparatedWithNamesAndTypes;

SELECT database, table, engine, partition, partition_id, name, active, rows, min_block_number, max_block_number, level
FROM system.parts WHERE database = 'test' FORMAT TabSeparatedWithNamesAndTypes;

SELECT database, table, is_leader, is_readonly, zookeeper_path, replica_name, queue_size, log_pointer, total_replicas
FROM system.replicas FORMAT TabSeparatedWithNamesAndTypes;

SELECT cluster, shard_num, replica_num, host_name, port, is_local
FROM system.clusters LIMIT 0 FORMAT TabSeparatedWithNamesAndTypes;
