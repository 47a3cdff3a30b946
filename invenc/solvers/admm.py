"""The alternating direction method of multipliers (ADMM) for a penalty on an image's gradient."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from invenc._turns import give_way
from invenc.operators.structured import half_laplacian_spectrum
from invenc.solvers.splitting import Splitting

RELAXATION = 1.7
CHECK_EVERY = 5


class Terms(NamedTuple):
    """A penalty as ADMM sees it. The two weights set only the speed."""

    data_weight: float
    edge_weight: float
    shrinkage: Callable[[Tensor], Tensor | float]
    """The share of each gradient that the penalty's proximal step takes away."""
    ridge: float = 0.0
    """The weight of a further penalty, ‖x‖²."""


def _differences(x: Tensor) -> Tensor:
    return torch.stack([x.roll(-1, -2), x.roll(-1, -1)]).sub_(x)


def _counted(splitting: Splitting, like: Tensor) -> Tensor:
    """1 for the differences that lie inside the image, and 0 for those that cross its edge on the grid."""
    height, width = splitting.op.domain_shape
    wrap = splitting.op.periodic
    counted = like.new_zeros(2, *[1] * (like.ndim - 2), *splitting.grid)
    counted[0, ..., : height - 1 + wrap, :width] = 1
    counted[1, ..., :height, : width - 1 + wrap] = 1
    return counted


def admm(
    splitting: Splitting,
    terms: Terms,
    steps: int,
    tolerance: float,
    positive: bool = False,
    watched: Callable[[Tensor], Tensor] = lambda x: x,
) -> tuple[Tensor, int, Literal["solved", "iteration limit"]]:
    """Take steps until one moves the `watched` part of x by under `tolerance`, in root mean square.

    It splits off Hx, ∇x and, if `positive`, x, so that each step is one solve by the fast Fourier transform. Each
    `*_state` is its part's split variable plus its dual.

    Returns:
        x, the steps taken, and the status.
    """
    x, (data_weight, edge_weight, shrinkage, ridge) = splitting.start(), terms
    grid, response, counted = splitting.grid, splitting.response, _counted(splitting, x)
    sign_weight = edge_weight if positive else 0.0
    roughness = half_laplacian_spectrum(grid).to(x)
    power = 1.0 if response is None else response.abs().square()
    reciprocal = 1 / (data_weight * power + edge_weight * roughness + sign_weight + ridge).clamp(min=1e-30)
    pull = None if response is None else data_weight * response.conj().resolve_conj()

    def convolved(spectrum: Tensor, image: Tensor) -> Tensor:
        return image if response is None else torch.fft.irfft2(spectrum * response, grid)

    data_state, edge_state, sign_state = convolved(torch.fft.rfft2(x), x), _differences(x), x
    taken, done = 0, False
    while taken < steps and not done:
        give_way()
        fitted = splitting.fit(data_state, data_weight)
        dual = edge_state * counted
        dual = dual * shrinkage(dual)
        down, across = torch.add(edge_state, dual, alpha=-2)
        source = down.roll(1, -2).sub_(down).add_(across.roll(1, -1)).sub_(across).mul_(edge_weight)
        if positive:
            source.add_(sign_state.abs(), alpha=sign_weight)
        reflected = torch.lerp(data_state, fitted, 2.0)
        if pull is None:
            spectrum = torch.fft.rfft2(source.add_(reflected, alpha=data_weight))
        else:
            spectrum = torch.fft.rfft2(source).addcmul_(torch.fft.rfft2(reflected), pull)
        torch.view_as_real(spectrum).mul_(reciprocal[..., None])
        previous, x, taken = x, torch.fft.irfft2(spectrum, grid), taken + 1
        done = taken % CHECK_EVERY == 0 and float(watched(x - previous).detach().square().mean().sqrt()) <= tolerance
        data_state = data_state.add(convolved(spectrum, x).sub(fitted), alpha=RELAXATION)
        edge_state.lerp_(_differences(x).add_(dual), RELAXATION)
        if positive:
            sign_state = sign_state.add(x - sign_state.clamp(min=0), alpha=RELAXATION)
    x = x[..., : splitting.op.domain_shape[0], : splitting.op.domain_shape[1]]
    return x.clamp(min=0) if positive else x, taken, "solved" if done else "iteration limit"
