"""Regularising the user's own measurement, live."""

import math
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, NamedTuple

from invenc._tensors import TensorLike, require_finite
from invenc.app.server.screens import Screen
from invenc.config import explain
from invenc.config.base import is_whole, range_of
from invenc.config.parts.methods import METHODS, Method
from invenc.notebook.channel import changing
from invenc.notebook.live import Display, Live
from invenc.operators import Operator
from invenc.solvers import Solution
from invenc.solvers.methods import method_named
from invenc.solvers.solution import non_negative
from invenc.views.arguments import as_operator, signal
from invenc.workflows.inversion import Inversion, suited


class Choice(NamedTuple):
    """Where the controls stand. `settings` are by method, and a parameter may be the name of a rule."""

    method: Method
    settings: dict[Method, dict[str, Any]]
    vector: int

    def parameter_of(self, method: Method) -> Any:
        """A number or a rule. Until the user chooses, it is cross-validation for a filter, and else None."""
        unset = "gcv" if method.is_filter and "gcv" in method.rules else None
        return self.settings.get(method, {}).get(method.parameter, unset)


class Explorer(Live):
    """A measurement with sliders, as `explore` makes it. It is a Panel object, and has `servable()`.

    Its attributes follow the sliders, so the next cell can go on from where you left them.

    Args:
        op: The operator, or a matrix.
        y: The measurement.
        x: The true solution, if you know it.
        noise: The noise's standard deviation, if you know it.

    Attributes:
        name: The name that Panel gives each of its objects.
    """

    def __init__(
        self, op: Operator | TensorLike, y: TensorLike, x: TensorLike | None = None, noise: float | None = None
    ) -> None:
        super().__init__()
        operator, truth = as_operator(op), None
        data = signal(y, operator.range_shape)
        if x is not None:
            truth = require_finite(signal(x, operator.domain_shape), "x").to(data)
            if truth.shape != (wanted := operator.adjoint(data).shape):
                raise ValueError(
                    f"x has shape {tuple(truth.shape)}, but this y comes from one of shape {tuple(wanted)}."
                )
            noise = float((data - operator(truth)).square().mean().sqrt()) if noise is None else noise
        inversion = Inversion(operator, data, truth, None if noise is None else non_negative(noise, "noise"))
        self._inversion, self._single = inversion, data.ndim == len(operator.range_shape)
        count = len(inversion.spectral.system.values) if inversion.spectral else 1
        self._choice = Choice(METHODS["tikhonov"], {}, round(count**0.3))
        self._displays: list[Any] = []

    @property
    def method(self) -> str:
        """The chosen method's name."""
        return self._choice.method.name

    @property
    def settings(self) -> dict[str, Any]:
        """That method's settings, such as `{"lam": 0.02, "penalty": "gradient"}`."""
        return self._arguments(self._choice, self._choice.method)

    @property
    def solution(self) -> Solution:
        """The result at these settings, whose `x` is the estimate. An iterative method runs on to its full accuracy."""
        choice = self._choice
        found = self._inversion.solved(choice.method.name, **self._arguments(choice, choice.method))
        return replace(found, x=found.x[0], y=found.y[0]) if self._single else found

    def set(self, method: str | None = None, **settings: Any) -> None:
        """Move the controls from Python.

        Args:
            method: One of `solvers.methods()`. By default the present one stays.
            **settings: Its settings. `lam`, `rank` or `steps` is a number, or a rule: "gcv", "lcurve" or "discrepancy".
        """
        part = self._choice.method if method is None else METHODS[method]
        if reason := self._inversion.why_unfit(part.name):
            raise ValueError(reason)
        try:
            method_named(part.name, {name: value for name, value in settings.items() if name != part.parameter})
        except ValueError as error:
            raise ValueError(f"For {part.label}: {explain(error)}") from error
        if part.parameter in settings:
            self._require_usable(part, settings[part.parameter])
        with changing():
            own = self._choice.settings.get(part, {}) | settings
            self._choose(self._choice._replace(method=part, settings=self._choice.settings | {part: own}))

    def _require_usable(self, method: Method, value: Any) -> None:
        if value == "discrepancy" and self._inversion.noise is None:
            raise ValueError("The discrepancy principle needs noise=σ, the noise's standard deviation, or the true x.")
        whole, low = is_whole(method.slider[1]), range_of(method.slider[1])[0]
        number = isinstance(value, Real) and math.isfinite(value) and float(value) >= min(low, 1e-300)
        if value not in method.rules and not (number and (not whole or isinstance(value, Integral))):
            kind = "a positive whole number" if whole else "a positive number"
            raise ValueError(f"{method.parameter} must be {kind} or one of {method.rules}, not {value!r}.")

    def _choose(self, choice: Choice) -> None:
        self._choice, self._displays = choice, [each for each in self._displays if not each.closed]
        for display in self._displays:
            display.follow()

    def _arguments(self, choice: Choice, method: Method) -> dict[str, Any]:
        """A method's settings, with a number for its parameter. Finding that may be slow."""
        inversion, name = self._inversion, method.parameter
        settings = suited(inversion, method) | choice.settings.get(method, {})
        if not name:
            return settings
        field, value = method.slider[1], choice.parameter_of(method)
        settings.pop(name, None)
        low, high = inversion.span(method.name, **settings)
        if value is None:  # Its default moves with its range.
            value = field.default * (low / range_of(field)[0] if low else 1)
        elif isinstance(value, str):
            sweep = inversion.sweep(method.name, **settings)
            assert sweep is not None
            value = min(max(sweep.chosen(value), low), high)  # type: ignore[arg-type]
        else:
            return settings | {name: min(value, high) if method.truncates else value}
        return settings | {name: round(value) if is_whole(field) else float(f"{value:.3g}")}

    def _display(self, screen: Screen, earlier: Any) -> Display:
        from invenc.notebook.explorer_sheet import ExplorerSheet

        self._displays.append(sheet := ExplorerSheet(self, screen))
        return sheet

    def __repr__(self) -> str:
        return f"Explorer({self._inversion.operator!r}, {self.method!r})"


def explore(
    op: Operator | TensorLike,
    y: TensorLike,
    x: TensorLike | None = None,
    noise: float | None = None,
    method: str = "tikhonov",
    **settings: Any,
) -> Explorer:
    """Solve y = Ax + noise with sliders: choose a method, move λ or K, or let a rule set them.

    It shows the estimate, the singular values and vectors, the filter factors, the Picard plot, the L-curve and
    cross-validation. The sliders' ranges follow the size of your operator and data. It is also `invenc.explore`.

    Args:
        op: Any operator, or a matrix. x may be a signal or an image. Of a volume, the middle slice is drawn.
        y: The measurement. Leading axes share one parameter. Three are drawn as colours, and else the first is drawn.
        x: The true solution, if you know it. Without it the scores are left out. The peak signal-to-noise ratio (PSNR)
            takes 1 for white if the largest value of x is from 0.1 to 1, and else that value.
        noise: The noise's standard deviation, for the discrepancy principle. With x, it is by default that of y − Ax.
        method: The method to begin with: one of `solvers.methods()`.
        **settings: Its settings to begin with, such as `lam=0.1`. By default, cross-validation chooses λ and K.

    Returns:
        The `Explorer`. Make it a cell's last value to show it.

    Example:
        >>> from invenc.operators import gaussian_noise, shaw
        >>> op, x, y = shaw(32)
        >>> live = explore(op, gaussian_noise(y, 0.01, generator=0), x, method="tsvd", rank=6)
        >>> live.settings, live.solution.x.shape
        ({'rank': 6}, torch.Size([32]))
    """
    explorer = Explorer(op, y, x, noise)
    explorer.set(method, **settings)
    return explorer
