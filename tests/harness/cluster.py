"""Real rafthouse nodes on loopback, to start, kill, pause and restart."""

import signal
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self

from tests.harness import keeper
from tests.harness.http import HttpClient
from tests.harness.ports import HOST, PortBlock
from tests.harness.process import Process, built_binary
from tests.harness.waiting import wait_until

Command = Literal["server", "keeper"]


class Node(HttpClient):
    """Keeps its ports, data and log across restarts."""

    def __init__(self, binary: Path, command: Command, folder: Path, name: str, shard: int, ports: PortBlock) -> None:
        super().__init__(ports.take())
        self.keeper_port = ports.take()
        self.peer_port = ports.take()
        self.name = name
        self.command = command
        self.data_dir = folder / name
        self.log = folder / f"{name}.log"
        self.flags: dict[str, object] = {
            "data-dir": self.data_dir,
            "name": name,
            "http-port": self.http_port,
            "keeper-port": self.keeper_port,
            "peer-port": self.peer_port,
        }
        if command == "server":
            self.tcp_port = ports.take()
            self.flags |= {"shard": shard, "tcp-port": self.tcp_port}
        self._binary = binary
        self._process: Process | None = None

    def __repr__(self) -> str:
        return self.name

    @property
    def process(self) -> Process:
        assert self._process is not None, f"{self} was never started"
        return self._process

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.running

    def start(self, separator: Literal[" ", "="] = " ", env: dict[str, str] | None = None) -> None:
        """Returns at once; see `wait_for`. `separator` stands between each flag and its value, if not None."""
        assert not self.running
        # A list repeats its flag.
        flags = [
            (flag, it) for flag, value in self.flags.items() for it in (value if isinstance(value, list) else [value])
        ]
        pairs = [(f"--{flag}",) if value is None else (f"--{flag}", str(value)) for flag, value in flags]
        words = ["=".join(pair) for pair in pairs] if separator == "=" else [word for pair in pairs for word in pair]
        self._process = Process([self._binary, self.command, *words], self.log, env)

    def wait_for(self, path: Literal["/ping", "/ready"] = "/ready") -> None:
        def answers() -> bool:
            self.process.assert_running()
            return self.status_of(path) == 200

        wait_until(f"{path} on {self}", answers)

    def kill(self) -> None:
        """`kill -9`."""
        if self._process is not None:
            self._process.kill()

    def pause(self) -> None:
        self.process.send(signal.SIGSTOP)

    def resume(self) -> None:
        self.process.send(signal.SIGCONT)


class Cluster:
    """The nodes `r1`, `r2`, ... A `with` block starts them (if `started`), and at its end kills them.

    Leaving the block fails if any node panicked.
    """

    def __init__(
        self,
        folder: Path,
        size: int = 3,
        *,
        shards: Sequence[int] | None = None,
        commands: Sequence[Command] | None = None,
        profile: str = "debug",
        started: bool = True,
    ) -> None:
        binary = built_binary("rafthouse", profile)
        self._ports = PortBlock()
        self._started = started
        servers: Sequence[Command] = ["server"] * size
        commands = commands or servers
        roles = zip(commands, shards or [1] * len(commands), strict=True)
        self.nodes = [
            Node(binary, command, folder, f"r{number}", shard, self._ports)
            for number, (command, shard) in enumerate(roles, start=1)
        ]
        if len(self.nodes) > 1:
            for node in self.nodes:
                node.flags["peers"] = ",".join(f"{HOST}:{peer.peer_port}" for peer in self.nodes)

    def __enter__(self) -> Self:
        try:
            if self._started:
                self.heal()
        except BaseException:
            self._close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._close()
        for node in self.nodes:
            log = node.log.read_text(errors="replace") if node.log.exists() else ""
            assert "panicked at" not in log, f"{node.log}: {log[log.index('panicked at') :][:2000]}"

    def _close(self) -> None:
        self.kill_all()
        self._ports.close()

    def heal(self) -> None:
        """Starts or resumes every node, and waits until all are ready."""
        for node in self.nodes:
            if node.running:
                node.resume()
            else:
                node.start()
        for node in self.nodes:
            node.wait_for("/ready")

    def kill_all(self) -> None:
        """Signals all before waiting for any, so that none has time to react to another's death."""
        for node in self.nodes:
            if node.running:
                node.process.send(signal.SIGKILL)
        for node in self.nodes:
            node.kill()

    def others(self, *excluded: Node) -> list[Node]:
        return [node for node in self.nodes if node not in excluded]

    def raft_leader(self, among: Sequence[Node] | None = None) -> Node:
        """Waits for exactly one running node to say that it leads. Leave paused nodes out of `among`."""

        def only_leader() -> Node | None:
            running = [node for node in among or self.nodes if node.running]
            leaders = [node for node in running if keeper.mode(node.keeper_port) == "leader"]
            return leaders[0] if len(leaders) == 1 else None

        return wait_until("one Raft leader", only_leader)
