"""Definitions and names outlive a kill, reach every node, and change in one step."""

import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from tests.harness.cluster import Cluster
from tests.harness.errors import QueryError
from tests.harness.http import CONNECTION_ERRORS
from tests.harness.keeper import kazoo_session
from tests.harness.waiting import wait_for_value, wait_until

DEFINITIONS = "SELECT database, name, create_table_query FROM system.tables WHERE database LIKE 'db%' ORDER BY 1, 2"
DATABASES = "SELECT name, comment FROM system.databases WHERE name LIKE 'db%' ORDER BY 1"


@pytest.fixture
def lone(tmp_path):
    with Cluster(tmp_path, size=1) as cluster:
        yield cluster


def restart(cluster):
    cluster.kill_all()
    cluster.heal()


def run(node, script):
    for statement in script.split(";"):
        node.query(statement)


def refusal(node, sql, **settings):
    with pytest.raises(QueryError) as refused:
        node.query(sql, **settings)
    return refused.value.name


def directories(node):
    return sorted(str(path.relative_to(node.data_dir / "data")) for path in node.data_dir.glob("data/*/*"))


def test_every_form_of_definition_outlives_a_kill(lone):
    [node] = lone.nodes
    run(
        node,
        r"""
        CREATE DATABASE db_old COMMENT 'two\nlines';
        CREATE TABLE db_old.t (a UInt8, b DEFAULT c + 1 COMMENT 'it''s', m MATERIALIZED a * 2, c ALIAS a + 1,
            n Nested(x UInt8, y String)) ORDER BY a COMMENT 'rows';
        INSERT INTO db_old.t (a, n.x) SELECT 1, [7];
        RENAME DATABASE db_old TO db;
        CREATE TABLE db.copy AS db.t;
        CREATE TABLE db.memory ENGINE = Memory AS SELECT 1 AS a;
        CREATE TABLE db.void AS db.t ENGINE = Null;
        CREATE TABLE db.a ORDER BY x AS SELECT 'was a' AS x;
        CREATE TABLE db.b ENGINE = ReplicatedMergeTree ORDER BY x AS SELECT 'was b' AS x;
        CREATE OR REPLACE TABLE db.b ENGINE = ReplicatedMergeTree ORDER BY x AS SELECT x || '!' AS x FROM db.b;
        EXCHANGE TABLES db.a AND db.b;
        CREATE VIEW db.plain COMMENT 'seen' AS SELECT a, m FROM db.t WHERE a > 0;
        CREATE VIEW db.named (p, q) AS SELECT 1, 2;
        CREATE OR REPLACE VIEW db.typed (a String) AS SELECT a FROM db.plain;
        CREATE TABLE db.emptied ORDER BY number SETTINGS min_bytes_for_wide_part = 0 AS SELECT * FROM numbers(9);
        INSERT INTO db.emptied VALUES (1);
        TRUNCATE db.emptied;
        INSERT INTO db.emptied VALUES (42)
        """,
    )
    before = node.query(DEFINITIONS)
    restart(lone)
    assert (node.query(DEFINITIONS), node.query(DATABASES)) == (before, "db\ttwo\\nlines")
    node.query("INSERT INTO db.t (a) VALUES (2)")
    assert node.lines("SELECT a, b, m, n.y FROM db.t ORDER BY a") == ["1\t3\t2\t['']", "2\t4\t4\t[]"]
    tables = ["a", "b", "memory", "emptied"]
    assert [node.query(f"SELECT * FROM db.{table}") for table in tables] == ["was b!", "was a", "", "42"]
    assert directories(node) == ["db/a", "db/b.2", "db/copy", "db/emptied", "db_old/t"]
    assert not list(node.data_dir.glob("data/db/emptied/detached/*"))
    node.query("DROP DATABASE db")
    assert directories(node) == []


def test_a_kill_amid_exchanges_and_replacements_leaves_each_table_whole(lone):
    [node] = lone.nodes
    run(node, "CREATE TABLE a ORDER BY x AS SELECT 1 AS x; CREATE TABLE b ORDER BY x AS SELECT 2 AS x")
    statements = ["EXCHANGE TABLES a AND b", "CREATE OR REPLACE TABLE a ORDER BY x AS SELECT x FROM a"]

    def churn(done):
        with suppress(*CONNECTION_ERRORS):
            while True:
                done.append(node.query(statements[len(done) % 2]))

    for steps in range(3, 7):
        with ThreadPoolExecutor(1) as pool:
            done = []
            churning = pool.submit(churn, done)
            try:
                wait_until("some statements", lambda d=done, s=steps, c=churning: len(d) >= s or c.done())
            finally:
                node.kill()
            churning.result()
        lone.heal()
        assert sorted(node.query(f"SELECT x FROM {table}") for table in "ab") == ["1", "2"]
    wait_for_value(lambda: len(directories(node)), 2)


def test_a_reader_never_misses_a_table_that_is_being_replaced(lone):
    [node] = lone.nodes
    create = "CREATE OR REPLACE TABLE t ORDER BY number AS SELECT * FROM numbers(1000)"
    node.query(create)
    with ThreadPoolExecutor(1) as pool:
        replacing = pool.submit(lambda: [node.query(create) for _ in range(15)])
        while not replacing.done():
            assert node.query("SELECT sum(number) FROM t") == "499500"
        replacing.result()


def test_a_rename_of_several_tables_is_all_or_nothing(lone):
    [node] = lone.nodes
    run(node, "CREATE TABLE a (x UInt8); CREATE TABLE b (x UInt8)")
    assert refusal(node, "RENAME TABLE a TO c, b TO c") == "TABLE_ALREADY_EXISTS"
    assert refusal(node, f"RENAME TABLE a TO c, b TO {'d' * 241}") == "ARGUMENT_OUT_OF_BOUND"
    assert node.lines("SHOW TABLES") == ["a", "b"]


def test_insert_select_stores_no_value_that_does_not_fit(lone):
    [node] = lone.nodes
    node.query("CREATE TABLE t (n UInt8, d Nullable(Date))")
    for values in ["number + 255, NULL", "-number, NULL", "number / 2, NULL", "1, '2023-02-31'", "1, 'soon'"]:
        with pytest.raises(QueryError, match=r"Column [nd]"):
            node.query(f"INSERT INTO t SELECT {values} FROM numbers(2)")
    node.query("INSERT INTO t SELECT CAST(300 AS UInt8), '2023-02-28'")
    assert node.lines("SELECT * FROM t") == ["44\t2023-02-28"]


def test_a_sessions_zone_changes_neither_what_is_stored_nor_what_is_skipped(lone):
    [node] = lone.nodes
    tokyo = {"session_timezone": "Asia/Tokyo"}
    node.query("CREATE TABLE t (ts DateTime, day MATERIALIZED toDate(ts)) PARTITION BY toDate(ts) ORDER BY toHour(ts)")
    node.query("INSERT INTO t VALUES ('2024-01-02 05:00:00')", **tokyo)
    assert node.query("SELECT ts, day FROM t") == "2024-01-01 20:00:00\t2024-01-01"
    found = node.query("SELECT ts FROM t WHERE toDate(ts) = '2024-01-02' AND toHour(ts) = 5", **tokyo)
    assert found == "2024-01-02 05:00:00"


def test_readonly_refuses_writes_and_its_own_undoing(lone):
    [node] = lone.nodes
    node.query("CREATE TABLE t (x UInt8)")
    for level in (1, 2):
        for sql in ["INSERT INTO t VALUES (1)", "TRUNCATE t", "RENAME TABLE t TO u", "SELECT 1 SETTINGS readonly = 0"]:
            assert refusal(node, sql, readonly=level) == "READONLY"
    assert refusal(node, "SELECT 1 SETTINGS max_threads = 1", readonly=1) == "READONLY"
    assert node.query("SELECT 1 SETTINGS max_threads = 1", readonly=1, max_threads=1) == "1"
    assert node.query("SELECT 1 SETTINGS max_threads = 1", readonly=2) == "1"


def test_rebuilt_tables_reach_a_node_that_was_down_and_one_that_lost_its_disk(cluster):
    first, absent, wiped = cluster.nodes
    replicated = "ON CLUSTER default ENGINE = ReplicatedMergeTree ORDER BY x EMPTY AS SELECT 0 AS x"
    run(
        first,
        f"""
        CREATE DATABASE db_first ON CLUSTER default COMMENT 'kept';
        CREATE TABLE db_first.model {replicated};
        CREATE TABLE db_first.replaced {replicated};
        INSERT INTO db_first.replaced VALUES (9)
        """,
    )
    absent.kill()
    wait_for_value(lambda: first.count("system.clusters WHERE is_active"), 2)
    for build in (1, 2):
        # As dbt rebuilds a table.
        run(
            first,
            f"""
            CREATE TABLE db_first.next {replicated};
            INSERT INTO db_first.next VALUES ({build});
            SYSTEM SYNC REPLICA ON CLUSTER default db_first.next;
            EXCHANGE TABLES db_first.next AND db_first.model ON CLUSTER default;
            DROP TABLE db_first.next ON CLUSTER default SYNC
            """,
        )
    run(
        first,
        f"""
        CREATE OR REPLACE TABLE db_first.replaced {replicated};
        INSERT INTO db_first.replaced VALUES (3);
        CREATE VIEW db_first.v ON CLUSTER default AS SELECT x FROM db_first.model;
        CREATE DATABASE db_later ON CLUSTER default;
        RENAME TABLE db_first.v TO db_later.v ON CLUSTER default;
        RENAME DATABASE db_first TO db ON CLUSTER default;
        RENAME TABLE IF EXISTS db.missing TO db.model ON CLUSTER default;
        RENAME DATABASE IF EXISTS db_missing TO db_later ON CLUSTER default
        """,
    )
    expected = [first.query(sql) for sql in (DATABASES, DEFINITIONS)]

    def assert_caught_up(node):
        others = [text.replace("\\'r1\\'", f"\\'{node}\\'") for text in expected]
        assert [node.query(sql) for sql in (DATABASES, DEFINITIONS)] == others
        rows = [node.query(f"SELECT x FROM db.{t}", select_sequential_consistency=1) for t in ("model", "replaced")]
        assert rows == ["2", "3"]

    cluster.heal()
    assert_caught_up(absent)
    wiped.kill()
    shutil.rmtree(wiped.data_dir)
    cluster.heal()
    assert_caught_up(wiped)
    tables = "SELECT name FROM system.zookeeper WHERE path = '/clickhouse/tables/1/db_first' ORDER BY name"
    wait_for_value(lambda: first.lines(tables), ["next.2", "replaced.2"])


def test_an_exchange_on_cluster_is_not_repeated_after_a_crash(lone):
    [node] = lone.nodes
    run(node, "CREATE TABLE a ORDER BY x AS SELECT 1 AS x; CREATE TABLE b ORDER BY x AS SELECT 2 AS x")
    node.query("EXCHANGE TABLES a AND b ON CLUSTER default")
    # As if the node had died between the exchange and its report.
    report = "/rafthouse/ddl/query-0000000000/finished/r1"
    with kazoo_session(node.keeper_port) as zk:
        zk.delete(report)
    lone.kill_all()
    (node.data_dir / "ddl_position").unlink()
    lone.heal()
    with kazoo_session(node.keeper_port) as zk:
        wait_until("the report", lambda: zk.exists(report))
    assert node.query("SELECT x FROM a") == "2"


def test_a_temporary_table_on_cluster_is_refused_and_spares_its_namesake(lone):
    [node] = lone.nodes
    node.query("CREATE TABLE t ON CLUSTER default (x UInt8) ENGINE = ReplicatedMergeTree ORDER BY x")
    for verb in ("DROP", "TRUNCATE"):
        assert refusal(node, f"{verb} TEMPORARY TABLE IF EXISTS t ON CLUSTER default") == "INCORRECT_QUERY"
    node.query("INSERT INTO t VALUES (1)", insert_quorum_timeout=10_000)


def test_a_node_that_is_stopped_amid_the_queue_skips_no_statement(cluster):
    first, absent, _ = cluster.nodes
    # Closing them draws out the time in which the node refuses statements and still reaches the keeper.
    run(absent, ";".join(f"CREATE TABLE open{number} (x UInt8)" for number in range(100)))
    absent.kill()
    wait_for_value(lambda: first.count("system.clusters WHERE is_active"), 2)
    names = [f"queued{number:02}" for number in range(80)]
    run(first, ";".join(f"CREATE VIEW {name} ON CLUSTER default AS SELECT 1" for name in names))
    created = "SHOW TABLES LIKE 'queued%'"
    for reached in range(1, 60, 10):
        absent.start()
        absent.wait_for("/ping")
        wait_until("some views", lambda r=reached: len(absent.lines(created)) >= r)
        absent.process.send(signal.SIGTERM)
        assert absent.process.wait() == 0
    cluster.heal()
    assert absent.lines(created) == names


def test_a_session_keeps_its_database_settings_and_tables_to_itself(lone):
    [node] = lone.nodes
    own, state = {"session_id": "own"}, "SELECT currentDatabase(), value FROM system.settings WHERE name = 'readonly'"
    node.query("CREATE DATABASE db")
    for sql in ["USE db", "SET readonly = 2", "CREATE TEMPORARY TABLE t (x UInt8)", "INSERT INTO t VALUES (1)"]:
        node.query(sql, **own)
    assert [node.query(state, **session) for session in (own, {"session_id": "other"})] == ["db\t2", "default\t0"]
    assert node.query("EXISTS TEMPORARY TABLE t", session_id="other") == "0"
    for sql in ["SET readonly = 0", "SET readonly = DEFAULT", "CREATE TABLE u (x UInt8)", "DROP TABLE t, t"]:
        assert refusal(node, sql, **own) == "READONLY"
    assert refusal(node, "USE missing", **own) == "UNKNOWN_DATABASE"
    node.query("DROP DATABASE db")
    node.query("USE default", **own)
    assert node.query("SHOW TEMPORARY TABLES", **own) == "t"


def test_the_settings_that_clients_send_are_accepted(lone, reference):
    [node] = lone.nodes
    sent = """
        date_time_input_format=best_effort cast_string_to_dynamic_use_inference=1 enable_http_compression=1
        cancel_http_readonly_queries_on_client_close=1 send_progress_in_http_headers=1 max_execution_time=65
        http_headers_progress_interval_ms=120000 describe_include_subcolumns=0 max_result_rows=10 limit=5
        result_overflow_mode=break mutations_sync=3 alter_sync=3 insert_distributed_sync=1 insert_quorum=auto
        allow_nondeterministic_mutations=1 database_replicated_enforce_synchronous_settings=1 async_insert=1
        input_format_import_nested_json=1 input_format_skip_unknown_fields=1 insert_distributed_one_random_shard=1
        show_remote_databases_in_system_tables=1 lightweight_deletes_sync=3
    """
    settings = dict(pair.split("=") for pair in sent.split())
    listed = set(node.lines("SELECT name FROM system.settings"))
    assert settings.keys() <= listed
    assert node.query("SELECT 1", **settings) == "1"
    assert listed <= set(reference.text("SELECT name FROM system.settings").splitlines())
