"""The workloads, and how each is measured on one system. A wrong answer ends the run."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from tests.bench import formats, keeper, large_tree, merges, queries, systems
from tests.bench.measuring import Figure, Run, announce, load, throughput
from tests.bench.systems import CHDB, CLICKHOUSE, RAFTHOUSE, ZOOKEEPER
from tests.harness import flights, tpch

INSERT_LOADS = {
    "one client, 10 rows": "--rows=10",
    "one client, 10 rows, insert_quorum=2": "--rows=10 --quorum=2",
    "32 clients, 10 rows": "--rows=10 --clients=32",
    "one client, 1,000 rows over 10 partitions": "--rows=1000 --partitions=10",
    "2 clients, 100,000 rows": "--rows=100000 --clients=2",
}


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


@dataclass(frozen=True)
class Section:
    title: str
    method: str
    peers: Sequence[str]
    workloads: Sequence[str]
    measure: Callable[[Run], Iterator[Figure]]
    # Whether its figures are times that a last row sums up.
    has_mean: bool = False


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
        queries.on_flights,
    ),
    "tpch": Section(
        "TPC-H",
        "Median time of the queries that the TPC specifies, at scale factor 1 on one node. It is no audited result.\n"
        "Each table is one MergeTree part, ordered by its primary key. rafthouse is asked over HTTP.",
        [CHDB],
        list(tpch.queries(1)),
        queries.on_tpch,
        has_mean=True,
    ),
    "formats": Section(
        "Loading and exporting",
        f"Median time to load {formats.ROWS:,} rows of mixed types into an empty MergeTree table, or to export them.\n"
        "rafthouse is asked over HTTP, or over TCP by Debian's clickhouse-client, whose own work counts. It syncs\n"
        "what it loads. chdb does not, and takes and gives the bytes inside the benchmark's process.",
        [CHDB],
        list(formats.WORKLOADS),
        formats.measure,
    ),
    "merges": Section(
        "Merges, FINAL and mutations",
        f"A ReplacingMergeTree of four columns, from {merges.INSERTS} inserts whose keys interleave. A merge or a\n"
        "mutation is timed once. rafthouse syncs its result, and chdb does not. Memory is the whole process's.",
        [CHDB],
        list(merges.WORKLOADS),
        merges.measure,
    ),
}
