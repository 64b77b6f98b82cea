"""Every engine gives ClickHouse's rows through random inserts, merges, mutations, ALTERs and partition commands."""

import multiprocessing
import os
import random
from concurrent.futures import ProcessPoolExecutor

import pytest

from tests.blackbox.test_engines import CASES, SETTINGS, ask_clickhouse
from tests.harness.cluster import Cluster

SEEDS = range(int(os.environ.get("ENGINE_SEEDS", "1")))
# Each holds every value of those before it, so that a sum has the same value after a change of type.
WIDENING = ["UInt8", "UInt32", "Int64", "Float64"]
# For each case, what may be assigned to the columns that it starts with.
ASSIGNMENTS = {
    "replacing": ["x = x + 1"],
    "versions": ["x = k", "d = 1 - d", "v = -v"],
    "summing": ["a = -a", "b = k, x = a + 200"],
    "maps": ["a = a + k", "`xMap.n` = arrayMap(n -> -n, `xMap.n`)"],
    "aggregating": ["l = l + k", "u = arrayReduce('uniqExactState', [k, p])"],
    "collapsing": ["x = x + 1"],
    "versioned": ["x = v"],
    "graphite": ["x = 0", "Value = Value + 1", "v = 2 - v"],
}
# The names of the columns, where a type has commas.
COMPOSITE = {"maps": "a, xMap.id, xMap.n", "aggregating": "l, u"}


class Workload:
    """Statements on a table `t`. Its added columns have defaults that follow from the key, whenever they are stored."""

    def __init__(self, case, seed):
        self.case, self.draw = case, random.Random(f"{case} {seed}")
        self.keys = 2 if case == "graphite" else 20
        self.order = ["k", "Path", "Time"] if case == "graphite" else ["k"]
        self.added = {}
        self.first = "p, k, " + (COMPOSITE.get(case) or ", ".join(it.split()[0] for it in CASES[case][2].split(", ")))

    def create(self):
        layout = f"min_bytes_for_wide_part = 0, min_rows_for_wide_part = {self.draw.choice([0, 12, 999])}"
        return (
            f"CREATE OR REPLACE TABLE t (p UInt8, k UInt8, {CASES[self.case][2]}) ENGINE = <engine> PARTITION BY p "
            f"ORDER BY ({', '.join(self.order)}) {SETTINGS}, {layout}, allow_dimensions_outside_sorting_key = 1"
        )

    def insert(self):
        draw, added = self.draw, [*self.added, *(["o"] if "o" in self.order else [])]

        def row():
            first = [draw.randrange(2), draw.randrange(self.keys), *(make(draw) for make in CASES[self.case][3])]
            return ", ".join(map(str, [*first, *(draw.randrange(3) for _ in added)]))

        rows = ", ".join(f"({row()})" for _ in range(draw.randint(1, 50)))
        names = ", ".join([self.first, *added])
        return [f"INSERT INTO t ({names}) SETTINGS optimize_on_insert = {draw.randrange(2)} VALUES {rows}"]

    def merge(self):
        return [f"OPTIMIZE TABLE t PARTITION {self.draw.randrange(2)} FINAL"]

    def mutate(self):
        draw = self.draw
        condition = draw.choice([f"k % 5 = {draw.randrange(5)}", *(f"{name} = 1" for name in self.added)])
        rows = f"{draw.choice(['', 'IN PARTITION 1'])} WHERE {condition}"
        assignment = draw.choice([*ASSIGNMENTS[self.case], *(f"{name} = k % 3" for name in self.added)])
        return [draw.choice([f"ALTER TABLE t DELETE {rows}", *[f"ALTER TABLE t UPDATE {assignment} {rows}"] * 3])]

    def alter(self):
        draw, added = self.draw, self.added
        new, old = draw.choice([f"c{n}" for n in range(9) if f"c{n}" not in added]), draw.choice([*added, None])
        match draw.randrange(6) if old else None:
            case 0:
                del added[old]
                commands = [f"DROP COLUMN {old}"]
            case 1:
                added[new] = added.pop(old)
                commands = [f"RENAME COLUMN {old} TO {new}"]
            case 2 | 3:
                added[old] = draw.choice(WIDENING[WIDENING.index(added[old]) :])
                commands = [f"MODIFY COLUMN {old} {added[old]}"]
            case 4:
                commands = [f"{draw.choice(['CLEAR', 'MATERIALIZE'])} COLUMN {old} IN PARTITION 0"]
            case 5 if self.order == ["k"] and self.case != "versioned":
                self.order.append("o")
                commands = ["ADD COLUMN o UInt8, MODIFY ORDER BY (k, o)"]
            case _ if len(added) < 8:
                added[new] = draw.choice(WIDENING)
                commands = [f"ADD COLUMN {new} {added[new]} DEFAULT k % 3 {draw.choice(['', 'FIRST', 'AFTER k'])}"]
            case _:
                commands = []
        return [f"ALTER TABLE t {command}" for command in commands]

    def index(self):
        column, kind = self.first.split()[-1], self.draw.choice(["minmax", "set(3)", "bloom_filter"])
        commands = ["DROP INDEX IF EXISTS i", f"ADD INDEX i {column if column == 'x' else 'k % 5'} TYPE {kind}"]
        return [f"ALTER TABLE t {command}" for command in [*commands, "MATERIALIZE INDEX i IN PARTITION 0"]]

    def travel(self):
        """A partition leaves, and comes back as the newest rows."""
        draw, partition = self.draw, f"PARTITION {self.draw.randrange(2)}"
        if draw.random() < 0.5:
            meanwhile = draw.choice([self.insert, self.alter])()
            return [f"ALTER TABLE t DETACH {partition}", *meanwhile, f"ALTER TABLE t ATTACH {partition}"]
        there = ["CREATE OR REPLACE TABLE u AS t", f"ALTER TABLE t MOVE {partition} TO TABLE u", *self.insert()]
        back = f"ALTER TABLE t {draw.choice(['ATTACH', 'REPLACE'])} {partition} FROM u"
        return [*there, f"{back} SETTINGS allow_replace_partition_from_empty_source = 1"]

    def reopen(self):
        return ["DETACH TABLE t SYNC", "ATTACH TABLE t"]

    def read(self, final, condition="1"):
        columns = "* REPLACE finalizeAggregation(u) AS u" if self.case == "aggregating" else "*"
        return f"SELECT * FROM (SELECT {columns} FROM t {final} WHERE {condition}) ORDER BY ALL FORMAT TSVWithNames"

    def statements(self):
        draw = self.draw
        conditions = ["1", "1", "p = 1", "k >= 1", "k % 5 = 1", *(["x < 300"] if self.first.endswith("x") else [])]
        steps = [self.insert, self.mutate, self.alter] * 3 + [self.merge, self.index, self.travel, self.reopen]
        yield from [self.create(), *self.insert()]
        for _ in range(20):
            yield from draw.choice(steps)()
            yield self.read(draw.choice(["", "FINAL"]), draw.choice(conditions))
        yield from [*self.insert(), "OPTIMIZE TABLE t FINAL", self.read("FINAL"), self.read("")]


def engine(case, is_ours):
    kind, arguments, _, _ = CASES[case]
    return f"{kind}MergeTree({arguments})" if is_ours or case != "graphite" else "GraphiteMergeTree('rollup')"


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    def script(case, seed):
        fresh = ["SET mutations_sync = 1", f"CREATE DATABASE {case}{seed}", f"USE {case}{seed}"]
        return [*fresh, *(sql.replace("<engine>", engine(case, False)) for sql in Workload(case, seed).statements())]

    scripts = {(case, seed): script(case, seed) for case in CASES for seed in SEEDS}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(ask_clickhouse, tmp_path_factory.mktemp("clickhouse"), scripts).result()


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("lone"), size=1) as cluster:
        yield cluster.nodes[0]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("case", CASES)
def test_random_changes_give_clickhouses_rows(node, answers, case, seed):
    statements = list(Workload(case, seed).statements())
    for at, (sql, (_, expected)) in enumerate(zip(statements, answers[case, seed][2:], strict=True)):
        changes = ";\n".join(it for it in statements[:at] if not it.startswith("SELECT"))
        assert node.query(sql.replace("<engine>", engine(case, True))) == expected, f"{changes};\n{sql}"
    assert "\n" in expected
