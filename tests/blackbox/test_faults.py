"""Tables under `kill -9` and pauses."""

import time

import pytest

from tests.blackbox.writers import Writers
from tests.harness.errors import refused
from tests.harness.waiting import wait_for_value

# All of them say that nothing was stored, unlike UNKNOWN_STATUS_OF_INSERT.
NO_MAJORITY = ("TOO_FEW_LIVE_REPLICAS", "TIMEOUT_EXCEEDED", "TABLE_IS_READ_ONLY", "NO_ZOOKEEPER")
DEFAULT_DEADLINE_S = 30
SLACK_S = 2


def test_after_the_raft_leader_dies_inserts_resume_and_the_table_finds_a_leader(cluster, new_table):
    victim = cluster.raft_leader()
    survivors = cluster.others(victim)
    table = new_table
    table.create([victim, *survivors])
    assert table.leader(cluster.nodes) is victim
    table.insert(victim, [0])

    victim.kill()
    killed = time.monotonic()
    for id, node in enumerate(survivors, start=1):
        table.insert(node, [id])
    assert time.monotonic() - killed < 3
    successor = table.leader(survivors)
    assert time.monotonic() - killed < 10

    successor.query(f"OPTIMIZE TABLE {table} FINAL")
    table.insert(successor, [3])
    cluster.heal()
    wait_for_value(lambda: table.ids(victim), [0, 1, 2, 3])
    table.insert(victim, [4])
    table.assert_holds(cluster.nodes, range(5))
    table.wait_for_equal_parts(cluster.nodes)
    assert table.leader(cluster.nodes) is successor


@pytest.mark.parametrize("role", ["leader", "follower"])
def test_with_two_nodes_down_inserts_fail_by_their_deadline_and_reads_work(cluster, table, role):
    leader = cluster.raft_leader()
    survivor = leader if role == "leader" else cluster.others(leader)[0]
    table.insert(survivor, [1])
    for node in cluster.others(survivor):
        node.kill()

    start = time.monotonic()
    with refused(*NO_MAJORITY):
        table.insert(survivor, [2], insert_quorum_timeout=1000)
    assert time.monotonic() - start < 1 + SLACK_S
    wait_for_value(lambda: survivor.status_of("/ready"), 503)
    assert survivor.status_of("/ping") == 200
    assert table.ids(survivor) == [1]

    cluster.heal()
    table.insert(survivor, [3])
    table.assert_holds(cluster.nodes, [1, 3])


def test_a_node_restarted_alone_serves_reads_and_fails_inserts_by_the_default_deadline(cluster, table):
    node = cluster.nodes[0]
    table.insert(node, [1])
    table.assert_holds(cluster.nodes, [1])
    node.query(f"OPTIMIZE TABLE {table} FINAL")
    cluster.kill_all()
    node.start()
    node.wait_for("/ping")
    assert table.ids(node) == [1]

    start = time.monotonic()
    with refused(*NO_MAJORITY):
        table.insert(node, [2])
    assert time.monotonic() - start < DEFAULT_DEADLINE_S + SLACK_S
    cluster.heal()
    table.assert_holds(cluster.nodes, [1])


def test_after_all_three_die_every_acknowledged_row_is_there(cluster, table):
    with Writers(table, cluster.nodes) as writers:
        for _ in range(2):
            writers.wait_for_progress()
            cluster.kill_all()
            cluster.heal()
        writers.wait_for_progress()
    table.assert_holds(cluster.nodes, writers.acknowledged)
    table.wait_for_equal_parts(cluster.nodes)


def test_an_acknowledged_insert_does_not_need_its_writer_to_return(cluster, table):
    writer, *others = cluster.nodes
    table.insert(writer, range(100), partitions=5)
    cluster.kill_all()
    for node in others:
        node.start()
    for node in others:
        node.wait_for("/ready")
    table.assert_holds(others, range(100))
    assert table.insert(others[0], range(100), partitions=5).deduplicated


def test_an_unreplicated_table_survives_kill_9(cluster):
    node = cluster.nodes[0]
    node.query("CREATE TABLE local (id UInt32) ENGINE = MergeTree PARTITION BY id % 2 ORDER BY id")
    for life in range(2):
        for id in range(life * 20, life * 20 + 20, 2):
            node.query(f"INSERT INTO local VALUES ({id}), ({id + 1})")
        node.kill()
        cluster.heal()
    assert node.lines("SELECT id FROM local ORDER BY id") == [str(id) for id in range(40)]


def test_writers_that_retry_through_kills_store_each_row_exactly_once(cluster, table):
    with Writers(table, cluster.nodes) as writers:
        for choose in (cluster.raft_leader, lambda: table.leader(cluster.nodes), *[cluster.raft_leader] * 2):
            writers.wait_for_progress()
            choose().kill()
            writers.wait_for_progress()
            cluster.heal()
    table.assert_holds(cluster.nodes, writers.acknowledged)
    table.wait_for_equal_parts(cluster.nodes)
    for node in cluster.nodes:
        wait_for_value(lambda node=node: table.status(node, "queue_size"), "0")


def test_a_leader_paused_past_its_session_steps_down_and_rejoins(cluster, new_table):
    sleeper = cluster.raft_leader()
    awake = cluster.others(sleeper)
    table = new_table
    table.create([sleeper, *awake])
    with Writers(table, awake) as writers:
        writers.wait_for_progress()
        sleeper.pause()
        successor = table.leader(awake)
        writers.wait_for_progress()
        sleeper.resume()
        table.wait_until_active(successor, 3)
        writers.wait_for_progress()
    table.insert(sleeper, [10**9])
    table.assert_holds(cluster.nodes, [*writers.acknowledged, 10**9])
    table.wait_for_equal_parts(cluster.nodes)
    assert table.leader(cluster.nodes) is successor


def test_a_sequential_read_sees_every_acknowledged_insert_or_fails(cluster, table):
    writer = cluster.raft_leader()
    reader, third = cluster.others(writer)
    sql = f"SELECT count() FROM {table}"
    for rows in range(1, 6):
        reader.pause()
        table.insert(writer, [rows])
        reader.resume()
        assert reader.query(sql, select_sequential_consistency=1) == str(rows)

    writer.kill()
    third.kill()
    with refused("TIMEOUT_EXCEEDED"):
        reader.query(sql, select_sequential_consistency=1, receive_timeout=1)
    assert reader.query(sql) == "5"
