"""What one INSERT promises: stored once, on a quorum, wholly or not at all."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.errors import refused
from tests.harness.ports import HOST
from tests.harness.waiting import PATIENCE_S, wait_until

NO_QUORUM = ("TOO_FEW_LIVE_REPLICAS", "TIMEOUT_EXCEEDED")


def outcome(response):
    return response.summary["written_rows"], response.deduplicated


def test_any_replica_takes_writes_and_reads_its_own_at_once(cluster, table):
    for id, node in enumerate(cluster.nodes * 3):
        assert outcome(table.insert(node, [id])) == (1, False)
        assert id in table.ids(node)
    table.assert_holds(cluster.nodes, range(9))


def test_a_repeated_insert_is_stored_once(cluster, table):
    first, second, _ = cluster.nodes
    assert outcome(table.insert(first, range(6), partitions=3)) == (6, False)
    for node in cluster.nodes:
        assert outcome(table.insert(node, range(6), partitions=3)) == (0, True)
    assert outcome(table.insert(second, range(7), partitions=3)) == (7, False)
    table.assert_holds(cluster.nodes, [*range(6), *range(7)])


def test_a_repeat_is_known_by_its_values_not_its_text(cluster, table):
    first, second, _ = cluster.nodes
    table.insert(first, [1, 2])
    assert second.post(f"INSERT INTO {table} VALUES (0, 1), (0, 2)").deduplicated
    assert second.post(f"INSERT INTO {table} (id, p) VALUES (1, 0), (2, 0)").deduplicated


def test_the_same_insert_racing_on_all_replicas_is_stored_once(cluster, table):
    with ThreadPoolExecutor(6) as pool:
        for id in range(10):
            responses = pool.map(table.insert, cluster.nodes * 2, [[id]] * 6)
            assert sorted(map(outcome, responses)) == [(0, True)] * 5 + [(1, False)]
    table.assert_holds(cluster.nodes, range(10))


def test_a_token_replaces_the_content_as_the_inserts_identity(cluster, table):
    first, second, third = cluster.nodes
    assert outcome(table.insert(first, [1], insert_deduplication_token="a/b")) == (1, False)
    assert outcome(table.insert(second, [2], insert_deduplication_token="a/b")) == (0, True)
    assert outcome(table.insert(third, [1], insert_deduplication_token="a/c")) == (1, False)
    assert first.post(f"INSERT INTO {table} SETTINGS insert_deduplication_token = 'a/c' VALUES (0, 3)").deduplicated
    table.assert_holds(cluster.nodes, [1, 1])


def test_deduplication_can_be_turned_off(cluster, table):
    table.insert(cluster.nodes[0], [1])
    for node in cluster.nodes:
        assert outcome(table.insert(node, [1], insert_deduplicate=0)) == (1, False)
    table.assert_holds(cluster.nodes, [1] * 4)


def test_an_insert_over_1000_partitions_is_one_raft_round_and_appears_at_once(cluster, table, zk):
    writer, _, reader = cluster.nodes
    seen = set()

    def all_visible():
        seen.update(node.count(table) for node in (writer, reader))
        return insert.done()

    with ThreadPoolExecutor(1) as pool:
        insert = pool.submit(table.insert, writer, range(1000), partitions=1000)
        wait_until("the insert", all_visible)
        assert outcome(insert.result()) == (1000, False)
    wait_until("the copy", lambda: all_visible() and reader.count(table) == 1000)
    assert seen <= {0, 1000}
    assert table.parts(reader) == sorted(f"{partition}_0_0_0" for partition in range(1000))

    zk.sync(table.path)
    folders = [f"{table.path}/log", f"{table.path}/blocks"]
    stats = [zk.exists_async(f"{folder}/{name}") for folder in folders for name in zk.get_children(folder)]
    assert len(stats) == 1001
    assert len({stat.get().czxid for stat in stats}) == 1
    writer.query(f"DROP TABLE {table} ON CLUSTER default")


def test_an_insert_over_1001_partitions_is_refused(cluster, table):
    with refused("TOO_MANY_PARTS", match="max_partitions_per_insert_block"):
        table.insert(cluster.nodes[0], range(1001), partitions=1001)
    table.assert_holds(cluster.nodes, [])


@pytest.mark.parametrize(
    ("data_format", "row"),
    [("CSV", "0,{}\n"), ("TabSeparated", "0\t{}\n"), ("JSONEachRow", '{{"p":0,"id":{}}}\n'), ("Values", "(0,{}),")],
)
def test_a_bad_row_refuses_the_whole_statement(cluster, table, data_format, row):
    # Late in the input, so that earlier rows have already left the parser.
    rows = "".join(map(row.format, [*range(70_000), "'x'", 0]))
    response = cluster.nodes[0].request("POST", "/", f"INSERT INTO {table} FORMAT {data_format}\n{rows}")
    assert response.status == 400
    assert "row 70001" in response.text
    assert "column `id`" in response.text
    table.assert_holds(cluster.nodes, [])


@pytest.mark.parametrize("chunked", [False, True], ids=["content-length", "chunked"])
def test_a_truncated_body_stores_nothing(cluster, table, chunked):
    node = cluster.nodes[0]
    # It ends on a whole row, so that only the HTTP framing shows that more was to come.
    sent = table.statement(range(1000))
    if chunked:
        rest = f"Transfer-Encoding: chunked\r\n\r\n{len(sent):x}\r\n{sent}\r\n"
    else:
        rest = f"Content-Length: {len(sent) + 4}\r\n\r\n{sent}"
    with socket.create_connection((HOST, node.http_port), timeout=PATIENCE_S) as connection:
        connection.sendall(f"POST / HTTP/1.1\r\nHost: {HOST}\r\n{rest}".encode())
        connection.shutdown(socket.SHUT_WR)
        with connection.makefile("rb") as answer:
            assert not answer.read().startswith(b"HTTP/1.1 200")
    table.assert_holds(cluster.nodes, [])
    assert outcome(node.post(sent)) == (1000, False)


def test_an_empty_insert_leaves_no_part(cluster, table):
    assert outcome(table.insert(cluster.nodes[0], [])) == (0, False)
    assert table.parts(cluster.nodes[0]) == []


@pytest.mark.parametrize(("quorum", "copies"), [(0, 2), (1, 1), (2, 2), (3, 3), ("auto", 2)])
def test_the_commit_records_a_quorum_of_holders(cluster, table, zk, quorum, copies):
    table.insert(cluster.nodes[0], [1], insert_quorum=quorum)
    zk.sync(table.path)
    commit = zk.exists(f"{table.path}/log/log-0000000000").czxid
    records = [zk.exists(f"{table.path}/replicas/{node}/parts/0_0_0_0") for node in cluster.nodes]
    assert sum(record is not None and record.czxid == commit for record in records) >= copies
    status, stat = zk.get(f"{table.path}/quorum/status")
    assert b"0_0_0_0" in status
    assert stat.mzxid == commit
    table.assert_holds(cluster.nodes, [1])


def test_a_quorum_above_the_number_of_replicas_is_refused(cluster, table):
    with refused("TOO_FEW_LIVE_REPLICAS"):
        table.insert(cluster.nodes[0], [1], insert_quorum=4, insert_quorum_timeout=1000)
    table.assert_holds(cluster.nodes, [])


@pytest.mark.parametrize("quorum", ["most", "-1", "1.5"])
def test_a_quorum_that_is_not_a_count_is_refused(cluster, table, quorum):
    response = cluster.nodes[0].request("POST", "/", table.statement([1]), insert_quorum=quorum)
    assert response.status != 200
    assert "insert_quorum" in response.text
    table.assert_holds(cluster.nodes, [])


@pytest.mark.parametrize("fault", ["kill", "pause"])
def test_with_one_replica_away_only_a_full_quorum_fails(cluster, table, fault):
    writer = cluster.raft_leader()
    getattr(cluster.others(writer)[0], fault)()

    start = time.monotonic()
    with refused(*NO_QUORUM):
        table.insert(writer, [3], insert_quorum=3, insert_quorum_timeout=1000)
    assert time.monotonic() - start < 3
    for id, quorum in enumerate([0, 1, 2, "auto"], start=10):
        table.insert(writer, [id], insert_quorum=quorum)

    cluster.heal()
    table.assert_holds(cluster.nodes, range(10, 14))
    # The refusal left no block id behind that would swallow the retry.
    table.wait_until_active(writer, 3)
    assert outcome(table.insert(writer, [3], insert_quorum=3)) == (1, False)
