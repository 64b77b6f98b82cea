"""The workloads, and how each is measured on one system. A wrong answer ends the run."""

import os
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass

from tests.bench import keeper, large_tree, systems
from tests.bench.measuring import Figure, Run, announce, duration, load, throughput
from tests.bench.systems import CHDB, CLICKHOUSE, RAFTHOUSE, ZOOKEEPER, Servers
from tests.harness import flights
from tests.harness.http import HttpClient
from tests.harness.reference import Reference

INSERT_LOADS = {
    "one client, 10 rows": "--rows=10",
    "one client, 10 rows, insert_quorum=2": "--rows=10 --quorum=2",
    "32 clients, 10 rows": "--rows=10 --clients=32",
    "one client, 1,000 rows over 10 partitions": "--rows=1000 --partitions=10",
    "2 clients, 100,000 rows": "--rows=100000 --clients=2",
}
# A query is repeated for this share of a workload's length, and at least this often.
_QUERY_SHARE = 0.25
_QUERY_RUNS_MIN = 3


def replicated_inserts(run: Run) -> Iterator[Figure]:
    with ExitStack() as stack:
        if run.system == RAFTHOUSE:
            servers = stack.enter_context(systems.rafthouse(run.folder, "server", 3, run.profile))
        else:
            keepers = stack.enter_context(systems.zookeeper(run.folder))
            keeper.warm_up(run, keepers)
            servers = stack.enter_context(systems.clickhouse(run.folder, 3, keepers.ports))
        warm_up_s = run.seconds * keeper.NATIVE_WARM_UP
        load(run, "inserts", servers, f"--table=warm_up --rows=10 --clients=3 --seconds={warm_up_s}")
        for number, workload in enumerate(run.workloads):
            announce(servers, workload)
            flags = f"--table=events{number} --seconds={run.seconds} {INSERT_LOADS[workload]}"
            yield throughput(load(run, "inserts", servers, flags))


def flight_queries(run: Run) -> Iterator[Figure]:
    with ExitStack() as stack:
        reference = stack.enter_context(closing(Reference(run.folder / "chdb")))
        reference.query("SET use_query_condition_cache = 0")
        flights.load_into(reference)
        servers = Servers(CHDB, [], [os.getpid()])
        query: Callable[[str], str] = reference.text
        if run.system != CHDB:
            servers = stack.enter_context(
                systems.rafthouse(run.folder, "server", 1, run.profile)
                if run.system == RAFTHOUSE
                else systems.clickhouse(run.folder, 1)
            )
            client = HttpClient(servers.ports[0])
            query = client.query
            query(flights.create_table())
            # ClickHouse 18.16 reads neither `NA` nor ISO timestamps.
            client.post(b"INSERT INTO flights FORMAT TabSeparated\n" + reference.query("SELECT * FROM flights"))
        # No merge is then left to run during a measurement.
        for execute in {query, reference.text}:
            execute("OPTIMIZE TABLE flights FINAL")
        for workload in run.workloads:
            announce(servers, workload)
            sql = flights.QUERIES[workload]
            median = _median_seconds(query, sql, reference.text(sql), run.seconds * _QUERY_SHARE)
            yield duration(median)


def _median_seconds(query: Callable[[str], str], sql: str, expected: str, budget_s: float) -> float:
    times: list[float] = []
    while sum(times) < budget_s or len(times) <= _QUERY_RUNS_MIN:
        start = time.perf_counter()
        answer = query(sql)
        times.append(time.perf_counter() - start)
        if answer != expected:
            raise AssertionError(f"{sql}\nprinted:\n{answer}\nand chdb:\n{expected}")
    # The first run warms the caches.
    return statistics.median(times[1:])


@dataclass(frozen=True)
class Section:
    title: str
    method: str
    peers: Sequence[str]
    workloads: Sequence[str]
    measure: Callable[[Run], Iterator[Figure]]


SECTIONS = {
    "keeper": Section(
        "Keeper",
        "Three nodes, syncs on, values of 100 bytes. Clients are spread over the nodes; a lone one uses a follower.\n"
        "Pipelined is 12 connections with 64 requests in flight each. A time is the median of its rounds.",
        [ZOOKEEPER],
        list(keeper.WORKLOADS),
        keeper.measure,
    ),
    "large-tree": Section(
        "Keeper with 5 million znodes",
        "Three nodes, values of 100 bytes, names of 10. Memory is rafthouse's resident memory, and ZooKeeper's live\n"
        "heap after a full collection. A follower is timed from its start until it has answered a new session's sync.",
        [ZOOKEEPER],
        large_tree.WORKLOADS,
        large_tree.measure,
    ),
    "inserts": Section(
        "Replicated inserts",
        "Acknowledged inserts over HTTP, timed until their rows are on all three replicas.\n"
        "ClickHouse 18.16 runs on three ZooKeepers and syncs no part. rafthouse syncs each on a majority first.",
        [CLICKHOUSE],
        list(INSERT_LOADS),
        replicated_inserts,
    ),
    "queries": Section(
        "Queries",
        f"Median time on {flights.ROWS:,} flights, on one node. The servers are asked over HTTP.\n"
        "chdb is ClickHouse inside the benchmark's process, with its query condition cache off.",
        [CHDB, CLICKHOUSE],
        list(flights.QUERIES),
        flight_queries,
    ),
}
