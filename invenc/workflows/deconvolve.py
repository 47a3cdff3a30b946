"""Deblurring one real measurement, whose blur took in light from past its edges."""

import torch
from torch import Tensor

from invenc import solvers
from invenc.config import RestoreConfig
from invenc.operators import Blur
from invenc.solvers.iterative import damped_least_squares


def _periodic(y: Tensor, margin: int) -> Tensor:
    """Extend to the right and below with ramps to the opposite edge, so that wrapping round makes no jump."""
    shares = torch.arange(1, margin + 1).to(y) / (margin + 1)
    for _ in range(2):
        y = torch.cat([y, torch.lerp(y[:, -1:], y[:, :1], shares)], 1).T
    return y


def deconvolve(y: Tensor, kernel: Tensor, config: RestoreConfig) -> solvers.Solution:
    """Restore an (H, W) image. The solution's `x` starts at the kernel's reach above and left of it."""
    op = Blur(kernel, [side + taps - 1 for side, taps in zip(y.shape, kernel.shape, strict=True)], "valid")
    if config.method == "tv":
        return solvers.total_variation(op, y, config.lam or "auto", config.noise, config.positive)
    if config.method == "richardson-lucy":
        return solvers.richardson_lucy(op, y, config.steps)
    extended = _periodic(y, 2 * max(kernel.shape))
    transformed = solvers.spectral(Blur(kernel, extended.shape), extended)
    rough = (
        transformed.tsvd(config.rank or "gcv")
        if config.method == "tsvd"
        else transformed.tikhonov(config.lam or "gcv", "gradient")
    )
    start = rough.x.roll(corner(kernel), (0, 1))[: op.domain_shape[0], : op.domain_shape[1]]
    if config.method == "tsvd":
        return solvers.Solution(start, "tsvd", rough.parameter, op, y)
    # The ramps only guess the border; a few iterations on the true problem remove their ringing.
    refined = damped_least_squares(op, y, rough.parameter, "gradient", start, steps=30, tolerance=1e-5)
    return solvers.Solution(refined.x, "tikhonov", rough.parameter, op, y, refined.iterations)


def corner(kernel: Tensor) -> tuple[int, int]:
    """Where the measured region begins in the solution."""
    return (kernel.shape[0] - 1) // 2, (kernel.shape[1] - 1) // 2
