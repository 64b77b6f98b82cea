"""Starts each system under test on loopback, with its default durability, for the length of a `with` block."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.harness import keeper
from tests.harness.cluster import Cluster, Command
from tests.harness.http import HttpClient
from tests.harness.ports import HOST, PortBlock
from tests.harness.process import Process, cache_folder
from tests.harness.waiting import wait_until

RAFTHOUSE = "rafthouse"
ZOOKEEPER = "zookeeper"
CLICKHOUSE = "clickhouse"
CHDB = "chdb"
TITLES = {RAFTHOUSE: "rafthouse", ZOOKEEPER: "ZooKeeper", CLICKHOUSE: "ClickHouse 18.16", CHDB: "chdb"}

_JAVA = ("java", "-Xmx3g", "-XX:+UseParallelGC", "-cp", "/usr/share/java/zookeeper.jar")
_ZOOKEEPER_MAIN = "org.apache.zookeeper.server.quorum.QuorumPeerMain"


@dataclass(frozen=True)
class Servers:
    """A consensus leader comes last in `ports`, so that a lone client always pays for the hop to it."""

    system: str
    ports: Sequence[int]
    pids: Sequence[int]


@contextmanager
def rafthouse(folder: Path, command: Command, size: int, profile: str) -> Iterator[Servers]:
    with Cluster(folder, commands=[command] * size, profile=profile) as cluster:
        last = [cluster.raft_leader()] if size > 1 else []
        nodes = cluster.others(*last) + last
        ports = [node.keeper_port if command == "keeper" else node.http_port for node in nodes]
        yield Servers(RAFTHOUSE, ports, [node.process.pid for node in nodes])


@contextmanager
def zookeeper(folder: Path) -> Iterator[Servers]:
    with ExitStack() as stack:
        block = stack.enter_context(closing(PortBlock()))
        ports = {number: block.take() for number in (1, 2, 3)}
        members = "".join(f"server.{number}={HOST}:{block.take()}:{block.take()}\n" for number in ports)
        processes = []
        for number, port in ports.items():
            home = folder / f"zookeeper{number}"
            home.mkdir(parents=True)
            (home / "myid").write_text(str(number))
            (home / "zoo.cfg").write_text(
                f"dataDir={home}\nclientPortAddress={HOST}\nclientPort={port}\n{members}"
                "tickTime=2000\ninitLimit=10\nsyncLimit=5\nmaxClientCnxns=0\nadmin.enableServer=false\n"
            )
            processes.append(stack.enter_context(Process([*_JAVA, _ZOOKEEPER_MAIN, home / "zoo.cfg"], home / "log")))

        def serving() -> list[int] | None:
            for process in processes:
                process.assert_running()
            modes = {port: keeper.mode(port) for port in ports.values()}
            return sorted(modes, key=lambda port: modes[port] == "leader") if all(modes.values()) else None

        yield Servers(ZOOKEEPER, wait_until("ZooKeeper to serve", serving), [process.pid for process in processes])


@contextmanager
def clickhouse(folder: Path, size: int, keeper_ports: Sequence[int] = ()) -> Iterator[Servers]:
    """Debian's ClickHouse server, which ./x unpacks into the cache."""
    binary = cache_folder() / "clickhouse/usr/sbin/clickhouse-server"
    with ExitStack() as stack:
        block = stack.enter_context(closing(PortBlock()))
        processes = {}
        for number in range(1, size + 1):
            home = folder / f"clickhouse{number}"
            home.mkdir(parents=True)
            port = block.take()
            (home / "config.xml").write_text(_clickhouse_config(home, number, port, block, keeper_ports))
            command: list[str | Path] = [binary, f"--config-file={home / 'config.xml'}"]
            processes[port] = stack.enter_context(Process(command, home / "log"))

        def serving() -> bool:
            for process in processes.values():
                process.assert_running()
            return all(HttpClient(port).status_of("/ping") == 200 for port in processes)

        wait_until("ClickHouse to serve", serving)
        yield Servers(CLICKHOUSE, list(processes), [process.pid for process in processes.values()])


def _clickhouse_config(home: Path, number: int, http_port: int, block: PortBlock, keeper_ports: Sequence[int]) -> str:
    keepers = "".join(f"<node><host>{HOST}</host><port>{port}</port></node>" for port in keeper_ports)
    return f"""<yandex>
    <path>{home}/data/</path>
    <timezone>UTC</timezone>
    <logger><console>1</console><level>warning</level></logger>
    <mark_cache_size>{1 << 30}</mark_cache_size>

    <listen_host>{HOST}</listen_host>
    <http_port>{http_port}</http_port>
    <tcp_port>{block.take()}</tcp_port>
    <interserver_http_host>{HOST}</interserver_http_host>
    <interserver_http_port>{block.take()}</interserver_http_port>

    {f"<zookeeper>{keepers}</zookeeper>" if keepers else ""}
    <macros><shard>1</shard><replica>r{number}</replica></macros>

    <users><default>
        <password/><profile>default</profile><quota>default</quota><networks><ip>{HOST}</ip></networks>
    </default></users>
    <profiles><default/></profiles>
    <quotas><default/></quotas>
</yandex>
"""
