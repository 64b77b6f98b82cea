"""Finds the first step at which two keepers differ, and cuts the script down to what it takes to show it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tests.keeper.player import Transcript, broke_off
from tests.keeper.script import Step

Play = Callable[[Sequence[Step]], Transcript]
_SHRINKING_S = 20


@dataclass(frozen=True)
class Difference:
    """The two agree up to the last of `steps`."""

    steps: Sequence[Step]
    expected: Transcript
    actual: list[str]

    def __str__(self) -> str:
        lines = []
        for number, (step, answers) in enumerate(zip(self.steps, self.expected, strict=True), start=1):
            lines.append(f"{number:3}. {step}")
            lines += [f"       {'ZooKeeper: ' if number == len(self.steps) else ''}{answer}" for answer in answers]
        return "\n".join(lines + [f"       under test: {answer}" for answer in self.actual])


def compare(steps: Sequence[Step], reference: Play, subject: Play) -> Difference | None:
    expected = reference(steps)
    assert not broke_off(expected), f"ZooKeeper itself failed at {steps[len(expected) - 1]}: {expected[-1]}"
    for count, (ours, theirs) in enumerate(zip(subject(steps), expected, strict=True), start=1):
        if ours != theirs:
            return Difference(steps[:count], expected[:count], ours)
    return None


def shrink(difference: Difference, reference: Play, subject: Play) -> Difference:
    """Drops ever smaller runs of steps while a difference remains, for a bounded time."""
    deadline = time.monotonic() + _SHRINKING_S
    size = len(difference.steps) - 1
    while size > 0:
        end = len(difference.steps) - 1
        while end > 0 and time.monotonic() < deadline:
            start = max(0, end - size)
            difference = compare([*difference.steps[:start], *difference.steps[end:]], reference, subject) or difference
            end = min(start, len(difference.steps) - 1)
        size //= 2
    return difference
