"""Decides whether two answers to a query are the same."""

import math
import re
from dataclasses import dataclass

from tests.differential.queries import ORDERED
from tests.differential.tree import Node
from tests.harness.errors import QueryError

# Relative, for floats from the C library or from a sum in another order. Near zero it is absolute.
FLOAT_TOLERANCE = 1e-9
# Relative, for approximate aggregates of thousands of values. Of a table's few rows they must be equal.
ESTIMATE_TOLERANCE = 0.05

# The lines of TabSeparatedWithNamesAndTypes, or a refusal.
Answer = list[bytes] | QueryError

_NUMBER = re.compile(rb"(-?\d+(?:\.\d+)?(?:e-?\d+)?)")


@dataclass(frozen=True)
class Difference:
    what: str
    ours: str
    theirs: str


def difference(query: Node, ours: Answer, theirs: Answer) -> Difference | None:
    if isinstance(ours, QueryError) or isinstance(theirs, QueryError):
        if isinstance(ours, QueryError) and isinstance(theirs, QueryError):
            what = f"one fails with {ours.name}, the other with {theirs.name}"
            return None if ours.code == theirs.code else Difference(what, _shown(ours), _shown(theirs))
        failure = ours if isinstance(ours, QueryError) else theirs
        assert isinstance(failure, QueryError)
        return Difference(f"one fails with {failure.name}", _shown(ours), _shown(theirs))
    for line, what in ((1, "types"), (0, "names")):
        if ours[line] != theirs[line]:
            return Difference(what, _shown(ours[line : line + 1]), _shown(theirs[line : line + 1]))
    tolerances = [_tolerance(query, data_type) for data_type in theirs[1].split(b"\t")]
    our_rows, their_rows = (_in_order(query, answer[2:]) for answer in (ours, theirs))
    if len(our_rows) != len(their_rows):
        return Difference("rows", _shown(our_rows), _shown(their_rows))
    unequal = [(a, b) for a, b in zip(our_rows, their_rows, strict=True) if not _same_row(a, b, tolerances)]
    return Difference("values", _shown([a for a, _ in unequal]), _shown([b for _, b in unequal])) if unequal else None


def _tolerance(query: Node, data_type: bytes) -> float:
    if query.has("estimate"):
        return ESTIMATE_TOLERANCE
    return FLOAT_TOLERANCE if query.has("inexact") and b"Float" in data_type else 0


def _in_order(query: Node, rows: list[bytes]) -> list[bytes]:
    """The totals stay last, after their empty line."""
    end = len(rows) - 2 if " WITH TOTALS" in str(query) else len(rows)
    return rows if query.has(ORDERED) else sorted(rows[:end]) + rows[end:]


def _same_row(ours: bytes, theirs: bytes, tolerances: list[float]) -> bool:
    if ours == theirs or not any(tolerances):
        return ours == theirs
    return all(map(_same_value, ours.split(b"\t"), theirs.split(b"\t"), tolerances))


def _same_value(ours: bytes, theirs: bytes, tolerance: float) -> bool:
    a, b = _NUMBER.split(ours), _NUMBER.split(theirs)
    if not tolerance or a[::2] != b[::2]:
        return ours == theirs
    numbers = zip(map(float, a[1::2]), map(float, b[1::2]), strict=True)
    return all(math.isclose(x, y, rel_tol=tolerance, abs_tol=FLOAT_TOLERANCE) for x, y in numbers)


def _shown(answer: Answer) -> str:
    if isinstance(answer, QueryError):
        return str(answer)[:240]
    rows = " | ".join(row.decode(errors="backslashreplace") for row in answer[:5])
    return rows[:240] + (f" ... ({len(answer)} lines)" if len(answer) > 5 else "")
