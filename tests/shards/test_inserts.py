"""INSERT through Distributed tables, and named clusters."""

import re

from tests.harness.errors import refused
from tests.harness.keeper import kazoo_session
from tests.harness.waiting import wait_for_value

TABLE_NODES = """block_numbers blocks columns leader_election log lost_part_count metadata mutations
    nonincrement_block_numbers quorum replicas temp"""
REPLICA_NODES = """columns flags host is_active is_lost log_pointer max_processed_insert_time metadata
    metadata_version min_unprocessed_insert_time mutation_pointer parts queue"""


def test_two_shards_of_two_replicas_from_creation_to_the_keepers_tree(cluster):
    r1, r2, r3, r4 = cluster.nodes
    r1.query("""CREATE TABLE t ON CLUSTER default (time DateTime, name String, city String)
        ENGINE = ReplicatedMergeTree('/clickhouse/tables/{shard}/t', '{replica}')
        PARTITION BY toYYYYMMDD(time) ORDER BY time""")
    r2.query("CREATE TABLE everything ON CLUSTER default AS t ENGINE = Distributed(default, default, t, rand())")
    rows = ", ".join(f"('2024-03-0{1 + n % 2} 12:00:00', 'n{n}', 'Oslo')" for n in range(60))
    r3.query(f"INSERT INTO everything VALUES {rows}")
    r4.query("ALTER TABLE t ON CLUSTER default UPDATE city = concat(city, '!') WHERE name < 'n2'")
    for node in cluster.nodes:
        assert node.lines("SELECT city, count() FROM everything GROUP BY city ORDER BY city") == [
            "Oslo\t48",
            "Oslo!\t12",
        ]
    shares = [node.count("t") for node in cluster.nodes]
    assert shares == [shares[0], shares[0], 60 - shares[0], 60 - shares[0]]
    assert 0 < shares[0] < 60

    with kazoo_session(r1.keeper_port) as zk:
        zk.sync("/")
        assert sorted(zk.get_children("/clickhouse/tables"))[:2] == ["1", "2"]
        for shard, replicas in [(1, [r1, r2]), (2, [r3, r4])]:

            def children(path, table=f"/clickhouse/tables/{shard}/t"):
                return sorted(zk.get_children(f"{table}/{path}".rstrip("/")))

            def value(path, table=f"/clickhouse/tables/{shard}/t"):
                return zk.get(f"{table}/{path}")[0].decode()

            assert children("") == TABLE_NODES.split()
            assert "partition key: toYYYYMMDD(time)\n" in value("metadata")
            assert value("columns").endswith("3 columns:\n`time` DateTime\n`name` String\n`city` String\n")
            assert children("block_numbers") == ["20240301", "20240302"]
            [block] = children("blocks")
            assert re.fullmatch(r"all_\d+_\d+", block)
            assert children("mutations") == ["0000000000"]
            assert "UPDATE city = " in value("mutations/0000000000")
            kinds = [value(f"log/{entry}").split("\n")[4] for entry in children("log")]
            assert kinds == ["get", "get", "mutate", "mutate"]
            assert len(children("leader_election")) == 2
            assert children("replicas") == [node.name for node in replicas]
            for node in replicas:
                assert children(f"replicas/{node}") == REPLICA_NODES.split()
                parts = ["20240301_0_0_0_1", "20240302_0_0_0_1"]
                wait_for_value(lambda node=node, children=children: children(f"replicas/{node}/parts"), parts)
                wait_for_value(lambda node=node, value=value: value(f"replicas/{node}/log_pointer"), "4")


def test_a_repeat_is_stored_once_on_whichever_node(db):
    db.create_replicated("id UInt64, time DateTime64(9) DEFAULT now64(9)")
    for ids in [range(100), [100], [101]]:
        assert not db.insert(ids).deduplicated
        assert all(db.insert(ids, node).deduplicated for node in db.nodes)
    for order, node in zip(["ASC", "DESC"], db.nodes[1:], strict=False):
        sql = f"INSERT INTO d (id) SELECT number FROM numbers(102, 98) ORDER BY number {order}"
        assert db.post(sql, node, insert_deduplication_token="load").deduplicated == (order == "DESC")
    assert db.ids() == list(range(200))
    assert db.rows("SELECT uniqExact(_shard_num) FROM d GROUP BY id < 102") == ["2", "2"]

    db.insert([100], insert_deduplicate=0)
    db.insert([100], insert_deduplication_token="again")
    assert db.query("SELECT count() FROM d WHERE id = 100") == "3"


def test_a_large_insert_and_a_large_set_cross_in_pieces(db):
    db.create("id UInt64, text String")
    texts = "SELECT number, repeat(toString(number + 100), 10000) AS text FROM numbers(400)"
    db.query(f"INSERT INTO d {texts}", network_compression_method="NONE")
    found = db.query(
        f"SELECT count() FROM d WHERE (id, text) IN ({texts} LIMIT 200)", network_compression_method="NONE"
    )
    assert (found, db.ids()) == ("200", list(range(400)))


def test_a_key_that_a_repeat_would_compute_otherwise_is_refused(db):
    db.create_replicated(
        "id UInt64, tag UUID DEFAULT generateUUIDv4(), hash UInt64 MATERIALIZED cityHash64(tag)", "hash"
    )
    for statement in ["INSERT INTO d (id) VALUES (1)", 'INSERT INTO d FORMAT JSONEachRow {"id": 1}']:
        with refused("BAD_ARGUMENTS", match="depends on the column tag"):
            db.query(statement)
    db.query("INSERT INTO d VALUES (2, generateUUIDv4())")
    db.insert(range(3, 20), insert_deduplicate=0)
    assert db.ids() == list(range(2, 20))
    assert db.query("SELECT countIf(hash % 2 + 1 != _shard_num OR hash != cityHash64(tag)) FROM d") == "0"


def test_shards_fill_defaults_and_feed_views_and_any_refusal_stores_nothing(db):
    db.create("id UInt64, host String DEFAULT hostName()", key="")
    db.query("CREATE MATERIALIZED VIEW v ON CLUSTER trio ENGINE = Memory AS SELECT id + throwIf(id = 13) AS id FROM t")
    with refused("STORAGE_REQUIRES_PARAMETER"):
        db.insert([1])
    db.query("CREATE OR REPLACE TABLE d (id Int64) ENGINE = Distributed(trio, currentDatabase(), t, id)")
    assert db.insert([0, 1, 2]).summary["written_rows"] == 3
    db.query("SYSTEM FLUSH DISTRIBUTED d")
    with refused("FUNCTION_THROW_IF_VALUE_IS_NON_ZERO", match="Nothing was inserted: Shard 2"):
        db.insert([12, 13, 14])
    with refused("VALUE_IS_OUT_OF_RANGE_OF_DATA_TYPE", match="Nothing was inserted"):
        db.insert([-1, 4, 5])
    db.query(f"INSERT INTO FUNCTION cluster(trio, {db}.t, id) VALUES (4, 'given')")
    assert db.rows(f"SELECT * FROM cluster(trio, {db}.t) ORDER BY id") == ["0 r1", "1 r3", "2 r4", "4 given"]
    assert db.rows(f"SELECT id, _shard_num FROM cluster(trio, {db}.v) ORDER BY id") == ["0 1", "1 2", "2 3", "4 2"]

    db.query(f"INSERT INTO FUNCTION cluster(trio, {db}.t) (id) VALUES (7), (8)", insert_distributed_one_random_shard=1)
    assert db.query("SELECT count(), uniqExact(_shard_num) FROM d WHERE id > 6") == "2\t1"


def test_a_view_may_write_into_a_distributed_table(db):
    db.create_replicated("id UInt64, noise UInt64")
    db.query("CREATE TABLE source ON CLUSTER default (id UInt64) ENGINE = Null")
    db.query("CREATE MATERIALIZED VIEW v ON CLUSTER default TO d AS SELECT id, rand64() AS noise FROM source")
    for node in db.nodes[1:3]:
        for id in range(0, 16, 2):
            db.query(f"INSERT INTO source VALUES ({id}), ({id + 1})", node)
    assert db.ids() == list(range(16))
    assert db.query("SELECT uniqExact(_shard_num) FROM d") == "2"


def test_rows_that_only_one_node_of_a_shard_would_have_are_refused(db):
    db.create(cluster="default")
    with refused("BAD_ARGUMENTS", match="is not replicated"):
        db.insert([1, 2])


def test_a_named_cluster_has_its_own_nodes_and_weights(db):
    r1, r2, r3, r4 = db.nodes
    r2.query("CREATE CLUSTER west (SHARD (r1) WEIGHT 3, SHARD ('r2') WEIGHT 0, SHARD (r3))")
    engine = "ReplicatedMergeTree('/{zone}/{replica}', 'x') ORDER BY id"
    db.query(f"CREATE TABLE t ON CLUSTER '{{zone}}' (id UInt64) ENGINE = {engine}")
    db.query("CREATE TABLE d AS t ENGINE = Distributed('{zone}', currentDatabase(), t, id)")
    assert db.query("EXISTS t", r4) == "0"
    assert r2.query(f"SELECT zookeeper_path FROM system.replicas WHERE database = '{db}'") == "/east/r2"
    assert r2.lines("SELECT * FROM system.macros") == ["replica\tr2", "shard\t1", "zone\teast"]
    listed = (
        "SELECT shard_num, shard_weight, database_replica_name, is_local FROM system.clusters WHERE cluster = 'west'"
    )
    assert db.rows(listed) == ["1 3 r1 1", "2 0 r2 0", "3 1 r3 0"]
    assert db.rows("SHOW CLUSTERS") == ["default", "trio", "west"]
    db.insert(range(8))
    assert [db.rows("SELECT id FROM t", node) for node in (r1, r2, r3)] == [list("012456"), [], list("37")]

    r1.query("CREATE CLUSTER IF NOT EXISTS west (SHARD (r4))")
    for statement in [
        "CREATE CLUSTER west (SHARD (r4))",
        "CREATE CLUSTER x (SHARD (r9))",
        "CREATE CLUSTER x (SHARD (r1), SHARD (r1))",
        "CREATE CLUSTER x (SHARD (r1) WEIGHT 0)",
        "CREATE CLUSTER x (SHARD (r1) WEIGHT -1)",
        "CREATE CLUSTER 'a/b' (SHARD (r1))",
        "CREATE OR REPLACE CLUSTER default (SHARD (r1))",
        "DROP CLUSTER default",
    ]:
        with refused("BAD_ARGUMENTS"):
            r1.query(statement)
    r1.query("CREATE OR REPLACE CLUSTER west (SHARD (r4, r3))")
    # Only `r3` has the table.
    assert [db.ids() for _ in range(4)] == [[3, 7]] * 4
    r1.query("DROP CLUSTER west")
    r1.query("DROP CLUSTER IF EXISTS west")
    for statement in ["SELECT * FROM d", "DROP TABLE t ON CLUSTER west", "DROP CLUSTER west"]:
        with refused("CLUSTER_DOESNT_EXIST"):
            db.query(statement)
