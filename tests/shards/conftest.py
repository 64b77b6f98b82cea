"""Two shards of two replicas for each test file, and a database for each test."""

import itertools
from collections.abc import Iterator

import pytest

from tests.harness.cluster import Cluster
from tests.harness.waiting import wait_for_value
from tests.shards.database import Database

_database_numbers = itertools.count(1)


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Cluster]:
    """`r1` and `r2` are shard 1 of `default`. In the cluster `trio`, each of `r1`, `r3` and `r4` is a shard."""
    cluster = Cluster(tmp_path_factory.mktemp("shards"), size=4, shards=[1, 1, 2, 2], started=False)
    for node, zone in zip(cluster.nodes, ["west", "east"] * 2, strict=True):
        node.flags["macro"] = f"zone={zone}"
    with cluster:
        cluster.heal()
        cluster.nodes[0].query("CREATE CLUSTER trio (SHARD (r1), SHARD (r3), SHARD (r4))")
        yield cluster


@pytest.fixture
def cluster(shared_cluster: Cluster) -> Cluster:
    """With every node up, whatever the last test did."""
    shared_cluster.heal()
    active = "system.clusters WHERE cluster = 'default' AND is_active"
    wait_for_value(lambda: shared_cluster.nodes[0].count(active), 4)
    return shared_cluster


@pytest.fixture
def db(cluster: Cluster) -> Database:
    return Database(cluster, f"db{next(_database_numbers)}")
