"""A replica that has lost parts fills itself from the others, and shows no hole meanwhile."""

import shutil
from pathlib import Path

from tests.harness.errors import refused
from tests.harness.waiting import wait_for_value, wait_until


def test_a_node_with_a_wiped_disk_gets_its_tables_and_rows_back(cluster, new_table):
    first, second, wiped = cluster.nodes
    first.query(new_table.definition("ON CLUSTER default"))
    for id in range(6):
        new_table.insert(cluster.nodes[id % 3], [id], partitions=2, insert_quorum=3)
    wiped.kill()
    shutil.rmtree(wiped.data_dir)
    new_table.insert(second, [6])

    cluster.heal()
    wait_until("the table", lambda: new_table.status(wiped, "table"))
    assert new_table.ids(wiped)[:6] == list(range(6))
    assert new_table.insert(wiped, [6]).deduplicated
    new_table.insert(wiped, [7], insert_quorum=3)
    new_table.assert_holds(cluster.nodes, range(8))


def test_two_replicas_that_each_lost_a_part_repair_each_other(cluster, new_table):
    *pair, _ = cluster.nodes
    new_table.create(pair, "SETTINGS min_bytes_for_wide_part = 0")
    new_table.insert(pair[0], range(10), partitions=2)
    new_table.assert_holds(pair, range(10))
    sql = f"SELECT path FROM system.parts WHERE table = '{new_table}' ORDER BY name"
    damaged = [Path(node.lines(sql)[partition]) / "id.bin" for partition, node in enumerate(pair)]
    for node, file in zip(pair, damaged, strict=True):
        node.kill()
        file.write_bytes(b"")

    pair[0].start()
    pair[0].wait_for("/ready")
    with refused("TABLE_IS_READ_ONLY", match="0_0_0_0"):
        pair[0].query(f"SELECT count() FROM {new_table}", receive_timeout=2)
    cluster.heal()
    new_table.assert_holds(pair, range(10))


def test_the_log_is_trimmed_once_every_replica_is_past_it(cluster, table):
    writer = cluster.raft_leader()
    absent = cluster.others(writer)[0]
    absent.kill()
    for first in (0, 600):
        table.insert(writer, range(first, first + 600), partitions=600)
    log = f"system.zookeeper WHERE path = '{table.path}/log'"
    assert writer.count(log) == 1200

    cluster.heal()
    table.assert_holds(cluster.nodes, range(1200))
    wait_for_value(lambda: writer.count(log), 1000)
    absent.query(f"DROP TABLE {table}")
    absent.query(table.definition())
    assert table.ids(absent) == list(range(1200))
