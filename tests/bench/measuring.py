"""What every section shares: its input, its figures, and the load generator."""

import json
import resource
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.bench.systems import TITLES, Servers
from tests.harness.keeper import connection_string
from tests.harness.process import built_binary

Report = dict[str, Any]
# A wait this long is named beside the figure, which it has dragged down without showing in the p99.
STALL_MS = 2000


@dataclass(frozen=True)
class Run:
    """What to measure on one system."""

    system: str
    workloads: Sequence[str]
    folder: Path
    seconds: float
    scale: float
    profile: str

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))


@dataclass(frozen=True)
class Figure:
    # More is better: a rate, or the inverse of a time or a size.
    score: float
    text: str
    p99_ms: float | None = None


def throughput(report: Report) -> Figure:
    rate = report["succeeded"] / report["seconds"]
    refused = f", {report['refused']:,} refused" if report["refused"] else ""
    text = f"{rate:,.{0 if rate >= 100 else 1}f}/s, p99 {report['p99_ms']:,.1f} ms{refused}"
    if report["max_ms"] > max(STALL_MS, 2 * report["p99_ms"]):
        text += f", a stall of {report['max_ms'] / 1000:.1f} s"
    return Figure(rate, text, report["p99_ms"])


def duration(seconds: float, p99_ms: float | None = None) -> Figure:
    text = f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.1f} ms"
    return Figure(1 / seconds, text if p99_ms is None else f"{text}, p99 {p99_ms:,.1f} ms", p99_ms)


def announce(servers: Servers, workload: str) -> None:
    """Gives the process ids, for attaching a profiler."""
    print(f"{TITLES[servers.system]} (pids {','.join(map(str, servers.pids))}): {workload}", file=sys.stderr)


def load(run: Run, kind: str, servers: Servers, flags: str) -> Report:
    """Runs the load generator to its end, and says what it cost, since it shares the servers' cores."""
    before = _children_cpu_seconds()
    report = _report(subprocess.run(_command(run, kind, servers, flags), stdout=subprocess.PIPE, check=True).stdout)
    if kind == "keeper":
        cost = (_children_cpu_seconds() - before) / report["succeeded"]
        print(f"  the load generator used {cost * 1e6:.1f} µs of CPU per request", file=sys.stderr)
    return report


@contextmanager
def steered_load(run: Run, kind: str, servers: Servers, flags: str) -> Iterator[tuple[Callable[[], None], Report]]:
    """Keeps a load on during the block. Gives a function that starts the counting, and the report to be filled in."""
    report: Report = {}
    command = _command(run, kind, servers, flags)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as child:
        assert child.stdout

        def start_counting() -> None:
            assert child.stdin
            child.stdin.write(b"\n")

        try:
            assert child.stdout.readline() == b"running\n", "the load did not start"
            yield start_counting, report
        except BaseException:
            child.kill()
            raise
        output, _ = child.communicate()
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, command)
    report |= _report(output)


def _command(run: Run, kind: str, servers: Servers, flags: str) -> list[str | Path]:
    binary = built_binary("rafthouse-load", run.profile)
    return [binary, kind, f"--servers={connection_string(servers.ports)}", *flags.split()]


def _report(output: bytes) -> Report:
    report: Report = json.loads(output)
    if report["refused"]:
        print(f"  {report['refused']} refused, first: {report['first_refusal'][:200]}", file=sys.stderr)
    assert report["succeeded"], "no request succeeded"
    return report


def _children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
