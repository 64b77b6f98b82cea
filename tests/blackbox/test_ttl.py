"""TTL in the background, and its times in the parts that go to and come from ClickHouse."""

import json

import pytest

from tests.blackbox.test_part_exchange import parts_of, take, their_parts
from tests.blackbox.test_part_types import attach
from tests.harness.cluster import Cluster
from tests.harness.errors import refused
from tests.harness.waiting import wait_for_value


@pytest.fixture(scope="module")
def single(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("ttl"), size=1) as cluster:
        yield cluster


@pytest.fixture
def node(single):
    single.heal()
    return single.nodes[0]


def test_rows_and_values_expire_in_an_idle_table_also_after_a_restart(node, single):
    for name, least in (("small", 10**7), ("wide", 0)):
        node.query(
            f"CREATE TABLE {name} (k UInt8, at DateTime, s String DEFAULT 'gone' TTL at) ENGINE = MergeTree "
            "PARTITION BY k % 2 ORDER BY k TTL at + INTERVAL 1 SECOND DELETE WHERE k < 4 "
            f"SETTINGS merge_with_ttl_timeout = 0, min_bytes_for_wide_part = {least}"
        )
        node.query(f"INSERT INTO {name} SELECT number, now() + if(number = 0, 9999, 1), 'here' FROM numbers(5)")
    node.kill()
    single.heal()
    for name in ("small", "wide"):
        wait_for_value(lambda name=name: node.lines(f"SELECT k, s FROM {name} ORDER BY k"), ["0\there", "4\tgone"])
        assert node.lines(f"SELECT partition FROM system.parts WHERE table = '{name}' AND active") == ["0"]


@pytest.mark.parametrize("least", [10**7, 0])
@pytest.mark.parametrize("engine", ["ReplacingMergeTree", "CollapsingMergeTree(sign)"])
def test_a_mutation_does_not_bring_back_a_row_that_an_expired_one_hid(node, engine, least):
    columns = "k UInt8, sign Int8, until Date"
    node.query(
        f"CREATE OR REPLACE TABLE t ({columns}) ENGINE = {engine} ORDER BY k SETTINGS min_bytes_for_wide_part = {least}"
    )
    node.query("INSERT INTO t SELECT number, 1, '2100-01-01' FROM numbers(4)")
    node.query("INSERT INTO t VALUES (0, -1, '2000-01-01')")
    node.query("ALTER TABLE t MODIFY TTL until")
    assert node.lines("SELECT k FROM t ORDER BY k") == ["1", "2", "3"]
    node.query("INSERT INTO t VALUES (1, -1, '2100-01-01')")
    node.query("ALTER TABLE t UPDATE until = '2000-01-01' WHERE sign = -1")
    assert node.lines("SELECT k FROM t ORDER BY k") == ["2", "3"]


def times(path):
    header, body = (path / "ttl.txt").read_text().split("\n", 1)
    return header, json.loads(body)


def test_a_part_has_the_times_that_clickhouse_gives_it(node, reference):
    reference.use_fresh_database("types")
    definition = (
        '(k UInt8, d DateTime, `a"b` String TTL d + 5) ENGINE = MergeTree ORDER BY k '
        "TTL d + INTERVAL 20 YEAR, toDate(d) WHERE k > 0, d + 9 TO VOLUME IF EXISTS 'v' "
        "SETTINGS min_bytes_for_wide_part = 0"
    )
    reference.query(f"CREATE TABLE source {definition}")
    reference.query("INSERT INTO source VALUES (1, '2090-01-01', 'a'), (2, '2100-01-01', 'b')")
    take(node, reference, "taken", definition)
    [(_, theirs)] = their_parts(reference, "source")
    [(_, ours)] = parts_of(node.lines("SELECT name, path FROM system.parts WHERE table = 'taken' AND active"))
    assert times(ours) == times(theirs)
    attach(node, reference, "taken", definition)
    listing = "SELECT delete_ttl_info_min, move_ttl_info.max, rows_where_ttl_info.min FROM system.parts WHERE table = "
    assert reference.text(f"{listing} 'taken' AND active") == reference.text(f"{listing} 'source' AND active")


def test_times_under_an_earlier_ttl_delete_nothing(node):
    node.query("CREATE TABLE longer (k UInt8, at DateTime) ENGINE = MergeTree PARTITION BY k ORDER BY k TTL at")
    node.query("INSERT INTO longer VALUES (1, now() + 2)")
    node.query("ALTER TABLE longer MODIFY TTL at + INTERVAL k DAY", materialize_ttl_after_modify=0)
    # This row goes no sooner than the first one would have.
    node.query("INSERT INTO longer VALUES (0, now() + 2)")
    wait_for_value(lambda: node.lines("SELECT k FROM longer"), ["1"])


@pytest.mark.parametrize(
    ("columns", "clauses", "error"),
    [
        ("v UInt8", "MergeTree ORDER BY d TTL d GROUP BY d", "NOT_IMPLEMENTED"),
        ("v UInt8", "MergeTree ORDER BY d TTL d RECOMPRESS CODEC(ZSTD)", "NOT_IMPLEMENTED"),
        ("v UInt8", "MergeTree ORDER BY d TTL d WHERE d < today()", "BAD_ARGUMENTS"),
        ("v UInt8", "MergeTree ORDER BY d TTL d WHERE v IN (SELECT 1)", "NOT_IMPLEMENTED"),
        ("r UInt32 ALIAS rand(), v UInt32 DEFAULT r TTL d", "MergeTree ORDER BY d", "BAD_ARGUMENTS"),
        ("v Int8 TTL d", "CollapsingMergeTree(v) ORDER BY d", "ILLEGAL_COLUMN"),
    ],
)
def test_what_could_not_expire_alike_everywhere_is_refused(node, columns, clauses, error):
    with refused(error, match="TTL"):
        node.query(f"CREATE TABLE bad (d Date, {columns}) ENGINE = {clauses}")
