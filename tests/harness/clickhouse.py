"""Debian's ClickHouse server (18.16), which ./x unpacks into the cache, on loopback."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from tests.harness.http import HttpClient
from tests.harness.ports import HOST, PortBlock
from tests.harness.process import Process, cache_folder
from tests.harness.waiting import wait_until


class Replica(HttpClient):
    def __init__(self, http_port: int, process: Process) -> None:
        super().__init__(http_port)
        self.process = process


@contextmanager
def clickhouse_replicas(folder: Path, size: int, keeper_ports: Sequence[int] = ()) -> Iterator[list[Replica]]:
    """The replicas `r1`, `r2`, ... of one shard. With a keeper, they are also the cluster `default`."""
    binary = cache_folder() / "clickhouse/usr/sbin/clickhouse-server"
    with ExitStack() as stack:
        block = stack.enter_context(closing(PortBlock()))
        tcp_ports = [block.take() for _ in range(size)]
        cluster = _cluster_config(keeper_ports, tcp_ports) if keeper_ports else ""
        replicas = []
        for number, tcp_port in enumerate(tcp_ports, start=1):
            home = folder / f"clickhouse{number}"
            home.mkdir(parents=True)
            http_port = block.take()
            (home / "config.xml").write_text(_config(home, number, http_port, tcp_port, block.take(), cluster))
            process = Process([binary, f"--config-file={home / 'config.xml'}"], home / "log")
            replicas.append(Replica(http_port, stack.enter_context(process)))

        def serving() -> bool:
            for replica in replicas:
                replica.process.assert_running()
            return all(replica.status_of("/ping") == 200 for replica in replicas)

        wait_until("ClickHouse to serve", serving)
        yield replicas


def keeper_config(ports: Sequence[int]) -> str:
    """The element that points any version of ClickHouse at a keeper."""
    return f"<zookeeper>{_addresses('node', ports)}</zookeeper>"


def _addresses(tag: str, ports: Sequence[int]) -> str:
    return "".join(f"<{tag}><host>{HOST}</host><port>{port}</port></{tag}>" for port in ports)


def _cluster_config(keeper_ports: Sequence[int], tcp_ports: Sequence[int]) -> str:
    return f"""{keeper_config(keeper_ports)}
    <distributed_ddl><path>/clickhouse/task_queue/ddl</path></distributed_ddl>
    <remote_servers><default><shard>
        <internal_replication>true</internal_replication>{_addresses("replica", tcp_ports)}
    </shard></default></remote_servers>"""


def _config(home: Path, number: int, http_port: int, tcp_port: int, interserver_port: int, cluster: str) -> str:
    return f"""<yandex>
    <path>{home}/data/</path>
    <timezone>UTC</timezone>
    <logger><console>1</console><level>warning</level></logger>
    <mark_cache_size>{1 << 30}</mark_cache_size>

    <listen_host>{HOST}</listen_host>
    <http_port>{http_port}</http_port>
    <tcp_port>{tcp_port}</tcp_port>
    <interserver_http_host>{HOST}</interserver_http_host>
    <interserver_http_port>{interserver_port}</interserver_http_port>

    {cluster}
    <macros><shard>1</shard><replica>r{number}</replica></macros>

    <users><default>
        <password/><profile>default</profile><quota>default</quota><networks><ip>{HOST}</ip></networks>
    </default></users>
    <profiles><default/></profiles>
    <quotas><default/></quotas>
</yandex>
"""
