"""A database on every node, with a table `t` on each shard and a Distributed table `d` over it."""

from collections.abc import Iterable

from tests.harness.cluster import Cluster, Node
from tests.harness.http import Parameter, Response

REPLICATED = "ReplicatedMergeTree ORDER BY id"
PLAIN = "MergeTree ORDER BY id"


class Database:
    """Statements go to `r1` unless they name another node."""

    def __init__(self, cluster: Cluster, name: str) -> None:
        self.name = name
        self.nodes = cluster.nodes
        self.nodes[0].query(f"CREATE DATABASE {name} ON CLUSTER default")

    def __str__(self) -> str:
        return self.name

    def post(self, sql: str, on: Node | None = None, **settings: Parameter) -> Response:
        return (on or self.nodes[0]).post(sql, database=self.name, **settings)

    def query(self, sql: str, on: Node | None = None, **settings: Parameter) -> str:
        return self.post(sql, on, **settings).text

    def rows(self, sql: str, on: Node | None = None, **settings: Parameter) -> list[str]:
        """With a space between the values."""
        return self.query(sql, on, **settings).replace("\t", " ").splitlines()

    def create(self, columns: str = "id UInt64", key: str = "id", cluster: str = "trio", engine: str = PLAIN) -> None:
        self.query(f"CREATE TABLE t ON CLUSTER {cluster} ({columns}) ENGINE = {engine}")
        arguments = ", ".join(filter(None, [cluster, "currentDatabase()", "t", key]))
        self.query(f"CREATE TABLE d ON CLUSTER default AS t ENGINE = Distributed({arguments})")

    def create_replicated(self, columns: str = "id UInt64", key: str = "rand()") -> None:
        self.create(columns, key, "default", REPLICATED)

    def insert(self, ids: Iterable[int], on: Node | None = None, **settings: Parameter) -> Response:
        return self.post("INSERT INTO d (id) FORMAT CSV\n" + "".join(f"{id}\n" for id in ids), on, **settings)

    def ids(self, on: Node | None = None, **settings: Parameter) -> list[int]:
        return [int(row) for row in self.rows("SELECT id FROM d ORDER BY id", on, **settings)]

    def plan(self, sql: str, **settings: Parameter) -> str:
        """What EXPLAIN says of the shards, after the table's name."""
        lines = [line for line in self.rows(f"EXPLAIN {sql}", None, **settings) if "ShardsExec" in line]
        return "; ".join(line[line.index("shards=") :] for line in lines)
