"""The explorer's controls and figures."""

import math
from functools import partial
from typing import Any

import panel as pn

from invenc.app.server.screens import Draw, Screen
from invenc.app.state.exploration import Choice, Exploration
from invenc.app.widgets.cards import Card, cards
from invenc.app.widgets.controls import FINE, log_stops, number_label
from invenc.app.widgets.field import Field
from invenc.app.widgets.layout import Tiles, action, bar, column, decibels, words
from invenc.app.widgets.sheet import Sheet
from invenc.app.widgets.spectrum_cards import SpectrumCards
from invenc.config.base import is_whole, names_of
from invenc.config.parts.methods import METHODS, Method, Rule
from invenc.plots.pictures import Pictures
from invenc.plots.spectra import FilterPlot, GcvPlot, LCurvePlot, QualityPlot
from invenc.workflows.inversion import Sweep, Trial
from invenc.workflows.rule_remarks import RULE_NAMES, how_solved

HEIGHT = "250px"
NO_FACTORS = "With these settings, the method does not scale each singular component by a factor of its own."
NO_PARAMETER = "This method has no parameter to follow."
NO_SYSTEM = (
    "This operator is too large for a dense singular value decomposition, and states no structure that gives one."
)
MORE_PENALTIES: dict[Any, str] = {"second-difference": "Second difference"}
SWOLLEN = 2
PAST_CORNER = (
    "{} chose a solution {:.3g} times as large as that at the L-curve's corner, so it may be mostly noise. "
    "A rule can fail: compare the others."
)
FELL_BACK = "{} found nothing to single out, and took the end of the slider's range. Judge this result by eye."


def _options(low: float, high: float, value: float, whole: bool) -> dict[Any, str]:
    """A slider's stops, which include its present value."""
    if whole:
        stops: Any = range(int(low), int(high) + 1) if high <= 256 else map(round, log_stops(low, high, FINE))
    else:
        stops = log_stops(low, high) if low > 0 else (low + (high - low) * step / 100 for step in range(101))
    return {stop: number_label("", stop) for stop in sorted({*stops, value})}


def _doubt(sweep: Sweep, rule: Rule) -> str:
    """Why a rule's choice may be poor, as far as that shows without the truth."""
    ends, sizes, chosen = (0, len(sweep.psnr) - 1), sweep.curve.solution_norms, sweep.choices[rule]
    if chosen in ends:
        return FELL_BACK.format(RULE_NAMES[rule])
    corner = sweep.choices.get("lcurve", 0)
    swollen = corner not in ends and sizes[chosen] > SWOLLEN * sizes[corner] > 0
    return PAST_CORNER.format(RULE_NAMES[rule], float(sizes[chosen] / sizes[corner])) if swollen else ""


class ExplorerSheet(Sheet):
    def __init__(self, state: Exploration, screen: Screen) -> None:
        super().__init__(screen)
        self._state, self._inversion = state, (inversion := state.inversion)
        self._tiles, self._pictures = Tiles(), Pictures(inversion)
        self._l_curve, self._gcv = LCurvePlot(), GcvPlot()
        self._quality = None if inversion.truth is None else QualityPlot()
        self._sweep_cards = [Card(plot, HEIGHT) for plot in (self._l_curve, self._gcv, self._quality) if plot]
        images = len(self._pictures.plots) > 2
        first = cards(
            170 if images else 275, *(Card(plot, 0.92 if images else HEIGHT) for plot in self._pictures.plots)
        )
        self._spectrum, self._factors = SpectrumCards(screen, self._pick_vector, HEIGHT), FilterPlot()
        self._factor_card, spectrum = Card(self._factors, HEIGHT), self._spectrum
        self._index = Field(self._pick_vector, kind="slider", label="Vector i", css_classes=["explore-vector"])
        if inversion.spectral:
            spectrum.vector.view.insert(1, self._index)
        whole = [self._factor_card, spectrum.picard] if inversion.spectral else []
        rest = cards(320, spectrum.values, spectrum.vector, *whole, *self._sweep_cards)
        self.lay_out(self._bar(), self._tiles, first, rest)
        state.displays.append(self)
        self.follow()

    def close(self) -> None:
        self._spectrum.close()
        super().close()

    def _bar(self) -> Any:
        self._method = Field(self._state.set, kind="list", label="Method", css_classes=["explore-method"])
        self._fields: dict[tuple[Method, str], Field] = {}
        for method in METHODS.values():
            declared = method.settings.model_fields if method.settings else {}
            listed = {name: field for name, field in declared.items() if names_of(field)}
            for name, field in (({method.parameter: method.slider[1]} if method.parameter else {}) | listed).items():
                self._fields[method, name] = Field(
                    partial(self._edited, method, name),
                    kind="slider" if name == method.parameter else "list",
                    label=field.title or name,
                    about=field.description or "",
                    css_classes=[f"explore-{method.name}-{name}"],
                    visible=False,
                )
        self._buttons = {
            rule: action(name, partial(self._follow_rule, rule), margin=(0, 3), sizing_mode=None)
            for rule, name in RULE_NAMES.items()
        }
        hint = "Set the sliders by a rule" + " (discrepancy needs the noise)" * (self._inversion.noise is None)
        rules = column(words(hint, "11.5px"), pn.Row(*self._buttons.values(), margin=(0, 3, 4, 3)))
        lists, sliders = ([each for each in self._fields.values() if each.kind == kind] for kind in ("list", "slider"))
        row = pn.Row(*sliders, sizing_mode="stretch_width", margin=0)
        return bar("165px minmax(0, 1fr) 280px", column(self._method, *lists), row, rules)

    def _shown(self, choice: Choice) -> list[Method]:
        return [each for each in choice.method.shown_with if not self._inversion.why_unfit(each.name)]

    def _edited(self, method: Method, name: str, value: Any) -> None:
        self._state.set(method.name, **{name: value})

    def _follow_rule(self, rule: Rule, _: Any) -> None:
        choice = self._state.choice
        shown = (method for method in self._shown(choice) if method.parameter and rule in method.rules)
        changes = {method: choice.settings.get(method, {}) | {method.parameter: rule} for method in shown}
        self._state.choose(choice._replace(settings=choice.settings | changes))

    def _pick_vector(self, index: int) -> None:
        self._state.choose(self._state.choice._replace(vector=index))

    def follow(self) -> None:
        """The controls' values have changed."""
        self._refresher.abandon(only_if_slow=True)
        self._refresher.request()

    def prepare(self) -> Draw:
        inversion, choice = self._inversion, self._state.choice
        arguments = {method: self._state.arguments(choice, method) for method in self._shown(choice)}
        spans = {method: inversion.span(method.name, **each) for method, each in arguments.items()}
        method, own = choice.method, arguments[choice.method]
        trial, sweep = inversion.trial(method.name, **own), inversion.sweep(method.name, **own)
        parts, refusals = self._pictures.parts(trial.x), [inversion.why_unfit(name) for name in METHODS]
        figures = self._figures(method, trial)

        def draw() -> None:
            if choice is self._state.choice:  # Otherwise a slider that is being dragged would jump back.
                self._method.display(
                    {name: each.label for name, each in METHODS.items()}, method.name, refusals=refusals
                )
                self._draw_controls(choice, arguments, spans)
            self._tiles.rows = figures
            self._pictures.update(*parts)
            self._draw_sweep(choice, trial, sweep, own.get(method.parameter, math.nan))
            self._draw_spectrum(choice, trial, arguments.get(METHODS["tsvd"], {}).get("rank", math.nan))

        return draw

    def _draw_controls(self, choice: Choice, arguments: dict[Method, Any], spans: dict[Method, Any]) -> None:
        for (method, name), widget in self._fields.items():
            if method not in arguments or (name != method.parameter and method is not choice.method):
                widget.visible = False
            elif name == method.parameter:
                value = arguments[method][name]
                options, (low, high) = widget.offered, spans[method]
                if value not in options:  # A rule's value stays a stop until the next, so that a drag is steady.
                    options = _options(low, high, value, is_whole(method.slider[1]))
                widget.display(options, value, visible=True)
            else:
                assert method.settings is not None
                field = method.settings.model_fields[name]
                names = {value: label.split(",")[0] for value, label in names_of(field).items()}
                if name in method.takes and not method.learned:
                    names |= MORE_PENALTIES | ({self._state.penalty: "Your L"} if self._state.penalty else {})
                value = arguments[method].get(name, field.default)
                widget.display(names | {value: names.get(value, "Your own")}, value, visible=True)

    def _draw_sweep(self, choice: Choice, trial: Trial, sweep: Sweep | None, value: float) -> None:
        method, rule = choice.method, choice.parameter_of(choice.method)
        for each, button in self._buttons.items():
            button.disabled = sweep is None or each not in sweep.choices
        for card in self._sweep_cards:
            card.withdraw("" if sweep else NO_PARAMETER)
        self.report(_doubt(sweep, rule) if sweep is not None and rule in sweep.choices else "", stale=False)
        if sweep is not None:
            name = method.slider[1].title or method.parameter
            self._l_curve.update(sweep, trial.residual_norm, trial.penalty_norm)
            self._gcv.update(sweep, name, value)
            if self._quality is not None:
                self._quality.update(sweep, name, value, trial.psnr, self._inversion.psnr_input)

    def _draw_spectrum(self, choice: Choice, trial: Trial, rank: float) -> None:
        spectral = self._inversion.spectral
        self._spectrum.show(self._inversion, NO_SYSTEM, min(rank, spectral.rank if spectral else 0), choice.vector)
        self._factor_card.withdraw(NO_FACTORS if trial.factors is None else "")
        if trial.factors is not None:
            self._factors.update(trial.factors)
        if spectral is not None and choice is self._state.choice:
            index = min(choice.vector, last := max(1, spectral.rank))
            self._index.display(_options(1, last, index, whole=True), index)

    def _figures(self, method: Method, trial: Trial) -> list[tuple[str, str, str]]:
        inversion, used = self._inversion, how_solved(method, trial.solution)
        noise = "" if inversion.noise is None else f"the noise has {inversion.noise * inversion.y.numel() ** 0.5:.3g}"
        condition = inversion.operator.condition_number()
        bound = "" if inversion.spectral else "≥ "
        tiles = [
            (
                "Residual ‖Ax̂ − y‖",
                f"{trial.residual_norm:.3g}",
                noise if inversion.truth is not None else noise or used,
            ),
            ("Solution size", f"{trial.penalty_norm:.3g}", "as the method measures it"),
            ("Condition number", "singular" if math.isinf(condition) else f"{bound}{condition:.3g}", "of the operator"),
        ]
        if inversion.truth is None:
            return tiles
        error = float((trial.x - inversion.truth).norm() / inversion.truth.norm())
        scores = [("Reconstruction", decibels(trial.psnr), used), ("Relative error", f"{error:.3g}", "‖x̂ − x‖ / ‖x‖")]
        return [*scores, *tiles]
