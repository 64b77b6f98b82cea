"""Mutations and ALTERs of a replicated table, sent to any replica, with replicas down, wiped or new."""

import itertools
import os
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.blackbox.test_alter import ALTERS, SETTINGS, WRONG, Workload
from tests.harness.cluster import Cluster
from tests.harness.errors import refused
from tests.harness.waiting import wait_for_value, wait_until

PATH = "/clickhouse/tables/1/default/t"


@pytest.fixture
def nodes(cluster):
    cluster.nodes[0].query("DROP TABLE IF EXISTS t ON CLUSTER default")
    return cluster.nodes


def create(nodes, definition):
    """One replica after another, so that the first leads."""
    for count, node in enumerate(nodes, start=1):
        node.query(f"CREATE TABLE t {definition}")
        wait_for_value(lambda: nodes[0].query("SELECT active_replicas FROM system.replicas"), str(count))


def settled(node, sql):
    """What a replica answers once it has done all that there is to do."""
    node.query("SYSTEM SYNC REPLICA t")
    wait_for_value(lambda: node.count("system.mutations WHERE NOT is_done"), 0)
    return node.query(sql)


def assert_all_answer(nodes, sql, expected):
    assert [settled(node, sql) for node in nodes] == [expected] * len(nodes)


@pytest.mark.parametrize("seed", range(int(os.environ.get("ALTER_SEEDS", "1"))))
def test_random_statements_on_any_replica_give_clickhouses_rows(cluster, nodes, reference, seed):
    reference.use_fresh_database("replicated")
    definition = f"(k UInt32, c0 Int32 DEFAULT 1) ENGINE = {{}}MergeTree PARTITION BY k % 3 ORDER BY k {SETTINGS}"
    reference.query(f"CREATE TABLE t {definition.format('')}")
    create(nodes, definition.format("Replicated"))
    workload, rows, history = Workload(seed), "SELECT * FROM t ORDER BY k FORMAT TSVWithNamesAndTypes", []
    draw = workload.draw
    absent = draw.choice([node for node in nodes[1:] if node is not cluster.raft_leader()])
    for step in range(48):
        if step == 12:
            absent.kill()
        elif step == 36:
            if seed % 3 == 2:
                shutil.rmtree(absent.data_dir / "data/default/t")
            cluster.heal()
        drop = draw.choice([f"ALTER TABLE t DROP PARTITION {draw.randrange(3)}"] * 3 + ["TRUNCATE t"])
        sql = workload.insert() if step % 6 == 0 else drop if draw.random() < 0.06 else workload.statement()
        node, waits = draw.choice([node for node in nodes if node.running]), draw.randrange(2)
        history.append(f"{node}, {waits=}: {sql}")
        reference.query(sql)
        # An insert is parsed by the definition that its replica has.
        node.query("SYSTEM SYNC REPLICA t" if sql.startswith("INSERT") else "SELECT 1")
        node.query(sql, mutations_sync=waits, lightweight_deletes_sync=waits, alter_sync=waits)
        if draw.random() < 0.15:
            assert settled(node, rows) == reference.text(rows), "\n".join(history)
    for node in nodes:
        assert settled(node, rows) == reference.text(rows), "\n".join(history)


def test_inserts_and_reads_on_other_replicas_beside_alters_lose_nothing(nodes):
    create(nodes, f"(k UInt64, v UInt64) ENGINE = ReplicatedMergeTree ORDER BY k {SETTINGS}")
    done, inserted = threading.Event(), [0]

    def insert():
        for count in itertools.takewhile(lambda _: not done.is_set(), itertools.cycle([1, 30])):
            nodes[1].query(f"INSERT INTO t (k, v) SELECT number, number * 7 FROM numbers({inserted[0]}, {count})")
            inserted[0] += count
            done.wait(0.02)

    def read():
        while not done.wait(0.02):
            least = inserted[0]
            assert int(nodes[2].query("SELECT count() FROM t", select_sequential_consistency=1)) >= least
            assert nodes[2].count(WRONG) == 0

    with ThreadPoolExecutor() as pool:
        others = [pool.submit(insert), pool.submit(read)]
        try:
            wait_until("a first insert", lambda: inserted[0] or None)
            for node, command in zip(itertools.cycle(nodes), ALTERS):
                node.query(f"ALTER TABLE t {command}")
        finally:
            done.set()
        for other in others:
            other.result()
    assert_all_answer(nodes, "SELECT count(), uniqExact(k) FROM t", f"{inserted[0]}\t{inserted[0]}")
    assert_all_answer(nodes, f"SELECT count() FROM {WRONG}", "0")


def test_a_change_of_type_changes_no_value_that_any_replica_took(nodes, zk):
    first, second, third = nodes
    create(nodes, "(k UInt8, v UInt32) ENGINE = ReplicatedMergeTree ORDER BY k")
    second.query("INSERT INTO t VALUES (1, 300)")
    with refused("VALUE_IS_OUT_OF_RANGE_OF_DATA_TYPE", "CANNOT_CONVERT_TYPE", match="Cannot convert part all_0_0_0"):
        third.query("ALTER TABLE t MODIFY COLUMN v UInt8")
    first.query("ALTER TABLE t UPDATE v = 200 WHERE 1")

    # This insert has begun under the old type, and ends after the change.
    began, altered = threading.Event(), threading.Event()

    def body(value):
        yield b"INSERT INTO t FORMAT CSV\n" + b"2,7\n" * 300_000
        began.set()
        altered.wait()
        yield b"3,%d\n" % value

    with ThreadPoolExecutor() as pool:
        late = pool.submit(second.post, body(300))
        try:
            began.wait()
            wait_for_value(lambda: second.count("system.processes WHERE query LIKE 'INSERT%'"), 1)
            third.query("ALTER TABLE t MODIFY COLUMN v UInt8", alter_sync=2)
        finally:
            altered.set()
        with refused("VALUE_IS_OUT_OF_RANGE_OF_DATA_TYPE", "CANNOT_CONVERT_TYPE", match="altered during the insert"):
            late.result()
    assert [node.query("SELECT k, v, toTypeName(v) FROM t") for node in nodes] == ["1\t200\tUInt8"] * 3
    zk.sync(PATH)
    assert sorted(zk.get_children(f"{PATH}/metadata")) == ["revision-0000000000", "revision-0000000001"]


def test_a_failing_mutation_shows_on_every_replica_until_it_is_killed(nodes):
    first, second, third = nodes
    create(nodes, "(k UInt8, s String, v UInt8) ENGINE = ReplicatedMergeTree PARTITION BY k ORDER BY k")
    first.query("INSERT INTO t VALUES (1, '5', 0), (2, 'x', 0)")
    with refused("BAD_ARGUMENTS", match="allow_nondeterministic_mutations"):
        second.query("ALTER TABLE t UPDATE v = rand() % 9 WHERE 1")
    with refused("UNFINISHED", match="Mutation 0000000000 failed on part 2_0_0_0"):
        second.query("ALTER TABLE t UPDATE v = toUInt8(s) WHERE 1")
    third.query("ALTER TABLE t UPDATE v = v + 10 WHERE 1", mutations_sync=0)
    columns = "mutation_id, `block_numbers.number`, parts_to_do_names, latest_failed_part, is_done"
    expected = ["0000000000\t[1,1]\t['2_0_0_0']\t2_0_0_0\t0", "0000000001\t[2,2]\t['2_0_0_0']\t\t0"]
    for node in nodes:
        wait_for_value(lambda node=node: node.lines(f"SELECT {columns} FROM system.mutations"), expected)
    with refused("UNFINISHED"):
        third.query("OPTIMIZE TABLE t FINAL")

    third.query("KILL MUTATION WHERE mutation_id = '0000000000'")
    first.query("DELETE FROM t WHERE k IN (SELECT k FROM t WHERE v = 0)")
    assert [node.lines("SELECT v FROM t ORDER BY k") for node in nodes] == [["15", "10"]] * 3


def test_replicas_that_make_different_parts_end_with_the_first(nodes):
    create(nodes, "(k UInt8) ENGINE = ReplicatedMergeTree ORDER BY k SETTINGS min_bytes_for_wide_part = 0")
    for sql in ["INSERT INTO t VALUES (1), (1), (2)", "ALTER TABLE t ADD COLUMN r UInt64 DEFAULT rand64()"]:
        nodes[0].query(sql)
    nodes[1].query("OPTIMIZE TABLE t FINAL DEDUPLICATE BY k")
    assert_all_answer(nodes, "SELECT groupArray(k) FROM t", "[1,2]")
    wait_until("equal values", lambda: len({node.query("SELECT groupArray(r) FROM t") for node in nodes}) == 1)


@pytest.mark.parametrize("damaged", [0, 1], ids=["leader", "follower"])
def test_a_mutation_gets_round_a_damaged_source(nodes, damaged):
    create(nodes, "(k UInt8, v UInt8) ENGINE = ReplicatedMergeTree ORDER BY k SETTINGS min_bytes_for_wide_part = 0")
    nodes[2].query("INSERT INTO t VALUES (1, 1)", insert_quorum=3)
    file = Path(settled(nodes[damaged], "SELECT path FROM system.parts WHERE active")) / "v.bin"
    file.write_bytes(bytes(byte ^ (at == 0) for at, byte in enumerate(file.read_bytes())))
    nodes[2].query("ALTER TABLE t UPDATE v = v + 1 WHERE 1", mutations_sync=2)
    assert [node.query("SELECT v FROM t") for node in nodes] == ["2"] * 3


def test_a_node_that_missed_a_queued_mutation_does_not_wait_for_later_ones(cluster, nodes):
    first, _, third = nodes
    create(nodes, "(k UInt8, v UInt8) ENGINE = ReplicatedMergeTree ORDER BY k")
    first.query("INSERT INTO t VALUES (1, 1)")
    third.process.send(signal.SIGTERM)
    third.process.wait()
    first.query("ALTER TABLE t ON CLUSTER default UPDATE v = v + 1 WHERE 1")
    first.query("SYSTEM STOP MERGES t")
    first.query("ALTER TABLE t UPDATE v = v * 10 WHERE 1", mutations_sync=0)
    cluster.heal()
    first.query("CREATE DATABASE IF NOT EXISTS default ON CLUSTER default")
    assert third.query("SELECT v FROM t") == "2"
    first.query("SYSTEM START MERGES t")
    assert_all_answer(nodes, "SELECT v FROM t", "20")


def test_on_cluster_changes_each_shard_once_and_reaches_nodes_that_come_later(tmp_path):
    with Cluster(tmp_path, shards=[1, 1, 2]) as cluster:
        first, second, lone = nodes = cluster.nodes

        def on_cluster(*statements):
            for sql in statements:
                first.query(sql.replace("@", "ON CLUSTER default"))

        on_cluster(
            "CREATE TABLE t @ (k UInt8, v UInt8) ENGINE = ReplicatedMergeTree ORDER BY k",
            "CREATE TABLE own @ (k UInt8) ENGINE = MergeTree ORDER BY k",
        )
        for node in (first, lone):
            node.query("INSERT INTO t VALUES (1, 1), (2, 2)")
        on_cluster(
            "ALTER TABLE t @ RENAME COLUMN v TO w, ADD COLUMN v UInt8 DEFAULT 7, UPDATE w = w + 1 WHERE 1",
            "DELETE FROM t @ WHERE k = 2",
            "ALTER TABLE own @ ADD COLUMN added String",
        )
        with refused("DUPLICATE_COLUMN", "ILLEGAL_COLUMN"):
            on_cluster("ALTER TABLE t @ ADD COLUMN w UInt8")
        assert [node.query("SELECT k, w, v FROM t") for node in nodes] == ["1\t2\t7"] * 3

        # A node that was down must not repeat what its shard has done, nor run what failed there.
        second.process.send(signal.SIGTERM)
        second.process.wait()
        on_cluster("TRUNCATE t @", "ALTER TABLE t @ MODIFY COLUMN w UInt16")
        with refused("NOT_FOUND_COLUMN_IN_BLOCK", "NO_SUCH_COLUMN_IN_TABLE"):
            on_cluster("ALTER TABLE t @ DROP COLUMN later")
        first.query("ALTER TABLE t ADD COLUMN later UInt8 DEFAULT 9")
        first.query("INSERT INTO t (k, w) VALUES (3, 300)", insert_quorum=1)
        cluster.heal()
        on_cluster("SYSTEM SYNC REPLICA @ t")
        assert_all_answer([first, second], "SELECT * FROM t", "3\t300\t7\t9")

        columns = "SELECT table, name, type FROM system.columns WHERE database = 'default' ORDER BY table, position"
        for wiped in (second, lone):
            expected = wiped.query(columns)
            wiped.kill()
            shutil.rmtree(wiped.data_dir)
            cluster.heal()
            wait_for_value(lambda wiped=wiped: wiped.query(columns), expected)
        assert settled(second, "SELECT * FROM t") == "3\t300\t7\t9"


def test_a_replica_that_is_added_later_must_have_the_present_definition(nodes):
    first, second, third = nodes
    engine = "ENGINE = ReplicatedMergeTree ORDER BY k"
    create([first, second], f"(k UInt8, a UInt8, b UInt8) {engine}")
    first.query("INSERT INTO t VALUES (1, 2, 3)")
    second.query("ALTER TABLE t DROP COLUMN a, ADD COLUMN a UInt8 DEFAULT 5 AFTER b", alter_sync=0)
    with refused("INCOMPATIBLE_COLUMNS"):
        third.query(f"CREATE TABLE t (k UInt8, a UInt8, b UInt8) {engine}")
    third.query(f"CREATE TABLE t (k UInt8, b UInt8, a UInt8 DEFAULT 5) {engine}")
    third.query("INSERT INTO t VALUES (4, 5, 6)")
    assert_all_answer(nodes, "SELECT * FROM t ORDER BY k", "1\t3\t5\n4\t5\t6")
    assert "'r3'" in third.query("SHOW CREATE TABLE t").replace("\\", "")


def test_rows_expire_alike_on_every_replica(nodes):
    create(nodes, "(k UInt8, at DateTime, s String) ENGINE = ReplicatedMergeTree PARTITION BY k % 2 ORDER BY k TTL at")
    nodes[1].query(
        "INSERT INTO t VALUES (1, now() + 1, 'a'), (2, now() + 1, 'b'), (4, now() + 9999, 'c'), (6, '2100-01-01', 'd')"
    )
    for node in nodes:
        wait_for_value(lambda node=node: node.lines("SELECT partition, rows FROM system.parts WHERE active"), ["0\t2"])
    nodes[2].query("ALTER TABLE t ON CLUSTER default MODIFY TTL at - INTERVAL 1 DAY")
    assert [node.query("SELECT s FROM t") for node in nodes] == ["d"] * 3
    assert nodes[0].lines("SELECT command FROM system.mutations") == ["(MATERIALIZE TTL)"]
