"""Mutations, ALTERs, merges and partition commands at the same time, and what each of them makes of a corrupt frame."""

import itertools
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.harness.cluster import Cluster
from tests.harness.errors import QueryError, refused
from tests.harness.waiting import wait_for_value

ROUNDS = int(os.environ.get("COMBINATION_ROUNDS", "25"))
# Parts of both kinds, each with several granules.
SETTINGS = "SETTINGS index_granularity = 8, min_bytes_for_wide_part = 0, min_rows_for_wide_part = 10"
# What a statement may be told because of another. It has then done nothing.
CONFLICTS = {"ABORTED", "INCOMPATIBLE_COLUMNS", "QUERY_WAS_CANCELLED", "TABLE_IS_DROPPED", "UNKNOWN_TABLE"}


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("lone"), size=1) as cluster:
        yield cluster.nodes[0]


class Crowd:
    """Clients that pass the rows `(k, 7 k)` around the tables `t` and `u`. Only those of `w` are ever given up."""

    def __init__(self, node):
        self.node, self.inserted, self.blocks = node, [], itertools.count()

    def attempt(self, sql):
        try:
            return self.node.query(sql, mutations_sync=0, alter_sync=0)
        except QueryError as error:
            if error.name not in CONFLICTS:
                raise
            return None

    def insist(self, sql):
        while self.attempt(sql) is None:
            pass

    def insert(self, draw):
        first, count = next(self.blocks) * 100, draw.choice([3, 60])
        sql = f"INSERT INTO {draw.choice('tu')} (k, v) SELECT number, number * 7 FROM numbers({first}, {count})"
        if self.attempt(sql) is not None:
            self.inserted.extend(range(first, first + count))

    def alter(self, draw):
        commands = draw.choice(
            [
                [
                    f"MODIFY COLUMN v {draw.choice(['String', 'UInt64', 'Nullable(Int64)'])}",
                    "MODIFY COLUMN v Int64 DEFAULT 0",
                ],
                ["ADD COLUMN x UInt64 DEFAULT k", "RENAME COLUMN x TO y", "DROP COLUMN y"],
                ["ADD INDEX i v TYPE set(9)", "MATERIALIZE INDEX i", "DROP INDEX i"],
                ["MODIFY TTL toDate('2100-01-01') + k % 2", "REMOVE TTL"],
            ]
        )
        table = draw.choice("tu")
        for command in commands:
            self.insist(f"ALTER TABLE {table} {command}")

    def mutate(self, draw):
        command = draw.choice(["UPDATE v = k * 7 WHERE k % 2", "DELETE WHERE toString(v) != toString(k * 7)"])
        self.attempt(f"ALTER TABLE {draw.choice('tu')} {command}")

    def merge(self, draw):
        self.attempt(f"OPTIMIZE TABLE {draw.choice('tu')} {draw.choice(['', 'FINAL', 'FINAL DEDUPLICATE'])}")

    def move(self, draw):
        (one, other), partition = draw.sample("tu", 2), f"PARTITION {draw.randrange(3)}"
        choices = [f"MOVE {partition} TO TABLE {other}", f"DETACH {partition}", f"ATTACH {partition}", "FREEZE"]
        self.attempt(f"ALTER TABLE {one} {draw.choice(choices)}")

    def copy(self, draw):
        partition = f"PARTITION {draw.randrange(3)}"
        replace = f"REPLACE {partition} FROM t SETTINGS allow_replace_partition_from_empty_source = 1"
        commands = [replace, f"ATTACH {partition} FROM u", f"DROP {partition}", "UPDATE v = v WHERE 1"]
        self.attempt(draw.choice(["TRUNCATE w", *(f"ALTER TABLE w {command}" for command in commands)]))

    def reopen(self, draw):
        if draw.random() < 0.15:
            table = draw.choice("tu")
            self.node.query(f"DETACH TABLE {table}")
            self.node.query(f"ATTACH TABLE {table}")

    def read(self, draw):
        table = draw.choice(["t", "u", "w", "t FINAL"])
        assert self.attempt(f"SELECT count() FROM {table} WHERE toString(v) != toString(k * 7)") in ("0", None)

    def run(self, step, seed):
        draw = random.Random(f"{step.__name__} {seed}")
        for _ in range(1 if step == self.alter else 2):
            time.sleep(draw.uniform(0, 0.02))
            step(draw)


def test_statements_of_every_kind_at_once_lose_and_double_no_row(node):
    for table, engine in {"t": "ReplacingMergeTree", "u": "MergeTree", "w": "MergeTree"}.items():
        keys = f"PARTITION BY k % 3 ORDER BY k {SETTINGS}"
        node.query(f"CREATE OR REPLACE TABLE {table} (k UInt64, v Int64 DEFAULT 0) ENGINE = {engine} {keys}")
    crowd = Crowd(node)
    steps = [crowd.insert, crowd.alter, crowd.mutate, crowd.merge, crowd.move, crowd.copy, crowd.reopen, crowd.read]
    with ThreadPoolExecutor(len(steps)) as pool:
        for seed in range(ROUNDS):
            list(pool.map(crowd.run, steps, itertools.repeat(seed)))
    node.kill()
    node.start()
    node.wait_for()
    wait_for_value(lambda: node.lines("SELECT latest_fail_reason FROM system.mutations WHERE NOT is_done"), [])
    found = []
    for table in "tu":
        node.query(f"ALTER TABLE {table} ATTACH PARTITION ALL")
        assert node.query(f"CHECK TABLE {table} SETTINGS check_query_single_value_result = 1") == "1"
        found += node.lines(f"SELECT k, v FROM {table}")
    assert sorted(found) == sorted(f"{k}\t{7 * k}" for k in crowd.inserted) != []


@pytest.mark.parametrize("is_wide", [False, True])
def test_whatever_reads_a_corrupt_frame_names_the_part_and_keeps_the_rows(node, is_wide):
    create = "CREATE OR REPLACE TABLE {} (k UInt32, s String CODEC(NONE)) ENGINE = ReplacingMergeTree ORDER BY k "
    node.query(create.format("t") + (SETTINGS if is_wide else ""))
    node.query(create.format("u").replace("NONE", "ZSTD"))
    node.query("INSERT INTO t SELECT number, concat('intact', toString(number)) FROM numbers(20)")
    folder = Path(node.query("SELECT data_paths[1] FROM system.tables WHERE name = 't'"))
    path = folder / ("all_1_1_0/s.bin" if is_wide else "parts.log")
    at = path.read_bytes().index(b"intact7")

    def write(byte):
        with path.open("r+b") as file:
            file.seek(at)
            file.write(byte)

    write(b"?")
    commands = ["UPDATE s = concat(s, '') WHERE 1", "DELETE WHERE s = 'x'", "MODIFY COLUMN s LowCardinality(String)"]
    for sql in [
        "SELECT * FROM t",
        "SELECT * FROM t FINAL",
        "INSERT INTO u SELECT * FROM t",
        "OPTIMIZE TABLE t FINAL",
        "ALTER TABLE u ATTACH PARTITION ALL FROM t",
        "ALTER TABLE t MOVE PARTITION tuple() TO TABLE u",
        *(f"ALTER TABLE t {command}" for command in commands),
        *([] if is_wide else ["ALTER TABLE t FREEZE", "ALTER TABLE t DETACH PARTITION ALL"]),
    ]:
        with refused("CHECKSUM_DOESNT_MATCH", "UNFINISHED", match="all_1_1_0"):
            node.query(sql)
        node.query("KILL MUTATION WHERE table = 't'", kill_throw_if_noop=0)
    assert node.query("CHECK TABLE t").startswith("all_1_1_0\t0")
    write(b"i")
    assert (node.count("t WHERE s = concat('intact', toString(k))"), node.count("u")) == (20, 0)


@pytest.mark.parametrize("engine", ["CollapsingMergeTree(s)", "ReplacingMergeTree(v, d)"])
@pytest.mark.parametrize("settings", ["", "SETTINGS min_bytes_for_wide_part = 0"])
def test_no_statement_stores_what_an_engine_refuses_in_an_insert(node, engine, settings):
    create = "CREATE OR REPLACE TABLE {} (k UInt8, s Int8, v UInt8, d UInt8) ENGINE = {} ORDER BY k " + settings
    node.query(create.format("t", engine))
    node.query(create.format("u", "MergeTree"))
    node.query("INSERT INTO u VALUES (1, 0, 0, 2)")
    node.query("INSERT INTO t VALUES (2, 1, 0, 0)")
    for sql in [
        "ALTER TABLE t REPLACE PARTITION tuple() FROM u",
        "ALTER TABLE u MOVE PARTITION tuple() TO TABLE t",
        "ALTER TABLE t UPDATE s = 0, d = 2 WHERE 1",
    ]:
        with refused("INCORRECT_DATA", "CANNOT_UPDATE_COLUMN", "UNFINISHED", match="must be|Cannot change column s"):
            node.query(sql)
    assert (node.query("SELECT * FROM t"), node.count("u")) == ("2\t1\t0\t0", 1)


@pytest.mark.parametrize(("value", "changed"), [("300", "Nullable(UInt8)"), ("NULL", "UInt16 DEFAULT 1")])
def test_a_detached_part_stays_if_the_new_type_cannot_hold_a_value(node, value, changed):
    node.query("CREATE OR REPLACE TABLE t (k UInt8, v Nullable(UInt16)) ENGINE = MergeTree ORDER BY k")
    node.query(f"INSERT INTO t VALUES (1, {value})")
    node.query(f"ALTER TABLE t DETACH PARTITION ALL, MODIFY COLUMN v {changed}")
    with refused("INCOMPATIBLE_COLUMNS", match="all_1_1_0: Column v"):
        node.query("ALTER TABLE t ATTACH PARTITION ALL")
    node.query("ALTER TABLE t MODIFY COLUMN v Nullable(String), ATTACH PARTITION ALL")
    assert node.query("SELECT ifNull(v, 'NULL') FROM t") == value
