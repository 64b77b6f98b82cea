"""Materialized views on one node, and the engines Log and Merge: what a script of ClickHouse's answers cannot show."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.cluster import Cluster
from tests.harness.errors import refused
from tests.harness.waiting import assert_stays, wait_for_value, wait_until


@pytest.fixture(scope="module")
def lone(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("lone"), size=1) as cluster:
        yield cluster


@pytest.fixture
def node(lone):
    lone.heal()
    [node] = lone.nodes
    for name in node.lines("SHOW TABLES"):
        node.query(f"DROP TABLE {name}")
    node.query("CREATE TABLE s (n UInt64) ENGINE = MergeTree ORDER BY n")
    return node


def test_a_view_that_fails_leaves_every_table_as_it_was(node):
    for name, engine in [("tree", "MergeTree ORDER BY n"), ("log", "Log"), ("memory", "Memory")]:
        node.query(f"CREATE MATERIALIZED VIEW {name} ENGINE = {engine} AS SELECT n FROM s")
    node.query("CREATE TABLE narrow (n UInt8) ENGINE = MergeTree ORDER BY n")
    node.query("CREATE MATERIALIZED VIEW last TO narrow AS SELECT n FROM tree WHERE NOT throwIf(n = 13)")
    with refused("FUNCTION_THROW_IF_VALUE_IS_NON_ZERO", match="materialized view default.last"):
        node.query("INSERT INTO s VALUES (12), (13)")
    with refused("VALUE_IS_OUT_OF_RANGE_OF_DATA_TYPE", match="Column n"):
        node.query("INSERT INTO s VALUES (256)")
    node.query("RENAME TABLE narrow TO away")
    with refused("UNKNOWN_TABLE", match="target of the view default.last"):
        node.query("INSERT INTO s VALUES (1)")
    node.query("RENAME TABLE away TO narrow")
    assert node.count("merge('')") == 0
    assert node.post("INSERT INTO s VALUES (1)").summary["written_rows"] == 1
    assert node.lines("SELECT _table FROM merge('') ORDER BY 1") == ["last", "log", "memory", "narrow", "s", "tree"]


def test_a_long_insert_passes_through_a_chain_in_blocks(node):
    node.query("CREATE TABLE raw (n UInt64) ENGINE = Null")
    node.query("CREATE MATERIALIZED VIEW doubled ENGINE = Null AS SELECT arrayJoin([n, 0]) AS n FROM raw")
    node.query("CREATE MATERIALIZED VIEW blocks ENGINE = Log AS SELECT count() AS rows, sum(n) AS total FROM doubled")
    node.query("INSERT INTO raw SELECT * FROM numbers(1200000)")
    totals = node.query("SELECT sum(rows), sum(total), max(rows) < 1200000 FROM blocks")
    assert totals == f"2400000\t{sum(range(1200000))}\t1"


@pytest.mark.parametrize("engine", ["MergeTree ORDER BY n", "Log"])
def test_populate_has_each_concurrent_insert_once(node, engine):
    numbers, done, released = itertools.count(1), threading.Event(), threading.Event()

    def write():
        while not done.is_set():
            node.query(f"INSERT INTO s VALUES ({next(numbers)})")

    def slow_body():
        yield b"0\n" * 140_000
        released.wait()

    with ThreadPoolExecutor(5) as pool:
        try:
            tasks = [pool.submit(write) for _ in range(3)]
            tasks.append(pool.submit(node.post, slow_body(), query="INSERT INTO s FORMAT CSV", query_id="slow"))
            wait_for_value(lambda: node.count("system.processes WHERE query_id = 'slow' AND query != ''"), 1)
            creation = pool.submit(
                node.query, f"CREATE MATERIALIZED VIEW v ENGINE = {engine} POPULATE AS SELECT n FROM s"
            )
            # It waits for the insert that began before it, and holds up no other meanwhile.
            assert_stays("the view to wait", lambda: not creation.done(), 0.2)
            before = node.count("s")
            wait_until("more inserts", lambda: node.count("s") > before + 5)
            released.set()
            creation.result()
            before = node.count("s")
            wait_until("more inserts", lambda: node.count("s") > before + 5)
        finally:
            released.set()
            done.set()
        for task in tasks:
            task.result()
    expected, found = (node.query(f"SELECT n, count() FROM {name} GROUP BY n ORDER BY n") for name in "sv")
    assert found == expected


def test_a_populate_that_fails_leaves_no_view(node):
    node.query("INSERT INTO s VALUES (1)")
    with refused("FUNCTION_THROW_IF_VALUE_IS_NON_ZERO"):
        node.query("CREATE MATERIALIZED VIEW v ENGINE = Log POPULATE AS SELECT throwIf(n) AS n FROM s")
    node.query("INSERT INTO s VALUES (2)")
    assert node.lines("SHOW TABLES") == ["s"]


def test_no_statement_closes_a_cycle(node):
    node.query("CREATE TABLE t AS s")
    node.query("CREATE TABLE u AS s")
    node.query("CREATE MATERIALIZED VIEW st TO t AS SELECT n FROM s")
    node.query("CREATE MATERIALIZED VIEW own ENGINE = Log AS SELECT n FROM t")
    node.query("CREATE MATERIALIZED VIEW us TO s AS SELECT n FROM u")
    for statement in [
        "CREATE MATERIALIZED VIEW v TO s AS SELECT n FROM s",
        "CREATE MATERIALIZED VIEW v TO u AS SELECT n FROM own",
        "ALTER TABLE us MODIFY QUERY SELECT n FROM t",
        "ALTER TABLE own MODIFY QUERY SELECT n FROM own",
        "EXCHANGE TABLES own AND u",
    ]:
        with refused("INFINITE_LOOP"):
            node.query(statement)
    node.query("INSERT INTO u VALUES (1)")
    assert node.query("SELECT n FROM own") == "1"


def test_what_a_view_could_not_honour_is_refused(node):
    node.query("CREATE TABLE t AS s")
    node.query("CREATE VIEW plain AS SELECT n FROM s")
    node.query("CREATE MATERIALIZED VIEW st TO t AS SELECT n FROM s")
    for query in ["SELECT 1 AS n", "SELECT n FROM plain", "SELECT n FROM st", "SELECT n FROM s UNION ALL SELECT 1"]:
        with refused("QUERY_IS_NOT_SUPPORTED_IN_MATERIALIZED_VIEW"):
            node.query(f"CREATE MATERIALIZED VIEW v ENGINE = Log AS {query}")
    for clauses in ["TO t POPULATE", "TO plain", "ON CLUSTER default ENGINE = Log POPULATE"]:
        with refused("NOT_IMPLEMENTED"):
            node.query(f"CREATE MATERIALIZED VIEW v {clauses} AS SELECT n FROM s")


def test_an_alter_cannot_break_a_view(node):
    node.query("CREATE TABLE wide (a UInt8, b UInt8, c UInt8) ENGINE = Memory")
    node.query("CREATE TABLE copy AS wide")
    node.query("CREATE MATERIALIZED VIEW v TO copy AS SELECT * REPLACE (a + 1 AS a) FROM wide")
    for change in [
        "wide RENAME COLUMN a TO z",
        "wide MODIFY COLUMN a String",
        "wide DROP COLUMN b",
        "copy RENAME COLUMN b TO z",
    ]:
        with refused("ALTER_OF_COLUMN_IS_FORBIDDEN", match="default.v"):
            node.query(f"ALTER TABLE {change}")
    for change in ["copy DROP COLUMN b", "wide DROP COLUMN b", "wide ADD COLUMN d UInt8", "wide MODIFY COLUMN c Int64"]:
        node.query(f"ALTER TABLE {change}")
    node.query("INSERT INTO wide VALUES (1, 2, 3)")
    assert node.query("SELECT * FROM copy") == "2\t2"


def test_a_view_with_an_engine_gains_a_column(node):
    node.query("CREATE MATERIALIZED VIEW v ORDER BY n AS SELECT n, 1 AS old FROM s")
    node.query("INSERT INTO s VALUES (1)")
    node.query("ALTER TABLE v DROP COLUMN old, ADD COLUMN m Int8, MODIFY QUERY SELECT n, -n AS m FROM s")
    node.query("DETACH VIEW v")
    node.query("INSERT INTO s VALUES (2)")
    node.query("ATTACH TABLE v")
    node.query("INSERT INTO s VALUES (3)")
    assert node.lines("SELECT * FROM v ORDER BY n") == ["1\t0", "3\t-3"]


def test_inserts_go_on_while_the_types_of_their_tables_change(node):
    node.query("CREATE TABLE t (n UInt64, m UInt32) ENGINE = MergeTree ORDER BY n")
    node.query("CREATE MATERIALIZED VIEW v TO t AS SELECT n, n AS m FROM s")
    with ThreadPoolExecutor(3) as pool:
        inserts = [pool.submit(node.query, f"INSERT INTO s VALUES ({n})") for n in range(60)]
        for data_type in itertools.cycle(["String", "Int64"]):
            node.query(f"ALTER TABLE t MODIFY COLUMN m {data_type}")
            if inserts[-1].done():
                break
        for insert in inserts:
            insert.result()
    assert node.lines("SELECT m FROM t ORDER BY n") == [str(n) for n in range(60)]


def test_a_database_is_not_renamed_from_under_a_view(node):
    node.query("CREATE DATABASE d")
    node.query("CREATE TABLE d.s AS s")
    node.query("CREATE MATERIALIZED VIEW v TO s AS SELECT n FROM d.s")
    with refused("NOT_IMPLEMENTED", match="default.v"):
        node.query("RENAME DATABASE d TO e")
    node.query("DROP DATABASE d")


def test_a_view_stores_the_same_whatever_a_session_wants_of_its_own_results(node):
    node.query("CREATE MATERIALIZED VIEW v ENGINE = Log AS SELECT toHour(toDateTime(n)) AS hour FROM s")
    settings = {"limit": 1, "session_timezone": "Asia/Tokyo", "additional_table_filters": "{'s': 'n = 7'}"}
    node.query("INSERT INTO s VALUES (0), (3600)", **settings)
    assert node.lines("SELECT * FROM v") == ["0", "1"]


def test_a_log_keeps_its_order_through_merges_and_a_kill(node):
    node.query("CREATE TABLE log (n UInt32, s String) ENGINE = StripeLog")
    node.query("CREATE MATERIALIZED VIEW v TO log AS SELECT n FROM s")
    node.query("INSERT INTO log (n) SELECT 300000 - number FROM numbers(200000) SETTINGS max_threads = 1")
    for n in range(100000, 99950, -1):
        node.query(f"INSERT INTO s VALUES ({n})")
    node.kill()
    node.start()
    node.wait_for()
    node.query("INSERT INTO s VALUES (99950)")
    assert node.lines("SELECT n FROM log") == [str(n) for n in range(300000, 99949, -1)]
    wait_for_value(lambda: list((node.data_dir / "commits").iterdir()), [])


def test_a_merge_table_reads_only_what_its_conditions_leave(node):
    for name, engine in [("m1", "MergeTree ORDER BY n"), ("m2", "MergeTree ORDER BY n"), ("m3", "Log")]:
        node.query(f"CREATE TABLE {name} ENGINE = {engine} AS SELECT number AS n FROM numbers(50000)")
    for condition, total, rows in [("n = 7 AND _table != 'm3'", 14, 2 * 8192), ("_table = 'm2'", 1249975000, 50000)]:
        response = node.post(f"SELECT sum(n) FROM merge('^m') WHERE {condition}", wait_end_of_query=1)
        assert (int(response.text), response.summary["read_rows"]) == (total, rows)
    node.query("CREATE TABLE loop1 (n UInt8) ENGINE = Merge(default, '^loop')")
    node.query("CREATE TABLE loop2 AS loop1")
    with refused("TOO_DEEP_SUBQUERIES"):
        node.query("SELECT * FROM loop1")
