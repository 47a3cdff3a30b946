"""What to tell a student about a rule's choice of λ, K or the steps: how it scored, and why if it did badly.

The choice is set beside the best value on the curve, which only the truth reveals. Each cause has a test on those two
solutions, and is named only if it passes. If none does, the remark gives the scores alone.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from invenc.config.base import is_whole, range_of
from invenc.config.parts.methods import Method, Rule
from invenc.solvers import Solution
from invenc.workflows.inversion import Sweep, Trial
from invenc.workflows.study import Study

RULE_NAMES: dict[Rule, str] = {"gcv": "GCV", "lcurve": "L-curve", "discrepancy": "Discrepancy"}
TOLERATED_LOSS = 1.0
"""A choice may fall so many decibels short of the best, and still be a good one."""
VISIBLE_LOSS = 0.2
"""Scores that differ by fewer decibels than this are taken as equal."""
FLAWLESS = 60.0
"""Above so many decibels, the error is under a quarter of an 8-bit grey level."""


class Remark(NamedTuple):
    text: str
    failed: bool
    """Whether the rule chose badly. Otherwise the remark only explains what happened."""


def how_solved(method: Method, solution: Solution) -> str:
    """Such as "Tikhonov, λ = 0.02"."""
    words = method.label
    if method.parameter and not math.isnan(solution.parameter):
        words += f", {method.symbol or method.parameter} = {solution.parameter:,g}"
    return words if solution.status == "solved" else f"{words}; stopped at {solution.iterations} iterations"


def _on_slider(method: Method, value: float) -> float:
    field = method.slider[1]
    low, high = range_of(field)
    return min(max(round(value) if is_whole(field) else float(f"{value:.3g}"), low), high)


def slider_value(method: Method, sweep: Sweep, rule: Rule) -> float | None:
    """Where a rule puts the method's slider, or None if the solution is the same wherever that stands."""
    residuals, sizes = sweep.curve.residual_norms, sweep.curve.solution_norms
    if max(float(norms.max() - norms.min()) for norms in (residuals, sizes)) <= 1e-5 * float(sizes.max()):
        return None
    return _on_slider(method, sweep.chosen(rule))


@dataclass(frozen=True, eq=False)
class _Choice:
    """A rule's solution and the best one, with their indices on the curve, which runs to the least regularised."""

    study: Study
    sweep: Sweep
    index: int
    best_index: int
    chosen: Trial
    best: Trial

    @property
    def too_weak(self) -> bool:
        return self.index > self.best_index

    @property
    def at_the_end(self) -> bool:
        return self.index == len(self.sweep.psnr) - 1

    @property
    def loss(self) -> float:
        return min(self.best.psnr, FLAWLESS) - min(self.chosen.psnr, FLAWLESS)

    @property
    def noise_norm(self) -> float:
        return self.study.noise * math.sqrt(self.sweep.curve.measurements)

    def error_in_y(self, trial: Trial) -> float:
        return float((self.study.operator(trial.solution.x) - self.study.clean).norm())


def _growth(ratio: float) -> str:
    return "under 1%" if ratio < 1.01 else f"{ratio - 1:.0%}" if ratio < 2 else f"a factor of {ratio:.1f}"


def _fell_back(choice: _Choice, rule: Rule) -> str:
    """Why the rule found nothing to pick, if it did not."""
    curve, so = choice.sweep.curve, "so the rule falls back on the least regularisation that it tried."
    if not choice.at_the_end:
        return ""
    if curve.flat and rule != "discrepancy":
        return f"All the singular values that are not zero are equal, and single out no components as noise, {so}"
    if rule == "lcurve":
        return f"This curve has no clear corner, {so}"
    if rule == "discrepancy" and curve.residual_norms[-1] > choice.noise_norm:
        return f"No value brings the residual down to the noise, {so}"
    return ""


def _why_gcv(choice: _Choice) -> str:
    scores = choice.sweep.curve.gcv()
    if choice.error_in_y(choice.chosen) < choice.error_in_y(choice.best):
        return (
            "GCV aims at the least error in y, not in x, and its choice does predict y better. "
            "But y hardly shows the errors that lie along the small singular values."
        )
    if math.isinf(scores[choice.best_index]):
        return "The best value fits nearly every measurement, which leaves GCV no residual to judge it by."
    if choice.at_the_end or math.isinf(scores[choice.index + 1]):
        return "GCV's estimate of the error has no minimum here: it is least at the end of the range that it searches."
    freedom = choice.sweep.curve.freedom[: choice.index + 1]
    if freedom[-1] < 0.99 * freedom.max():
        return (
            "GCV needs the degrees of freedom, which are estimated here from one random probe. They should grow as "
            f"regularisation weakens, but the estimate falls from {freedom.max():,.0f} to {freedom[-1]:,.0f}."
        )
    if (ratio := float(scores[choice.best_index] / scores[choice.index])) < 1.05:
        return (
            f"GCV's minimum is flat: its estimate of the error differs by {_growth(ratio)} between the two, "
            "so it can hardly tell them apart."
        )
    return ""


def _why_corner(choice: _Choice) -> str:
    sizes = choice.chosen.penalty_norm, choice.best.penalty_norm
    if min(sizes) <= 0:
        return ""
    growth, harm = sizes[0] / sizes[1], 10 ** (choice.loss / 20)
    if choice.too_weak and 1 <= growth < math.sqrt(min(harm, 2)):
        return (
            "The corner comes late. The rule watches the solution's size, and noise spoils a picture before it adds "
            f"much to that: here the error has grown by {_growth(harm)}, but the size by only {_growth(growth)}."
        )
    if not choice.too_weak and growth < 1:
        return (
            "The corner comes early. The rule takes all growth past it for noise, but the picture goes on gaining "
            f"detail while the solution's size grows by {_growth(1 / growth)}."
        )
    return ""


def _why_discrepancy(choice: _Choice) -> str:
    share = choice.best.residual_norm / choice.noise_norm if choice.noise_norm else math.nan
    if not choice.too_weak and share < 1:
        return (
            "The rule stops as soon as the residual is as small as the noise. But fitting the detail means fitting "
            f"some noise too: the best solution's residual is only {share:.0%} of the noise."
        )
    if choice.too_weak and share > 1:
        return (
            "The rule insists on a residual as small as the noise, "
            f"but the best solution leaves one that is larger by {_growth(share)}."
        )
    return ""


CAUSES: dict[Rule, Callable[[_Choice], str]] = {"gcv": _why_gcv, "lcurve": _why_corner, "discrepancy": _why_discrepancy}


def _wrong_edges(choice: _Choice, crime: Sweep | None, rule: Rule) -> str:
    """The edges are to blame if most of the loss goes when they are as the solver assumes."""
    if crime is None or not choice.too_weak:
        return ""
    loss = min(float(crime.psnr.max()), FLAWLESS) - min(float(crime.psnr[crime.choices[rule]]), FLAWLESS)
    if loss > choice.loss / 2:
        return ""
    return (
        "The solver assumes the wrong edges, and the rule takes the error that this leaves in y for detail to be "
        f"fitted. With the right edges it would miss the best by only {loss:.1f} dB. Try “Solve for the border too”."
    )


def remark_on(
    study: Study, method: Method, settings: dict[str, Any], rule: Rule, crime: Callable[[], Study] | None = None
) -> Remark | None:
    """Judge a rule's choice. A good one that was made in the ordinary way gets no remark.

    Args:
        study: The measurement.
        method: A method that has a parameter.
        settings: Its other settings.
        rule: One of its rules.
        crime: If the solver assumes the wrong edges, this gives the same study with the edges that it assumes.
    """
    sweep, name = study.sweep(method.name, **settings), RULE_NAMES[rule]
    assert sweep is not None
    if (value := slider_value(method, sweep, rule)) is None:
        same = "the residual and the solution's size are the same for every value, so the slider stays where it is"
        return Remark(f"{name} has nothing to choose: {same}.", False)
    best_index = int(sweep.psnr.argmax())
    best_value = _on_slider(method, float(sweep.curve.parameters[best_index]))
    # A curve may be computed roughly. These are the solutions that the slider gives.
    chosen, best = (study.trial(method.name, **settings | {method.parameter: each}) for each in (value, best_value))
    choice = _Choice(study, sweep, sweep.choices[rule], best_index, chosen, best)
    symbol, given = method.symbol or method.parameter, min(study.psnr_input, FLAWLESS)
    scored = f"{name} chose {symbol} = {value:,g}, which scores {_decibels(chosen.psnr)}"
    if chosen.solution.status != "solved":
        scored += f" (the solver stopped unfinished, at {chosen.solution.iterations} iterations)"
    below_input = chosen.psnr < given - VISIBLE_LOSS
    if choice.loss > TOLERATED_LOSS or (below_input and best.psnr > given):
        cause = _wrong_edges(choice, _sweep_of(crime, method, settings), rule) or _fell_back(choice, rule)
        against = f"the measurement has {_decibels(study.psnr_input)}, and the best, {symbol} = {best_value:,g}, gives"
        return Remark(f"{scored}; {against} {_decibels(best.psnr)}. {cause or CAUSES[rule](choice)}".strip(), True)
    if below_input:
        return Remark(
            f"{scored}, below the measurement's {_decibels(study.psnr_input)}. The rule is not to blame: no value on "
            f"this method's curve beats the measurement, and the best gives {_decibels(max(best.psnr, chosen.psnr))}.",
            False,
        )
    if cause := _fell_back(choice, rule):
        return Remark(f"{cause} Here that does little harm: {scored}.", False)
    return None


def _sweep_of(make: Callable[[], Study] | None, method: Method, settings: dict[str, Any]) -> Sweep | None:
    return None if make is None or (study := make()).why_unfit(method.name) else study.sweep(method.name, **settings)


def _decibels(psnr: float) -> str:
    return f"{psnr:.2f} dB" if psnr < 200 else "over 200 dB"
