"""The main job on real data: load one replica, and ask any."""

import pytest

from tests.harness import flights
from tests.harness.waiting import wait_for_value


@pytest.fixture(scope="module")
def loaded(shared_cluster, reference):
    first = shared_cluster.nodes[0]
    engine = "ReplicatedMergeTree('/clickhouse/tables/{shard}/flights', '{replica}')"
    first.query(flights.create_table(engine, "ON CLUSTER default"))
    response = first.post(flights.insert_request())
    assert response.summary["written_rows"] == flights.ROWS
    assert not response.deduplicated
    flights.load_into(reference)
    # No SYSTEM SYNC REPLICA: replicas follow the log by themselves.
    wait_for_value(lambda: [node.count("flights") for node in shared_cluster.nodes], [flights.ROWS] * 3)
    return shared_cluster.nodes


@pytest.mark.parametrize("name", flights.QUERIES)
def test_each_replica_prints_what_clickhouse_prints(loaded, reference, name):
    sql = flights.QUERIES[name] + " FORMAT TabSeparatedWithNamesAndTypes"
    expected = reference.text(sql)
    assert expected.count("\n") >= 11
    for node in loaded:
        assert node.query(sql) == expected


def test_every_column_reads_back_unchanged(loaded, reference):
    sql = "SELECT * FROM flights WHERE flight % 101 = 0 ORDER BY time_hour, carrier, flight, origin, sched_dep_time"
    assert loaded[2].query(sql) == reference.text(sql)


def test_each_month_is_a_partition(loaded, reference):
    expected = reference.text(
        "SELECT toYYYYMM(time_hour) AS period, count() FROM flights GROUP BY period ORDER BY period"
    )
    sql = "SELECT partition, rows FROM system.parts WHERE table = 'flights' AND active ORDER BY partition"
    for node in loaded:
        assert node.query(sql) == expected


def test_the_same_file_sent_to_another_replica_adds_nothing(loaded):
    response = loaded[1].post(flights.insert_request())
    assert (response.deduplicated, response.summary["written_rows"], response.body) == (True, 0, b"")
    for node in loaded:
        node.query("SYSTEM SYNC REPLICA flights")
        assert node.count("flights") == flights.ROWS
