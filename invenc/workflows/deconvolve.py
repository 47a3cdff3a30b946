"""Deblurring one real measurement, whose blur took in light from past its edges."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise, product
from typing import NamedTuple

import torch
from torch import Tensor

from invenc._devices import CPU, moved
from invenc.config import RestoreConfig
from invenc.solvers.automatic_weight import first_guess, solve_tile
from invenc.solvers.blurred import Blurred
from invenc.solvers.methods import run
from invenc.solvers.periodic import made_periodic
from invenc.solvers.tile import Tile
from invenc.workflows.restoration import Progress, part_of

TILE = 640


class Deconvolved(NamedTuple):
    x: Tensor
    """The size of the measurement, and in line with it."""
    parameter: float
    converged: bool
    misfit: float
    """The residual's root mean square in the worst tile, with each pixel's noise scaled to the mean."""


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


def _in_tiles(image: Blurred, plane: int, work: Callable[[Tile], Tensor], progress: Progress) -> Tensor:
    """Each tile is a `valid` problem of its own, so time grows only as the area and memory hardly at all."""
    y = image.planes[plane]
    places = list(product(*(_spans(side, taps, y) for side, taps in zip(y.shape, image.kernel.shape, strict=True))))
    x = torch.zeros_like(y)
    for done, ((rows, down), (columns, across)) in enumerate(places, 1):
        x[rows, columns] += work(image.tile((plane, rows, columns))) * torch.outer(down, across)
        progress(done / len(places))
    return x


def _completed(image: Blurred, tile: Tile) -> Tensor:
    """The tile's y, with what total variation expects at its unobserved pixels."""
    if (unobserved := tile.unobserved) is None or unobserved.all():
        return tile.y
    margin, places = 8 + max(image.kernel.shape), unobserved.nonzero().T
    box = tuple(slice(max(int(each.min()) - margin, 0), int(each.max()) + margin + 1) for each in places)
    part = tile.cropped(box)
    expected = part.op(solve_tile(part, first_guess(image)).x)
    y = tile.y.clone()
    y[box] = torch.where(unobserved[box], expected + part.residual(expected), part.y)
    return y


def deconvolve_planes(
    image: Blurred, config: RestoreConfig, progress: Progress, device: torch.device = CPU
) -> Iterator[Deconvolved]:
    """Restore each plane in turn. One parameter serves them all. It is chosen on the CPU, and the device solves."""
    method, settings = config.part, config.settings
    solve = method.settle(image, settings) if method.settle else lambda tile: run(method, settings, tile.op, tile.y)
    outcomes: list[tuple[float, bool, float]] = []

    def solved(tile: Tile) -> Tensor:
        solution = solve(tile := moved(tile, device))
        left = tile.residual(tile.op(solution.x)).square()
        misfit = float((left if tile.precision is None else left * tile.precision).mean())
        outcomes.append((solution.parameter, solution.status == "solved", misfit))
        return tile.op.observed(solution.x).to(image.planes.device)

    def restored(tile: Tile) -> Tensor:
        return solved(tile if method.skips_unobserved else Tile(tile.op, _completed(image, tile)))

    for plane in range(len(image.planes)):
        outcomes.clear()
        report = part_of(progress, plane, len(image.planes))
        if method.needs_singular_system:
            y = _in_tiles(image, plane, partial(_completed, image), report)
            x = solved(Tile(*made_periodic(y, image.kernel)))[: len(y), : y.shape[1]]
        else:
            x = _in_tiles(image, plane, restored, report)
        parameters, converged, misfits = zip(*outcomes, strict=True)
        yield Deconvolved(x, parameters[0], all(converged), math.sqrt(max(misfits)))


def deconvolve(y: Tensor, kernel: Tensor, config: RestoreConfig, progress: Progress = lambda _: None) -> Deconvolved:
    """Restore an (H, W) image whose pixels were all observed, for a kernel that sums to 1."""
    return next(deconvolve_planes(Blurred(y[None], kernel, stated_noise=stated_noise(config)), config, progress))


def stated_noise(config: RestoreConfig) -> float | None:
    return None if "noise" in config.unused() else config.noise
