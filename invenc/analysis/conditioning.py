"""Relative condition numbers: by the Jacobian (CNJ), and by an adversarial search (CNA)."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from invenc._tensors import TensorLike
from invenc.analysis.intervals import Interval, bootstrap
from invenc.analysis.jacobians import extreme_gains
from invenc.analysis.maps import Linearised, Map, as_batch, chunk_size, each, evaluate, norms, require_count


class Condition(NamedTuple):
    """The relative condition number of a function f at each image x of a batch, as `cnj` and `cna` give it.

    It says how many times larger the relative change of the output is than that of the input. The identity scores 1.

    Attributes:
        values: The condition numbers, gain · ‖x‖ / ‖f(x)‖, (N,). They are NaN where f(x) = 0.
        gains: ‖change of the output‖ / ‖change of the input‖, (N,): what a Lipschitz bound limits.
        perturbation: The change of the input that has that gain, shaped like the batch. A shared one has a batch axis
            of 1.
        least_gains: From `cnj` only, the least gain that its search met at each image: an estimate from above of the
            Jacobian's smallest singular value.
    """

    values: Tensor
    gains: Tensor
    perturbation: Tensor
    least_gains: Tensor | None = None

    @property
    def mean(self) -> float:
        """The mean of `values`, without the images where f(x) = 0."""
        return float(self.values.double().nanmean())

    def interval(self, level: float = 0.95, seed: int = 0) -> Interval:
        """Estimate how far the mean can be trusted, by the bootstrap.

        Args:
            level: The interval's confidence level, between 0 and 1.
            seed: The seed of the resampling.

        Returns:
            The mean, with the ends of its interval.
        """
        return bootstrap(self.values[~self.values.isnan()], level, seed=seed)


def _condition(batch: Tensor, outputs: Tensor, gains: Tensor, perturbation: Tensor) -> Condition:
    sizes = norms(outputs)
    if not sizes.any():
        raise ValueError("The output is zero for every image, so a change relative to it has no meaning.")
    return Condition(torch.where(sizes > 0, gains * norms(batch) / sizes, math.nan), gains, perturbation)


def cnj(function: Map, images: TensorLike, steps: int = 30, seed: int = 0) -> Condition:
    """Compute the condition number by the Jacobian (CNJ), ‖J(x)‖₂ ‖x‖ / ‖f(x)‖, at each image x.

    It measures how much f can amplify a very small relative change of x. The Jacobian J is never formed: Lanczos's
    method approaches its norm from below, by products with it.

    Args:
        function: Any differentiable torch function from a batch to a batch that treats each image by itself, such as
            `model.inverse` or `lambda y: solvers.tikhonov(op, y, 0.01).x`.
        images: The batch of inputs x, (N, ...).
        steps: The most Lanczos steps.
        seed: The seed of the search's random start.

    Returns:
        The condition numbers, with the unit change of each image that is amplified most.

    Raises:
        ValueError: If f has no gradient, is not finite, or is zero at every image.

    Example:
        >>> round(cnj(lambda x: x**3, [[0.5, 0.5]]).mean, 4)
        3.0
    """
    batch = as_batch(images)
    require_count(steps, "steps")
    gains, vectors, least = extreme_gains(function, batch, steps, seed)
    return _condition(batch, evaluate(function, batch), gains, vectors)._replace(least_gains=least)


def _to_radius(changes: Tensor, radius: float, otherwise: Tensor) -> Tensor:
    sizes = each(norms(changes), changes)
    return torch.where(sizes > 0, changes / sizes * radius, otherwise)


def _squared_changes(function: Map, moved: Tensor, outputs: Tensor) -> tuple[Tensor, Tensor]:
    """‖f(x + δ) − f(x)‖² for each image, and half its gradient."""

    def part(inputs: Tensor, clean: Tensor) -> tuple[Tensor, Tensor]:
        at = Linearised(function, inputs)
        return norms(at.outputs - clean).square(), at.pull(at.outputs - clean)

    size = chunk_size(moved)
    squares, slopes = zip(*map(part, moved.split(size), outputs.split(size)), strict=True)
    return torch.cat(squares), torch.cat(slopes)


def _ascend(function: Map, batch: Tensor, outputs: Tensor, delta: Tensor, radius: float, steps: int) -> Tensor:
    """Projected gradient ascent with an unlimited step, which for a linear map is the power method."""

    def pooled(values: Tensor) -> Tensor:
        return values.sum(0, keepdim=True) if len(delta) == 1 else values

    ahead, behind = (pooled(norms(evaluate(function, batch + sign * delta) - outputs).square()) for sign in (1, -1))
    best = delta = torch.where(each(behind > ahead, delta), -delta, delta)
    record = torch.zeros_like(ahead)
    for _ in range(steps + 1):
        squares, slopes = map(pooled, _squared_changes(function, batch + delta, outputs))
        best, record = torch.where(each(squares > record, delta), delta, best), record.maximum(squares)
        delta = _to_radius(slopes, radius, delta)
    return best


def cna(
    function: Map,
    images: TensorLike,
    radius: float = 1.0,
    shared: bool = False,
    steps: int = 20,
    start: TensorLike | None = None,
    seed: int = 0,
) -> Condition:
    """Compute the adversarial condition number (CNA), (‖f(x + δ) − f(x)‖ / ‖f(x)‖) (‖x‖ / ‖δ‖), at each image x.

    δ is the most harmful change of norm `radius` that a search finds, so unlike `cnj` this sees beyond very small
    changes. Each step turns δ to its gradient, and the best δ seen is kept.

    Args:
        function: Any differentiable torch function from a batch to a batch that treats each image by itself, such as
            `model.inverse` or `lambda y: solvers.tikhonov(op, y, 0.01).x`.
        images: The batch of inputs x, (N, ...).
        radius: ‖δ‖.
        shared: Whether one δ serves all the images, as in Aasan's thesis. By default each has its own.
        steps: The number of steps. With 0, `start` is only scored, so a δ from training images can be tried on others.
        start: The δ to set out from: a batch of one, or one for each image. By default, the perturbation of `cnj`.
        seed: The seed of that `cnj`.

    Returns:
        The condition numbers, with δ as the perturbation.

    Raises:
        ValueError: If `radius` is lost in the images' rounding, or for the reasons that `cnj` has.

    Example:
        >>> round(cna(lambda x: 2 * x, [[3.0, 4.0]]).mean, 4)
        1.0
    """
    batch = as_batch(images)
    require_count(steps, "steps", least=0)
    if not 0 < radius < math.inf:
        raise ValueError(f"radius must be positive, not {radius}.")
    rounding = torch.finfo(batch.dtype).eps * float(norms(batch).max())
    if radius < 100 * rounding:
        raise ValueError(f"A radius of {radius:g} is lost in the rounding of these images. Raise it, or use float64.")
    changes = cnj(function, batch, seed=seed).perturbation if start is None else as_batch(start).to(batch)
    if changes.shape[1:] != batch.shape[1:] or len(changes) not in (1, len(batch)) or not norms(changes).all():
        raise ValueError(f"start must be one non-zero change, or one for each image of {tuple(batch.shape)}.")
    outputs = evaluate(function, batch)
    if shared:  # A singular vector's sign is arbitrary, and opposite ones would cancel.
        opposed = changes.flatten(1) @ changes[0].flatten() < 0
        changes = torch.where(each(opposed, changes), -changes, changes).sum(0, keepdim=True)
    else:
        changes = changes.expand_as(batch)
    delta = _to_radius(changes, radius, changes)
    if steps:
        delta = _ascend(function, batch, outputs, delta, radius, steps)
    moved = batch + delta
    return _condition(batch, outputs, norms(evaluate(function, moved) - outputs) / norms(moved - batch), delta)
