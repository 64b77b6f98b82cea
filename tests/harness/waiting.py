"""Polling: how a test waits for anything."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# Far beyond what anything should take, since it only bounds how long a failure takes to show.
PATIENCE_S = 60.0
_POLL_S = 0.05


def wait_until(what: str, probe: Callable[[], T | None], timeout_s: float = PATIENCE_S) -> T:
    """Returns the probe's first true result."""
    deadline = time.monotonic() + timeout_s
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout_s:g} s for {what}")
        time.sleep(_POLL_S)
    return result


def wait_for_value(probe: Callable[[], T], expected: T, timeout_s: float = PATIENCE_S) -> None:
    deadline = time.monotonic() + timeout_s
    while (seen := probe()) != expected:
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout_s:g} s for {expected!r}, and last saw {seen!r}")
        time.sleep(_POLL_S)


def assert_stays(what: str, holds: Callable[[], bool], duration_s: float) -> None:
    """For a thing that must not happen, where no event marks the end of the danger."""
    end = time.monotonic() + duration_s
    while time.monotonic() < end:
        assert holds(), f"expected {what}"
        time.sleep(_POLL_S)
