"""Materialized views of replicated tables: one commit for all, and no node's share alone."""

import shutil
import signal

from tests.blackbox.table import Table
from tests.blackbox.writers import Writers
from tests.harness.errors import refused
from tests.harness.waiting import wait_for_value


def copy_of(cluster, table, suffix, query="SELECT p, id FROM {}"):
    """A replicated table that a view fills from `table`."""
    copy = Table(f"{table}_{suffix}")
    cluster.nodes[0].query(copy.definition("ON CLUSTER default"))
    cluster.nodes[0].query(
        f"CREATE MATERIALIZED VIEW {copy}_view ON CLUSTER default TO {copy} AS {query.format(table)}"
    )
    return copy


def test_a_source_and_its_views_are_one_commit_and_a_repeat_adds_nothing(cluster, table, zk):
    a, b, c = cluster.nodes
    odd = copy_of(cluster, table, "odd", "SELECT p, id FROM {} WHERE id % 2")
    chained = copy_of(cluster, odd, "again")
    a.query(
        f"CREATE MATERIALIZED VIEW {table}_sum ON CLUSTER default ENGINE = SummingMergeTree ORDER BY p "
        f"AS SELECT p, sum(id) AS id FROM {table} GROUP BY p"
    )
    assert "ReplicatedSummingMergeTree" in c.query(f"SHOW CREATE VIEW {table}_sum")

    table.insert(a, [1, 2, 3], partitions=2)
    assert chained.ids(a) == [1, 3]
    paths = [table.path, odd.path, chained.path, f"/clickhouse/tables/1/default/{table}_sum"]
    zk.sync("/")
    assert len({zk.get(f"{path}/log/log-0000000000")[1].czxid for path in paths}) == 1
    assert [len(zk.get_children(f"{path}/blocks")) for path in paths] == [1, 0, 0, 0]

    assert table.insert(b, [1, 2, 3], partitions=2).deduplicated
    # Its view gives no rows. The target's own inserts are no repeats of the source's, nor the other way.
    table.insert(c, [4])
    assert not odd.insert(b, [5]).deduplicated
    assert not table.insert(c, [5]).deduplicated
    table.assert_holds(cluster.nodes, [1, 2, 3, 4, 5])
    chained.assert_holds(cluster.nodes, [1, 3, 5, 5])
    b.query(f"SYSTEM SYNC REPLICA {table}_sum")
    assert b.lines(f"SELECT * FROM {table}_sum FINAL ORDER BY p") == ["0\t11", "1\t4"]

    a.query(f"ALTER TABLE {table} DROP PARTITION 0")
    with refused("NOT_IMPLEMENTED", match="some of its partitions"):
        table.insert(a, [1, 2, 3], partitions=2)
    chained.assert_holds([a], [1, 3, 5, 5])


def test_a_view_that_fails_or_lacks_its_quorum_stores_nothing(cluster, table):
    a, b, _ = cluster.nodes
    copy = copy_of(cluster, table, "copy", "SELECT p, id FROM {} WHERE NOT throwIf(id = 13)")
    with refused("FUNCTION_THROW_IF_VALUE_IS_NON_ZERO"):
        table.insert(a, [12, 13])
    b.query(f"DROP TABLE {copy}")
    with refused("TOO_FEW_LIVE_REPLICAS", match=str(copy)):
        table.insert(a, [1], insert_quorum=3)
    # Large enough for parts of its own.
    a.query(f"INSERT INTO {table} SELECT 0, number + 100 FROM numbers(100000)")
    assert (a.count(str(table)), a.count(str(copy))) == (100000, 100000)


def test_a_null_source_keeps_its_ids_in_a_target(cluster, new_table):
    a, b, _ = cluster.nodes
    a.query(f"CREATE TABLE {new_table} ON CLUSTER default (p UInt32, id UInt64) ENGINE = Null")
    even, odd = (copy_of(cluster, new_table, rest, f"SELECT p, id FROM {{}} WHERE id % 2 = {rest}") for rest in (0, 1))
    for ids in [[1], [2], [3, 4]]:
        assert [new_table.insert(node, ids).deduplicated for node in (a, b)] == [False, True]
    even.assert_holds(cluster.nodes, [2, 4])
    odd.assert_holds(cluster.nodes, [1, 3])


def test_views_lead_into_and_out_of_a_distributed_table(cluster, table):
    a, b, _ = cluster.nodes
    copy, raw = copy_of(cluster, table, "copy"), Table(f"{table}_raw")
    for statement in [
        f"CREATE TABLE {raw} ON CLUSTER default (p UInt32, id UInt64) ENGINE = Null",
        f"CREATE TABLE {table}_all ON CLUSTER default AS {table} ENGINE = Distributed(default, default, {table}, id)",
        f"CREATE MATERIALIZED VIEW {raw}_view ON CLUSTER default TO {table}_all AS SELECT * FROM {raw}",
    ]:
        a.query(statement)
    assert [raw.insert(node, [1, 2]).deduplicated for node in (a, b)] == [False, True]
    copy.assert_holds(cluster.nodes, [1, 2])


def test_a_view_that_would_hold_one_nodes_share_is_refused(cluster, table):
    a, b, _ = cluster.nodes
    local, query = f"{table}_local", f"AS SELECT p, id FROM {table}"
    a.query(f"CREATE TABLE {local} ON CLUSTER default (p UInt32, id UInt64) ENGINE = MergeTree ORDER BY id")
    for clauses, remedy in [
        ("ENGINE = MergeTree ORDER BY id", "Add ON CLUSTER"),
        (f"ON CLUSTER default TO {local}", "replicated engine"),
        ("ON CLUSTER default ENGINE = Memory", "replicated engine"),
        ("ON CLUSTER default ENGINE = MergeTree ORDER BY id POPULATE", "POPULATE"),
    ]:
        with refused("NOT_IMPLEMENTED", match=remedy):
            a.query(f"CREATE MATERIALIZED VIEW {table}_bad {clauses} {query}")
    with refused("NOT_IMPLEMENTED", match="committed together"):
        a.query(f"CREATE MATERIALIZED VIEW {table}_bad TO {table} AS SELECT * FROM {local}")

    copy = copy_of(cluster, table, "copy")
    with refused("NOT_IMPLEMENTED", match="Add ON CLUSTER"):
        a.query(f"ALTER TABLE {copy}_view MODIFY QUERY SELECT p, id + 1 AS id FROM {table}")
    wait_for_value(
        lambda: b.count(f"system.zookeeper WHERE path = '{table.path}/replicas/{a.name}' AND name = 'views'"), 1
    )
    b.query(f"DROP VIEW {copy}_view")
    with refused("METADATA_MISMATCH", match=f"{copy}_view"):
        table.insert(b, [1], insert_quorum_timeout=100)
    table.insert(a, [2])
    b.query(f"CREATE MATERIALIZED VIEW {copy}_view TO {copy} {query}")
    table.insert(b, [3])
    a.query(f"DROP VIEW {copy}_view ON CLUSTER default")
    table.insert(b, [4])
    table.assert_holds(cluster.nodes, [2, 3, 4])
    copy.assert_holds(cluster.nodes, [2, 3])


def test_views_come_and_go_under_inserts_without_an_error(cluster, table):
    with Writers(table, cluster.nodes) as writers:
        writers.wait_for_progress(5)
        copy = copy_of(cluster, table, "copy")
        writers.wait_for_progress(10)
        cluster.nodes[1].query(f"DROP VIEW {copy}_view ON CLUSTER default")
        writers.wait_for_progress(5)
    assert writers.last_error is None
    table.assert_holds(cluster.nodes, writers.acknowledged)


def test_a_node_that_lost_its_disk_amid_inserts_feeds_the_views_again(cluster, new_table):
    a, _, c = cluster.nodes
    a.query(new_table.definition("ON CLUSTER default"))
    copy, own = copy_of(cluster, new_table, "copy"), Table(f"{new_table}_own")
    a.query(f"CREATE MATERIALIZED VIEW {own} ON CLUSTER default ORDER BY id AS SELECT id + 1 AS id FROM {new_table}")
    for view, query in [(own, "SELECT id"), (f"{copy}_view", "SELECT id, p")]:
        a.query(f"ALTER TABLE {view} ON CLUSTER default MODIFY QUERY {query} FROM {new_table}")
    with Writers(new_table, cluster.nodes) as writers:
        writers.wait_for_progress(10)
        c.kill()
        shutil.rmtree(c.data_dir)
        writers.wait_for_progress(10)
        cluster.heal()
        new_table.insert(c, [10**9])
    for each in (new_table, copy, own):
        each.assert_holds(cluster.nodes, [*writers.acknowledged, 10**9])


def test_a_node_that_missed_a_view_takes_no_insert_without_it(cluster, table):
    c = cluster.nodes[2]
    c.process.send(signal.SIGTERM)
    c.process.wait()
    copy = copy_of(cluster, table, "copy")
    # The clients reach it from the moment that it listens.
    with Writers(table, [c]) as writers:
        c.start()
        writers.wait_for_progress(10)
    cluster.heal()
    copy.assert_holds(cluster.nodes, writers.acknowledged)
