"""Distributed tables while nodes die, hang or lose their disks."""

import http.client
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from tests.harness.cluster import Cluster, Node
from tests.harness.errors import refused
from tests.harness.ports import HOST
from tests.harness.waiting import wait_until


def follower(cluster: Cluster) -> Node:
    """A node of shard 2 whose loss causes no election."""
    return next(node for node in cluster.nodes[2:] if node is not cluster.raft_leader())


def working_on(cluster: Cluster, query_id: str) -> Node:
    """The node of shard 2 that a statement has called."""
    called = f"system.processes WHERE startsWith(query_id, '{query_id}:')"
    return wait_until("a call", lambda: next((node for node in cluster.nodes[2:] if node.count(called)), None))


def test_a_read_sees_every_acknowledged_insert(db):
    db.create_replicated()
    for id in range(12):
        db.insert([id], db.nodes[id % 4], insert_quorum=1)
        assert db.ids(db.nodes[(id + 1) % 4]) == list(range(id + 1))


def test_with_a_node_down_reads_fail_over_and_a_repeat_completes_an_insert(cluster, db):
    db.create_replicated()
    db.insert(range(20))
    down = follower(cluster)
    db.query("CREATE TABLE on_trio ON CLUSTER trio (id UInt64) ENGINE = Memory")
    db.query(f"CREATE TABLE elsewhere ON CLUSTER trio AS on_trio ENGINE = Distributed(trio, {db}, on_trio, id)")
    db.query("INSERT INTO elsewhere VALUES (0), (1), (2)")

    down.pause()
    for _ in range(4):
        assert db.ids(connect_timeout_with_failover_ms=100) == list(range(20))
    down.kill()
    db.insert(range(20, 40), insert_quorum=1)
    assert db.ids() == list(range(40))

    # In `trio` the node is a whole shard.
    with refused("ALL_CONNECTION_TRIES_FAILED", match=down.name):
        db.query("SELECT count() FROM elsewhere")
    assert db.query("SELECT count() FROM elsewhere", skip_unavailable_shards=1) == "2"
    assert db.query("SELECT id FROM elsewhere WHERE _shard_num = 1") == "0"
    with refused("ALL_CONNECTION_TRIES_FAILED", match="Nothing was inserted"):
        db.query("INSERT INTO elsewhere VALUES (3), (4), (5)", skip_unavailable_shards=1)
    assert db.query("SELECT count() FROM elsewhere", skip_unavailable_shards=1) == "2"

    with refused("UNKNOWN_STATUS_OF_INSERT", match="have confirmed their rows: 1. Send the same statement again"):
        db.insert(range(40, 60), insert_quorum=2, insert_quorum_timeout=1000)
    assert 40 < len(db.ids()) < 60

    # It comes back with an empty disk, and answers nothing until it has all its rows again.
    shutil.rmtree(down.data_dir)
    down.start()

    def is_back():
        assert db.ids()[:40] == list(range(40))
        return down.status_of("/ready") == 200

    wait_until("the node to be ready", is_back)
    assert not db.insert(range(40, 60), db.nodes[1]).deduplicated
    assert db.ids(down) == list(range(60))
    assert db.query("EXISTS on_trio", down) == "1"


def test_a_replica_that_dies_at_work_is_replaced_until_it_has_given_rows(cluster, db):
    db.create_replicated()
    db.insert(range(10))
    with ThreadPoolExecutor() as pool:
        counted = pool.submit(db.query, "SELECT count(), sum(sleep(1)) FROM d", query_id="slow")
        working_on(cluster, "slow").kill()
        assert counted.result() == "10\t0"
    cluster.heal()

    with closing(http.client.HTTPConnection(HOST, db.nodes[0].http_port)) as client:
        client.request(
            "POST", "/?query_id=long", "SELECT number FROM cluster(default, system.numbers) WHERE _shard_num = 2"
        )
        response = client.getresponse()
        assert response.read(2) == b"0\n"
        working_on(cluster, "long").kill()
        try:
            rest = response.read()
        except http.client.IncompleteRead as cut:
            rest = cut.partial
    assert b"\n0\n" not in rest
    assert b"NETWORK_ERROR" in rest[-1000:]


def test_an_insert_whose_replica_dies_while_it_commits_is_finished_by_another(cluster, db):
    db.create_replicated(key="1")
    # A commit that waits for a copy on this node gives time to kill the other.
    stopped = follower(cluster)
    [other] = cluster.others(*cluster.nodes[:2], stopped)
    stopped.kill()
    with ThreadPoolExecutor() as pool:
        inserted = pool.submit(db.insert, range(10), query_id="held", insert_quorum=2)
        wait_until("a call", lambda: other.count("system.processes WHERE query_id LIKE 'held:%' AND elapsed > 0.2"))
        other.pause()
        stopped.start()
        stopped.wait_for("/ready")
        other.kill()
        other.start()
        inserted.result()
    assert db.ids() == list(range(10))
