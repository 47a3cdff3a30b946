"""Total variation, by the fastest route that the operator allows."""

import math
from collections.abc import Callable, Iterator
from functools import cache
from typing import Literal

import torch
from torch import Tensor

from invenc._tensors import TensorLike
from invenc.operators import Blur, Mask, Operator
from invenc.solvers.admm import Terms, admm
from invenc.solvers.iterative import check_adjoint
from invenc.solvers.noise import estimate_noise
from invenc.solvers.path import Path, contrast_of, least_by_octaves, power_of_ten
from invenc.solvers.penalties import variation_norm
from invenc.solvers.solution import Solution, count, measurement, non_negative
from invenc.solvers.splitting import split
from invenc.solvers.variation_steps import Variation
from invenc.solvers.variation_weight import predictive_weight

STEPS, TOLERANCE = 500, 2e-3


def automatic_weight(noise: float, contrast: float) -> float:
    """A power law in the noise's share of the contrast, fitted on blurred photographs of BSD68."""
    share = max(noise / contrast, 1e-3)
    return 0.9 * contrast * share**1.55


def total_variation(
    op: Operator,
    y: TensorLike,
    lam: float | Literal["auto"] = "auto",
    noise: float | None = None,
    positive: bool = False,
    steps: int = STEPS,
    tolerance: float = TOLERANCE,
    contrast: float | None = None,
) -> Solution:
    """Find the x that minimises ‖Ax − y‖² + λ Σ‖∇x‖, where the sum, the total variation, is over the pixels.

    This penalty prefers an x that is flat between sharp edges, so it keeps edges that Tikhonov's method softens.
    Each channel is solved by itself, by the alternating direction method of multipliers (ADMM).

    Args:
        op: The forward operator A, on signals or on (H, W) images.
        y: The measurement.
        lam: The weight λ, or "auto". Under a blur, "auto" is a formula in the noise. Under any other operator it
            tries about ten weights, and takes the one whose estimate would best predict a second measurement.
        noise: The noise's standard deviation, for "auto". It is estimated from y if not given. Give it for a sharp,
            finely textured image, whose texture would be taken for noise.
        positive: Keep x at or above 0.
        steps: The most steps to take.
        tolerance: It stops once a step moves x by less than this share of `contrast`, in root mean square.
        contrast: The standard deviation of x. It is estimated if not given.

    Returns:
        The `Solution`. Its `status` says whether the tolerance was met.

    Example:
        >>> from invenc import data, metrics, operators
        >>> x = data.photograph("camera", 64)
        >>> y = operators.gaussian_noise(x, 0.1, generator=0)
        >>> metrics.psnr(total_variation(operators.Identity((64, 64)), y, lam=0.1).x, x) > metrics.psnr(y, x) + 4
        True
    """
    data, steps, start = measurement(op, y), count(steps, "steps"), None
    if len(op.domain_shape) > 2:
        raise ValueError(f"Total variation is for operators on signals or on (H, W) images, not {op!r}.")
    if lam != "auto" and (isinstance(lam, str) or not 0 < lam < math.inf):
        raise ValueError(f'lam must be positive, or "auto", not {lam!r}.')
    noise = None if noise is None else non_negative(noise, "noise")
    if (splitting := split(op, data)) is None:
        check_adjoint(op, data)
    else:
        contrast = contrast or contrast_of(splitting.start().detach())
    variation = cache(lambda: Variation(op, data, positive, contrast))
    if isinstance(lam, str):
        if noise is None and (splitting is not None or isinstance(op, Blur)):  # Such a y is surely a picture.
            noise = estimate_noise(data.detach(), op.mask if isinstance(op, Mask) else None)
        if isinstance(op, Blur) and noise is not None:
            gain = _gain(op, data)
            lam = gain**2 * automatic_weight(noise / gain, contrast or variation().contrast)
        else:
            lam, start = predictive_weight(variation(), data.detach(), noise)
    if splitting is None or contrast is None:
        # The search is not differentiated, so the steps that are must begin from nothing.
        x, *_, taken, done = variation().solve(data, lam, steps, tolerance, None if data.requires_grad else start)
        return Solution(x, "total-variation", lam, op, data, taken, "solved" if done else "iteration limit")
    terms = variation_terms(lam, contrast, _gain(op, data), splitting.response is not None)
    x, taken, status = admm(splitting, terms, steps, tolerance * contrast, positive)
    return Solution(x, "total-variation", lam, op, data, taken, status)


def _gain(op: Operator, like: Tensor) -> float:
    return float(op(torch.ones(op.domain_shape).to(like)).abs().max()) or 1.0


class VariationPath(Path):
    """It stops early: a slider and a curve need only the picture, not its last digits."""

    @property
    def _patience(self) -> int:
        """A signal takes more steps than an image, but each costs far less."""
        return 4 if len(self.op.domain_shape) == 1 else 1

    def rescale(self) -> None:
        unit = power_of_ten(self.op.norm() * float(self.y.abs().max()))
        self.span = unit * self.span[0], unit * self.span[1]

    def quickly(self, value: float) -> Solution:
        return total_variation(self.op, self.y, value, steps=120 * self._patience)

    def _roughly(self, values: list[float], y: Tensor) -> Iterator[Tensor]:
        if split(self.op, y) is not None:
            yield from (total_variation(self.op, y, each, steps=30, contrast=contrast_of(self.y)).x for each in values)
            return
        variation, state = Variation(self.op, self.y), None
        for value in values:  # Each begins where the last ended.
            state = variation.solve(y, value, 30 * self._patience, TOLERANCE, state)
            yield state.x

    def tuned(self, truth: Tensor) -> tuple[float, float]:
        """The curve's points lie a factor of three apart, which would cost a baseline tenths of a decibel."""

        def error(lam: float) -> float:
            return float((self.quickly(lam).x - truth).norm())

        noise = float((self.op(truth) - self.y).square().mean().sqrt())
        best = least_by_octaves(error, max(noise * self.op.norm() / 4, self.span[0] / 10), (-6, 6))
        return error(best), best

    def size(self, x: Tensor) -> float:
        return variation_norm(self.op, x)


def soft_threshold(threshold: Tensor | float) -> Callable[[Tensor], Tensor]:
    """The share of each gradient that is lost when it is shortened by `threshold`."""

    def shrinkage(vectors: Tensor) -> Tensor:  # Unlike `hypot`, this has a gradient where an image is flat.
        down, across = vectors / threshold
        return down.square().addcmul_(across, across).clamp_(min=1).rsqrt()

    return shrinkage


def variation_terms(
    lam: float, contrast: float, gain: float = 1.0, convolved: bool = True, stiffness: Tensor | float = 1.0
) -> Terms:
    """The penalty λ Σ stiffness ‖∇x‖. The weights follow the scale, so a rescaled problem takes the same steps."""
    edge_weight, threshold = lam / (0.6 * contrast), 0.3 * contrast * stiffness
    data_weight = min(gain * math.sqrt(edge_weight), gain**2) / (gain**2 if convolved else 1)
    return Terms(data_weight, edge_weight, soft_threshold(threshold))
