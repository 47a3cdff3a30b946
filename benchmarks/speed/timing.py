"""Timing contestants side by side, and the rows that report it."""

import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import torch

Step = Callable[[], object]


class Setting(NamedTuple):
    device: torch.device
    cifar: Path | None


class Row(NamedTuple):
    work: str
    result: str
    target: str = ""
    met: bool | None = None


Rows = Iterator[Row]


def seconds(step: Step, count: int = 1) -> float:
    """The mean over `count` calls."""
    wait = torch.cuda.synchronize if torch.cuda.is_initialized() else lambda: None
    wait()
    began = time.perf_counter()
    for _ in range(count):
        step()
    wait()
    return (time.perf_counter() - began) / count


def race(steps: Mapping[str, Step], rounds: int = 7, turn: float = 0.2) -> dict[str, float]:
    """Median milliseconds a call. The contestants take turns, so that a slow spell of the machine hits them all."""
    counts = {name: max(1, round(turn / min(seconds(step), seconds(step)))) for name, step in steps.items()}
    times = [{name: seconds(step, counts[name]) for name, step in steps.items()} for _ in range(rounds)]
    return {name: 1000 * statistics.median(each[name] for each in times) for name in steps}


def against(work: str, times: Mapping[str, float], least: float) -> Row:
    """`times["ours"]` beside the fastest of the others."""
    peer = min((name for name in times if name != "ours"), key=times.__getitem__)
    ratio = times[peer] / times["ours"]
    result = f"{ratio:.2f}×: {times['ours']:.3g} ms against {times[peer]:.3g} ({peer})"
    return Row(work, result, f"≥ {least:.2g}×", ratio >= least)
