"""Debian's Apache ZooKeeper on loopback."""

import socket
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from tests.harness import keeper
from tests.harness.ports import HOST, PortBlock
from tests.harness.process import Process
from tests.harness.waiting import wait_until

JARS = Path("/usr/share/java")
# For a JVM that lives for seconds on a busy machine.
SMALL_JVM = ("-Xmx128m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")
_MAIN = "org.apache.zookeeper.server.quorum.QuorumPeerMain"
_SETTINGS = """\
tickTime=2000
initLimit=10
syncLimit=5
maxClientCnxns=0
admin.enableServer=false
reconfigEnabled=true
extendedTypesEnabled=true
4lw.commands.whitelist=*
"""


class Member:
    """Keeps its ports and data across restarts."""

    def __init__(self, home: Path, keeper_port: int, jvm_flags: Sequence[str]) -> None:
        self.keeper_port = keeper_port
        self.home = home
        self._command: list[str | Path] = ["java", *jvm_flags, "-cp", JARS / "zookeeper.jar", _MAIN, home / "zoo.cfg"]
        self.start()

    def start(self) -> None:
        self.process = Process(self._command, self.home / "log")

    def serves(self) -> bool:
        """Gives up soon, because a server that is starting may take a connection and never close it."""
        try:
            with socket.create_connection((HOST, self.keeper_port), timeout=1) as connection:
                connection.sendall(b"srvr")
                with connection.makefile() as answer:
                    return any(line.startswith("Mode: ") for line in answer)
        except (ConnectionError, TimeoutError):
            return False

    def kill(self) -> None:
        """`kill -9`."""
        self.process.kill()


class ZooKeeper:
    """An ensemble, or one standalone server, for a `with` block. Its methods mean what `Cluster`'s do."""

    def __init__(self, folder: Path, size: int, jvm_flags: Sequence[str] = SMALL_JVM, settings: str = "") -> None:
        self._settings = settings
        self._folder = folder
        self._size = size
        self._jvm_flags = jvm_flags
        self._ports = PortBlock()
        self.nodes: list[Member] = []

    def __enter__(self) -> Self:
        try:
            self._found()
            self.heal()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for node in self.nodes:
            node.kill()
        self._ports.close()

    def _found(self) -> None:
        take = self._ports.take
        ports = {number: take() for number in range(1, self._size + 1)}
        members = "".join(f"server.{number}={HOST}:{take()}:{take()}\n" for number in ports) if self._size > 1 else ""
        for number, port in ports.items():
            home = self._folder / f"zookeeper{number}"
            home.mkdir(parents=True)
            (home / "myid").write_text(str(number))
            own = f"dataDir={home}\nclientPortAddress={HOST}\nclientPort={port}\n"
            (home / "zoo.cfg").write_text(own + _SETTINGS + members + self._settings)
            self.nodes.append(Member(home, port, self._jvm_flags))

    def heal(self) -> None:
        for node in self.nodes:
            if not node.process.running:
                node.start()

        def serving() -> bool:
            for node in self.nodes:
                node.process.assert_running()
            return all(node.serves() for node in self.nodes)

        wait_until("ZooKeeper to serve", serving)

    def raft_leader(self) -> Member:
        def leader() -> Member | None:
            return next((node for node in self.nodes if keeper.mode(node.keeper_port) == "leader"), None)

        return wait_until("ZooKeeper's leader", leader)
