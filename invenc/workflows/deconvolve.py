"""Deblurring one real measurement, whose blur took in light from past its edges."""

import math
from collections.abc import Callable
from itertools import pairwise, product
from typing import NamedTuple

import torch
from torch import Tensor

from invenc import solvers
from invenc.config import RestoreConfig
from invenc.operators import Blur, gaussian_noise
from invenc.solvers.correlated import correlated_noise, noise_under_blur
from invenc.solvers.iterative import damped_least_squares
from invenc.solvers.total_variation import automatic_weight, contrast_of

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


def _periodic(y: Tensor, margin: int) -> Tensor:
    """Extend to the right and below with ramps to the opposite edge, so that wrapping round makes no jump."""
    shares = torch.arange(1, margin + 1).to(y) / (margin + 1)
    for _ in range(2):
        y = torch.cat([y, torch.lerp(y[:, -1:], y[:, :1], shares)], 1).T
    return y


def _spectral(y: Tensor, kernel: Tensor) -> solvers.Spectral:
    extended = _periodic(y, 2 * max(kernel.shape))
    return solvers.spectral(Blur(kernel, extended.shape), extended)


def _tikhonov(op: Blur, y: Tensor, lam: float) -> solvers.Solution:
    rough = _spectral(y, op.kernel).tikhonov(lam, "gradient").x
    corner = [(taps - 1) // 2 for taps in op.kernel.shape]
    start = rough.roll(corner, (0, 1))[: op.domain_shape[0], : op.domain_shape[1]]
    # The ramps only guess the border; a few iterations on the true problem remove their ringing.
    refined = damped_least_squares(op, y, lam, "gradient", start, steps=30, tolerance=1e-5)
    return solvers.Solution(refined.x, "tikhonov", lam, op, y, refined.iterations)


def _middle(y: Tensor, side: int) -> Tensor:
    top, left = (max(0, extent - side) // 2 for extent in y.shape)
    return y[top : top + side, left : left + side]


def _for_gcv(y: Tensor, kernel: Tensor) -> solvers.Spectral:
    """GCV takes noise to be white, so the bands that compression emptied of it are filled again."""
    noise = correlated_noise(y, kernel)
    return _spectral(y if noise is None else gaussian_noise(y, noise, 0), kernel)


def deconvolve(y: Tensor, kernel: Tensor, config: RestoreConfig, progress: Progress = lambda _: None) -> Deconvolved:
    """Restore an (H, W) image, for a kernel that sums to 1. One parameter serves the whole of it."""
    if config.method == "tsvd":
        solution = _spectral(y, kernel).tsvd(config.rank or int(_for_gcv(y, kernel).tsvd("gcv").parameter))
        return Deconvolved(solution.x[: len(y), : y.shape[1]], solution.parameter)
    if config.method == "richardson-lucy":
        return _in_tiles(y, kernel, lambda op, part: solvers.richardson_lucy(op, part, config.steps), progress)
    if config.method == "tikhonov":
        lam = config.lam or _for_gcv(_middle(y, 2048), kernel).tikhonov("gcv", "gradient").parameter
        return _in_tiles(y, kernel, lambda op, part: _tikhonov(op, part, lam), progress)
    contrast = contrast_of(y)
    lam = config.lam or automatic_weight(
        noise_under_blur(y, kernel) if config.noise is None else config.noise, contrast
    )

    def solve(op: Blur, part: Tensor) -> solvers.Solution:
        return solvers.total_variation(op, part, lam, positive=config.positive, contrast=contrast)

    return _in_tiles(y, kernel, solve, progress)
