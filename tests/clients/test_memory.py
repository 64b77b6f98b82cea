"""Past its memory a query spills or fails, and the node stays near its limit."""

from concurrent.futures import ThreadPoolExecutor
from functools import reduce

import clickhouse_driver
import pytest

from tests.harness.cluster import Cluster
from tests.harness.errors import refused
from tests.harness.ports import HOST


@pytest.fixture(scope="module")
def small_node(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("memory"), size=1, started=False) as cluster:
        [node] = cluster.nodes
        node.flags["query-memory-mib"] = 12
        cluster.heal()
        node.query("CREATE TABLE padded (n UInt64, s String DEFAULT repeat(toString(n), 200000)) ENGINE = Null")
        node.query("CREATE TABLE texts (s String) ENGINE = Null")
        yield node


SORT = "SELECT number FROM numbers(2000000) ORDER BY intHash64(number) FORMAT Null"
GROUPS = "SELECT count() FROM (SELECT number FROM numbers(1000000) GROUP BY number)"
UNSPILLABLE = [
    "SELECT length(groupArray(number)) FROM system.numbers",
    "SELECT uniqExact(number) FROM system.numbers",
    "SELECT count() FROM numbers(1000000000) AS a JOIN numbers(1000000000) AS b USING number",
]


def assert_spills_or_fails(node, **settings):
    assert node.post(SORT, **settings).summary["result_rows"] == 2_000_000
    assert node.query(GROUPS, **settings) == "1000000"
    for sql in UNSPILLABLE:
        with refused("MEMORY_LIMIT_EXCEEDED"):
            node.query(sql, max_execution_time=30, **settings)
    assert node.query(GROUPS, **settings) == "1000000"


def test_past_its_memory_a_query_spills_or_fails(node):
    assert_spills_or_fails(node, max_memory_usage=12 << 20)


def test_past_the_nodes_memory_a_query_spills_or_fails(small_node):
    assert_spills_or_fails(small_node)


def test_a_sort_of_several_streams_spills(node, table):
    node.query(f"CREATE TABLE {table} (n UInt64) ENGINE = MergeTree ORDER BY n")
    for _ in range(2):
        node.query(f"INSERT INTO {table} SELECT * FROM numbers(70000)")
    sql = f"SELECT n, toString(n) || repeat('x', 150) FROM {table} ORDER BY intHash64(n) FORMAT Null"
    assert node.post(sql, max_memory_usage=30_000_000).summary["result_rows"] == 140_000


def many(expression, count):
    return ", ".join(expression.format(index) for index in range(count))


def large(value):
    return f"(SELECT number AS k, number AS t, {value} AS v FROM numbers(1)) AS large"


ARRAY, STRING = large("range(number + 100000)"), large("repeat('x', number + 1000000)")
ROWS = "(SELECT intDiv(number, 100000) AS k, number FROM numbers(100000)) AS n"
ASOF = f"{ROWS} ASOF JOIN {{}} ON n.k = large.k AND number >= t"
TEXTS = "(SELECT number, repeat(toString(number), 500) AS s FROM numbers(2000))"
NAME = "x" * 100_000
ENUM = f"Enum8('a' = 0, '{NAME}' = 1)"
NAMES = f"CAST(arrayWithConstant(100000 + number, 1) AS Array({ENUM}))"
ELEMENTS = f"CAST(arrayWithConstant(100000 + number, tuple(1)) AS Array(Tuple({NAME} UInt8)))"
# Each would take at least a gigabyte.
TOO_LARGE = {
    "copies of an array": "SELECT length(arrayWithConstant(1000000, range(100000)))",
    "copies of a string": "SELECT length(arrayWithConstant(1000000, repeat('x', 1000000)))",
    "captured array": f"SELECT length(arrayMap(x -> v, v)) FROM {ARRAY}",
    "constant lambda": "SELECT arrayMap(x -> range(10000), range(number + 100000)) FROM numbers(1)",
    "constant branch": "SELECT arrayMap(x -> if(x > 0, range(9999), [1 % x]), range(number + 99999)) FROM numbers(1)",
    "doubled string": reduce(lambda rows, _: f"SELECT concat(s, s) AS s FROM ({rows})", range(28), TEXTS[1:-1]),
    "folded string": "SELECT arrayFold((s, x) -> s || s, range(40 + number), 'x') FROM numbers(1)",
    "overlapping parts": "SELECT ngrams(repeat('x', 100000 + number), 50000) FROM numbers(1)",
    "wide select list": f"SELECT {many('repeat(toString(number + {}), 1000)', 200)} FROM numbers(8192)",
    "large constant": "SELECT length(range(60000000))",
    "join": f"SELECT sum(length(v)) FROM {ROWS} JOIN {ARRAY} USING k",
    "join without keys": f"SELECT sum(length(v)) FROM {ROWS} LEFT JOIN {ARRAY} ON t <= number",
    "join's condition": f"SELECT count() FROM {ROWS} SEMI LEFT JOIN {ARRAY} ON n.k = large.k AND v[number + 1] = 7",
    "ASOF join": f"SELECT sum(length(v)) FROM {ASOF.format(ARRAY)}",
    "sorted join": f"SELECT * FROM {ASOF.format(STRING)} ORDER BY v, number",
    "filtered join": f"SELECT sum(length(v)) FROM (SELECT * FROM {ROWS}, {ARRAY} LIMIT 90000) WHERE number % 2 = t",
    "many states": f"SELECT number, {many('argMax(s, number + {})', 300)} FROM {TEXTS} GROUP BY number",
    "many levels": f"SELECT quantiles({many('0.{:04}', 5000)})(number) FROM numbers(8192) GROUP BY number",
    "whole frame": "SELECT groupArray(number) OVER () FROM numbers(50000)",
    "running frame": "SELECT groupArray(number) OVER (ORDER BY number) FROM numbers(50000)",
    "other row": "SELECT nth_value(range(if(number > 0, 0, 100000)), 1) OVER (ORDER BY number) FROM numbers(50000)",
    "printed names": f"SELECT {NAMES} AS v FROM numbers(1)",
    "names in Parquet": f"SELECT {NAMES} AS v FROM numbers(1) FORMAT Parquet",
    "names in totals": f"SELECT any({NAMES}) AS v FROM numbers(1) GROUP BY number WITH TOTALS LIMIT 1, 1",
    "names in a file": f"INSERT INTO FUNCTION file('names.csv') SELECT {NAMES} AS v FROM numbers(1)",
    "names as a string": f"SELECT length(toString(map(1, {NAMES}))) AS v FROM numbers(1)",
    "joined names": f"SELECT length(arrayStringConcat([{NAMES}])) AS v FROM numbers(1)",
    "inserted names": f"INSERT INTO texts SELECT {NAMES} AS v FROM numbers(1)",
    "printed elements": f"SELECT {ELEMENTS} AS v FROM numbers(1) FORMAT JSONEachRow",
    "elements as JSON": f"SELECT length(toJSONString({ELEMENTS})) AS v FROM numbers(1)",
    "names in values": f"INSERT INTO texts VALUES ({NAMES.replace(' + number', '')})",
    "many values": "INSERT INTO texts VALUES " + "(repeat('xxxxxxxxxx', 500000))" * 300,
    "streamed values": "INSERT INTO texts VALUES " + "(repeat('xxxxxxxxxx', 500000))" * 2000,
    "default": "INSERT INTO padded (n) SELECT number FROM numbers(8192)",
    "values": "INSERT INTO padded (n) VALUES (length(range(60000000)))",
}


@pytest.mark.parametrize("kind", TOO_LARGE)
def test_what_would_not_fit_is_refused(small_node, kind):
    with refused("MEMORY_LIMIT_EXCEEDED"):
        small_node.query(TOO_LARGE[kind])
    assert small_node.query("SELECT 1") == "1"
    assert small_node.process.peak_memory() < 600 << 20


def test_long_names_are_printed_for_few_rows_at_a_time(small_node):
    sql = f"SELECT CAST(arrayWithConstant(20 + number % 1, 1) AS Array({ENUM})) AS v FROM numbers(30)"
    assert small_node.lines(sql) == [str([NAME] * 20).replace(" ", "")] * 30


def test_names_that_are_not_written_take_no_room(small_node):
    assert len(small_node.post(f"SELECT {NAMES} AS v FROM numbers(1) FORMAT RowBinary").body) == 100_003
    short = f"CAST(arrayWithConstant(100000 + number, 0) AS Array({ENUM}))"
    assert small_node.query(f"SELECT length(toString({short})) AS v FROM numbers(1)") == "400001"
    equal = f"arrayCount(x -> x = toString(number), {NAMES})"
    assert small_node.query(f"SELECT {equal} AS v FROM numbers(1)") == "0"
    assert small_node.process.peak_memory() < 600 << 20


def test_a_block_that_repeats_a_long_name_is_refused_as_strings(small_node):
    block = small_node.post(f"SELECT CAST(1 + number % 1 AS {ENUM}) AS s FROM numbers(1) FORMAT Native").body
    assert small_node.post(block, query="INSERT INTO texts FORMAT Native").summary["written_rows"] == 1
    block = small_node.post(f"SELECT {NAMES} AS s FROM numbers(1) FORMAT Native").body
    with refused("TOO_LARGE_STRING_SIZE"):
        small_node.post(block, query="INSERT INTO texts FORMAT Native")


def test_a_native_result_counts(small_node):
    # The row fits, and its copy on the wire does not.
    value = "SELECT range(number + 2500000) FROM numbers(1)"
    assert small_node.post(f"{value} FORMAT Null").summary["result_rows"] == 1
    with clickhouse_driver.Client(HOST, small_node.tcp_port) as client:
        with pytest.raises(clickhouse_driver.errors.ServerException, match="Code: 241"):
            client.execute(value)
        assert client.execute("SELECT 1") == [(1,)]


def test_a_querys_own_limit_holds_for_its_functions(node):
    sql = "SELECT sum(length(repeat(toString(number + 1000), 2500))) FROM numbers(8192)"
    assert node.post(sql).summary["memory_usage"] > 81_920_000
    with refused("MEMORY_LIMIT_EXCEEDED"):
        node.query(sql, max_memory_usage=10_000_000)


def test_what_was_sent_no_longer_counts(small_node):
    result = small_node.post("SELECT repeat(toString(number), 200) FROM numbers(200000) FORMAT Null")
    assert result.summary["result_rows"] == 200_000


def test_small_queries_go_on_beside_those_that_fill_the_node(small_node):
    def fill():
        with refused("MEMORY_LIMIT_EXCEEDED"):
            small_node.query(TOO_LARGE["wide select list"])

    with ThreadPoolExecutor() as pool:
        large_ones = [pool.submit(fill) for _ in range(8)]
        while not all(query.done() for query in large_ones):
            assert small_node.query("SELECT uniqExact(number % 10) FROM numbers(20000)") == "10"
        for query in large_ones:
            query.result()


def test_an_asof_join_repeats_a_large_array_for_few_rows_at_a_time(node):
    assert (
        node.lines(f"SELECT length(v) FROM {ASOF.format(large('range(number + 1000000)'))} LIMIT 2") == ["1000000"] * 2
    )


def test_a_large_constant_is_copied_for_few_rows_at_a_time(node):
    # A whole batch of them would be 32 GB.
    lengths = "SELECT length(if(number % 2 = 0, range(1000000), [number])) AS n FROM numbers(100000) LIMIT 2"
    assert node.lines(lengths) == ["1000000", "1"]
