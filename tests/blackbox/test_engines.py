"""The MergeTree family: random inserts and merges give ClickHouse's rows, on one node and on replicas."""

import multiprocessing
import random
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.harness.errors import refused
from tests.harness.reference import Reference
from tests.harness.waiting import wait_for_value

# Some rules depend on which parts met, so both sides merge only when they are told to.
SETTINGS = "SETTINGS index_granularity = 4, max_bytes_to_merge_at_max_space_in_pool = 1"
DAY = 86400
TODAY = int(time.time()) // DAY * DAY

GRAPHITE_RULES = (
    "pattern('^cpu', 'max', [(0, 10), (864000, 7200)]), pattern('count$', 'sum'), tagged_pattern('dc=a', 'min'), "
    "plain_pattern('^disk', '', [(0, 300)]), pattern('^(disk|net)', '', [(864000, 60)]), pattern('', 'avg'), "
    "version_column_name = v"
)
GRAPHITE_CONFIG = """<rollup>
<version_column_name>v</version_column_name>
<pattern><regexp>^cpu</regexp><function>max</function>
    <retention><age>0</age><precision>10</precision></retention>
    <retention><age>864000</age><precision>7200</precision></retention></pattern>
<pattern><regexp>count$</regexp><function>sum</function></pattern>
<pattern><rule_type>tagged</rule_type><regexp>dc=a</regexp><function>min</function></pattern>
<pattern><rule_type>plain</rule_type><regexp>^disk</regexp>
    <retention><age>0</age><precision>300</precision></retention></pattern>
<pattern><regexp>^(disk|net)</regexp><retention><age>864000</age><precision>60</precision></retention></pattern>
<default><function>avg</function></default>
</rollup>"""
# By default ClickHouse sleeps for about a second before it mutates a part.
SLEEPS = {
    "thread_sleep_seconds": 0.005,
    "thread_sleep_seconds_if_nothing_to_do": 0.005,
    "thread_sleep_seconds_random_part": 0,
    "task_sleep_seconds_when_no_work_random_part": 0,
}
PATHS = ["cpu.count", "disk.count", "disk.free", "disk?dc=a", "disk?dc=b", "net.dc=a", "other.count", "other"]


def number(low, high):
    return lambda rng: rng.randint(low, high)


def sign(rng):
    return rng.choice([-1, 1])


def small_map(rng):
    size = rng.randrange(3)
    return f"{[rng.randrange(4) for _ in range(size)]}, {[sign(rng) for _ in range(size)]}"


def state(rng):
    return f"arrayReduce('uniqExactState', [toUInt8({rng.randrange(9)})])"


def point(rng):
    moment = TODAY - rng.choice([2, 30]) * DAY + rng.randrange(12) * rng.choice([7, 1300])
    return f"'{rng.choice(PATHS)}', {moment}, {rng.randrange(64)}"


# The engine, its arguments, the columns after `p` and `k`, and what makes their values.
CASES = {
    "replacing": ("Replacing", "", "x UInt32", [number(0, 999)]),
    "versions": ("Replacing", "v, d", "v Int8, d UInt8, x UInt32", [number(-2, 2), number(0, 1), number(0, 999)]),
    "summing": ("Summing", "(a, b)", "a Int8, b Float64, x UInt32", [sign, number(0, 0), number(0, 999)]),
    "maps": ("Summing", "", "a UInt8, xMap Nested(id UInt8, n Int8)", [number(0, 255), small_map]),
    "aggregating": (
        "Aggregating",
        "",
        "l SimpleAggregateFunction(anyLast, UInt32), u AggregateFunction(uniqExact, UInt8)",
        [number(0, 999), state],
    ),
    "collapsing": ("Collapsing", "s", "s Int8, x UInt32", [sign, number(0, 999)]),
    "versioned": ("VersionedCollapsing", "s, v", "s Int8, v UInt8, x UInt32", [sign, number(0, 1), number(0, 999)]),
    "graphite": (
        "Graphite",
        GRAPHITE_RULES,
        "Path String, Time DateTime, Value Float64, v UInt8, x UInt32",
        [point, number(0, 2), number(0, 999)],
    ),
}


def definition(case, engine):
    key = "(k, Path, Time)" if case == "graphite" else "k"
    return f"(p UInt8, k UInt8, {CASES[case][2]}) ENGINE = {engine} PARTITION BY p ORDER BY {key} {SETTINGS}"


def history(case):
    rng, keys = random.Random(case), 2 if case == "graphite" else 25
    columns = "p, k, l, finalizeAggregation(u)" if case == "aggregating" else "*"

    def row():
        return ", ".join(map(str, [rng.randrange(2), rng.randrange(keys), *(make(rng) for make in CASES[case][3])]))

    for _ in range(8):
        rows = ", ".join(f"({row()})" for _ in range(rng.randint(1, 60)))
        yield f"INSERT INTO {case} SETTINGS optimize_on_insert = {rng.randrange(2)} VALUES {rows}"
        if rng.random() < 0.3:
            yield f"OPTIMIZE TABLE {case} PARTITION {rng.randrange(2)} FINAL"
        condition = rng.choice(["1", "1", "p = 1", f"k >= {rng.randrange(keys)}", f"k = {rng.randrange(keys)}"])
        yield f"SELECT {columns} FROM {case} FINAL WHERE {condition} ORDER BY ALL"
    yield f"OPTIMIZE TABLE {case} FINAL"
    yield f"SELECT {columns} FROM {case} ORDER BY ALL"
    yield f"SELECT {columns} FROM {case} FINAL ORDER BY ALL"


def ask_clickhouse(folder, scripts):
    sleeps = "".join("<{0}>{1}</{0}>".format(f"background_processing_pool_{it}", SLEEPS[it]) for it in SLEEPS)
    (folder / "config.xml").write_text(f"<clickhouse>{GRAPHITE_CONFIG}{sleeps}</clickhouse>")
    with closing(Reference(folder / "data", config=folder / "config.xml")) as reference:
        return {case: [(sql, reference.text(sql)) for sql in script][1:] for case, script in scripts.items()}


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    """Each case's statements with ClickHouse's answers, from a process of its own since it needs a configuration."""
    scripts = {}
    for case, (kind, arguments, _, _) in CASES.items():
        engine = "GraphiteMergeTree('rollup')" if case == "graphite" else f"{kind}MergeTree({arguments})"
        scripts[case] = [f"CREATE TABLE {case} {definition(case, engine)}", *history(case)]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(ask_clickhouse, tmp_path_factory.mktemp("clickhouse"), scripts).result()


@pytest.mark.parametrize("prefix", ["", "Replicated"])
@pytest.mark.parametrize("case", CASES)
def test_random_inserts_and_merges_give_clickhouses_rows(cluster, answers, case, prefix):
    kind, arguments, _, _ = CASES[case]
    nodes = cluster.nodes if prefix else cluster.nodes[:1]
    for node in nodes:
        node.query(f"DROP TABLE IF EXISTS {case} SYNC")
        node.query(f"CREATE TABLE {case} {definition(case, f'{prefix}{kind}MergeTree({arguments})')}")
    for step, (sql, expected) in enumerate(answers[case]):
        node = nodes[step % len(nodes)]
        if prefix:
            node.query(f"SYSTEM SYNC REPLICA {case}")
        assert node.query(sql, insert_deduplicate=0) == expected, sql
    assert expected


def test_inserts_that_share_parts_count_once_even_if_they_cancel(cluster):
    first = cluster.nodes[0]
    first.query(
        "CREATE TABLE sums ON CLUSTER default (k UInt8, n Int64, note String) "
        "ENGINE = ReplicatedSummingMergeTree(n) ORDER BY k"
    )
    inserts = [f"INSERT INTO sums VALUES (0, {(-1) ** i}, '{i}'), ({i % 2 * (i % 3)}, {i % 2}, '')" for i in range(40)]
    inserts.append("INSERT INTO sums VALUES (7, 1, ''), (7, -1, '')")
    with ThreadPoolExecutor(8) as pool:
        assert not any(response.deduplicated for response in pool.map(first.post, inserts))
        assert all(response.deduplicated for response in pool.map(cluster.nodes[1].post, inserts))
    first.query("OPTIMIZE TABLE sums FINAL")
    first.kill()
    cluster.heal()
    for node in cluster.nodes:
        node.query("SYSTEM SYNC REPLICA sums")
        assert node.lines("SELECT k, n FROM sums ORDER BY k") == ["0\t7", "1\t7", "2\t6"]


def test_a_part_without_rows_is_dropped_on_every_replica(cluster):
    create = (
        "CREATE TABLE nothing (k UInt8, s Int8) ENGINE = ReplicatedCollapsingMergeTree(s) PARTITION BY k ORDER BY k"
    )
    first, second, _ = cluster.nodes
    first.query(create)
    for sql in [
        "INSERT INTO nothing VALUES (1, 1)",
        "INSERT INTO nothing VALUES (1, -1)",
        "OPTIMIZE TABLE nothing FINAL",
    ]:
        first.query(sql)
    second.query(create)
    second.query("SYSTEM SYNC REPLICA nothing")
    for node in (first, second):
        wait_for_value(lambda node=node: node.count("system.parts WHERE table = 'nothing' AND active"), 0)


def test_replicas_must_have_one_rule(cluster):
    create = "CREATE TABLE ruled (k UInt8, a UInt8, b UInt8) ENGINE = Replicated{} ORDER BY k"
    cluster.nodes[0].query(create.format("ReplacingMergeTree('/ruled', '{replica}', a)"))
    for other in [
        "ReplacingMergeTree('/ruled', 'x', b)",
        "SummingMergeTree('/ruled', 'x', a)",
        "MergeTree('/ruled', 'x')",
    ]:
        with refused("METADATA_MISMATCH"):
            cluster.nodes[1].query(create.format(other))


GRAPHITE = "CREATE TABLE g (Path String, Time DateTime, Value Float64, Timestamp UInt32) ENGINE = GraphiteMergeTree"


def test_a_condition_sees_rolled_up_times(cluster):
    node, rule = cluster.nodes[0], "(pattern('', 'sum', [(0, 3600)]))"
    node.query(f"{GRAPHITE}{rule} PARTITION BY toMinute(Time) ORDER BY (Path, Time) SETTINGS index_granularity = 1")
    node.query("INSERT INTO g SETTINGS optimize_on_insert = 0 SELECT 'a', 7200 + number, 1, 0 FROM numbers(60, 20)")
    rolled_up = "WHERE Path = 'a' AND Time = toDateTime(7200) AND toMinute(Time) = 0"
    assert node.query(f"SELECT Value FROM g FINAL {rolled_up}") == "20"
    node.query("OPTIMIZE TABLE g FINAL")
    assert node.query(f"SELECT Value FROM g {rolled_up}") == "20"
    node.query("DROP TABLE g SYNC")


@pytest.mark.parametrize(
    ("rest", "error"),
    [
        ("() ORDER BY (Path, Time)", "NUMBER_OF_ARGUMENTS_DOESNT_MATCH"),
        ("(pattern('', 'sum')) ORDER BY (Time, Path)", "BAD_ARGUMENTS"),
        ("(pattern('', 'sum')) ORDER BY (Path, toDate(Time), Time)", "BAD_ARGUMENTS"),
        ("(pattern('', '')) ORDER BY (Path, Time)", "BAD_ARGUMENTS"),
        ("(pattern('', 'count')) ORDER BY (Path, Time)", "BAD_ARGUMENTS"),
        ("(pattern('', 'sum', [(0, 0)])) ORDER BY (Path, Time)", "BAD_ARGUMENTS"),
        ("(pattern('', 'sum', [(0, 60), (9, 10)])) ORDER BY (Path, Time)", "BAD_ARGUMENTS"),
        ("(pattern('', 'sum', [(-1, 60)])) ORDER BY (Path, Time)", "BAD_ARGUMENTS"),
        ("(pattern('(', 'sum')) ORDER BY (Path, Time)", "CANNOT_COMPILE_REGEXP"),
        ("(pattern('', 'sum'), value_column_name = Timestamp) ORDER BY (Path, Time)", "BAD_TYPE_OF_FIELD"),
        ("(pattern('', 'sum'), colour = Path) ORDER BY (Path, Time)", "BAD_ARGUMENTS"),
    ],
)
def test_unsound_rollups_are_refused(cluster, rest, error):
    with refused(error):
        cluster.nodes[0].query(GRAPHITE + rest)
