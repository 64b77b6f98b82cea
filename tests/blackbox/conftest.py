"""A three-node cluster for each test file, and a table for each test."""

import itertools
from collections.abc import Iterator

import pytest
from kazoo.client import KazooClient

from tests.blackbox.table import Table
from tests.harness.cluster import Cluster
from tests.harness.keeper import kazoo_session

_table_numbers = itertools.count(1)


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Cluster]:
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster: Cluster) -> Cluster:
    """With every node up, whatever the last test did."""
    shared_cluster.heal()
    return shared_cluster


@pytest.fixture
def zk(cluster: Cluster) -> Iterator[KazooClient]:
    with kazoo_session(*(node.keeper_port for node in cluster.nodes)) as client:
        yield client


@pytest.fixture
def new_table() -> Table:
    """Not yet created."""
    return Table(f"t{next(_table_numbers)}")


@pytest.fixture
def table(cluster: Cluster, new_table: Table) -> Table:
    new_table.create(cluster.nodes)
    return new_table
