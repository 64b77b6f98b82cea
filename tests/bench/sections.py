"""The workloads, and how each is measured on one system. A wrong answer ends the run."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.bench import systems
from tests.bench.systems import CHDB, CLICKHOUSE, RAFTHOUSE, ZOOKEEPER, Servers
from tests.harness import flights
from tests.harness.http import HttpClient
from tests.harness.keeper import connection_string
from tests.harness.process import built_binary
from tests.harness.reference import Reference

KEEPER_LOADS = {
    "12 connections, 64 in flight each": "--clients=12 --in-flight=64",
    "48 clients that wait": "--clients=48",
    "one client": "--clients=1",
}
INSERT_LOADS = {
    "one client, 10 rows": "--rows=10",
    "one client, 10 rows, insert_quorum=2": "--rows=10 --quorum=2",
    "32 clients, 10 rows": "--rows=10 --clients=32",
    "one client, 1,000 rows over 10 partitions": "--rows=1000 --partitions=10",
    "2 clients, 100,000 rows": "--rows=100000 --clients=2",
}
# The JVM compiles ZooKeeper's hot paths only under load. Warm-up is this many times a workload's length.
_JVM_WARM_UP = 3.0
_NATIVE_WARM_UP = 0.2
# A query is repeated for this share of a workload's length, and at least this often.
_QUERY_SHARE = 0.25
_QUERY_RUNS_MIN = 3


@dataclass(frozen=True)
class Run:
    """What to measure on one system."""

    system: str
    workloads: Sequence[str]
    folder: Path
    seconds: float
    profile: str


@dataclass(frozen=True)
class Figure:
    per_second: float
    text: str


def _announce(servers: Servers, workload: str) -> None:
    """Gives the process ids, for attaching a profiler."""
    print(f"{systems.TITLES[servers.system]} (pids {','.join(map(str, servers.pids))}): {workload}", file=sys.stderr)


def _load(run: Run, kind: str, servers: Servers, flags: str, share: float = 1) -> dict[str, Any]:
    shape = [f"--servers={connection_string(servers.ports)}", f"--seconds={run.seconds * share}"]
    command = [str(built_binary("rafthouse-load", run.profile)), kind, *shape, *flags.split()]
    report: dict[str, Any] = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    if report["refused"]:
        print(f"  {report['refused']} refused, first: {report['first_refusal'][:200]}", file=sys.stderr)
    if not report["succeeded"]:
        raise AssertionError(f"no request to {servers.system} succeeded")
    return report


def _throughput(report: dict[str, Any]) -> Figure:
    rate = report["succeeded"] / report["seconds"]
    refused = f", {report['refused']:,} refused" if report["refused"] else ""
    return Figure(rate, f"{rate:,.{0 if rate >= 100 else 1}f}/s, p99 {report['p99_ms']:,.1f} ms{refused}")


def _warm_up_keeper(run: Run, servers: Servers, share: float) -> None:
    _announce(servers, "warming up")
    for flags in KEEPER_LOADS.values():
        _load(run, "keeper", servers, flags, share / len(KEEPER_LOADS))


def keeper_writes(run: Run) -> Iterator[Figure]:
    ours = run.system == RAFTHOUSE
    with systems.rafthouse(run.folder, "keeper", 3, run.profile) if ours else systems.zookeeper(run.folder) as servers:
        _warm_up_keeper(run, servers, _NATIVE_WARM_UP if ours else _JVM_WARM_UP)
        for workload in run.workloads:
            _announce(servers, workload)
            yield _throughput(_load(run, "keeper", servers, KEEPER_LOADS[workload]))


def replicated_inserts(run: Run) -> Iterator[Figure]:
    with ExitStack() as stack:
        if run.system == RAFTHOUSE:
            servers = stack.enter_context(systems.rafthouse(run.folder, "server", 3, run.profile))
        else:
            keepers = stack.enter_context(systems.zookeeper(run.folder))
            _warm_up_keeper(run, keepers, _JVM_WARM_UP)
            servers = stack.enter_context(systems.clickhouse(run.folder, 3, keepers.ports))
        _load(run, "inserts", servers, "--table=warm_up --rows=10 --clients=3", _NATIVE_WARM_UP)
        for number, workload in enumerate(run.workloads):
            _announce(servers, workload)
            yield _throughput(_load(run, "inserts", servers, f"--table=events{number} {INSERT_LOADS[workload]}"))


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
            _announce(servers, workload)
            sql = flights.QUERIES[workload]
            median = _median_seconds(query, sql, reference.text(sql), run.seconds * _QUERY_SHARE)
            yield Figure(1 / median, f"{median * 1000:.1f} ms")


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
        "Keeper writes",
        "Sets of 100 bytes on three nodes, syncs on. Clients are spread over the nodes; a lone one uses a follower.",
        [ZOOKEEPER],
        list(KEEPER_LOADS),
        keeper_writes,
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
