"""A child process that writes to a log file and cannot outlive the harness."""

import contextlib
import ipaddress
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Self

from tests.harness.waiting import PATIENCE_S

_TCP_LISTEN = "0A"


def cache_folder() -> Path:
    """The same default as in .ci/env, for runs that do not come through ./x."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rafthouse"
    return Path(os.environ.get("RAFTHOUSE_CACHE") or default)


def built_binary(name: str, profile: str) -> Path:
    """A binary of this workspace. `RAFTHOUSE_BINARIES` names another folder to take it from."""
    target = Path(os.environ.get("CARGO_TARGET_DIR") or cache_folder() / "target")
    path = Path(os.environ.get("RAFTHOUSE_BINARIES") or target / profile).resolve() / name
    if not path.is_file():
        raise FileNotFoundError(f"{path} is not built")
    return path


def _status_bytes(pid: int, field: str) -> int:
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status[field].split()[0]) << 10


def peak_memory(pid: int) -> int:
    """The most bytes that a process has had in memory."""
    return _status_bytes(pid, "VmHWM")


class Process:
    """Runs in the folder of its log, in a process group of its own."""

    # The log of every process so far, for failure reports.
    logs: ClassVar[set[Path]] = set()

    def __init__(self, command: Sequence[str | Path], log: Path, env: dict[str, str] | None = None) -> None:
        # The kernel sends the parent-death signal when the starting thread ends, not the whole process.
        assert threading.current_thread() is threading.main_thread()
        log.parent.mkdir(parents=True, exist_ok=True)
        self.log = log
        Process.logs.add(log)
        with log.open("ab") as output:
            self._child = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=log.parent,
                env={**os.environ, "RUST_BACKTRACE": "1", **(env or {})},
                start_new_session=True,
            )
        self.pid = self._child.pid
        self._group_killed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def assert_running(self) -> None:
        assert self.running, f"exited with {self._child.returncode}; {self.log} ends:\n{self.output()[-2000:]}"

    def send(self, number: signal.Signals) -> None:
        self._child.send_signal(number)

    def press_ctrl_c(self) -> None:
        """As a terminal does it: to the whole group."""
        os.killpg(self.pid, signal.SIGINT)

    def wait(self) -> int:
        return self._child.wait(PATIENCE_S)

    def kill(self) -> None:
        """`kill -9` of the process and of any that it started."""
        if not self._group_killed:
            self._group_killed = True
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
        self.wait()

    def memory(self) -> int:
        """The bytes that it has in memory, other than those of files."""
        return _status_bytes(self.pid, "RssAnon")

    def peak_memory(self) -> int:
        return peak_memory(self.pid)

    def busy_threads(self, name: str) -> int:
        """How many of its threads of that name want a processor at this moment."""
        busy = 0
        for thread in Path(f"/proc/{self.pid}/task").iterdir():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                busy += f"({name}) R " in (thread / "stat").read_text()
        return busy

    def listening(self) -> set[tuple[str, int]]:
        """The TCP addresses that this very process listens on."""
        self.assert_running()
        sockets = set()
        for descriptor in Path(f"/proc/{self.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                sockets.add(str(descriptor.readlink()))
        tables = Path(f"/proc/{self.pid}/net").glob("tcp*")
        rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
        return {_address(row[1]) for row in rows if row[3] == _TCP_LISTEN and f"socket:[{row[9]}]" in sockets}


def _address(text: str) -> tuple[str, int]:
    """Reads an address of /proc/net/tcp: 32-bit words in the machine's byte order, then the port, all in hex."""
    host, port = text.split(":")
    packed = b"".join(int(host[at : at + 8], 16).to_bytes(4, sys.byteorder) for at in range(0, len(host), 8))
    return str(ipaddress.ip_address(packed)), int(port, 16)
