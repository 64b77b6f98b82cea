"""Queries over endless tables, which no recorded script can hold: they end at their LIMIT, or at a limit's error."""

import pytest

from tests.harness.errors import refused


@pytest.mark.parametrize(
    "query",
    [
        "SELECT number FROM system.numbers WHERE number = 5 LIMIT 1",
        "SELECT number FROM system.numbers JOIN (SELECT arrayJoin([5]) AS k) AS q ON number = k LIMIT 1",
        "SELECT number FROM (SELECT arrayJoin([5]) AS k) AS q JOIN system.numbers ON number = k LIMIT 1",
        "SELECT DISTINCT 5 + number * 0 FROM system.numbers LIMIT 1",
        "SELECT 5 WHERE EXISTS (SELECT 1 FROM system.numbers WHERE number = 9)",
        "SELECT toUInt64(1) AS n ORDER BY n WITH FILL TO 1000000000000000 LIMIT 1 OFFSET 4",
    ],
)
def test_a_limit_ends_an_endless_query(cluster, query):
    assert cluster.nodes[0].query(f"{query} SETTINGS max_execution_time = 60") == "5"


@pytest.mark.parametrize(
    "query",
    [
        "SELECT (SELECT count() FROM system.numbers WHERE number % 2 = 5)",
        "SELECT count() FROM (SELECT toUInt64(1) AS n ORDER BY n WITH FILL TO 1000000000000000)",
    ],
)
def test_time_ends_an_endless_query(cluster, query):
    with refused("TIMEOUT_EXCEEDED"):
        cluster.nodes[0].query(f"{query} SETTINGS max_execution_time = 0.2")


@pytest.mark.parametrize(
    "query",
    [
        "SELECT count() FROM system.numbers AS a JOIN system.numbers AS b USING number",
        "SELECT max(n) FROM (SELECT row_number() OVER () AS n FROM system.numbers)",
        "SELECT count() FROM (SELECT number FROM system.numbers LIMIT 1 BY number)",
        "SELECT 1 EXCEPT SELECT number FROM system.numbers",
    ],
)
def test_what_an_operator_holds_counts_against_memory(cluster, query):
    with refused("MEMORY_LIMIT_EXCEEDED"):
        cluster.nodes[0].query(f"{query} SETTINGS max_memory_usage = 2000000, max_execution_time = 60")


# A whole batch of these rows would be 65 GB.
LARGE = "(SELECT number AS k, range(number + 1000000) AS a FROM numbers(1))"


@pytest.mark.parametrize(
    "rows",
    [
        f"numbers(100000) AS n, {LARGE} AS large",
        f"(SELECT tuple([a]) AS t FROM {LARGE}) ARRAY JOIN range(100000) AS n",
        f"(SELECT * FROM {LARGE} ORDER BY k WITH FILL TO 100000 INTERPOLATE (a))",
    ],
)
def test_a_large_array_is_repeated_for_few_rows_at_a_time(cluster, rows):
    array = "t.1[1]" if "ARRAY JOIN" in rows else "a"
    assert cluster.nodes[0].lines(f"SELECT length({array}) FROM {rows} LIMIT 2") == ["1000000"] * 2


def test_a_condition_on_a_large_array_is_tested_for_few_pairs_at_a_time(cluster):
    with refused("ILLEGAL_DIVISION"):
        cluster.nodes[0].query(f"SELECT count() FROM numbers(100000) AS n, {LARGE} AS large WHERE 1 % a[number + 1]")


@pytest.mark.parametrize("query", ["SELECT {}", "SELECT ignore({})"])
def test_constants_cannot_take_all_memory(cluster, query):
    constants = ", ".join(f"repeat(repeat('{index:050}', 1000), 1000)" for index in range(2000))
    with refused("MEMORY_LIMIT_EXCEEDED"):
        cluster.nodes[0].query(query.format(constants))
