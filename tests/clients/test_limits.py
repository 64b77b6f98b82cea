"""A statement's life: the process list, the log, and every way in which one is stopped while the node lives."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import urlencode

import pytest

from tests.harness.errors import refused
from tests.harness.ports import HOST
from tests.harness.waiting import wait_for_value, wait_until

PAIRS = "numbers(3000000) AS a {} numbers(3000000) AS b"
ENDLESS = {
    "aggregation": "SELECT number % 1000 AS k, count() FROM system.numbers GROUP BY k",
    "cross join": f"SELECT sum(a.number + b.number) FROM {PAIRS.format('CROSS JOIN')}",
    "join without a match": f"SELECT count() FROM {PAIRS.format('JOIN')} ON a.number + b.number = 7000000",
    "subquery": "SELECT (SELECT sum(number) FROM system.numbers)",
    "insert": "INSERT INTO sink SELECT number FROM system.numbers WHERE number % 1000000 = 0",
}


@pytest.fixture(scope="module", autouse=True)
def _sink(node):
    node.query("CREATE TABLE sink (n UInt64) ENGINE = MergeTree ORDER BY n")


def wait_until_reading(node, query_id):
    """SHOW PROCESSLIST answers even when all query threads are busy."""

    def reading():
        header, *rows = (line.split("\t") for line in node.lines("SHOW PROCESSLIST FORMAT TSVWithNames"))
        processes = (dict(zip(header, row, strict=True)) for row in rows)
        return any(process["query_id"] == query_id and int(process["read_rows"]) > 0 for process in processes)

    wait_until("the query to read", reading)


def assert_stopped(node, query_id, code):
    sql = f"SELECT exception_code FROM system.query_log WHERE query_id = '{query_id}' AND type != 'QueryStart'"
    wait_for_value(lambda: node.query(sql), str(code))
    wait_for_value(lambda: node.process.busy_threads("query"), 0)
    assert node.count("sink") == 0


@contextmanager
def unread_request(node, **parameters):
    with socket.create_connection((HOST, node.http_port)) as connection:
        connection.sendall(f"POST /?{urlencode(parameters)} HTTP/1.1\r\nHost: {HOST}\r\n\r\n".encode())
        yield


@pytest.mark.parametrize("kind", ENDLESS)
def test_a_query_stops_at_its_time_limit(node, kind):
    with refused("TIMEOUT_EXCEEDED"):
        node.query(ENDLESS[kind], max_execution_time=0.3, query_id=f"timed {kind}")
    assert_stopped(node, f"timed {kind}", 159)


# Each would take minutes for its one batch, and allocates next to nothing meanwhile.
SLOW_FUNCTIONS = {
    "edits": "editDistance(repeat('a', 60000 + number), repeat('b', 60000))",
    "jaro": "jaroSimilarity(repeat('a', 60000 + number), repeat('b', 60000))",
    "fold": "arrayFold((sum, x) -> sum + x, range(10000000), number)",
}


@pytest.mark.parametrize("kind", SLOW_FUNCTIONS)
def test_a_slow_function_stops_with_its_query(node, kind):
    rows = 1 if kind == "fold" else 100
    with refused("TIMEOUT_EXCEEDED"):
        node.query(f"SELECT {SLOW_FUNCTIONS[kind]} FROM numbers({rows})", max_execution_time=0.3, query_id=kind)
    assert_stopped(node, kind, 159)


@pytest.mark.parametrize("kind", ENDLESS)
def test_a_query_stops_when_it_is_killed(node, kind):
    query_id = f"killed {kind}"
    with ThreadPoolExecutor() as pool:
        running = pool.submit(node.query, ENDLESS[kind], query_id=query_id, max_execution_time=100)
        wait_until_reading(node, query_id)
        kill = f"KILL QUERY WHERE query_id = '{query_id}' AND elapsed > 0"
        assert node.query(f"{kill} TEST") == f"unknown_status\t{query_id}\tdefault\t{ENDLESS[kind]}"
        assert node.query(f"{kill} SYNC") == f"finished\t{query_id}\tdefault\t{ENDLESS[kind]}"
        with refused("QUERY_WAS_CANCELLED"):
            running.result()
    assert_stopped(node, query_id, 394)


@pytest.mark.parametrize("kind", ENDLESS)
def test_a_query_stops_when_its_http_client_leaves(node, kind):
    with unread_request(node, query=ENDLESS[kind], query_id=f"left {kind}"):
        wait_until_reading(node, f"left {kind}")
    assert_stopped(node, f"left {kind}", 394)


@pytest.mark.parametrize("kind", ENDLESS)
@pytest.mark.parametrize("ending", ["cancel", "disconnect"])
def test_a_query_stops_when_its_native_client_cancels_or_leaves(node, connect_driver, kind, ending):
    driver, query_id = connect_driver(), f"{ending} {kind}"
    driver.execute_iter(ENDLESS[kind], query_id=query_id)
    wait_until_reading(node, query_id)
    getattr(driver, ending)()
    assert_stopped(node, query_id, 394)
    assert driver.execute("SELECT 1") == [(1,)]


def test_a_query_whose_result_is_not_read_is_dropped(node):
    with unread_request(node, query="SELECT * FROM system.numbers", query_id="unread", send_timeout=0.2):
        assert_stopped(node, "unread", 209)


def test_an_insert_that_waits_for_its_data_can_be_killed(node):
    with socket.create_connection((HOST, node.http_port)) as connection:
        head = f"POST /?query_id=waiting HTTP/1.1\r\nHost: {HOST}\r\nContent-Length: 99\r\n\r\n"
        connection.sendall(f"{head}INSERT INTO sink FORMAT CSV\n1\n".encode())
        wait_until("the kill", lambda: node.query("KILL QUERY WHERE query_id = 'waiting'", kill_throw_if_noop=0))
        assert_stopped(node, "waiting", 394)


def test_a_kill_spares_itself_and_needs_a_post(node):
    with refused("NOTHING_TO_KILL"):
        node.query("KILL QUERY WHERE 1")
    assert "READONLY" in node.request("GET", query="KILL QUERY WHERE 1").text


def test_a_query_sees_itself_in_the_process_list(node):
    sql = "SELECT query_id, user, interface, http_user_agent, query_kind, current_database, query FROM processes"
    response = node.post_with({"User-Agent": "me"}, sql, query_id="self", database="system")
    assert response.text == f"self\tdefault\tHTTP\tme\tSelect\tsystem\t{sql}"


def test_the_log_has_each_statements_start_and_end_and_no_data(node, table):
    create, insert = f"CREATE TABLE {table} (n UInt8) ENGINE = MergeTree ORDER BY n", f"INSERT INTO {table} VALUES"
    select, failing = f"SELECT * FROM {table} LIMIT 1", f"SELECT 1 % (n - 2) FROM {table}"
    for sql in (create, f"{insert} (1), (2)", select, failing, "SELEC", "SELECT 1 SETTINGS log_queries = 0"):
        node.request("POST", "/", sql, log_comment=table)
    node.query("SYSTEM FLUSH LOGS")
    log = f"system.query_log WHERE log_comment = '{table}' AND event_date >= yesterday()"
    columns = "type, query_kind, written_rows, result_rows, exception_code, query"
    assert node.lines(f"SELECT {columns} FROM {log} AND type > 1 ORDER BY event_time_microseconds") == [
        f"QueryFinish\tCreate\t0\t0\t0\t{create}",
        f"QueryFinish\tInsert\t2\t0\t0\t{insert}",
        f"QueryFinish\tSelect\t0\t1\t0\t{select}",
        f"ExceptionWhileProcessing\tSelect\t0\t0\t153\t{failing}",
        "ExceptionBeforeStart\t\t0\t0\t62\tSELEC",
    ]
    assert node.count(f"{log} AND type = 'QueryStart'") == 4


def test_a_result_is_held_to_its_limits(node):
    assert len(node.lines("SELECT * FROM numbers(3)", max_result_rows=3, max_result_bytes=24)) == 3
    for limit in ({"max_result_rows": 2}, {"max_result_bytes": 23}):
        with refused("TOO_MANY_ROWS_OR_BYTES"):
            node.query("SELECT * FROM numbers(3)", **limit)
        assert node.lines("SELECT * FROM system.numbers", result_overflow_mode="break", **limit)[:3] == ["0", "1", "2"]
