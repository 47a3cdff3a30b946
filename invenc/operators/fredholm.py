"""Integral equations of the first kind, g(s) = ∫ K(s, t) f(t) dt, and three classic test problems."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from invenc._tensors import Shape, as_tensor
from invenc.config import limits
from invenc.operators.dense import Matrix, Separable


class Fredholm(Matrix):
    """The midpoint rule on `size` points of `interval`. `kernel(s, t)` takes tensors that broadcast."""

    def __init__(
        self, kernel: Callable[[Tensor, Tensor], Tensor], size: int, interval: tuple[float, float] = (0, 1)
    ) -> None:
        if size < 1 or not interval[0] < interval[1]:
            raise ValueError(f"Cannot place {size} points in the interval {interval}.")
        limits.require_dense(size, size)
        step = (interval[1] - interval[0]) / size
        self.points = interval[0] + step * (torch.arange(size, dtype=torch.float64) + 0.5)
        super().__init__(step * as_tensor(kernel(self.points[:, None], self.points[None])).expand(size, size))


class FredholmProblem(NamedTuple):
    """An operator, the true solution at its points, and the noise-free data."""

    operator: Fredholm
    x: Tensor
    y: Tensor


def _problem(operator: Fredholm, solution: Callable[[Tensor], Tensor]) -> FredholmProblem:
    x = solution(operator.points)
    return FredholmProblem(operator, x, operator(x))


def shaw(size: int) -> FredholmProblem:
    """Light through a slit (Shaw 1972): severely ill-posed. The solution is two Gaussian bumps."""

    def kernel(s: Tensor, t: Tensor) -> Tensor:
        return ((s.cos() + t.cos()) * torch.sinc(s.sin() + t.sin())) ** 2

    return _problem(
        Fredholm(kernel, size, (-math.pi / 2, math.pi / 2)),
        lambda t: 2 * torch.exp(-6 * (t - 0.8) ** 2) + torch.exp(-2 * (t + 0.5) ** 2),
    )


def phillips(size: int) -> FredholmProblem:
    """Convolution of a raised cosine with itself (Phillips 1962): moderately ill-posed."""

    def bump(t: Tensor) -> Tensor:
        return 1 + torch.cos(math.pi * t.clamp(-3, 3) / 3)

    return _problem(Fredholm(lambda s, t: bump(s - t), size, (-6, 6)), bump)


def deriv2(size: int) -> FredholmProblem:
    """The Green's function of the second derivative, with f(t) = t: mildly ill-posed."""
    return _problem(Fredholm(lambda s, t: torch.minimum(s, t) * (torch.maximum(s, t) - 1), size), torch.clone)


def along_rows(problem: Callable[[int], FredholmProblem], shape: Shape) -> Separable:
    """A test problem's operator on each row of an image, scaled to norm 1 like a blur."""
    row = problem(shape[1]).operator
    # deriv2's kernel is negative throughout; a measured intensity should not be.
    return Separable(torch.eye(shape[0]), row.matrix().abs() / row.norm())
