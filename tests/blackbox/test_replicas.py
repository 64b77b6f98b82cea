"""Replicas of a table: the keeper's layout, leaders and merges, joining, and ON CLUSTER."""

import re

import pytest

from tests.harness.errors import refused
from tests.harness.waiting import wait_for_value, wait_until


def log_entries(zk, table):
    zk.sync(table.path)
    return [zk.get(f"{table.path}/log/{name}")[0].decode() for name in sorted(zk.get_children(f"{table.path}/log"))]


def merge_sources(zk, table):
    """The replicas that have assigned merges."""
    return {re.search(r"source replica: (\w+)", entry)[1] for entry in log_entries(zk, table) if "\nmerge\n" in entry}


def has_table(node, table):
    return table.status(node, "table") == table.name


def test_kazoo_lists_the_tables_znodes_in_clickhouses_layout(cluster, table, zk):
    table.insert(cluster.nodes[1], [7], partitions=10)
    table.assert_holds(cluster.nodes, [7])
    zk.sync(table.path)

    def children(path):
        return sorted(zk.get_children(f"{table.path}/{path}".rstrip("/")))

    assert {"log", "blocks", "quorum", "leader_election", "replicas", "metadata", "columns"} <= set(children(""))
    assert children("log") == ["log-0000000000"]
    [entry] = log_entries(zk, table)
    assert re.match(r"format version: 4\ncreate_time: .+\nsource replica: r2\nblock_id: .*\nget\n7_0_0_0\n", entry)
    [block] = children("blocks")
    assert b"7_0_0_0" in zk.get(f"{table.path}/blocks/{block}")[0]
    assert {"status", "last_part", "failed_parts"} <= set(children("quorum"))

    candidates = [zk.get(f"{table.path}/leader_election/{name}") for name in children("leader_election")]
    assert [name for name, _ in candidates] == [b"r1", b"r2", b"r3"]
    assert all(stat.ephemeralOwner for _, stat in candidates)
    assert all(re.fullmatch(r"leader_election-\d{10}", name) for name in children("leader_election"))

    assert children("replicas") == ["r1", "r2", "r3"]
    for node in cluster.nodes:
        assert zk.exists(f"{table.path}/replicas/{node}/is_active").ephemeralOwner
        wait_for_value(lambda node=node: children(f"replicas/{node}/parts"), ["7_0_0_0"])
        wait_for_value(lambda node=node: zk.get(f"{table.path}/replicas/{node}/log_pointer")[0], b"1")


def test_system_zookeeper_shows_what_kazoo_sees(cluster, table, zk):
    node = cluster.nodes[0]
    zk.create("/shown/it's here", b"tab\there", makepath=True)
    stat = zk.set("/shown/it's here", b"new\tvalue")
    sql = "SELECT name, value, version, czxid, mzxid, numChildren, path FROM system.zookeeper WHERE path = '/shown'"
    wait_for_value(lambda: node.query(sql), f"it\\'s here\tnew\\tvalue\t1\t{stat.czxid}\t{stat.mzxid}\t0\t/shown")
    names = node.lines(f"SELECT name FROM system.zookeeper WHERE path = '{table.path}' ORDER BY name")
    assert names == sorted(zk.get_children(table.path))


def test_system_replicas_describes_each_replica(cluster, table):
    assert table.leader(cluster.nodes) is cluster.nodes[0]
    columns = "database, zookeeper_path, replica_name, is_readonly, queue_size, total_replicas, active_replicas"
    for node in cluster.nodes:
        assert table.status(node, columns) == f"default\t{table.path}\t{node}\t0\t0\t3\t3"


def test_without_arguments_the_path_names_database_and_table(cluster):
    first, _, third = cluster.nodes
    first.query("CREATE DATABASE shop ON CLUSTER default")
    first.query("CREATE TABLE shop.sales ON CLUSTER default (id UInt8) ENGINE = ReplicatedMergeTree ORDER BY id")
    first.query("INSERT INTO shop.sales VALUES (1)")
    wait_for_value(lambda: third.count("shop.sales"), 1)
    sql = "SELECT zookeeper_path, replica_name FROM system.replicas WHERE table = 'sales'"
    assert third.query(sql) == "/clickhouse/tables/1/shop/sales\tr3"


def test_the_leader_assigns_merges_and_replicas_end_with_equal_parts(cluster, new_table, zk):
    new_table.create(cluster.nodes[::-1])
    for id in range(42):
        new_table.insert(cluster.nodes[id % 3], [id])
    wait_until("background merges", lambda: all(len(new_table.parts(node)) <= 21 for node in cluster.nodes))
    new_table.assert_holds(cluster.nodes, range(42))
    new_table.wait_for_equal_parts(cluster.nodes)
    assert merge_sources(zk, new_table) == {"r3"}


def test_optimize_on_any_replica_leaves_one_part_in_each_partition(cluster, table):
    for batch, node in enumerate(cluster.nodes):
        table.insert(node, [2 * batch, 2 * batch + 1], partitions=2)
    follower = cluster.others(table.leader(cluster.nodes))[0]
    follower.query(f"OPTIMIZE TABLE {table} FINAL")
    assert [name.rsplit("_", 1)[0] for name in table.parts(follower)] == ["0_0_2", "1_0_2"]
    table.assert_holds(cluster.nodes, range(6))
    assert table.wait_for_equal_parts(cluster.nodes) == table.parts(follower)


def test_a_replica_added_later_fetches_everything(cluster, new_table):
    *early, late = cluster.nodes
    new_table.create(early)
    for id in range(6):
        new_table.insert(early[id % 2], [id], partitions=2)
    early[0].query(f"OPTIMIZE TABLE {new_table} FINAL")
    new_table.insert(early[1], [6])

    late.query(new_table.definition())
    new_table.assert_holds([late], range(7))
    assert new_table.insert(late, [6]).deduplicated
    new_table.insert(late, [7])
    new_table.assert_holds(cluster.nodes, range(8))
    new_table.wait_for_equal_parts(cluster.nodes)


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [("id UInt64", "id Int64", "INCOMPATIBLE_COLUMNS"), ("ORDER BY id", "ORDER BY p", "METADATA_MISMATCH")],
)
def test_a_replica_with_another_schema_is_refused(cluster, new_table, old, new, error):
    first, second, _ = cluster.nodes
    new_table.create([first])
    with refused(error):
        second.query(new_table.definition().replace(old, new))
    assert not has_table(second, new_table)
    assert new_table.status(first, "total_replicas") == "1"


def test_a_replica_name_cannot_be_taken_twice(cluster, new_table):
    first, second, _ = cluster.nodes
    new_table.create([first])
    new_table.insert(first, [1])
    with refused("REPLICA_ALREADY_EXISTS"):
        second.query(new_table.definition().replace("{replica}", first.name))
    new_table.insert(first, [2])
    new_table.assert_holds([first], [1, 2])


def test_dropping_one_replica_leaves_the_others_working(cluster, table, zk):
    leader, *others = cluster.nodes
    table.insert(leader, [1])
    leader.query(f"DROP TABLE {table}")
    wait_for_value(lambda: sorted(zk.get_children(f"{table.path}/replicas")), ["r2", "r3"])
    assert table.leader(others) is others[0]
    table.insert(others[1], [2])
    table.assert_holds(others, [1, 2])


def test_a_table_dropped_on_cluster_leaves_nothing_to_its_successor(cluster, new_table, zk):
    first, second, third = cluster.nodes
    first.query(new_table.definition("ON CLUSTER default"))
    assert all(has_table(node, new_table) for node in cluster.nodes)
    new_table.insert(first, [1])
    new_table.insert(first, [2])

    second.query(f"DROP TABLE {new_table} ON CLUSTER default")
    assert not any(has_table(node, new_table) for node in cluster.nodes)
    zk.sync("/")
    assert zk.exists(new_table.path) is None

    third.query(new_table.definition("ON CLUSTER default"))
    assert not new_table.insert(third, [1]).deduplicated
    new_table.assert_holds(cluster.nodes, [1])


def test_on_cluster_reports_errors(cluster, table):
    node = cluster.nodes[0]
    with refused("TABLE_ALREADY_EXISTS"):
        node.query(table.definition("ON CLUSTER default"))
    with refused("CLUSTER_DOESNT_EXIST"):
        node.query(f"DROP TABLE {table} ON CLUSTER elsewhere")
    assert all(has_table(node, table) for node in cluster.nodes)


def test_a_node_that_was_down_catches_up_with_on_cluster_statements(cluster, table):
    up = cluster.raft_leader()
    down = cluster.others(up)[0]
    table.insert(up, [1], insert_quorum=3)
    down.kill()
    table.wait_until_active(up, 2)

    # The same name again, so that the node must also get the order right.
    up.query(f"DROP TABLE {table} ON CLUSTER default")
    up.query(table.definition("ON CLUSTER default"))
    table.insert(up, [2])

    cluster.heal()
    table.wait_until_active(up, 3)
    wait_until("the new table", lambda: has_table(down, table))
    table.assert_holds(cluster.nodes, [2])
