"""Mutations and ALTERs: against ClickHouse, beside other statements, and across kills."""

import itertools
import os
import random
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from tests.harness.cluster import Cluster
from tests.harness.errors import QueryError, refused
from tests.harness.http import CONNECTION_ERRORS
from tests.harness.waiting import wait_for_value, wait_until

# Parts of both kinds, each with several granules.
SETTINGS = "SETTINGS index_granularity = 8, min_bytes_for_wide_part = 0, min_rows_for_wide_part = 20"
# Each holds every value from 0 to 99.
TYPES = ["UInt8", "Int32", "Float64", "Decimal(9, 1)", "Nullable(Int64)", "String", "LowCardinality(String)"]


@pytest.fixture(scope="module")
def lone(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("lone"), size=1) as cluster:
        yield cluster


@pytest.fixture
def node(lone):
    lone.heal()
    lone.nodes[0].query("DROP TABLE IF EXISTS t")
    return lone.nodes[0]


def restart(node):
    node.kill()
    node.start()
    node.wait_for()


class Workload:
    """Random statements whose results do not depend on when parts are merged."""

    def __init__(self, seed):
        self.draw = random.Random(seed)
        self.columns = {"c0": "Int32"}
        self.rows = 0

    def number(self):
        return f"toUInt8(ifNull(toFloat64OrZero(toString({self.draw.choice([*self.columns, 'k % 100'])})), 0))"

    def value(self):
        return f"({self.number()} + k * {self.draw.randrange(9)}) % 100"

    def selection(self):
        partition = self.draw.choice(["", "", f"IN PARTITION {self.draw.randrange(3)}"])
        rows = self.draw.choice([f"{self.number()} % 7 = 3", f"k % 50 < {self.draw.randrange(9)}", "k = 5"])
        return f"{partition} WHERE {rows}"

    def insert(self):
        count = self.draw.choice([1, 10, 100])
        values = "".join(f", number * {self.draw.randrange(99)} % 100" for _ in self.columns)
        self.rows += count
        source = f"numbers({self.rows - count}, {count})"
        return f"INSERT INTO t (k, {', '.join(self.columns)}) SELECT number{values} FROM {source}"

    def statement(self):
        draw, old = self.draw, self.draw.choice(list(self.columns))
        # Names come back, as those of other columns.
        new = draw.choice(
            [name for name in (f"c{n}" for n in range(len(self.columns) + 2)) if name not in self.columns]
        )
        match draw.randrange(12):
            case 0:
                return draw.choice(["OPTIMIZE TABLE t FINAL", "OPTIMIZE TABLE t PARTITION 1"])
            case 1 | 2:
                return f"ALTER TABLE t UPDATE {old} = {self.value()} {self.selection()}"
            case 3:
                return draw.choice(["ALTER TABLE t DELETE ", "DELETE FROM t "]) + self.selection()
            case 4 | 5:
                self.columns[new] = draw.choice(TYPES)
                position = draw.choice(["", "FIRST", f"AFTER {old}"])
                return (
                    f"ALTER TABLE t ADD COLUMN {new} {self.columns[new]} DEFAULT k % {draw.randint(1, 99)} {position}"
                )
            case 6 if len(self.columns) > 1:
                del self.columns[old]
                return f"ALTER TABLE t DROP COLUMN {old}"
            case 7:
                self.columns[new] = self.columns.pop(old)
                return f"ALTER TABLE t RENAME COLUMN {old} TO {new}"
            case 8:
                # ClickHouse cannot end Nullable if the default reads a column.
                self.columns[old] = "Nullable(Float64)" if "Nullable" in self.columns[old] else draw.choice(TYPES)
                return f"ALTER TABLE t MODIFY COLUMN {old} {self.columns[old]}"
            case 9:
                return f"ALTER TABLE t {draw.choice(['CLEAR', 'MATERIALIZE'])} COLUMN {old} IN PARTITION 2"
        return self.insert()


@pytest.mark.parametrize("seed", range(int(os.environ.get("ALTER_SEEDS", "2"))))
def test_random_statements_give_clickhouses_rows(node, reference, seed):
    reference.use_fresh_database("altered")
    create = (
        f"CREATE TABLE t (k UInt32, c0 Int32 DEFAULT 1) ENGINE = MergeTree PARTITION BY k % 3 ORDER BY k {SETTINGS}"
    )
    workload, rows = Workload(seed), "SELECT * FROM t ORDER BY k FORMAT TSVWithNamesAndTypes"
    history = []
    for sql in itertools.chain([create, workload.insert()], (workload.statement() for _ in range(60))):
        history.append(sql)
        reference.query(sql)
        # Ours are left to the background, and to whatever comes next.
        waits = int(workload.draw.random() < 0.5)
        node.query(sql, mutations_sync=waits, lightweight_deletes_sync=waits, alter_sync=waits)
        if workload.draw.random() < 0.03:
            restart(node)
        if workload.draw.random() < 0.3:
            wait_for_value(lambda: node.count("system.mutations WHERE NOT is_done"), 0)
            assert node.query(rows) == reference.text(rows), "\n".join(history)
    node.query("OPTIMIZE TABLE t FINAL")
    assert node.query(rows) == reference.text(rows), "\n".join(history)


@pytest.mark.parametrize(
    ("old", "value", "new"),
    [
        ("UInt32", "300", "UInt8"),
        ("Int8", "-1", "UInt8"),
        ("UInt64", "9007199254740993", "Float64"),
        ("Float64", "0.1", "Float32"),
        ("Float64", "1.5", "Int32"),
        ("UInt8", "2", "Bool"),
        ("Decimal(9, 3)", "1.234", "Decimal(9, 2)"),
        ("String", "'abc'", "Nullable(Int32)"),
        ("String", "'300'", "UInt8"),
        ("String", "'1.234'", "Decimal(9, 2)"),
        ("String", "'2024-01-01 10:00:00'", "Date"),
        ("String", "'abcd'", "FixedString(3)"),
        ("DateTime", "'2024-01-01 10:00:00'", "Date"),
        ("DateTime64(3)", "'2024-01-01 10:00:00.5'", "DateTime"),
        ("Date32", "'1950-01-01'", "Date"),
        ("Enum8('a' = 1, 'b' = 2)", "'b'", "Enum8('a' = 1)"),
        ("Enum8('a' = 1, 'b' = 2)", "'b'", "Enum8('b' = 1, 'a' = 2)"),
        ("Array(Nullable(Int8))", "[1, NULL]", "Array(Int8)"),
        ("Map(String, Float64)", "{'a': 0.1}", "Map(String, Float32)"),
        ("Tuple(a Int8, b Int8)", "(1, 2)", "Tuple(a Int8, c Int8)"),
    ],
)
def test_a_change_of_type_that_would_change_a_value_changes_nothing(node, old, value, new):
    node.query(f"CREATE TABLE t (k UInt8, v {old}) ENGINE = MergeTree ORDER BY k SETTINGS min_bytes_for_wide_part = 0")
    node.query(f"INSERT INTO t VALUES (1, {value})")
    state = ["SELECT * FROM t", "SHOW CREATE t", "SELECT name FROM system.parts WHERE table = 't' AND active"]
    before = [node.query(sql) for sql in state]
    with pytest.raises(QueryError, match="Cannot convert"):
        node.query(f"ALTER TABLE t ADD COLUMN more UInt8, MODIFY COLUMN v {new}")
    assert [node.query(sql) for sql in state] == before
    assert node.count("system.mutations") == 0


def test_a_waiting_mutation_keeps_its_subqueries_results_and_its_time_across_a_kill(node):
    node.query("CREATE TABLE t (k UInt64, time DateTime) ENGINE = MergeTree ORDER BY k")
    node.query("INSERT INTO t SELECT number, 0 FROM numbers(10)")
    node.query("CREATE TABLE ids ENGINE = Memory AS SELECT number * 2 AS id FROM numbers(200000)")
    node.query("ALTER TABLE t DELETE WHERE throwIf(k = 1)", mutations_sync=0)
    node.query("ALTER TABLE t UPDATE time = now() WHERE k IN ids", mutations_sync=0)
    node.query("DROP TABLE ids")
    node.query("INSERT INTO t VALUES (10, 0)")
    with refused("UNFINISHED", match="KILL MUTATION"):
        node.query("ALTER TABLE t MODIFY COLUMN time UInt32")
    restart(node)
    node.query("KILL MUTATION WHERE command LIKE '%throwIf%'")
    changed = "SELECT k FROM t WHERE time = (SELECT create_time FROM system.mutations) ORDER BY k"
    wait_for_value(lambda: node.lines(changed), ["0", "2", "4", "6", "8"])


def test_the_part_log_decides_an_alter_that_the_metadata_file_missed(node):
    node.query("CREATE TABLE t (k UInt8, a String) ENGINE = MergeTree ORDER BY k")
    node.query("INSERT INTO t VALUES (1, '5')")
    file = node.data_dir / "metadata/default/t.sql"
    created = file.read_text()
    node.query("ALTER TABLE t MODIFY COLUMN a UInt8, ADD COLUMN b UInt8 DEFAULT a + 1")
    altered = node.query("SHOW CREATE t")
    assert "`b` UInt8" in file.read_text()
    node.kill()
    file.write_text(created)
    restart(node)
    assert (node.query("SHOW CREATE t"), node.query("SELECT * FROM t")) == (altered, "1\t5\t6")
    node.query("RENAME TABLE t TO moved")
    node.query("ALTER TABLE moved RENAME COLUMN a TO c")
    restart(node)
    assert node.query("SELECT c, b FROM moved") == "5\t6"
    node.query("DROP TABLE moved")


def test_clickhouse_attaches_a_part_that_is_partly_hard_links(node, reference):
    keys = "ENGINE = MergeTree PARTITION BY k > 5000 ORDER BY k"
    node.query(f"CREATE TABLE t (k UInt32, a UInt32, n Nested(x UInt8, y String)) {keys} {SETTINGS}")
    node.query("INSERT INTO t SELECT number, number, range(number % 3), range(number % 3) FROM numbers(1000)")
    node.query("ALTER TABLE t ADD COLUMN l LowCardinality(String) DEFAULT toString(k % 5), DROP COLUMN n.x")
    node.query("ALTER TABLE t UPDATE a = 0 WHERE k % 2, RENAME COLUMN a TO b, MODIFY COLUMN l Nullable(UInt8)")
    reference.use_fresh_database("altered")
    reference.query(f"CREATE TABLE t (k UInt32, b UInt32, `n.y` Array(String), l Nullable(UInt8)) {keys}")
    name, path = node.query("SELECT name, path FROM system.parts WHERE table = 't' AND active").split("\t")
    folder = reference.text("SELECT data_paths[1] FROM system.tables WHERE database = 'altered'")
    shutil.copytree(path, Path(folder, "detached", name))
    reference.query(f"ALTER TABLE t ATTACH PART '{name}'")
    assert reference.text("CHECK TABLE t SETTINGS check_query_single_value_result = 1") == "1"
    for sql in ("SELECT * FROM t ORDER BY k", "SELECT * FROM t WHERE k BETWEEN 500 AND 520 ORDER BY k"):
        assert node.query(sql) == reference.text(sql) != ""


ALTERS = [
    "MODIFY COLUMN v String",
    "ADD COLUMN x UInt64 DEFAULT k",
    "UPDATE v = v WHERE k % 3 = 0",
    "RENAME COLUMN x TO y",
    "MODIFY COLUMN v UInt64, MODIFY COLUMN y String",
    "DELETE WHERE toString(y) != toString(k)",
    "DROP COLUMN y",
]
WRONG = "t WHERE toString(v) != toString(k * 7)"


@pytest.mark.parametrize("engine", [f"MergeTree ORDER BY k {SETTINGS}", "Memory"])
def test_inserts_reads_and_merges_beside_alters_lose_nothing(node, engine):
    node.query(f"CREATE TABLE t (k UInt64, v UInt64) ENGINE = {engine}")
    done, inserted = threading.Event(), [0]

    def insert():
        for count in itertools.takewhile(lambda _: not done.is_set(), itertools.cycle([1, 30])):
            node.query(f"INSERT INTO t (k, v) SELECT number, number * 7 FROM numbers({inserted[0]}, {count})")
            inserted[0] += count

    def read():
        while not done.is_set():
            least = inserted[0]
            assert node.count("t") >= least
            assert node.count(WRONG) == 0
            if engine != "Memory":
                node.query("OPTIMIZE TABLE t")

    with ThreadPoolExecutor() as pool:
        others = [pool.submit(insert), pool.submit(read)]
        try:
            wait_until("a first insert", lambda: inserted[0] or None)
            for command in ALTERS * 5:
                node.query(f"ALTER TABLE t {command}")
        finally:
            done.set()
        for other in others:
            other.result()
    assert node.query("SELECT count(), uniqExact(k) FROM t") == f"{inserted[0]}\t{inserted[0]}"
    assert node.count(WRONG) == 0


def test_a_kill_during_alters_leaves_the_definition_and_the_parts_agreeing(node):
    node.query(
        f"CREATE TABLE t (k UInt64, v UInt64, n UInt64) ENGINE = MergeTree PARTITION BY k % 4 ORDER BY k {SETTINGS}"
    )
    node.query("INSERT INTO t SELECT number, number * 7, 0 FROM numbers(79)")
    commands, draw, acknowledged = (
        ["UPDATE n = n + 1 WHERE 1", "MODIFY COLUMN v String", "MODIFY COLUMN v UInt64"],
        random.Random(1),
        0,
    )
    for kills in range(1, 5):
        killer = threading.Timer(draw.uniform(0.05, 0.3), node.kill)
        killer.start()
        with suppress(*CONNECTION_ERRORS):
            for command in itertools.cycle(commands):
                node.query(f"ALTER TABLE t {command}")
                acknowledged += command.startswith("UPDATE")
        killer.join()
        restart(node)
        wait_for_value(lambda: node.count("system.mutations WHERE NOT is_done"), 0)
        count, least, most = map(int, node.query("SELECT count(), min(n), max(n) FROM t").split())
        assert (count, node.count(WRONG)) == (79, 0)
        assert acknowledged <= least == most <= acknowledged + kills


def test_an_engines_rule_sees_old_parts_and_keeps_its_columns(node):
    node.query("CREATE TABLE t (k UInt8, v UInt8, version UInt8) ENGINE = ReplacingMergeTree(version) ORDER BY k")
    node.query("INSERT INTO t VALUES (1, 10, 2), (2, 20, 1)")
    node.query("ALTER TABLE t ADD COLUMN first UInt8 DEFAULT v + 1 FIRST")
    node.query("INSERT INTO t VALUES (0, 1, 30, 1), (0, 2, 40, 2)")
    expected = ["11\t1\t10\t2", "0\t2\t40\t2"]
    assert node.lines("SELECT * FROM t FINAL ORDER BY k") == expected
    node.query("OPTIMIZE TABLE t FINAL")
    assert node.lines("SELECT * FROM t ORDER BY k") == expected
    for command in ("CLEAR COLUMN version", "DROP COLUMN version", "RENAME COLUMN version TO other"):
        with refused("ALTER_OF_COLUMN_IS_FORBIDDEN"):
            node.query(f"ALTER TABLE t {command}")


def test_on_cluster_changes_the_definition_but_starts_no_mutation(node):
    node.query("CREATE TABLE t (k UInt8) ENGINE = MergeTree ORDER BY k")
    node.query("ALTER TABLE t ON CLUSTER default ADD COLUMN v UInt8, MODIFY SETTING min_rows_for_wide_part = 1")
    assert node.count("system.columns WHERE database = 'default' AND table = 't'") == 2
    for sql in ["ALTER TABLE t ON CLUSTER default DELETE WHERE 1", "DELETE FROM t ON CLUSTER default WHERE 1"]:
        with refused("NOT_IMPLEMENTED", match="ON CLUSTER"):
            node.query(sql)
