"""Blocks of loopback ports, reserved so that several test runs can share a machine."""

import random
import socket

HOST = "127.0.0.1"
BLOCK_SIZE = 40
# Below the ephemeral range, so that no outgoing connection takes a stopped node's port.
_BLOCK_STARTS = range(20_000, 32_000, BLOCK_SIZE + 1)


def listen(port: int) -> socket.socket | None:
    """Listens on a port, unless something else does."""
    try:
        return socket.create_server((HOST, port))
    except OSError:
        return None


def is_free(port: int) -> bool:
    listener = listen(port)
    if listener is not None:
        listener.close()
    return listener is not None


class PortBlock:
    """`BLOCK_SIZE` free ports from `base`. Listening on the port after them is the lock, so it dies with its owner."""

    def __init__(self) -> None:
        for base in random.SystemRandom().sample(_BLOCK_STARTS, len(_BLOCK_STARTS)):
            lock = listen(base + BLOCK_SIZE)
            if lock is None:
                continue
            if all(map(is_free, range(base, base + BLOCK_SIZE))):
                self.base = base
                self._lock = lock
                self._unused = list(range(base, base + BLOCK_SIZE))
                return
            lock.close()
        raise RuntimeError(f"no {BLOCK_SIZE} consecutive free ports in {_BLOCK_STARTS}")

    def take(self) -> int:
        return self._unused.pop(0)

    def close(self) -> None:
        self._lock.close()
