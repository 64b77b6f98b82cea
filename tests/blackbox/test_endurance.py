"""A cluster under a long load, with many tables, and with no core to spare.

`ENDURANCE=1` runs them at full size, which needs a release build and a quiet machine.
"""

import http.client
import itertools
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from tests.blackbox.table import Table
from tests.harness.cluster import Cluster
from tests.harness.keeper import kazoo_session
from tests.harness.ports import HOST
from tests.harness.waiting import PATIENCE_S, assert_stays, wait_until

IS_FULL = os.environ.get("ENDURANCE") == "1"


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path, profile="release" if IS_FULL else "debug") as cluster:
        yield cluster


@contextmanager
def repeating(steps):
    """Repeats each step in a thread of its own. Fails at the end of the block if one has failed."""
    is_over = threading.Event()

    def repeat(step):
        while not is_over.is_set():
            step()

    with ThreadPoolExecutor(len(steps)) as pool:
        running = [pool.submit(repeat, step) for step in steps]
        try:
            yield
        finally:
            is_over.set()
    for thread in running:
        thread.result()


def test_single_rows_from_many_clients_leave_parts_znodes_and_memory_level(cluster):
    table, ids = Table("events"), itertools.count()
    table.create(cluster.nodes)
    *steady, absent = cluster.nodes

    def client(node):
        # A connection for each insert would use up the ports.
        connection = http.client.HTTPConnection(HOST, node.http_port, timeout=PATIENCE_S)

        def insert():
            connection.request("POST", "/", table.statement([next(ids)]))
            with closing(connection.getresponse()) as response:
                assert (response.read(), response.status) == (b"", 200)

        return insert

    samples = []
    with repeating([client(node) for node in steady for _ in range(32)]):
        for twentieth in range(20):
            if twentieth == 2:
                absent.kill()
            if twentieth == 12:
                absent.start()
            time.sleep(30 if IS_FULL else 0.2)
            znodes = steady[0].metrics()["rafthouse_keeper_znodes"]
            memory = max(node.process.memory() for node in steady)
            samples.append((len(table.parts(steady[0])), int(znodes), memory >> 20))
    rows = next(ids)
    print(f"{rows} inserts. Parts, znodes and MiB: {samples}")
    table.assert_holds(cluster.nodes, range(rows))
    parts, znodes, memory = zip(*samples, strict=True)
    assert max(parts) < 300
    # Block ids are kept for five minutes, and until then the keeper must grow.
    for series in (znodes, memory) if IS_FULL else ():
        assert max(series[-4:]) < 1.2 * max(series[:-4])


def test_many_idle_tables_write_nothing_and_do_not_hold_up_a_restart(cluster):
    tables = [Table(f"t{number}") for number in range(2000 if IS_FULL else 20)]
    first, _, restarted = cluster.nodes
    began = time.monotonic()
    for table in tables:
        first.query(table.definition("ON CLUSTER default"))
        table.insert(first, [0])
    print(f"{len(tables)} tables took {time.monotonic() - began:.0f} s to create")

    def writes():
        return first.metrics()["rafthouse_keeper_applied_index"]

    def is_quiet():
        before = writes()
        time.sleep(1)
        return writes() == before

    wait_until("the keeper's writes to end", is_quiet)
    settled = writes()
    assert_stays("no write to the keeper", lambda: writes() == settled, 70 if IS_FULL else 1)

    restarted.kill()
    began = time.monotonic()
    restarted.start()
    restarted.wait_for("/ping")
    for table in (tables[-1], tables[0], tables[len(tables) // 2]):
        table.insert(restarted, [1])
        table.assert_holds([restarted], [0, 1])
    print(f"Inserts were taken {time.monotonic() - began:.1f} s after the start. {first.process.memory() >> 20} MiB")


def test_heavy_merges_and_queries_cause_no_election_and_end_no_session(cluster):
    table, rows = Table("heavy"), 3_000_000 if IS_FULL else 20_000
    table.create(cluster.nodes)
    work = [
        f"INSERT INTO {table} SELECT 0, rand64() FROM numbers({rows})",
        f"OPTIMIZE TABLE {table} FINAL",
        f"SELECT uniqExact(toString(id)) FROM (SELECT id FROM {table} LIMIT {rows})",
        f"SELECT sum(sipHash64(toString(number))) FROM numbers({rows * 10})",
    ]

    with kazoo_session(*(node.keeper_port for node in cluster.nodes), timeout_s=4) as zk:

        def terms_and_sessions():
            owners = [zk.exists(f"/rafthouse/nodes/{node}/is_active").ephemeralOwner for node in cluster.nodes]
            return [node.metrics()["rafthouse_keeper_term"] for node in cluster.nodes], owners, zk.client_id

        before = terms_and_sessions()
        with repeating([lambda node=node, sql=sql: node.query(sql) for node in cluster.nodes for sql in work]):
            time.sleep(60 if IS_FULL else 2)
        assert terms_and_sessions() == before
