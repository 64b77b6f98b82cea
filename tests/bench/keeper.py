"""The keeper beside ZooKeeper on a small tree: steady traffic, single large requests, and losing the leader."""

import resource
import signal
import statistics
import sys
from collections.abc import Callable, Iterator
from functools import partial

from tests.bench.measuring import STALL_MS, Figure, Run, announce, duration, load, steered_load, throughput
from tests.bench.systems import ZOOKEEPER, Servers
from tests.harness.cluster import Cluster, Node
from tests.harness.zookeeper import Member, ZooKeeper

Ensemble = Cluster | ZooKeeper

PIPELINED = "--clients=12 --in-flight=64"
_TRAFFIC = {
    "set, pipelined": PIPELINED,
    "sequential create, pipelined": f"{PIPELINED} --operation=create",
    "multi of create, set and delete, pipelined": f"{PIPELINED} --operation=multi",
    "90% get, 10% set, pipelined": f"{PIPELINED} --operation=mixed",
    "get, pipelined": f"{PIPELINED} --operation=get",
    "set, 48 clients that wait": "--clients=48",
    "set, one client": "--clients=1",
}
# The JVM compiles ZooKeeper's hot paths only under load. Warm-up is this many times a workload's length.
_JVM_WARM_UP = 4.0
NATIVE_WARM_UP = 0.2
_ATTEMPTS = 3
# By default ZooKeeper's heap is too small for 5 million znodes, its followers have too little time to load them,
# and it cannot pass on the closing of a session that has 100,000 ephemerals.
_JVM_FLAGS = ("-Xmx5g", "-XX:+UseParallelGC", f"-Djute.maxbuffer={64 << 20}")
_ZOOKEEPER_SETTINGS = "initLimit=150\n"


def three_nodes(run: Run) -> Ensemble:
    # Each watcher takes a socket in the load generator, which inherits the limit.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    if run.system == ZOOKEEPER:
        return ZooKeeper(run.folder, 3, _JVM_FLAGS, _ZOOKEEPER_SETTINGS)
    return Cluster(run.folder, commands=["keeper"] * 3, profile=run.profile)


def leader_last(ensemble: Ensemble) -> list[Node | Member]:
    leader = ensemble.raft_leader()
    nodes: list[Node | Member] = [*ensemble.nodes]
    return sorted(nodes, key=lambda node: node is leader)


def servers_of(run: Run, nodes: list[Node | Member]) -> Servers:
    return Servers(run.system, [node.keeper_port for node in nodes], [node.process.pid for node in nodes])


def warm_up(run: Run, servers: Servers) -> None:
    announce(servers, "warming up")
    seconds = run.seconds * (_JVM_WARM_UP if servers.system == ZOOKEEPER else NATIVE_WARM_UP) / len(_TRAFFIC)
    for flags in _TRAFFIC.values():
        load(run, "keeper", servers, f"{flags} --seconds={seconds}")


def _traffic(flags: str, run: Run, ensemble: Ensemble) -> Figure:
    """Measures again after a stall: ZooKeeper 3.8.0 now and then leaves a write unanswered for many seconds."""
    for _ in range(_ATTEMPTS):
        report = load(run, "keeper", servers_of(run, leader_last(ensemble)), f"{flags} --seconds={run.seconds}")
        if report["max_ms"] <= STALL_MS:
            break
        print(f"  {run.system} stalled for {report['max_ms'] / 1000:.1f} s", file=sys.stderr)
    return throughput(report)


def _rounds(kind: str, count: int, rounds: int, run: Run, ensemble: Ensemble) -> Figure:
    report = load(run, kind, servers_of(run, leader_last(ensemble)), f"--count={run.scaled(count)} --rounds={rounds}")
    return duration(report["seconds"], report["p99_ms"])


def _outage(fault: signal.Signals, rounds: int, run: Run, ensemble: Ensemble) -> Figure:
    waits = []
    for _ in range(rounds):
        *followers, leader = leader_last(ensemble)
        with steered_load(run, "outage", servers_of(run, followers), "") as (_, report):
            leader.process.send(fault)
        waits.append(report["seconds"])
        leader.kill()
        ensemble.heal()
    return duration(statistics.median(waits))


# The faults come last, because a ZooKeeper that has been restarted is no longer warm.
WORKLOADS: dict[str, Callable[[Run, Ensemble], Figure]] = {
    **{name: partial(_traffic, flags) for name, flags in _TRAFFIC.items()},
    "a set reaches 10,000 watchers": partial(_rounds, "watchers", 10_000, 5),
    "listing 100,000 children": partial(_rounds, "children", 100_000, 101),
    "closing a session with 100,000 ephemerals": partial(_rounds, "ephemerals", 100_000, 3),
    "writes resume after the leader is killed": partial(_outage, signal.SIGKILL, 3),
    "writes resume after the leader falls silent": partial(_outage, signal.SIGSTOP, 1),
}


def measure(run: Run) -> Iterator[Figure]:
    with three_nodes(run) as ensemble:
        warm_up(run, servers_of(run, leader_last(ensemble)))
        for workload in run.workloads:
            announce(servers_of(run, leader_last(ensemble)), workload)
            yield WORKLOADS[workload](run, ensemble)
