"""Random queries get ClickHouse's answers. `SQL_SEEDS=10000` or `SQL_SEEDS=17..18` chooses the seeds."""

import os
import re

import pytest

from tests.differential.queries import query_of
from tests.differential.run import ANSWERED_ALIKE, Systems, load_clickhouse, load_rafthouse
from tests.differential.tables import SETTING
from tests.harness.cluster import Cluster

_first, _, _end = os.environ.get("SQL_SEEDS", "600").rpartition("..")
SEEDS = range(int(_first or 0), int(_end))


@pytest.fixture(scope="module")
def systems(tmp_path_factory, reference):
    with Cluster(tmp_path_factory.mktemp("differential"), size=1) as cluster:
        yield Systems(load_rafthouse(cluster.nodes[0]), load_clickhouse(reference))
    reference.query(f"SET {SETTING} = DEFAULT")


def test_the_answers_are_the_same(systems):
    outcome = systems.play(SEEDS)
    print(outcome)
    if outcome.findings:
        pytest.fail("\n".join(map(str, [*outcome.findings, outcome])), pytrace=False)
    # Two failures agree without showing anything.
    assert len(SEEDS) < 100 or outcome.verdicts[ANSWERED_ALIKE] >= 0.93 * len(SEEDS), str(outcome)


@pytest.mark.parametrize(
    ("written", "planted", "what"),
    [
        (" DESC", " ASC", "values"),
        ("SELECT id, (", "SELECT id AS other, (", "names"),
        (" LEFT JOIN ", " INNER JOIN ", "rows"),
        ("count() AS n", "toInt64(count()) AS n", "types"),
        (" HAVING ", " HAVING nope AND ", "one fails with UNKNOWN_IDENTIFIER"),
    ],
)
def test_a_planted_difference_is_found_and_cut_down(systems, written, planted, what):
    faulty = Systems(lambda sql: systems.ours(sql.replace(written, planted)), systems.theirs)
    seeds = (seed for seed in range(1000) if written in str(query_of(seed)))
    findings = (finding for seed in seeds for finding in faulty.play([seed]).findings)
    # Some queries are as small as they can be from the start.
    cut_down = (finding for finding in findings if len(str(finding.query)) < len(str(query_of(finding.seed))))
    finding = next(finding for finding in cut_down if finding.difference.what == what)
    assert written in str(finding.query)
    assert str(finding).startswith(f"seed {finding.seed}, {what}: ")


def test_the_queries_call_most_functions(systems):
    names = systems.ours("SELECT name FROM system.functions WHERE alias_to = ''").decode().split()
    called = set(re.findall(r"\w+", " ".join(str(query_of(seed)) for seed in range(10_000))))
    missing = sorted(set(names) - called)
    print(f"{len(names) - len(missing)} of {len(names)} functions; not called:", *missing)
    assert len(missing) < 0.2 * len(names)
