"""Reads with FINAL, merges and mutates a ReplacingMergeTree of two sizes, to show how time and memory grow."""

import time
from collections.abc import Iterator
from pathlib import Path

from tests.bench.measuring import Figure, Run, announce, duration
from tests.bench.one_node import Subject, expect, median_time, started
from tests.harness.process import peak_memory

INSERTS = 10
_SIZES = {"10 million rows": 10_000_000, "100 million rows": 100_000_000}
_STEPS = ("SELECT FINAL", "merge", "peak memory of the merge", "UPDATE", "DELETE")
WORKLOADS = {f"{size}: {step}": (size, step) for size in _SIZES for step in _STEPS}

# Only OPTIMIZE merges it.
_CREATE = """CREATE OR REPLACE TABLE t (id UInt64, at DateTime, amount UInt32, label String)
ENGINE = ReplacingMergeTree ORDER BY id SETTINGS max_bytes_to_merge_at_max_space_in_pool = 1"""


def measure(run: Run) -> Iterator[Figure]:
    with started(run) as subject:
        figures: dict[str, dict[str, Figure]] = {}
        for size, step in (WORKLOADS[workload] for workload in run.workloads):
            if size not in figures:
                announce(subject.servers, size)
                figures[size] = dict(
                    zip(_STEPS, _steps(run, subject, run.scaled(_SIZES[size] // INSERTS)), strict=True)
                )
            yield figures[size][step]


def _steps(run: Run, subject: Subject, insert_rows: int) -> Iterator[Figure]:
    subject.query(_CREATE)
    for insert in range(INSERTS):
        # The inserts' keys interleave, and the last one replaces the first.
        key = f"number * {INSERTS} + {insert % (INSERTS - 1)} AS id"
        values = f"1700000000 + intDiv(id, 50), {insert}, concat('item ', toString(intHash32(id) % 100000))"
        subject.query(f"INSERT INTO t SELECT {key}, {values} FROM numbers({insert_rows})")
    rows, amount = insert_rows * (INSERTS - 1), insert_rows * sum(range(INSERTS))

    final = "SELECT count(), sum(amount) FROM t FINAL"
    yield median_time(run, lambda: subject.query(final), lambda answer: expect(f"{rows}\t{amount}", final, answer))

    [pid] = subject.servers.pids
    # Starts the count of the peak anew.
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    merging = _timed(subject, "OPTIMIZE TABLE t FINAL")
    peak = peak_memory(pid)
    _expect_totals(subject, rows, amount)
    yield merging
    yield Figure(1 / peak, f"{peak >> 20} MiB")

    yield _timed(subject, "ALTER TABLE t UPDATE amount = 0 WHERE amount = 1 SETTINGS mutations_sync = 1")
    _expect_totals(subject, rows, amount - insert_rows)
    yield _timed(subject, "ALTER TABLE t DELETE WHERE amount = 0 SETTINGS mutations_sync = 1")
    _expect_totals(subject, rows - insert_rows, amount - insert_rows)


def _timed(subject: Subject, sql: str) -> Figure:
    start = time.perf_counter()
    subject.query(sql)
    return duration(time.perf_counter() - start)


def _expect_totals(subject: Subject, rows: int, amount: int) -> None:
    sql = "SELECT count(), sum(amount) FROM t"
    expect(f"{rows}\t{amount}", sql, subject.query(sql))
