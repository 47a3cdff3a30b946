"""One simulated measurement of one image, with everything that regularising it can show."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from invenc import metrics, operators, solvers
from invenc.config import ProblemConfig
from invenc.operators.build import kernel_of
from invenc.problems import measure
from invenc.problems.baselines import enlarged
from invenc.solvers.iterative import damped_least_squares
from invenc.solvers.parameter_choice import RULES, Curve, Rule
from invenc.solvers.path import tikhonov_path, variation_path
from invenc.solvers.penalties import Penalty, penalty_norm, variation_norm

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
    x: Tensor
    """The part of the solution that lies under the truth."""
    psnr: float
    residual_norm: float
    penalty_norm: float
    factors: Tensor | None
    """Filter factors, in the order of the singular values, if the method has any."""
    noise_left: float | None
    """The standard deviation that the noise gives a pixel of the solution."""


class Study:
    """Measures `scene` as the config says, and restores it by any method and parameter.

    With real edges only the middle of the scene is measured, and that is `truth`. The solver then keeps to its
    assumed boundary, unless `unobserved` has it solve for the rim of the scene too.
    """

    def __init__(
        self,
        config: ProblemConfig,
        scene: Tensor,
        penalty: Penalty = "gradient",
        lams: tuple[float, float] = (1e-10, 100),
        unobserved: bool = False,
    ) -> None:
        self.truth, self.penalty, self._lams = scene, penalty, lams
        camera = operators.Blur(kernel_of(config.operator), scene.shape[-2:], "valid") if config.real_edges else None
        if camera is not None:
            self.truth = camera.observed(scene)
        self._whole = camera if unobserved else None
        self.operator = self._whole or operators.from_config(config.operator, self.truth.shape[-2:])
        _, self.y, clean = measure(config, camera or self.operator, scene, 0)
        self.noise = config.noise * (float(clean.clamp(min=0).mean()) ** 0.5 if config.noise_kind == "poisson" else 1)
        self.psnr_input = metrics.psnr(enlarged(self.y, self.truth.shape[-2:]), self.truth)
        self.condition = self.operator.condition_number()
        direct = self._whole is None and self.operator.has_singular_system
        self.spectral = solvers.spectral(self.operator, self.y) if direct else None
        self._direct = self.spectral if self.spectral is not None and self.spectral.supports(penalty) else None

    def _observed(self, x: Tensor) -> Tensor:
        return x if self._whole is None else self._whole.observed(x)

    def _sweep(self, curve: Curve, solutions: Sequence[Tensor] = ()) -> Sweep:
        errors = (
            torch.stack([(self._observed(x) - self.truth).norm() for x in solutions]) if solutions else curve.errors
        )
        assert errors is not None
        psnr = -10 * torch.log10(errors.double().square().clamp(min=1e-12) / self.truth.numel())
        return Sweep(curve, psnr, {rule: curve.choose(rule, self.noise) for rule in RULES})

    @cached_property
    def _path(self) -> tuple[Curve, list[Tensor]]:
        lams = torch.logspace(1.5, -5, 14, dtype=torch.float64)
        return tikhonov_path(self.operator, self.y, lams, self.penalty, steps=ITERATIONS // 2)

    @cached_property
    def variation(self) -> Sweep:
        return self._sweep(*variation_path(self.operator, self.y, torch.logspace(0, -5, 11, dtype=torch.float64)))

    @cached_property
    def tikhonov(self) -> Sweep:
        if self._direct is None:
            return self._sweep(*self._path)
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

    def with_variation(self, lam: float) -> Trial:
        return self._trial(solvers.total_variation(self.operator, self.y, lam, steps=2 * ITERATIONS), None, None)

    def _trial(self, solution: solvers.Solution, penalty: Penalty | None, factors: Tensor | None) -> Trial:
        noise_left = None
        if self.spectral is not None and factors is not None:
            noise_left = self.spectral.variance(factors, self.noise) ** 0.5
        op, x = self.operator, self._observed(solution.x)
        size = variation_norm(op, solution.x) if penalty is None else penalty_norm(op, solution.x, penalty)
        return Trial(solution, x, metrics.psnr(x, self.truth), solution.residual_norm, size, factors, noise_left)
