"""Clients that keep inserting through faults, the way the docs tell users to: retry the same statement anywhere."""

import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from tests.blackbox.table import Table
from tests.harness.cluster import Node
from tests.harness.errors import QueryError
from tests.harness.http import CONNECTION_ERRORS
from tests.harness.waiting import wait_until

_CLIENTS = 4
_ROWS_PER_INSERT = 3
_RETRY_PAUSE_S = 0.05
_DEADLINE_MS = 5000


class Writers:
    """Leaving the block lets each client finish its last insert, so that none has an unknown outcome."""

    def __init__(self, table: Table, nodes: list[Node]) -> None:
        self.acknowledged: list[int] = []
        self._table = table
        self._nodes = nodes
        self._finish = threading.Event()
        self._give_up = threading.Event()
        self._pool = ThreadPoolExecutor(_CLIENTS)
        self.last_error: Exception | None = None

    def __enter__(self) -> Self:
        self._clients = [self._pool.submit(self._write, client) for client in range(_CLIENTS)]
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._finish.set()
        try:
            if failure is None:
                wait_until("the last inserts", lambda: all(client.done() for client in self._clients))
        finally:
            self._give_up.set()
            self._pool.shutdown()
            print(f"the writers' last error: {self.last_error}")
        for client in self._clients:
            client.result()

    def wait_for_progress(self, inserts: int = 20) -> None:
        goal = len(self.acknowledged) + inserts * _ROWS_PER_INSERT
        wait_until(f"{inserts} more inserts", lambda: len(self.acknowledged) >= goal)

    def _write(self, client: int) -> None:
        draw = random.Random(client)
        for first in itertools.count(client * _ROWS_PER_INSERT, _CLIENTS * _ROWS_PER_INSERT):
            if self._finish.is_set():
                return
            ids = range(first, first + _ROWS_PER_INSERT)
            while not self._try_insert(draw.choice(self._nodes), ids):
                if self._give_up.wait(_RETRY_PAUSE_S):
                    return
            self.acknowledged.extend(ids)

    def _try_insert(self, node: Node, ids: range) -> bool:
        try:
            self._table.insert(node, ids, partitions=2, insert_quorum_timeout=_DEADLINE_MS)
        except (QueryError, *CONNECTION_ERRORS) as error:
            self.last_error = error
            return False
        return True
