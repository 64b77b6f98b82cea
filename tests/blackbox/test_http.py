"""ClickHouse's HTTP interface: how a statement arrives, and how answers and errors leave."""

import http.client
import re
from contextlib import closing

import pytest

from tests.harness.cluster import Cluster
from tests.harness.errors import QueryError, refused
from tests.harness.ports import HOST


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("http"), size=1) as cluster:
        [node] = cluster.nodes
        node.query("CREATE TABLE t (id UInt32, s String) ENGINE = MergeTree ORDER BY id")
        yield node


@pytest.mark.parametrize("path", ["/", "/ping"])
def test_ping(node, path):
    response = node.request("GET", path)
    assert (response.status, response.body) == (200, b"Ok.\n")


def test_an_unknown_path_is_not_found(node):
    assert node.status_of("/nope") == 404


def test_the_statement_is_the_query_parameter_followed_by_the_body(node):
    assert node.request("GET", query="SELECT 1 + 1").body == b"2\n"
    assert node.post(b"", query="SELECT 1 + 1").body == b"2\n"
    assert node.post("+ 1", query="SELECT 1").body == b"2\n"
    assert node.post("SELECT 'a+b%20&c=d';").body == b"a+b%20&c=d\n"


def test_insert_data_may_follow_the_url_in_chunks_of_any_size(node):
    data = '1,"é\n"\n2,last line without an end'.encode()
    response = node.post((bytes([byte]) for byte in data), query="INSERT INTO t FORMAT CSV")
    assert (response.body, response.summary["written_rows"]) == (b"", 2)
    assert node.query("SELECT * FROM t WHERE id < 3 ORDER BY id") == "1\té\\n\n2\tlast line without an end"


def test_get_is_read_only(node):
    for sql in ("INSERT INTO t VALUES (9, '')", "DROP TABLE t", "OPTIMIZE TABLE t", "CREATE DATABASE d"):
        assert QueryError(node.request("GET", query=sql).text).name == "READONLY"
    assert node.count("t WHERE id = 9") == 0


def test_a_format_clause_wins_over_the_default_format(node):
    assert node.query("SELECT 'a' AS x", default_format="JSONEachRow") == '{"x":"a"}'
    assert node.query("SELECT 'a' AS x FORMAT CSV", default_format="JSONEachRow") == '"a"'


def test_settings_come_from_the_url_and_a_settings_clause_wins(node):
    assert node.query("SELECT 1, 2 FORMAT CSV", format_csv_delimiter=";") == "1;2"
    assert node.query("SELECT 1, 2 SETTINGS format_csv_delimiter = '|' FORMAT CSV", format_csv_delimiter=";") == "1|2"


def test_the_database_parameter_resolves_table_names(node):
    assert node.query("SELECT currentDatabase()") == "default"
    assert node.query("SELECT count() FROM clusters", database="system") == "1"


def test_an_answer_has_the_headers_that_clients_read(node):
    response = node.post("SELECT 1 FORMAT CSV", query_id="mine")
    assert response.headers["X-ClickHouse-Query-Id"] == "mine"
    assert response.headers["X-ClickHouse-Format"] == "CSV"
    assert response.headers["X-ClickHouse-Timezone"] == "UTC"
    assert response.headers["Content-Type"].startswith("text/csv")
    assert {"read_rows", "read_bytes", "written_rows", "written_bytes"} <= set(response.summary)
    assert len({node.post("SELECT 1").headers["X-ClickHouse-Query-Id"] for _ in range(2)}) == 2


def test_a_query_id_cannot_add_a_header(node):
    assert "X-Added" not in node.request("POST", "/", "SELECT 1", query_id="a\r\nX-Added: 1").headers


@pytest.mark.parametrize(
    ("sql", "parameters", "status", "code", "name"),
    [
        ("SELEC 1", {}, 400, 62, "SYNTAX_ERROR"),
        ("SELECT 1; SELECT 2", {}, 400, 62, "SYNTAX_ERROR"),
        (b"\xff\x00\xfe", {}, 400, 62, "SYNTAX_ERROR"),
        ("INSERT INTO t FORMAT CSV\nx,y\n", {}, 400, 27, "CANNOT_PARSE_INPUT_ASSERTION_FAILED"),
        ("SELECT * FROM nope", {}, 404, 60, "UNKNOWN_TABLE"),
        ("SELECT * FROM t", {"database": "nope"}, 404, 81, "UNKNOWN_DATABASE"),
        ("SELECT nope()", {}, 404, 46, "UNKNOWN_FUNCTION"),
        ("SELECT nope FROM t", {}, 404, 47, "UNKNOWN_IDENTIFIER"),
        ("SELECT 1", {"nope": 1}, 404, 115, "UNKNOWN_SETTING"),
        ("SELECT 1", {"default_format": "Nope"}, 404, 73, "UNKNOWN_FORMAT"),
        ("SELECT 1 % 0", {}, 500, 153, "ILLEGAL_DIVISION"),
        ("CREATE TABLE t (id UInt8) ENGINE = MergeTree ORDER BY id", {}, 500, 57, "TABLE_ALREADY_EXISTS"),
    ],
)
def test_an_error_has_clickhouses_status_header_and_text(node, sql, parameters, status, code, name):
    response = node.request("POST", "/", sql, **parameters)
    assert re.fullmatch(rf"Code: {code}\. DB::Exception: .+ \({name}\) \(version .+\)", response.text, re.DOTALL)
    assert (response.status, response.headers["X-ClickHouse-Exception-Code"]) == (status, str(code))


def test_a_connection_outlives_an_error(node):
    with closing(http.client.HTTPConnection(HOST, node.http_port)) as connection:
        answers = []
        for sql in ("SELECT 1", "SELECT nope()", "SELECT 2"):
            connection.request("POST", "/", sql)
            response = connection.getresponse()
            response.read()
            answers.append((response.status, response.will_close))
    assert answers == [(200, False), (404, False), (200, False)]


def test_a_result_larger_than_the_buffer_arrives_whole(node):
    assert node.lines("SELECT number FROM numbers(300000) ORDER BY number") == list(map(str, range(300_000)))


def test_an_error_after_the_first_rows_cannot_pass_for_a_whole_result(node):
    sql = "SELECT number, 1 % (3000000 - number) FROM numbers(3000001) SETTINGS max_threads = 1"
    with pytest.raises(http.client.IncompleteRead) as cut:
        node.post(sql)
    assert b"ILLEGAL_DIVISION" in cut.value.partial[-1000:]


def test_sql_past_the_size_limit_is_refused(node):
    with refused("SYNTAX_ERROR", match="max_query_size"):
        node.query(f"SELECT length('{'x' * 300_000}')")


@pytest.mark.parametrize(
    "sql",
    [
        pytest.param("SELECT " + "(" * 50_000 + "1" + ")" * 50_000, id="brackets"),
        pytest.param("SELECT 1" + " + 1" * 50_000, id="chain"),
        pytest.param("SELECT * FROM (" * 10_000 + "SELECT 1" + ")" * 10_000, id="subqueries"),
    ],
)
def test_deep_nesting_is_refused_and_the_node_lives(node, sql):
    with refused("TOO_DEEP_RECURSION", "TOO_DEEP_AST", "TOO_BIG_AST", "TOO_DEEP_SUBQUERIES"):
        node.query(sql)
    assert node.query("SELECT 1") == "1"


def test_a_table_name_stays_a_name(node):
    table = "`../../out/side`"
    node.query(f"CREATE TABLE {table} (id UInt8) ENGINE = MergeTree ORDER BY id")
    node.query(f"INSERT INTO {table} VALUES (1)")
    assert node.count(table) == 1
    assert not list(node.data_dir.parent.rglob("side"))
