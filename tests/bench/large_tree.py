"""The keeper beside ZooKeeper with 5 million znodes: memory, saving, restart and snapshot transfer."""

import contextlib
import re
import shutil
import stat
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from tests.bench.keeper import PIPELINED, Ensemble, leader_last, servers_of, three_nodes, warm_up
from tests.bench.measuring import Figure, Run, announce, duration, load, steered_load, throughput
from tests.harness.cluster import Node
from tests.harness.keeper import four_letter_word, kazoo_session
from tests.harness.waiting import wait_until
from tests.harness.zookeeper import Member

_FIRST_ZNODES = 1_000_000
_MORE_ZNODES = 4_000_000
_VALUE_BYTES = 100
_WAIT_MAX_S = 300

_MEMORY = "memory per znode beyond its data, from 1 to 5 million"


def _is_saving(node: Node | Member) -> bool:
    """Whether it has a snapshot open for writing, which is how both systems' saving shows from outside."""
    for descriptor in Path(f"/proc/{node.process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if descriptor.readlink().name.startswith("snapshot") and descriptor.lstat().st_mode & stat.S_IWUSR:
                return True
    return False


def _wait_for_saves_to_end(ensemble: Ensemble) -> None:
    wait_until("saving to end", lambda: not any(map(_is_saving, ensemble.nodes)), _WAIT_MAX_S)


def _memory_bytes(ensemble: Ensemble, node: Node | Member) -> int:
    _wait_for_saves_to_end(ensemble)
    if isinstance(node, Member):
        # Collects all garbage first, and ends with the total of what is alive.
        histogram = subprocess.check_output(["jcmd", str(node.process.pid), "GC.class_histogram"], text=True)
        return int(histogram.split()[-1])
    return node.process.memory()


def _grow(run: Run, ensemble: Ensemble) -> Figure:
    follower, sizes = leader_last(ensemble)[0], []
    for root, count in (("/first", _FIRST_ZNODES), ("/more", _MORE_ZNODES)):
        servers = servers_of(run, leader_last(ensemble))
        announce(servers, f"creating {run.scaled(count):,} znodes")
        load(run, "fill", servers, f"--root={root} --count={run.scaled(count)}")
        _catch_up(follower)
        sizes.append(_memory_bytes(ensemble, follower))
        # A long collection can cost a follower its leader.
        ensemble.heal()
    per_znode = (sizes[1] - sizes[0]) / run.scaled(_MORE_ZNODES) - _VALUE_BYTES
    return Figure(1 / per_znode, f"{per_znode:.0f} bytes")


def _catch_up(node: Node | Member) -> None:
    with kazoo_session(node.keeper_port) as client:
        client.sync("/")


def _serves(node: Node | Member) -> bool:
    node.process.assert_running()
    return node.serves() if isinstance(node, Member) else node.status_of("/ready") == 200


def _znode_count(node: Node | Member) -> int:
    return int(re.findall(r"Node count: (\d+)", four_letter_word(node.keeper_port, "srvr"))[0])


def _while_saving(run: Run, ensemble: Ensemble) -> Figure:
    """Counts from when one node begins to save until it has finished."""
    nodes = leader_last(ensemble)
    flags = f"{PIPELINED} --steered --seconds={2 * _WAIT_MAX_S}"
    _wait_for_saves_to_end(ensemble)
    with steered_load(run, "keeper", servers_of(run, nodes), flags) as (start_counting, report):
        # ZooKeeper saves every few seconds under this load. The keeper would first let its log grow as large as
        # the tree, and then save on all nodes at once.
        for node in nodes:
            if isinstance(node, Node):
                four_letter_word(node.keeper_port, "csnp")
        saver = wait_until("a node to save", lambda: next(filter(_is_saving, nodes), None), _WAIT_MAX_S)
        start_counting()
        wait_until("the save to end", lambda: not _is_saving(saver), _WAIT_MAX_S)
    return throughput(report)


def _bring_back(ensemble: Ensemble, meanwhile: Callable[[Node | Member], None]) -> Figure:
    """Times a killed follower from its start until it has answered a new session's sync."""
    _wait_for_saves_to_end(ensemble)
    follower, _, leader = leader_last(ensemble)
    follower.kill()
    meanwhile(follower)
    start = time.perf_counter()
    follower.start()
    wait_until("the follower to serve", lambda: _serves(follower), _WAIT_MAX_S)
    _catch_up(follower)
    seconds = time.perf_counter() - start
    assert _znode_count(follower) == _znode_count(leader), "the follower lacks znodes"
    return duration(seconds)


def _wipe(node: Node | Member) -> None:
    shutil.rmtree(node.data_dir if isinstance(node, Node) else node.home / "version-2")


_TIMED: dict[str, Callable[[Run, Ensemble], Figure]] = {
    "set, pipelined, while the tree is saved": _while_saving,
    "a follower restarts": lambda _, ensemble: _bring_back(ensemble, lambda _: None),
    "a follower with an empty disk gets a snapshot": lambda _, ensemble: _bring_back(ensemble, _wipe),
}
WORKLOADS = [_MEMORY, *_TIMED]


def measure(run: Run) -> Iterator[Figure]:
    with three_nodes(run) as ensemble:
        warm_up(run, servers_of(run, leader_last(ensemble)))
        memory = _grow(run, ensemble)
        for workload in run.workloads:
            announce(servers_of(run, leader_last(ensemble)), workload)
            yield memory if workload == _MEMORY else _TIMED[workload](run, ensemble)
