"""Makes a random expression of a kind, by the rules in `grammar/`. `grammar/README.md` gives their notation."""

import random
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from tests.differential.tables import COLUMNS, Column
from tests.differential.tree import Node

_GRAMMAR = "\n".join(path.read_text() for path in sorted(Path(__file__).with_name("grammar").glob("*.txt")))

# What `T` and `U`, `S` and `V` may stand for. Repeats make a kind more likely.
ITEMS = ["int", "int", "str", "str", "small", "float", "dec", "date", "time", "time64", "uuid", "pair", "[int]"]
SCALARS = [kind for kind in ITEMS if kind not in ("pair", "[int]")]
VALUES = [*ITEMS, "cond", "bytes", "fixed", "ip4", "ip6", "enum", "map", "[str]", "[float]", "[pair]", "[date]"]

_CHOICE = re.compile(r"\{([^{}]*\|[^{}]*)\}")
_HOLE = re.compile(r"<([\w\[\],]+(?:->[\w\[\]]+)?|[=~]\w+)>")
_COLUMN = re.compile(rf"'[^']*'|\b(id|{'|'.join(column.name for column in COLUMNS)})\b")
_LITERAL_TYPES = re.compile(r"U?Int\d+|Float64|String|Bool|Array\((U?Int\d+|String)\)")


@dataclass(frozen=True)
class Rule:
    text: str
    # Whether it fails for some values.
    may_fail: bool
    weight: float


def _rules() -> dict[str, list[Rule]]:
    rules: dict[str, list[Rule]] = defaultdict(list)
    for line in re.sub(r"\n {4,}", "", _GRAMMAR).splitlines():
        if line.endswith(":") and not line.startswith((" ", "#")):
            kind = line.removesuffix(":")
        elif line.startswith(" "):
            text, names = line.strip().removeprefix("! "), _CHOICE.search(line)
            weight = (names[1].count("|") + 1) ** 0.6 if names else 1
            rules[kind].append(Rule(text, line.startswith("  ! "), weight))
    return rules


_RULES = _rules()


@dataclass(frozen=True)
class Scope:
    """What an expression may read, as pairs of a kind and a name."""

    names: tuple[tuple[str, str], ...] = ()
    # A lambda's parameters, which are preferred.
    parameters: tuple[tuple[str, str], ...] = ()
    # Which rows a clause is computed for is not defined, so only a select list may fail, outside its lambdas.
    may_fail: bool = False
    # For the columns that a rule names.
    prefix: str = ""

    @staticmethod
    def of_table(prefix: str = "") -> "Scope":
        return Scope(tuple((column.kind, prefix + column.name) for column in COLUMNS), prefix=prefix)

    def __add__(self, other: "Scope") -> "Scope":
        return replace(self, names=self.names + other.names)


class Expressions:
    def __init__(self, source: random.Random) -> None:
        self.random = source
        self.used_failing_rule = False

    def make(self, kind: str, scope: Scope, depth: int) -> Node:
        leaf = self._leaf(kind, scope)
        rules, generic = self._rules_for(kind, scope)
        if leaf is not None and (depth <= 0 or not rules):
            return Node(kind, (leaf,), simplest=leaf)
        [rule] = self.random.choices(rules, [rule.weight for rule in rules])
        self.used_failing_rule |= rule.may_fail
        return Node(kind, self._expand(rule.text, generic, scope, depth), simplest=leaf)

    def _rules_for(self, kind: str, scope: Scope) -> tuple[list[Rule], str]:
        """The rules to choose from, and what `T` is in them."""
        rules, generic = _RULES.get(kind, []), self.random.choice(ITEMS)
        if kind in VALUES and self.random.random() < (0.15 if rules else 0.3):
            rules, generic = _RULES["T"], kind
        elif kind.startswith("[") and (not rules or self.random.random() < 0.6):
            rules, generic = _RULES["[T]"], kind[1:-1]
        return [rule for rule in rules if scope.may_fail or not rule.may_fail], generic

    def _expand(self, text: str, generic: str, scope: Scope, depth: int) -> tuple[str | Node, ...]:
        while _CHOICE.search(text):
            text = _CHOICE.sub(lambda choice: self.random.choice(choice[1].split("|")), text)
        bound = dict(zip("SUV", map(self.random.choice, (SCALARS, ITEMS, VALUES)), strict=True), T=generic)
        pieces: list[str | Node] = []
        for index, piece in enumerate(_HOLE.split(text)):
            if index % 2 == 0:
                pieces.append(_COLUMN.sub(lambda name: scope.prefix + name[0] if name[1] else name[0], piece))
                continue
            hole = re.sub("[STUV]", lambda letter: bound[letter[0]], piece)
            # A rule that only names another kind adds no level.
            below = depth if text == f"<{piece}>" else self.random.randint(min(0, depth - 1), depth - 1)
            pieces.append(self._fill(hole, scope, below))
        return tuple(pieces)

    def _fill(self, hole: str, scope: Scope, depth: int) -> Node:
        if hole.startswith("="):
            return self.make(hole[1:], Scope(), 0)
        if hole.startswith("~"):
            return self.make(hole[1:], replace(scope, may_fail=False), depth)
        if "->" not in hole:
            return self.make(hole, scope, depth)
        kinds, result = hole.split("->")
        own = tuple((kind, f"x{number}") for number, kind in enumerate(kinds.split(","), len(scope.parameters)))
        body = self.make(
            result, replace(scope, parameters=scope.parameters + own, may_fail=False), max(depth, 0) + (depth >= 0)
        )
        return Node("", (f"({', '.join(name for _, name in own)}) -> ", body))

    def _leaf(self, kind: str, scope: Scope) -> str | None:
        for names, chance in ((scope.parameters, 0.8), (scope.names, 0.75)):
            fitting = [name for own, name in names if own == kind]
            if fitting and self.random.random() < chance:
                return self.random.choice(fitting)
        if columns := [column for column in COLUMNS if column.kind == kind]:
            return self.constant(self.random.choice(columns))
        if kind.startswith("[") and (item := self._leaf(kind[1:-1], scope)):
            return f"[{item}]"
        return None

    def constant(self, column: Column) -> str:
        value = self.random.choice(column.values)
        if _LITERAL_TYPES.fullmatch(column.type) and value != "[]" and self.random.random() < 0.85:
            return value
        return f"CAST({value} AS {column.type})"
