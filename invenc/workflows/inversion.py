"""One measurement under one operator, and what each method makes of it along its parameter."""

import math
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial
from typing import Any

import torch
from torch import Tensor

from invenc import metrics, solvers
from invenc._devices import choose_device, memory_explained, moved
from invenc.config import Config
from invenc.config.parts.methods import METHODS, Method, Rule
from invenc.operators import Operator, SingularSystem
from invenc.solvers.methods import method_named, why_unfit
from invenc.solvers.parameter_choice import Curve
from invenc.solvers.path import Path
from invenc.solvers.solution import measurement

QUICK_SEARCH = 2**17
"""The most unknowns times rounds that are spent on the leading singular values."""
DEVICE_UNKNOWNS = 64**2
"""For fewer, a GPU would spend its time launching operations. The figure is an estimate, not a measurement."""
_explained = memory_explained("Choose a smaller image, or try again when more is free.")


@dataclass(frozen=True, eq=False)
class Sweep:
    """A method along its parameter, with the PSNR at each point and the index that each rule picks."""

    curve: Curve
    psnr: Tensor
    choices: dict[Rule, int]

    def chosen(self, rule: Rule) -> float:
        """The parameter that a rule picks."""
        return float(self.curve.parameters[self.choices[rule]])


@dataclass(frozen=True, eq=False)
class Trial:
    """One method at one value of its parameter.

    Attributes:
        solution: What the solver gave.
        x: The part of the solution that lies under the truth.
        psnr: Its peak signal-to-noise ratio, in decibels.
        residual_norm: ‖Ax − y‖.
        penalty_norm: The size of the solution, as the method measures it.
        factors: The filter factors, in the order of the singular values, if the method has any.
        noise_left: The standard deviation that the noise gives a pixel of the solution, if it has factors.
    """

    solution: solvers.Solution
    x: Tensor
    psnr: float
    residual_norm: float
    penalty_norm: float
    factors: Tensor | None
    noise_left: float | None


class Inversion:
    """Restores a given measurement by any method, quickly enough to follow a slider.

    Args:
        operator: The forward operator.
        y: The measurement. It gets a leading axis if it has none, and so does `truth`.
        truth: The true x. Without it, every PSNR is NaN.
        noise: The noise's standard deviation. Without it, the discrepancy principle chooses nothing.
        device: Where the iterative methods run, on 4,096 unknowns or more: "cpu", "cuda", "cuda:N" or "auto". The
            results come back to the device of y. By default all work is done there.

    Attributes:
        peak: The value that the peak signal-to-noise ratio (PSNR) takes for white.
        spectral: y in the operator's singular basis, or None if there is none.
    """

    truth: Any
    noise: Any

    def __init__(
        self,
        operator: Operator,
        y: Tensor,
        truth: Tensor | None = None,
        noise: float | None = None,
        device: str | None = None,
    ) -> None:
        self._device = None if device is None else choose_device(device)
        y = measurement(operator, y)
        single = y.ndim == len(operator.range_shape)
        self.operator, self.y, self.noise = operator, y[None] if single else y, noise
        self.truth = truth[None] if single and truth is not None else truth
        self.peak = self._peak()
        self.spectral = solvers.spectral(operator, self.y) if self._is_direct() else None
        self._path, self._sweep = lru_cache(8)(self._new_path), lru_cache(8)(self._new_sweep)
        self._why_unfit = cache(partial(why_unfit, op=operator))

    def _peak(self) -> float:
        largest = 1.0 if self.truth is None else float(self.truth.abs().max())
        return 1.0 if 0.1 < largest <= 1 else largest or 1.0

    @cached_property
    def psnr_input(self) -> float:
        """The PSNR of the measurement's back-projection, in decibels."""
        return self._psnr(self._observed(self.operator.back_project(self.y)))

    def _is_direct(self) -> bool:
        return self.operator.has_singular_system

    def _observed(self, x: Tensor) -> Tensor:
        return x

    def _set_span(self, path: Path) -> None:
        path.rescale()

    def _psnr(self, x: Tensor) -> float:
        return math.nan if self.truth is None else metrics.psnr(x, self.truth, self.peak)

    def leading_system(self) -> SingularSystem:
        """Return the operator's `leading_system`, from a search that takes a few seconds at most."""
        return self.operator.leading_system(
            rounds=max(1, min(20, QUICK_SEARCH // math.prod(self.operator.domain_shape)))
        )

    def why_unfit(self, method: str) -> str:
        """Say why a method cannot be used on this measurement.

        Args:
            method: One of `solvers.methods()`.

        Returns:
            The reason, or an empty string if it can.
        """
        if (part := METHODS[method]).needs_singular_system and self.spectral is None:
            return f"{part.label} needs singular values."
        return self._why_unfit(part)

    def _new_path(self, method: Method, settings: Config) -> Path:
        if reason := self.why_unfit(method.name):
            raise ValueError(reason)
        # A filter takes one transform, and a plugin's method may know no GPU.
        at_home = (method.is_filter and self.spectral is not None) or not method.built_in
        if at_home or self._device in (None, self.y.device) or math.prod(self.operator.domain_shape) < DEVICE_UNKNOWNS:
            path = method.path(method, settings, self.operator, self.y, self.spectral)
        else:
            path = method.path(method, settings, self.operator, self.y.to(self._device), None)
        self._set_span(path)
        return path

    def _path_and_value(self, method: str, settings: dict[str, Any]) -> tuple[Path, Any]:
        """One path serves every value of the parameter."""
        part, chosen = method_named(method, {})
        value = settings.pop(part.parameter, getattr(chosen, part.parameter, None))
        return self._path(*method_named(method, settings)), value

    def _new_sweep(self, path: Path) -> Sweep:
        truth = torch.zeros_like(self.operator.adjoint(self.y)) if self.truth is None else self.truth
        curve = moved(path.curve(truth.to(path.y.device), self._observed), self.y.device)
        assert curve.errors is not None
        psnr = -10 * torch.log10((curve.errors.double() / self.peak).square().clamp(min=1e-12) / truth.numel())
        rules = (rule for rule in path.method.rules if rule != "discrepancy" or self.noise is not None)
        choices = {rule: curve.choose(rule, self.noise) for rule in rules}
        return Sweep(curve, psnr * math.nan if self.truth is None else psnr, choices)

    @_explained
    def solved(self, method: str, **settings: Any) -> solvers.Solution:
        """Return a method's `Solution` to its full accuracy. Its parameter may lie outside the usual range.

        Args:
            method: One of `solvers.methods()`.
            **settings: Its settings, such as `lam`, `rank` or `steps`.
        """
        path, value = self._path_and_value(method, settings)
        return moved(path.solved(value), self.y.device)

    def span(self, method: str, **settings: Any) -> tuple[float, float]:
        """Return the least and the largest value that are worth trying for a method's parameter.

        Args:
            method: One of `solvers.methods()`.
            **settings: Its other settings, such as `penalty`.
        """
        return self._path_and_value(method, settings)[0].span

    @_explained
    def sweep(self, method: str, **settings: Any) -> Sweep | None:
        """Follow a method along its parameter.

        Args:
            method: One of `solvers.methods()`.
            **settings: Its other settings, such as `penalty`.

        Returns:
            Its `curve`, the `psnr` at each point, and `chosen(rule)`, the parameter that a rule picks. It is None
            if the method has no parameter.
        """
        path, _ = self._path_and_value(method, settings)
        return self._sweep(path) if path.method.parameter else None

    @_explained
    def trial(self, method: str, **settings: Any) -> Trial:
        """Restore the measurement. Iterative solvers stop sooner than in `solvers.solve`, so as to follow a slider.

        Args:
            method: One of `solvers.methods()`.
            **settings: Its settings, such as `lam`, `rank` or `steps`.

        Returns:
            The estimate `x`, its `psnr`, the `solution`, and the filter `factors` if the method has any.
        """
        path, value = self._path_and_value(method, settings)
        solution = moved(path.solved(None) if value is None else path.quickly(value), self.y.device)
        value = solution.parameter if value is None else value
        x, factors = self._observed(solution.x), path.factors(value)
        variance = None if factors is None or self.noise is None else path.variance(value, factors, self.noise)
        noise_left = variance and variance**0.5
        return Trial(solution, x, self._psnr(x), solution.residual_norm, path.size(solution.x), factors, noise_left)


def suited(inversion: Inversion, method: Method) -> dict[str, Any]:
    """The settings under which a method takes one product for each value of its parameter, where it has such."""
    mixes = inversion.spectral is not None and not inversion.spectral.supports("gradient")
    return {"penalty": "identity"} if mixes and method is METHODS["tikhonov"] else {}
