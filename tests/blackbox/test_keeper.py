"""`rafthouse keeper` as unmodified kazoo and ZooKeeper's health checks see it."""

import queue
import sys
import time
from contextlib import contextmanager

import pytest
from kazoo import exceptions
from kazoo.protocol.states import EventType, KazooState

from tests.harness.cluster import Cluster
from tests.harness.keeper import connection_string, four_letter_word, kazoo_session, mode
from tests.harness.process import Process
from tests.harness.waiting import PATIENCE_S, wait_for_value, wait_until

SHORTEST_SESSION_S = 4
HOLD_EPHEMERAL = """
import signal, sys
from kazoo.client import KazooClient
client = KazooClient(sys.argv[1], timeout=float(sys.argv[2]))
client.start()
client.create(sys.argv[3], ephemeral=True)
signal.pause()
"""


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("keepers"), commands=["keeper"] * 3) as cluster:
        yield cluster


@pytest.fixture
def other(cluster):
    """A second session, on another node than `zk`'s."""
    with kazoo_session(cluster.nodes[1].keeper_port) as client:
        yield client


@contextmanager
def ephemeral_holder(node, observer, path, folder):
    """A client in a process of its own, so that it can die without closing its session."""
    arguments = [connection_string([node.keeper_port]), str(SHORTEST_SESSION_S), path]
    with Process([sys.executable, "-c", HOLD_EPHEMERAL, *arguments], folder / "holder.log") as holder:
        wait_until(path, lambda: observer.exists(path))
        yield holder


def next_event(events):
    event = events.get(timeout=PATIENCE_S)
    return event.type, event.path


def test_stat_follows_a_znodes_life(zk):
    zk.create("/life", b"\x00\xff")
    data, born = zk.get("/life")
    assert (data, born.dataLength, born.version, born.cversion, born.ephemeralOwner) == (b"\x00\xff", 2, 0, 0, 0)
    assert born.czxid == born.mzxid == born.pzxid
    assert born.ctime == born.mtime == pytest.approx(time.time() * 1000, abs=60_000)

    changed = zk.set("/life", b"abc", version=0)
    assert (changed.version, changed.dataLength, changed.czxid, changed.pzxid) == (1, 3, born.czxid, born.pzxid)
    assert changed.mzxid > born.mzxid

    zk.create("/life/a")
    zk.create("/life/b")
    zk.delete("/life/a")
    children, parent = zk.get_children("/life", include_data=True)
    assert (children, parent.numChildren, parent.cversion, parent.version) == (["b"], 1, 3, 1)
    assert parent.pzxid > parent.mzxid == changed.mzxid

    zk.delete("/life", recursive=True)
    assert zk.exists("/life") is None


def test_refusals_carry_zookeepers_codes(zk):
    zk.create("/rules/child", makepath=True)
    zk.create("/rules/ephemeral", ephemeral=True)
    for error, request in [
        (exceptions.NodeExistsError, lambda: zk.create("/rules")),
        (exceptions.NoNodeError, lambda: zk.create("/rules/missing/child")),
        (exceptions.NoNodeError, lambda: zk.get("/rules/missing")),
        (exceptions.NoNodeError, lambda: zk.set("/rules/missing", b"")),
        (exceptions.NoNodeError, lambda: zk.delete("/rules/missing")),
        (exceptions.NoNodeError, lambda: zk.get_children("/rules/missing")),
        (exceptions.BadVersionError, lambda: zk.set("/rules", b"x", version=5)),
        (exceptions.BadVersionError, lambda: zk.delete("/rules/child", version=5)),
        (exceptions.NotEmptyError, lambda: zk.delete("/rules")),
        (exceptions.NoChildrenForEphemeralsError, lambda: zk.create("/rules/ephemeral/child")),
    ]:
        with pytest.raises(error):
            request()
    assert (zk.exists("/rules").version, sorted(zk.get_children("/rules"))) == (0, ["child", "ephemeral"])


def test_a_sequence_number_counts_children_ever_created(zk):
    assert zk.create("/sequence/n-", sequence=True, makepath=True) == "/sequence/n-0000000000"
    zk.delete(zk.create("/sequence/plain"))
    assert zk.create("/sequence/e-", sequence=True, ephemeral=True) == "/sequence/e-0000000002"


def test_a_multi_is_one_step(zk):
    multi = zk.transaction()
    multi.create("/multi", b"1")
    multi.create("/multi/n-", sequence=True)
    multi.set_data("/multi", b"2", version=0)
    multi.check("/multi", 1)
    created, child, stat, checked = multi.commit()
    assert (created, child, stat.version, checked) == ("/multi", "/multi/n-0000000000", 1, True)
    assert stat.czxid == stat.mzxid == zk.exists(child).czxid


def test_a_failed_multi_changes_nothing(zk):
    zk.create("/undone", b"old")
    before = zk.get("/undone")
    multi = zk.transaction()
    multi.create("/undone/n-", sequence=True)
    multi.set_data("/undone", b"new")
    multi.check("/undone", 9)
    multi.create("/undone/late")
    rolled_back, failed = exceptions.RolledBackError, exceptions.BadVersionError
    assert list(map(type, multi.commit())) == [rolled_back, rolled_back, failed, exceptions.RuntimeInconsistency]
    assert zk.get("/undone") == before
    assert zk.create("/undone/n-", sequence=True) == "/undone/n-0000000000"


def test_pipelined_requests_keep_their_order_and_read_their_writes(cluster):
    for node in cluster.nodes:
        with kazoo_session(node.keeper_port) as client:
            path = client.create(f"/pipeline-{node}")
            pairs = [(client.set_async(path, b"%d" % n, version=n), client.get_async(path)) for n in range(200)]
            seen = [(write.get(timeout=PATIENCE_S).version, read.get(timeout=PATIENCE_S)[0]) for write, read in pairs]
            assert seen == [(n + 1, b"%d" % n) for n in range(200)]


def test_after_sync_another_node_shows_a_write(zk, other):
    zk.create("/synced")
    for n in range(30):
        zk.set("/synced", b"%d" % n)
        other.sync("/synced")
        assert other.get("/synced")[0] == b"%d" % n


def test_a_large_value_is_replicated(zk, other):
    value = bytes(range(256)) * 3900
    zk.create("/large", value)
    other.sync("/large")
    assert other.get("/large")[0] == value


def test_watches_fire_once_for_a_write_on_another_node(zk, other):
    events = queue.Queue()
    assert zk.exists("/watched", watch=events.put) is None
    other.create("/watched")
    assert next_event(events) == (EventType.CREATED, "/watched")

    zk.get("/watched", watch=events.put)
    other.set("/watched", b"1")
    other.set("/watched", b"2")
    assert next_event(events) == (EventType.CHANGED, "/watched")

    zk.get_children("/watched", watch=events.put)
    other.create("/watched/child")
    assert next_event(events) == (EventType.CHILD, "/watched")

    zk.get("/watched/child", watch=events.put)
    other.delete("/watched/child")
    assert next_event(events) == (EventType.DELETED, "/watched/child")
    assert events.empty()


def test_closing_a_session_deletes_its_ephemerals(zk, other):
    other.create("/closing/mine", ephemeral=True, makepath=True)
    other.create("/closing/stays")
    zk.sync("/closing")
    events = queue.Queue()
    assert zk.exists("/closing/mine", watch=events.put).ephemeralOwner == other.client_id[0]
    other.stop()
    assert next_event(events) == (EventType.DELETED, "/closing/mine")
    assert zk.get_children("/closing") == ["stays"]


def test_a_dead_clients_session_expires_after_its_timeout_and_no_sooner(cluster, zk, tmp_path):
    events = queue.Queue()
    with ephemeral_holder(cluster.nodes[2], zk, "/orphan", tmp_path) as holder:
        zk.exists("/orphan", watch=events.put)
        holder.kill()
    died = time.monotonic()
    assert next_event(events) == (EventType.DELETED, "/orphan")
    # The holder's last ping may have been a third of the timeout before its death.
    assert SHORTEST_SESSION_S / 2 < time.monotonic() - died < SHORTEST_SESSION_S * 2


def test_sessions_and_watches_survive_a_leader_change(cluster, tmp_path):
    leader = cluster.raft_leader()
    follower, last = cluster.others(leader)
    with (
        kazoo_session(leader.keeper_port, last.keeper_port, timeout_s=SHORTEST_SESSION_S) as moved,
        kazoo_session(follower.keeper_port, timeout_s=SHORTEST_SESSION_S) as stayed,
        ephemeral_holder(leader, stayed, "/failover-orphan", tmp_path) as holder,
    ):
        clients = {"/failover-moved": moved, "/failover-stayed": stayed}
        states, values = [], []
        for path, client in clients.items():
            client.create(path, b"before", ephemeral=True)
            client.add_listener(states.append)
        owners = {path: client.client_id[0] for path, client in clients.items()}
        moved.DataWatch("/failover-moved", lambda data, _: values.append(data))

        holder.kill()
        leader.kill()
        # Once the new leader has expired the orphan, the others have outlived their own timeouts too.
        wait_until("the orphan to expire", lambda: stayed.retry(stayed.exists, "/failover-orphan") is None)
        stayed.set("/failover-moved", b"after")
        wait_until("the watch", lambda: values[-1] == b"after")
        assert KazooState.LOST not in states
        for path, client in clients.items():
            assert client.client_id[0] == client.exists(path).ephemeralOwner == owners[path]


def test_acknowledged_writes_survive_the_death_of_all_nodes(cluster):
    ports = [node.keeper_port for node in cluster.nodes]
    with kazoo_session(*ports) as client:
        client.create("/durable")
        paths = [client.create_async("/durable/n-", b"%d" % n, sequence=True) for n in range(300)]
        last = client.get(paths[-1].get(timeout=PATIENCE_S))
        cluster.kill_all()
        cluster.heal()
    for port in ports:
        with kazoo_session(port) as client:
            client.sync("/durable")
            assert sorted(client.get_children("/durable")) == [f"n-{n:010}" for n in range(300)]
            assert client.get("/durable/n-0000000299") == last
            assert client.set("/durable", b"").mzxid > last[1].mzxid


def test_the_four_letter_words(cluster):
    leader = cluster.raft_leader()
    for node in cluster.nodes:
        role = "leader" if node is leader else "follower"
        assert four_letter_word(node.keeper_port, "ruok") == "imok"
        assert mode(node.keeper_port) == role
        assert "Zxid: 0x" in four_letter_word(node.keeper_port, "srvr")
        figures = dict(line.split("\t") for line in four_letter_word(node.keeper_port, "mntr").splitlines())
        assert figures["zk_server_state"] == role
        assert int(figures["zk_znode_count"]) > 0
        assert four_letter_word(node.keeper_port, "nope") == ""


def test_a_keeper_serves_health_and_metrics_but_no_sql(cluster):
    node = cluster.nodes[0]
    assert node.request("GET", "/ping").body == b"Ok.\n"
    assert any("keeper" in name or "raft_" in name for name in node.metrics())
    assert node.request("POST", "/", "SELECT 1").status >= 400


def test_without_a_majority_a_node_is_alive_but_does_not_serve(cluster):
    leader = cluster.raft_leader()
    for node in cluster.others(leader):
        node.kill()
    wait_for_value(lambda: (mode(leader.keeper_port), leader.status_of("/ready")), (None, 503))
    assert four_letter_word(leader.keeper_port, "ruok") == "imok"
