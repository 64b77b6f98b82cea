"""The differences that are let pass, each only with its proof. `docs/testing.md` lists them."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from tests.differential.compare import Answer, difference
from tests.differential.tables import ROWS
from tests.differential.tree import Node
from tests.harness.errors import QueryError

Ask = Callable[[str], Answer]


def _code(answer: Answer) -> str | None:
    return answer.name if isinstance(answer, QueryError) else None


def _says(answer: Answer, pattern: str) -> bool:
    return isinstance(answer, QueryError) and re.search(pattern, str(answer)) is not None


@dataclass(frozen=True)
class Case:
    """A query that the systems disagree on, and the means to ask each of them more."""

    query: Node
    ours: Answer
    theirs: Answer
    ask_ours: Ask
    ask_theirs: Ask

    def reason_to_leave_out(self) -> str | None:
        if _code(self.ours) == "NOT_IMPLEMENTED" and _says(self.ours, "Int128|Int256|Decimal256"):
            return "needed a type of over 64 bits"
        if self._agrees_without("use_variant_as_common_type"):
            return "needed a Variant"
        if _says(self.ours, "Decimal math overflow") and any(map(self._wraps, self._expressions())):
            return "wrapped a Decimal in ClickHouse"
        if _says(self.theirs, "Can't compare decimal number due to overflow"):
            return "overflowed ClickHouse's comparison"
        # It makes `min(x) - 1` of `min(x - 1)`, even where that wraps.
        if self._agrees_without("optimize_arithmetic_operations_in_aggregate_functions"):
            return "misoptimized by ClickHouse"
        if _code(self.ours) and _code(self.theirs) and self._has_two_faults():
            return "had two faults"
        return None

    def _expressions(self) -> Iterator[Node]:
        return (node for node in self.query.descendants() if node.simplest or node.kind == "any")

    def _rows(self) -> Iterable[int]:
        only = re.search(r" WHERE id = (\d+)$", str(self.query))
        return [int(only[1])] if only else range(ROWS["t"])

    def _agrees_without(self, setting: str) -> bool:
        """Whether ClickHouse does as rafthouse does once a setting is off."""
        joiner = "," if " SETTINGS " in str(self.query) else " SETTINGS"
        theirs = self.ask_theirs(f"{self.query}{joiner} {setting} = 0")
        return difference(self.query, self.ours, theirs) is None

    def _wraps(self, node: Node) -> bool:
        """Whether this is a product or quotient that ClickHouse gets wrong for a row that the query reads.

        It is wrong if it is further from the result in floats than their error and its own last digit.
        """
        operator = next((at for at, part in enumerate(node.parts) if str(part).endswith((" * ", " / "))), None)
        if node.kind != "dec" or operator is None:
            return False
        head, tail = ("".join(map(str, parts)) for parts in (node.parts[: operator + 1], node.parts[operator + 1 :]))
        right = f"toFloat64{head[:-3]}){head[-3:]}toFloat64({tail}"
        wrong = f"abs(toFloat64({node}) - {right}) > 1 + 1e-9 * abs({right})"
        answers = (self.ask_theirs(f"SELECT {wrong} FROM t WHERE id = {row}") for row in self._rows())
        return any(isinstance(found, list) and found[2:] == [b"1"] for found in answers)

    def _has_two_faults(self) -> bool:
        """Whether for each of the two codes, both systems give it to some expression of the query, on some row."""
        unexplained = {_code(self.ours), _code(self.theirs)}
        expressions = dict.fromkeys(map(str, self._expressions()))
        for rows in ["", *(f" WHERE id = {row}" for row in self._rows())]:
            for piece in (f"SELECT {expression} FROM t{rows}" for expression in expressions):
                code = _code(self.ask_ours(piece))
                if code in unexplained and code == _code(self.ask_theirs(piece)):
                    unexplained.remove(code)
                if not unexplained:
                    return True
        return False
