"""The keeper under test, as far as its clients can tell."""

from dataclasses import dataclass

from tests.harness import keeper
from tests.harness.cluster import Cluster
from tests.harness.waiting import wait_until
from tests.harness.zookeeper import ZooKeeper


@dataclass(frozen=True)
class Ensemble:
    cluster: Cluster | ZooKeeper

    @property
    def is_zookeeper(self) -> bool:
        return isinstance(self.cluster, ZooKeeper)

    def ports(self) -> list[int]:
        """The leader's comes first, so that a client that takes them in order loses its connection with the leader."""
        leader = self.cluster.raft_leader().keeper_port
        return sorted((node.keeper_port for node in self.cluster.nodes), key=lambda port: port != leader)

    def kill_leader(self) -> list[int]:
        """`kill -9`. Returns the survivors' ports once they serve under a new leader."""
        survivors = self.ports()[1:]
        self.cluster.raft_leader().kill()
        wait_until("a new leader", lambda: set(map(keeper.mode, survivors)) == {"leader", "follower"})
        return survivors
