"""Growing, shrinking, damage and recovery, through the commands that an operator types."""

import shutil
import signal
import subprocess
from pathlib import Path

from tests.blackbox.table import Table
from tests.blackbox.writers import Writers
from tests.harness.cluster import Cluster, Node
from tests.harness.keeper import kazoo_session
from tests.harness.ports import HOST
from tests.harness.process import built_binary
from tests.harness.waiting import PATIENCE_S, wait_for_value, wait_until


def address(node: Node) -> str:
    return f"{HOST}:{node.peer_port}"


def run(*words: str | Path) -> subprocess.CompletedProcess[str]:
    command = [built_binary("rafthouse", "debug"), *words]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, check=False)


def members(node: Node, *words: str) -> str:
    done = run("members", *words, "--node", address(node))
    assert done.returncode == 0, done.stderr
    return done.stdout


def column(node: Node, title: str) -> dict[str, str]:
    """By the members' names."""
    header, *rows = (line.split() for line in members(node, "list").splitlines())
    return {row[0]: row[header.index(title)] for row in rows}


def voters(node: Node) -> list[str]:
    return [name for name, role in column(node, "ROLE").items() if role != "learner"]


def join_through_the_first(cluster: Cluster) -> None:
    for node in cluster.nodes:
        node.flags.pop("peers", None)
    for node in cluster.nodes[1:]:
        node.flags["join"] = address(cluster.nodes[0])


def assert_refused(node: Node, reason: str) -> None:
    assert node.process.wait() == 1
    assert reason in node.process.output().splitlines()[-1]


def test_a_cluster_grows_to_five_and_shrinks_to_three_under_load(tmp_path: Path, new_table: Table) -> None:
    with Cluster(tmp_path, 5, started=False) as cluster:
        join_through_the_first(cluster)
        first, second, *kept = cluster.nodes
        first.start()
        first.wait_for()
        first.query(new_table.definition("ON CLUSTER default"))
        serving = [first]
        with Writers(new_table, serving) as writers:
            for node in cluster.others(first):
                writers.wait_for_progress(5)
                node.start()
                node.wait_for()
                serving.append(node)
            new_table.wait_until_active(first, 5)
            assert len(voters(kept[0])) == 3

            members(kept[0], "lead", first.name)
            assert members(kept[0], "remove", first.name) == "r1 is removed\n"
            assert_refused(first, "has been removed")
            writers.wait_for_progress(5)
            wait_for_value(lambda: new_table.status(kept[0], "total_replicas"), "4")
            second.kill()
            kept[0].query("CREATE DATABASE missed ON CLUSTER default")
            members(kept[0], "remove", second.name)
            wait_for_value(lambda: kept[0].query("SELECT count() FROM system.clusters"), "3")
            writers.wait_for_progress(5)

        new_table.assert_holds(kept, writers.acknowledged)
        assert voters(kept[0]) == ["r3", "r4", "r5"]
        with kazoo_session(kept[0].keeper_port) as zk:
            last = max(zk.get_children("/rafthouse/ddl"))
            assert second.name in zk.get_children(f"/rafthouse/ddl/{last}/finished")
        # Two copies are a quorum again, and ON CLUSTER waits for no one who has left.
        kept[0].query("DROP DATABASE missed ON CLUSTER default")
        kept[2].kill()
        new_table.insert(kept[0], [10**9])
        second.start()
        assert_refused(second, "has been removed")


def test_keepers_get_the_votes_and_a_stopping_leader_hands_over(tmp_path: Path) -> None:
    with Cluster(tmp_path, commands=["server", "keeper", "keeper", "keeper"], started=False) as cluster:
        join_through_the_first(cluster)
        cluster.heal()
        server, leader, *_ = cluster.nodes
        wait_for_value(lambda: voters(server), ["r2", "r3", "r4"])
        assert "is a learner" in run("members", "lead", "r1", "--node", address(server)).stderr
        members(server, "lead", leader.name)
        assert cluster.raft_leader() is leader

        earlier = len(leader.process.output())
        leader.process.send(signal.SIGTERM)
        assert leader.process.wait() == 0
        assert "handing leadership over" in leader.process.output()[earlier:]
        assert column(server, "STATE")[leader.name] == "down"

        leader.flags["voters"] = 5
        leader.start()
        wait_for_value(lambda: len(voters(server)), 4)


def test_a_node_of_another_cluster_is_told_how_to_join(tmp_path: Path) -> None:
    with Cluster(tmp_path, commands=["keeper"] * 2, started=False) as cluster:
        join_through_the_first(cluster)
        first, stranger = cluster.nodes
        join = stranger.flags.pop("join")
        cluster.heal()
        stranger.kill()
        stranger.flags["join"] = join
        stranger.start()
        assert_refused(stranger, f"start with an empty data directory and --join {join}")
        shutil.rmtree(stranger.data_dir)
        cluster.heal()
        assert list(column(first, "ROLE")) == ["r1", "r2"]


def test_a_torn_tail_is_repaired_and_lost_entries_are_refilled(tmp_path: Path, new_table: Table) -> None:
    with Cluster(tmp_path) as cluster:
        node, other, _ = cluster.nodes
        new_table.create(cluster.nodes)
        old_id = column(other, "ID")[node.name]
        for row, is_torn in enumerate([True, False]):
            new_table.insert(node, [row])
            node.kill()
            log = max((node.data_dir / "keeper/log").glob("*.log"))
            content = log.read_bytes()
            log.write_bytes(content + b"1234\x20\x00\x01torn" if is_torn else content[: len(content) // 2])
            cluster.heal()
            assert (column(node, "ID")[node.name] == old_id) == is_torn
            assert (node.data_dir / "keeper/damaged-1/log" / log.name).exists() != is_torn
        wait_for_value(lambda: len(voters(other)), 3)
        new_table.assert_holds(cluster.nodes, [0, 1])


def test_one_command_recovers_from_a_lost_majority(tmp_path: Path, new_table: Table) -> None:
    with Cluster(tmp_path) as cluster:
        gone, returning, survivor = cluster.nodes
        new_table.create(cluster.nodes)
        new_table.insert(survivor, [1])
        new_table.assert_holds(cluster.nodes, [1])
        assert "another process" in run("recover", "--data-dir", survivor.data_dir).stderr
        gone.kill()
        returning.kill()
        assert [log != "-" for log in column(survivor, "LOG").values()] == [False, False, True]
        survivor.kill()

        assert "For each of r1, r2:" in run("recover", "--data-dir", survivor.data_dir).stdout
        survivor.start()
        survivor.wait_for()
        members(survivor, "remove", gone.name)
        returning.start()
        assert_refused(returning, "has been recovered")
        (returning.data_dir / "keeper").rename(tmp_path / "old-keeper")
        returning.flags["join"] = address(survivor)
        returning.start()
        returning.wait_for()

        wait_until("two replicas", lambda: new_table.status(survivor, "total_replicas, active_replicas") == "2\t2")
        new_table.insert(survivor, [2])
        new_table.assert_holds([returning, survivor], [1, 2])
