"""Clients for the ZooKeeper protocol: four-letter words and unmodified kazoo."""

import re
import socket
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from kazoo.client import KazooClient

from tests.harness.ports import HOST
from tests.harness.waiting import PATIENCE_S


def four_letter_word(port: int, word: str) -> str:
    with socket.create_connection((HOST, port), timeout=PATIENCE_S) as connection:
        connection.sendall(word.encode())
        with connection.makefile() as answer:
            return answer.read()


def mode(port: int) -> str | None:
    """`leader`, `follower` or the like, as health checks read it; None from a member that is not serving."""
    try:
        found = re.search(r"^Mode: (\w+)$", four_letter_word(port, "srvr"), re.MULTILINE)
    except ConnectionError:
        return None
    return found[1] if found else None


def connection_string(ports: Iterable[int]) -> str:
    return ",".join(f"{HOST}:{port}" for port in ports)


@contextmanager
def kazoo_session(*ports: int, timeout_s: float = 30) -> Iterator[KazooClient]:
    """A session that starts on the first port and moves on to the others when it must."""
    client = KazooClient(
        connection_string(ports),
        timeout=timeout_s,
        randomize_hosts=False,
        connection_retry={"max_tries": -1, "delay": 0.05, "max_delay": 0.2},
    )
    client.start(PATIENCE_S)
    try:
        yield client
    finally:
        client.stop()
        client.close()
