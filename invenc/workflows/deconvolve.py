"""Deblurring one real measurement, whose blur took in light from past its edges."""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise, product
from typing import NamedTuple

import torch
from torch import Tensor

from invenc import solvers
from invenc.config import RestoreConfig
from invenc.operators import Blur
from invenc.solvers.methods import run
from invenc.solvers.periodic import made_periodic

TILE = 640
Progress = Callable[[float], None]
"""Is told the share of the work that is done. It may raise, to stop the work."""


class Deconvolved(NamedTuple):
    x: Tensor
    """The size of the measurement, and in line with it."""
    parameter: float
    converged: bool = True


def _camera(kernel: Tensor, y: Tensor) -> Blur:
    return Blur(kernel, [side + taps - 1 for side, taps in zip(y.shape, kernel.shape, strict=True)], "valid")


def _spans(side: int, taps: int, like: Tensor) -> list[tuple[slice, Tensor]]:
    """Overlapping stretches of one axis, with weights that sum to 1 and are 0 near a cut."""
    margin = 16 + 2 * taps
    count = math.ceil(side / max(TILE, 8 * margin))
    spans = []
    for start, stop in pairwise(round(side * index / count) for index in range(count + 1)):
        span = slice(max(0, start - margin), min(side, stop + margin))
        places = torch.arange(span.start, span.stop).to(like) + 0.5
        inside = torch.minimum(places - (start or -math.inf), (stop if stop < side else math.inf) - places)
        spans.append((span, (0.5 + inside / 16).clamp(0, 1)))
    return spans


def _in_tiles(
    y: Tensor, kernel: Tensor, solve: Callable[[Blur, Tensor], solvers.Solution], progress: Progress
) -> Deconvolved:
    """Each tile is a `valid` problem of its own, so time grows only as the area and memory hardly at all."""
    places = list(product(*(_spans(side, taps, y) for side, taps in zip(y.shape, kernel.shape, strict=True))))
    x, converged = torch.zeros_like(y), True
    for done, ((rows, down), (columns, across)) in enumerate(places, 1):
        op = _camera(kernel, y[rows, columns])
        solution = solve(op, y[rows, columns].contiguous())
        x[rows, columns] += op.observed(solution.x) * torch.outer(down, across)
        converged &= solution.status == "solved"
        progress(done / len(places))
    return Deconvolved(x, solution.parameter, converged)


def deconvolve(y: Tensor, kernel: Tensor, config: RestoreConfig, progress: Progress = lambda _: None) -> Deconvolved:
    """Restore an (H, W) image, for a kernel that sums to 1. One parameter serves the whole of it."""
    method, settings = config.part, config.settings
    solve = method.settle(y, kernel, settings) if method.settle else partial(run, method, settings)
    if not method.needs_singular_system:
        return _in_tiles(y, kernel, solve, progress)
    solution = solve(*made_periodic(y, kernel))
    return Deconvolved(solution.x[: len(y), : y.shape[1]], solution.parameter, solution.status == "solved")
