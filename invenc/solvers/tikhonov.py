"""Tikhonov regularisation, by the fastest route that the operator allows."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from invenc._tensors import TensorLike
from invenc.config.parts.methods import Rule
from invenc.operators import Operator
from invenc.solvers.admm import Terms, admm
from invenc.solvers.blurred import Blurred
from invenc.solvers.iterative import check_adjoint, damped_least_squares
from invenc.solvers.parameter_choice import Curve, weight_grid
from invenc.solvers.path import Observed, Path, power_of_ten, random_signs
from invenc.solvers.penalties import Penalty, penalty_norm
from invenc.solvers.periodic import filter_parameter
from invenc.solvers.solution import Solution, measurement
from invenc.solvers.spectral_filters import Spectral, spectral
from invenc.solvers.tile import Tile

SLIDER_STEPS = 60
TILE_STEPS, TILE_TOLERANCE = 1000, 4e-4


def tikhonov(
    op: Operator, y: TensorLike, lam: float | Rule = "gcv", penalty: Penalty = "identity", noise: float | None = None
) -> Solution:
    """Find the x that minimises ‖Ax − y‖² + λ‖Lx‖².

    The penalty keeps x small or smooth, so that noise is not amplified. The solution takes one transform where the
    operator's singular vectors diagonalise the penalty, and conjugate gradients elsewhere.

    Args:
        op: The forward operator A.
        y: The measurement. Leading axes, such as channels, share one λ.
        lam: The weight λ, or the rule that chooses it: "gcv" (generalised cross-validation), "lcurve" or
            "discrepancy". For photographs, "gcv" with the gradient penalty is the safest.
        penalty: L: "identity" holds down the values of x, and "gradient" the differences between neighbours.
        noise: The noise's standard deviation. Only the rule "discrepancy" needs it.

    Returns:
        The `Solution`, with λ as its `parameter`.

    Example:
        >>> from invenc.operators import Matrix
        >>> tikhonov(Matrix([[2.0]]), [3.0], lam=2.0).x.tolist()
        [1.0]
    """
    if op.has_singular_system and (transformed := spectral(op, y)).supports(penalty):
        return transformed.tikhonov(lam, penalty, noise)
    data, start = measurement(op, y), None
    check_adjoint(op, data)
    if isinstance(lam, str):
        curve, solutions = iterated_curve(op, data, weight_grid(op.norm(), 33, (2, -6)), penalty)
        best = curve.choose(lam, noise)
        lam, start = float(curve.parameters[best]), solutions[best]
    return damped_least_squares(op, data, lam, penalty, start)


def pseudo_inverse(op: Operator, y: TensorLike) -> Solution:
    """Find the smallest x that minimises ‖Ax − y‖². Nothing holds the noise down, so it shows why one regularises.

    Args:
        op: The forward operator A. Singular values below the rounding of y count as zero.
        y: The measurement.

    Returns:
        The `Solution`.
    """
    if op.has_singular_system:
        return spectral(op, y).pseudo_inverse()
    return replace(tikhonov(op, y, 0.0), method="pseudo-inverse")


def iterated_curve(
    op: Operator, y: Tensor, lams: Tensor, penalty: Penalty, steps: int = 200
) -> tuple[Curve, list[Tensor]]:
    """Solve for each descending λ from the solution before, in at most `steps` iterations.

    GCV's trace is Hutchinson's estimate, from random signs that are solved along with `y`.
    """
    images = y.reshape(-1, *op.range_shape)
    probes = max(1, min(32, 4096 // images[0].numel()))
    signs = random_signs((probes, *op.range_shape), y)
    data = torch.cat([images, signs])
    rows, solutions, both = [], [], None
    for lam in lams.tolist():
        both = damped_least_squares(op, data, lam, penalty, both, steps, tolerance=1e-4 * min(lam, 1) ** 0.5).x
        fitted = op(both)
        solutions.append(x := both[:-probes].reshape(y.shape[: y.ndim - len(op.range_shape)] + op.domain_shape))
        freedom = float((fitted[-probes:] * signs).sum()) * len(images) / probes
        rows.append([float((fitted[:-probes] - images).norm()), penalty_norm(op, x, penalty), freedom])
    residuals, norms, freedoms = torch.tensor(rows, dtype=torch.float64).T
    return Curve(lams, residuals, norms, freedoms, y.numel()), solutions


class TikhonovPath(Path):
    """One product for each λ where the penalty is diagonal. Elsewhere, each solution starts from a neighbour's."""

    settings: Any
    _unit = 1.0
    """The λ that counts as 1: about ‖A‖²."""

    def rescale(self) -> None:
        self._unit = power_of_ten(self.op.norm() ** 2)
        self.span = 1e-5 * self._unit, 30 * self._unit
        if self._direct is not None:  # Well below the least ς², λ changes nothing more.
            least = float(self._direct.system.values[max(self._direct.rank - 1, 0)])
            self.span = min(power_of_ten(least**2) / 100, 1e-6 * self._unit), 100 * self._unit

    @cached_property
    def _direct(self) -> Spectral | None:
        return self.spectral if self.spectral and self.spectral.supports(self.settings.penalty) else None

    def _iterated(self, lams: Tensor) -> tuple[Curve, list[Tensor]]:
        return iterated_curve(self.op, self.y, lams, self.settings.penalty, SLIDER_STEPS // 2)

    @cached_property
    def _stops(self) -> tuple[Curve, list[Tensor]]:
        return self._iterated(self._unit * torch.logspace(1.5, -5, 14, dtype=torch.float64))

    def solved(self, value: float | None, y: Tensor | None = None) -> Solution:
        if value is None or y is None or self._direct is not None:
            return super().solved(value, y)
        return damped_least_squares(self.op, y, value, self.settings.penalty, steps=300)

    def quickly(self, value: float) -> Solution:
        if self._direct is not None:
            return self._direct.tikhonov(value, self.settings.penalty)
        curve, solutions = self._stops
        nearest, tolerance = (
            solutions[int((curve.parameters / value).log().abs().argmin())],
            1e-4 * min(value / self._unit, 1) ** 0.5,
        )
        return damped_least_squares(self.op, self.y, value, self.settings.penalty, nearest, SLIDER_STEPS, tolerance)

    def factors(self, value: float) -> Tensor | None:
        return None if self._direct is None else self._direct.tikhonov_factors(value, self.settings.penalty)

    def size(self, x: Tensor) -> float:
        return penalty_norm(self.op, x, self.settings.penalty)

    def curve(self, truth: Tensor, observed: Observed) -> Curve:
        if self._direct is None:
            return _with_errors(*self._stops, truth, observed)
        low, high = torch.tensor(self.span, dtype=torch.float64).log10()
        lams = torch.logspace(high, low, 121, dtype=torch.float64)
        return self._direct.tikhonov_curve(lams, self.settings.penalty, truth)

    def tuning_curve(self, truth: Tensor) -> Curve:
        if self._direct is None:
            return _with_errors(*self._iterated(weight_grid(self.op.norm(), 11, (0.5, -4.5))), truth, lambda x: x)
        return self._direct.tikhonov_curve(weight_grid(self.op.norm(), 73), self.settings.penalty, truth)


def _with_errors(curve: Curve, solutions: list[Tensor], truth: Tensor, observed: Observed) -> Curve:
    return replace(curve, errors=torch.stack([(observed(x) - truth).norm() for x in solutions]))


def settle(image: Blurred, settings: Any) -> Callable[[Tile], Solution]:
    """Choose λ from the middle of a blurred image, and give the solver for its tiles.

    Under a long shake, conjugate gradients need many hundreds of steps to find the unseen border, and ADMM about 100.
    """
    lam = settings.lam or filter_parameter(image, settings.penalty, 2048)
    data_weight = min(0.3 * math.sqrt(lam), 1)
    terms = Terms(data_weight, lam, lambda _: 0.5)
    terms = terms if settings.penalty == "gradient" else Terms(data_weight, 0.0, lambda _: 0.0, ridge=lam)

    def solve(tile: Tile) -> Solution:
        splitting, tolerance = tile.splitting(weighted=False), TILE_TOLERANCE * tile.contrast
        x, taken, status = admm(splitting, terms, TILE_STEPS, tolerance, watched=tile.op.observed)
        return Solution(x, "tikhonov", lam, tile.op, tile.y, taken, status)

    return solve
