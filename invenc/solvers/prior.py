"""Inverting any operator with a learned prior: a denoiser that stands in for the regulariser."""

import math
from collections.abc import Callable
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
import torch
from torch import Tensor

from invenc import nn
from invenc._progress import stage
from invenc._tensors import TensorLike, as_tensor, require_finite, require_trailing, widened
from invenc._turns import give_way
from invenc.config.parts.methods import ROUNDS
from invenc.config.registry import on_first_use
from invenc.operators import Operator
from invenc.solvers import convex_prior
from invenc.solvers.blurred import LEAST_NOISE, Blurred
from invenc.solvers.data_steps import DataSteps
from invenc.solvers.iterative import check_adjoint
from invenc.solvers.path import Path, contrast_of, power_of_ten
from invenc.solvers.rounds import Rounds, turned
from invenc.solvers.solution import Solution, measurement, non_negative
from invenc.solvers.tile import Tile

if TYPE_CHECKING:
    from invenc.models import Prior

Denoise = Callable[[Tensor, float], TensorLike]
AnyPrior: TypeAlias = "str | PathLike[str] | Prior | nn.Denoiser | Denoise"
_resolved = on_first_use("models.shipped_priors:denoiser_for")


def with_prior(
    op: Operator,
    y: TensorLike,
    prior: AnyPrior = "photographs",
    lam: float | Literal["auto"] = "auto",
    noise: float | None = None,
    rounds: int = ROUNDS,
) -> Solution:
    """Estimate x from y = Ax + noise with a *prior*: a denoiser that has learned what images look like.

    Each round first fits the data, by minimising ‖Ax − y‖² + ρ‖x − z‖², and then denoises that x to give the next z.
    From round to round the denoiser does less, and ρ grows. This is half-quadratic splitting. A *convex* ridge prior
    takes no rounds: the result is the minimum of `prior_energy`.

    A prior fills in what the measurement lost with what is usual in its training images. So it can invent detail.

    Args:
        op: The forward operator A, on (H, W) images.
        y: The measurement. Our priors take any scale, and restore each channel by itself. All share one λ.
        prior: "photographs", a small deep network; or "ridge", one tied layer, which is quicker. It may also be a
            `models.Prior`, its file, or the folder that `invenc train prior` wrote. Or give any `denoise(x, sigma)`,
            which takes images (N, C, H, W) and the standard deviation of their noise, and returns clean ones.
        lam: The prior's weight λ. More gives a smoother image. "auto" takes the variance of the noise. For a
            convex prior it takes less where the noise is weak, and more where it is strong.
        noise: The noise's standard deviation, for "auto". It is estimated from y if not given. Give it for a sharp,
            finely textured image, whose texture would be taken for noise.
        rounds: The number of rounds, K. More help where much was not measured, as in magnetic resonance imaging.

    Returns:
        The `Solution`. Its `parameter` is λ.

    Example:
        >>> from invenc import data, metrics, operators
        >>> x, op = data.photograph("camera", 64), operators.Mask.random((64, 64), keep=0.5)
        >>> y = operators.gaussian_noise(op(x), 0.01, generator=0)
        >>> metrics.psnr(with_prior(op, y).x, x) > 27
        True
    """
    data = _measured_image(op, y)
    if lam != "auto" and (isinstance(lam, str) or not 0 < lam < math.inf):
        raise ValueError(f'lam must be positive, or "auto", not {lam!r}.')
    if not hasattr(rounds, "__index__") or rounds < 1:
        raise ValueError(f"rounds must be a whole number, at least 1, not {rounds!r}.")
    noise, denoiser = None if noise is None else non_negative(noise, "noise"), _resolved(prior, data.device)
    with torch.no_grad():
        steps = _data_steps(op, data)
        contrast = contrast_of(steps.start)
        if isinstance(lam, str):
            signal = contrast * steps.gain
            lam = _automatic(denoiser, max(steps.noise() if noise is None else noise, LEAST_NOISE * signal), signal)
        return _solved(steps, denoiser, float(lam), rounds, contrast)


def prior_energy(op: Operator, y: TensorLike, x: TensorLike, prior: AnyPrior, lam: float) -> Tensor:
    """Compute the energy ‖Ax − y‖² + μ R(x), which `with_prior` minimises if the prior is a convex ridge.

    R is the ridge's regulariser, `nn.Ridge.energy`. Its σ and the weight μ follow from λ and the operator alone, as
    "Learned priors" in the manual states. So for one λ, the minima for any two measurements have
    ‖A(x₁ − x₂)‖ ≤ ‖y₁ − y₂‖.

    Args:
        op: The forward operator A.
        y: The measurement.
        x: Any estimate.
        prior: A ridge prior, in any form that `with_prior` takes.
        lam: The weight λ.

    Returns:
        One number, summed over any leading axes. It has a gradient with respect to x.
    """
    data = _measured_image(op, y)
    if not isinstance(ridge := _resolved(prior, data.device), nn.Ridge):
        raise ValueError("Only a ridge prior has an energy.")
    if not non_negative(lam, "lam"):
        raise ValueError("lam must be positive.")
    weight, sigma = convex_prior.terms(lam, DataSteps(op, data).gain)
    given = require_trailing(as_tensor(x), op.domain_shape, "x")
    return (op(given) - data).square().sum() + weight * ridge.energy(given, sigma).sum()


def _measured_image(op: Operator, y: TensorLike) -> Tensor:
    data = widened(measurement(op, y).detach())
    if len(op.domain_shape) != 2:
        raise ValueError(f"A prior is for operators on (H, W) images, not {op!r}.")
    return data


def _data_steps(op: Operator, y: Tensor) -> DataSteps:
    if not (steps := DataSteps(op, y)).is_split:
        check_adjoint(op, y)
    return steps


def _is_convex(denoiser: Any) -> bool:
    return isinstance(denoiser, nn.Ridge) and denoiser.convex


def _automatic(denoiser: Any, noise: float, signal: float) -> float:
    return convex_prior.automatic_weight(noise, signal) if _is_convex(denoiser) else noise**2


def _solved(steps: DataSteps, denoiser: Any, lam: float, rounds: int, contrast: float) -> Solution:
    if _is_convex(denoiser):
        return convex_prior.minimum(steps, denoiser, lam)
    run = Rounds(steps, lam, rounds, contrast)
    with stage("Learned prior", rounds) as counted:
        for index in counted(range(rounds)):
            give_way()
            x, sigma = run.fitted()
            ours = isinstance(denoiser, nn.Denoiser)
            run.take(turned(denoiser, x, sigma, index) if ours else _called(denoiser, x, sigma))
    return Solution(run.z, "prior", lam, steps.op, steps.y, rounds)


def _called(denoise: Denoise, x: Tensor, sigma: float) -> Tensor:
    """A user's denoiser gets a batch, in the type and on the device of its own weights."""
    like = next(denoise.parameters(), x) if isinstance(denoise, torch.nn.Module) else x
    batch = x.reshape(-1, *(x.shape[-3:] if x.ndim > 2 else (1, *x.shape))).to(like, copy=True)
    if (returned := denoise(batch, sigma)) is None:
        raise ValueError("denoise(x, sigma) returned nothing. It must return the denoised images.")
    if (found := as_tensor(returned)).shape != batch.shape:
        raise ValueError(f"denoise(x, sigma) gave shape {tuple(found.shape)}, but its x has {tuple(batch.shape)}.")
    return require_finite(found, "What denoise(x, sigma) returned").to(x).reshape(x.shape)


def settle(image: Blurred, settings: Any) -> Callable[[Tile], Solution]:
    """Take λ from the noise of a whole blurred image, and give the solver for its tiles."""
    denoiser, corner = _resolved(settings.prior, image.planes.device), image.tile((0, slice(64), slice(64)))
    signal = image.contrast * DataSteps(corner.op, corner.y, corner).gain
    lam = settings.lam or _automatic(denoiser, image.assumed_noise, signal)

    @torch.no_grad()
    def solve(tile: Tile) -> Solution:
        return _solved(DataSteps(tile.op, tile.y, tile), denoiser, lam, settings.rounds, tile.contrast)

    return solve


class PriorPath(Path):
    """Each point costs a whole solve, so the curve has few, and they lie round the automatic weight."""

    def rescale(self) -> None:
        unit = power_of_ten(float(self.y.abs().max())) ** 2
        self.span = unit * self.span[0], unit * self.span[1]

    def _points(self) -> list[float]:
        middle = min(max(DataSteps(self.op, self.y).noise() ** 2, 16 * self.span[0]), self.span[1] / 16)
        return np.geomspace(middle / 16, middle * 16, 7).tolist()
