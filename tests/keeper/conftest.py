"""A three-node keeper for each test file.

With `KEEPER_UNDER_TEST=zookeeper` real ZooKeeper takes its place, which tells a wrong test from a wrong keeper.
"""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from tests.harness.cluster import Cluster
from tests.harness.zookeeper import ZooKeeper
from tests.keeper.ensemble import Ensemble


def _planned_keepers(folder: Path) -> Cluster:
    """With `reconfig` enabled, as the harness's ZooKeeper has it."""
    cluster = Cluster(folder, commands=["keeper"] * 3)
    for node in cluster.nodes:
        node.flags["keeper-reconfig"] = None
    return cluster


@pytest.fixture(scope="module")
def shared_ensemble(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Ensemble]:
    folder = tmp_path_factory.mktemp("keepers")
    name = os.environ.get("KEEPER_UNDER_TEST", "rafthouse")
    assert name in ("rafthouse", "zookeeper"), "KEEPER_UNDER_TEST is rafthouse or zookeeper"
    with ZooKeeper(folder, 3) if name == "zookeeper" else _planned_keepers(folder) as cluster:
        yield Ensemble(cluster)


@pytest.fixture
def ensemble(shared_ensemble: Ensemble) -> Ensemble:
    """With every node up, whatever the last test did."""
    shared_ensemble.cluster.heal()
    return shared_ensemble
