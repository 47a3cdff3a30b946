"""One simulated measurement of one image, with everything that regularising it can show."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from invenc import metrics, operators, solvers
from invenc.config import ProblemConfig
from invenc.problems import measure
from invenc.problems.baselines import enlarged
from invenc.solvers.choice import RULES, Curve, Rule
from invenc.solvers.iterative import damped_least_squares
from invenc.solvers.path import tikhonov_path
from invenc.solvers.penalties import Penalty, penalty_norm

ITERATIONS = 60


@dataclass(frozen=True, eq=False)
class Sweep:
    """A method along its parameter, with the PSNR at each point and the index that each rule picks."""

    curve: Curve
    psnr: Tensor
    choices: dict[Rule, int]

    def chosen(self, rule: Rule) -> float:
        return float(self.curve.parameters[self.choices[rule]])


@dataclass(frozen=True, eq=False)
class Trial:
    solution: solvers.Solution
    psnr: float
    residual_norm: float
    penalty_norm: float
    factors: Tensor | None
    """Filter factors, in the order of the singular values, if the method has any."""
    noise_left: float | None
    """The standard deviation that the noise gives a pixel of the solution."""


class Study:
    def __init__(self, config: ProblemConfig, truth: Tensor, penalty: Penalty, lams: tuple[float, float]) -> None:
        self.truth, self.penalty, self._lams = truth, penalty, lams
        self.operator = operators.from_config(config.operator, truth.shape[-2:])
        _, self.y, clean = measure(config, self.operator, truth, 0)
        self.noise = config.noise * (float(clean.clamp(min=0).mean()) ** 0.5 if config.noise_kind == "poisson" else 1)
        self.psnr_input = metrics.psnr(enlarged(self.y, self.operator.domain_shape), truth)
        self.condition = self.operator.condition_number()
        self.spectral = solvers.spectral(self.operator, self.y) if self.operator.has_singular_system else None
        self._direct = self.spectral if self.spectral is not None and self.spectral.supports(penalty) else None

    def _sweep(self, curve: Curve) -> Sweep:
        assert curve.errors is not None
        psnr = -10 * torch.log10(curve.errors.square().clamp(min=1e-12) / self.truth.numel())
        return Sweep(curve, psnr, {rule: curve.choose(rule, self.noise) for rule in RULES})

    @cached_property
    def _path(self) -> tuple[Curve, list[Tensor]]:
        lams = torch.logspace(1.5, -5, 14, dtype=torch.float64)
        return tikhonov_path(self.operator, self.y, lams, self.penalty, self.truth, ITERATIONS // 2)

    @cached_property
    def tikhonov(self) -> Sweep:
        if self._direct is None:
            return self._sweep(self._path[0])
        low, high = torch.tensor(self._lams).log10()
        lams = torch.logspace(high, low, 121, dtype=torch.float64)
        return self._sweep(self._direct.tikhonov_curve(lams, self.penalty, self.truth))

    @cached_property
    def tsvd(self) -> Sweep | None:
        return None if self.spectral is None else self._sweep(self.spectral.tsvd_curve(self.truth))

    def with_weight(self, lam: float) -> Trial:
        if self._direct is not None:
            solution = self._direct.tikhonov(lam, self.penalty)
            return self._trial(solution, self.penalty, self._direct.tikhonov_factors(lam, self.penalty))
        curve, solutions = self._path
        nearest = solutions[int((curve.parameters / lam).log().abs().argmin())]
        solution = damped_least_squares(
            self.operator, self.y, lam, self.penalty, nearest, ITERATIONS, 1e-4 * min(lam, 1) ** 0.5
        )
        return self._trial(solution, self.penalty, None)

    def with_rank(self, rank: int) -> Trial:
        assert self.spectral is not None
        return self._trial(self.spectral.tsvd(rank), "identity", self.spectral.tsvd_factors(rank))

    def _trial(self, solution: solvers.Solution, penalty: Penalty, factors: Tensor | None) -> Trial:
        noise_left = None
        if self.spectral is not None and factors is not None:
            noise_left = self.spectral.variance(factors, self.noise) ** 0.5
        size = penalty_norm(self.operator, solution.x, penalty)
        return Trial(solution, metrics.psnr(solution.x, self.truth), solution.residual_norm, size, factors, noise_left)
