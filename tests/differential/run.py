"""Plays the queries of some seeds to both systems, and cuts each difference down."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

from tests.differential import tables
from tests.differential.compare import Answer, Difference, difference
from tests.differential.left_out import Case
from tests.differential.queries import query_of
from tests.differential.tree import Node, shrink
from tests.harness.errors import QueryError
from tests.harness.http import HttpClient
from tests.harness.reference import Reference

DATABASE = "generated"
ANSWERED_ALIKE, FAILED_ALIKE = "answered alike", "failed alike"

Execute = Callable[[str], bytes]


def load_rafthouse(node: HttpClient) -> Execute:
    node.query(f"CREATE DATABASE {DATABASE}")
    for statement in tables.statements():
        node.query(statement, database=DATABASE, **{tables.SETTING: 1})
    return lambda sql: node.post(sql, database=DATABASE).body


def load_clickhouse(reference: Reference) -> Execute:
    """Leaves `tables.SETTING` on."""
    reference.use_fresh_database(DATABASE)
    for statement in [f"SET {tables.SETTING} = 1", *tables.statements()]:
        reference.query(statement)
    return reference.query


def answer(execute: Execute, query: Node | str) -> Answer:
    try:
        return execute(f"{query} FORMAT TabSeparatedWithNamesAndTypes").split(b"\n")[:-1]
    except QueryError as error:
        return error


@dataclass(frozen=True)
class Finding:
    seed: int
    query: Node
    difference: Difference

    def __str__(self) -> str:
        found = self.difference
        return f"seed {self.seed}, {found.what}: {self.query}\n  rafthouse:  {found.ours}\n  ClickHouse: {found.theirs}"


@dataclass
class Outcome:
    # How many cases had each verdict: answered alike, failed alike, or a reason to leave the case out.
    verdicts: Counter[str] = field(default_factory=Counter)
    findings: list[Finding] = field(default_factory=list)

    def __str__(self) -> str:
        counts = [f"{count} {verdict}" for verdict, count in self.verdicts.most_common()]
        return ", ".join([*counts, f"{len(self.findings)} different"])


@dataclass(frozen=True)
class Systems:
    ours: Execute
    theirs: Execute

    def play(self, seeds: Iterable[int]) -> Outcome:
        outcome = Outcome()
        for seed in seeds:
            query = query_of(seed)
            verdict = self.judge(query)
            if isinstance(verdict, Difference):
                outcome.findings.append(self._cut_down(Finding(seed, query, verdict)))
            else:
                outcome.verdicts[verdict] += 1
        return outcome

    def judge(self, query: Node) -> Difference | str:
        ours, theirs = answer(self.ours, query), answer(self.theirs, query)
        found = difference(query, ours, theirs)
        if found is None:
            return FAILED_ALIKE if isinstance(ours, QueryError) else ANSWERED_ALIKE
        case = Case(query, ours, theirs, partial(answer, self.ours), partial(answer, self.theirs))
        return case.reason_to_leave_out() or found

    def _cut_down(self, finding: Finding) -> Finding:
        def still_differs(query: Node) -> bool:
            nonlocal finding
            found = self.judge(query)
            # A smaller query may be ill-formed, so a failure counts only if it is the one that was found.
            if isinstance(found, str) or (found.what.startswith("one fails") and found.what != finding.difference.what):
                return False
            finding = Finding(finding.seed, query, found)
            return True

        shrink(finding.query, still_differs)
        return finding
