"""The small replicated table that most tests use."""

from collections.abc import Iterable, Sequence

from tests.harness.cluster import Node
from tests.harness.http import Parameter, Response
from tests.harness.waiting import wait_for_value, wait_until


class Table:
    """Rows are distinct ids. Row `id` is in partition `id % partitions` of the insert that brought it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.path = f"/clickhouse/tables/1/{name}"

    def __str__(self) -> str:
        return self.name

    def definition(self, on_cluster: str = "", settings: str = "") -> str:
        engine = f"ReplicatedMergeTree('/clickhouse/tables/{{shard}}/{self}', '{{replica}}')"
        keys = "PARTITION BY p ORDER BY id"
        return f"CREATE TABLE {self} {on_cluster} (p UInt32, id UInt64) ENGINE = {engine} {keys} {settings}"

    def create(self, nodes: Sequence[Node], settings: str = "") -> None:
        """One replica after another, so that the first is the table's leader."""
        for node in nodes:
            node.query(self.definition(settings=settings))
            self.wait_until_active(nodes[0], nodes.index(node) + 1)
        for node in nodes:
            self.wait_until_active(node, len(nodes))

    def statement(self, ids: Iterable[int], partitions: int = 1) -> str:
        return f"INSERT INTO {self} FORMAT CSV\n" + "".join(f"{id % partitions},{id}\n" for id in ids)

    def insert(self, node: Node, ids: Iterable[int], partitions: int = 1, **settings: Parameter) -> Response:
        return node.post(self.statement(ids, partitions), **settings)

    def ids(self, node: Node) -> list[int]:
        """What a node shows right now."""
        return [int(line) for line in node.lines(f"SELECT id FROM {self} ORDER BY id")]

    def assert_holds(self, nodes: Iterable[Node], ids: Iterable[int]) -> None:
        """Once it has caught up, each node has each of these rows once, and no other."""
        expected = sorted(ids)
        for node in nodes:
            node.query(f"SYSTEM SYNC REPLICA {self}")
            found = self.ids(node)
            missing, extra = sorted(set(expected) - set(found)), sorted(set(found) - set(expected))
            assert found == expected, f"{node}: {len(found)} of {len(expected)} rows, {missing=}, {extra=}"

    def parts(self, node: Node) -> list[str]:
        return node.lines(f"SELECT name FROM system.parts WHERE table = '{self}' AND active ORDER BY name")

    def wait_for_equal_parts(self, nodes: Sequence[Node]) -> list[str]:
        def agreed() -> list[str] | None:
            first, *others = map(self.parts, nodes)
            return first if all(parts == first for parts in others) else None

        return wait_until("the replicas to have the same parts", agreed)

    def status(self, node: Node, columns: str) -> str:
        return node.query(f"SELECT {columns} FROM system.replicas WHERE table = '{self}'")

    def wait_until_active(self, node: Node, replicas: int) -> None:
        wait_for_value(lambda: self.status(node, "active_replicas"), str(replicas))

    def leader(self, nodes: Sequence[Node]) -> Node:
        def only_leader() -> Node | None:
            leaders = [node for node in nodes if self.status(node, "is_leader") == "1"]
            return leaders[0] if len(leaders) == 1 else None

        return wait_until(f"one leader of {self}", only_leader)
