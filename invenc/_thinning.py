"""Keeping a few evenly spread moments of a run that may go on for ever."""

from collections.abc import Mapping
from typing import TypeVar

Value = TypeVar("Value")


def evenly_thinned(by_step: Mapping[int, Value], most: int) -> dict[int, Value]:
    """Drop the steps that leave the smallest gaps, until `most` are left. The first and the last always stay."""
    steps = sorted(by_step)
    while len(steps) > max(most, 2):
        del steps[min(range(1, len(steps) - 1), key=lambda place: steps[place + 1] - steps[place - 1])]
    return {step: by_step[step] for step in steps}
