"""Real ClickHouse with the keeper as its ZooKeeper: two replicas of 18.16, and a current engine's KeeperMap."""

import subprocess
import sys

import pytest

from tests.harness.clickhouse import clickhouse_replicas, keeper_config
from tests.harness.keeper import kazoo_session
from tests.harness.waiting import PATIENCE_S, wait_for_value, wait_until

# In a process of its own, since chdb takes one configuration for the life of a process.
RUN_IN_CHDB = """
import sys
from chdb.session import Session
session = Session(f"{sys.argv[1]}?config-file={sys.argv[2]}")
for sql in sys.argv[3:]:
    try:
        print(session.query(sql, "TabSeparated").bytes().decode(), end="")
    except RuntimeError as error:
        print("refused:", str(error).splitlines()[0])
session.close()
"""


@pytest.fixture(scope="module")
def replicas(shared_ensemble, tmp_path_factory):
    shared_ensemble.cluster.heal()
    with clickhouse_replicas(tmp_path_factory.mktemp("clickhouse"), 2, shared_ensemble.ports()) as started:
        yield started


@pytest.fixture
def table(replicas, request):
    name = request.node.name
    engine = f"ReplicatedMergeTree('/tables/{name}', '{{replica}}') ORDER BY n"
    on_cluster(replicas[0], f"CREATE TABLE default.{name} ON CLUSTER default (n UInt32, s String) ENGINE = {engine}")
    return name


def on_cluster(replica, sql):
    statuses = [line.split("\t")[2:4] for line in replica.lines(sql)]
    assert statuses == [["0", ""], ["0", ""]]


def all_show(replicas, sql, expected):
    wait_for_value(lambda: [replica.lines(sql) for replica in replicas], [expected] * len(replicas))


def refusal(replica, sql, **settings):
    response = replica.request("POST", "/", sql, **settings)
    assert response.status != 200
    return response.text


def test_on_cluster_alters_and_drops_on_both_replicas(ensemble, replicas, table):
    on_cluster(replicas[1], f"ALTER TABLE default.{table} ON CLUSTER default ADD COLUMN added UInt8")
    all_show(replicas, f"SELECT name FROM system.columns WHERE table = '{table}' ORDER BY name", ["added", "n", "s"])
    on_cluster(replicas[0], f"DROP TABLE default.{table} ON CLUSTER default")
    all_show(replicas, f"EXISTS TABLE {table}", ["0"])
    with kazoo_session(*ensemble.ports()) as client:
        assert client.exists(f"/tables/{table}/replicas/r1") is client.exists(f"/tables/{table}/replicas/r2") is None


def test_inserts_replicate_both_ways_and_a_repeated_one_is_dropped(replicas, table):
    for replica, rows in zip(replicas * 2, ["(1, 'a')", "(2, 'b')", "(2, 'b')", "(1, 'a')"], strict=True):
        replica.query(f"INSERT INTO {table} VALUES {rows}")
    for replica in replicas:
        replica.query(f"SYSTEM SYNC REPLICA {table}")
    all_show(replicas, f"SELECT * FROM {table} ORDER BY n", ["1\ta", "2\tb"])


def test_a_quorum_insert_waits_for_the_other_replica(replicas, table):
    first, second = replicas
    first.query(f"INSERT INTO {table} VALUES (1, 'a')", insert_quorum=2)
    assert second.lines(f"SELECT n FROM {table}", select_sequential_consistency=1) == ["1"]

    second.query(f"SYSTEM STOP FETCHES {table}")
    unknown_status = refusal(first, f"INSERT INTO {table} VALUES (2, 'b')", insert_quorum=2, insert_quorum_timeout=300)
    assert unknown_status.startswith("Code: 319,")
    assert first.lines(f"SELECT n FROM {table}", select_sequential_consistency=1) == ["1"]
    second.query(f"SYSTEM START FETCHES {table}")
    # A new log entry wakes the queue, which would otherwise sleep for 10 s.
    first.query(f"INSERT INTO {table} VALUES (0, '')")
    wait_for_value(lambda: first.lines(f"SELECT sum(n) FROM {table}", select_sequential_consistency=1), ["3"])


def test_both_replicas_merge_to_the_same_part(replicas, table):
    for n in range(4):
        replicas[n % 2].query(f"INSERT INTO {table} VALUES ({n}, '')")
    all_show(replicas, f"SELECT count() FROM {table}", ["4"])
    parts = f"SELECT min_block_number, max_block_number, rows FROM system.parts WHERE table = '{table}' AND active"

    def merged():
        # Does nothing while the table has yet to elect its leader, or is merging by itself.
        for replica in replicas:
            replica.request("POST", "/", f"OPTIMIZE TABLE {table}")
        return len(replicas[0].lines(parts)) == 1

    wait_until("one part", merged)
    all_show(replicas, parts, ["0\t3\t4"])


def test_mutations_reach_both_replicas(replicas, table):
    replicas[0].query(f"INSERT INTO {table} VALUES (1, 'a'), (2, 'b'), (3, 'c')")
    replicas[1].query(f"ALTER TABLE {table} DELETE WHERE n = 2")
    replicas[0].query(f"ALTER TABLE {table} UPDATE s = 'changed' WHERE n = 3")
    all_show(replicas, f"SELECT * FROM {table} ORDER BY n", ["1\ta", "3\tchanged"])


def test_keeper_map_shares_its_rows_between_two_engines(ensemble, tmp_path):
    config = tmp_path / "config.xml"
    prefix = "<keeper_map_path_prefix>/maps</keeper_map_path_prefix>"
    config.write_text(f"<clickhouse>{keeper_config(ensemble.ports())}{prefix}</clickhouse>")

    def run(engine, *statements):
        create = "CREATE TABLE m (k String, v UInt32) ENGINE = KeeperMap('/m') PRIMARY KEY k"
        command = [sys.executable, "-c", RUN_IN_CHDB, tmp_path / engine, config, create, *statements]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=PATIENCE_S).stdout

    written = run(
        "first",
        "INSERT INTO m SELECT toString(number), number FROM numbers(300)",
        "INSERT INTO m VALUES ('1', 1000)",
        "ALTER TABLE m UPDATE v = v + 1 WHERE k = '2'",
        "DELETE FROM m WHERE v BETWEEN 100 AND 299",
        "SELECT count(), sum(v) FROM m",
    )
    assert written == f"100\t{sum(range(100)) + 999 + 1}\n"
    *rows, refused, left = run(
        "second",
        "SELECT * FROM m WHERE k IN ('1', '2', '200') ORDER BY k",
        "INSERT INTO m SETTINGS keeper_map_strict_mode = 1 VALUES ('1', 0)",
        "TRUNCATE TABLE m",
        "SELECT count() FROM m",
    ).splitlines()
    assert (rows, left) == (["1\t1000", "2\t3"], "0")
    assert refused.startswith("refused:")
    assert "exists" in refused
