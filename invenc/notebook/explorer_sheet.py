"""The explorer's controls and figures."""

import math
from functools import partial
from typing import TYPE_CHECKING, Any

import panel as pn
from bokeh.events import Tap

from invenc.app.server.screens import Draw, Screen
from invenc.app.widgets.cards import Card, cards
from invenc.app.widgets.controls import FINE, log_stops, number_label
from invenc.app.widgets.field import Field
from invenc.app.widgets.layout import Tiles, action, bar, column, decibels, words
from invenc.config.base import is_whole, names_of
from invenc.config.parts.methods import METHODS, Method, Rule
from invenc.notebook.explorer_pictures import Pictures
from invenc.notebook.live import Sheet
from invenc.plots.base import BLUE
from invenc.plots.before_after import SingularVectorPlot, vector_title
from invenc.plots.signals import SignalPlot
from invenc.plots.spectra import FilterPlot, GcvPlot, LCurvePlot, PicardPlot, QualityPlot, SingularValuePlot
from invenc.workflows.inversion import Sweep, Trial
from invenc.workflows.rule_remarks import RULE_NAMES, how_solved

if TYPE_CHECKING:
    from invenc.notebook.explorer import Choice, Explorer

HEIGHT = "250px"
NO_FACTORS = "With these settings, the method does not scale each singular component by a factor of its own."
NO_PARAMETER = "This method has no parameter to follow."
NO_SYSTEM = (
    "This operator is too large for a dense singular value decomposition, and states no structure that gives one."
)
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
    def __init__(self, explorer: "Explorer", screen: Screen) -> None:
        super().__init__(screen)
        self._explorer = explorer
        self._inversion = inversion = explorer._inversion
        self._tiles, self._pictures = Tiles(), Pictures(inversion)
        self._l_curve, self._gcv = LCurvePlot(), GcvPlot()
        self._quality = None if inversion.truth is None else QualityPlot()
        self._sweep_cards = [Card(plot, HEIGHT) for plot in (self._l_curve, self._gcv, self._quality) if plot]
        images = len(self._pictures.plots) > 2
        first = cards(
            170 if images else 275, *(Card(plot, 0.92 if images else HEIGHT) for plot in self._pictures.plots)
        )
        spectral = self._spectral_cards() if inversion.spectral else []
        rest = [] if spectral else [words(NO_SYSTEM)]
        self.lay_out(self._bar(), self._tiles, first, cards(320, *spectral, *self._sweep_cards), *rest)
        self.follow()

    def _spectral_cards(self) -> list[Card]:
        spectral = self._inversion.spectral
        assert spectral is not None
        self._values, self._factors, picard = SingularValuePlot(), FilterPlot(), PicardPlot()
        picard.update(spectral.system.values, *spectral.picard(), self._inversion.noise or 0)
        self._values.figure.on_event(Tap, lambda event: self._pick_vector(round(event.x)))
        caption = "The pattern that A scales by ςᵢ. Small values usually belong to patterns that change quickly."
        signal = len(self._inversion.operator.domain_shape) != 2
        self._vector = (
            SignalPlot("Singular vector", caption, {"vᵢ": {"color": BLUE}}) if signal else SingularVectorPlot()
        )
        self._factor_card, vector = Card(self._factors, HEIGHT), Card(self._vector, HEIGHT)
        self._index = Field(self._pick_vector, kind="slider", label="Vector i", css_classes=["explore-vector"])
        vector.view.insert(1, self._index)
        return [Card(self._values, HEIGHT), vector, self._factor_card, Card(picard, HEIGHT)]

    def _bar(self) -> Any:
        self._method = Field(self._explorer.set, kind="list", label="Method", css_classes=["explore-method"])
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
        hint = "Set the sliders by a rule" + " (discrepancy needs noise=)" * (self._inversion.noise is None)
        rules = column(words(hint, "11.5px"), pn.Row(*self._buttons.values(), margin=(0, 3, 4, 3)))
        lists, sliders = ([each for each in self._fields.values() if each.kind == kind] for kind in ("list", "slider"))
        row = pn.Row(*sliders, sizing_mode="stretch_width", margin=0)
        return bar("165px minmax(0, 1fr) 280px", column(self._method, *lists), row, rules)

    def _shown(self, choice: "Choice") -> list[Method]:
        return [each for each in choice.method.shown_with if not self._inversion.why_unfit(each.name)]

    def _edited(self, method: Method, name: str, value: Any) -> None:
        self._explorer.set(method.name, **{name: value})

    def _follow_rule(self, rule: Rule, _: Any) -> None:
        choice = self._explorer._choice
        shown = (method for method in self._shown(choice) if method.parameter and rule in method.rules)
        changes = {method: choice.settings.get(method, {}) | {method.parameter: rule} for method in shown}
        self._explorer._choose(choice._replace(settings=choice.settings | changes))

    def _pick_vector(self, index: int) -> None:
        assert self._inversion.spectral is not None
        count = len(self._inversion.spectral.system.values)
        self._explorer._choose(self._explorer._choice._replace(vector=min(max(1, index), count)))

    def follow(self) -> None:
        """The controls' values have changed."""
        self._refresher.abandon(only_if_slow=True)
        self._refresher.request()

    def prepare(self) -> Draw:
        inversion, choice = self._inversion, self._explorer._choice
        arguments = {method: self._explorer._arguments(choice, method) for method in self._shown(choice)}
        spans = {method: inversion.span(method.name, **each) for method, each in arguments.items()}
        method, own = choice.method, arguments[choice.method]
        trial, sweep = inversion.trial(method.name, **own), inversion.sweep(method.name, **own)
        parts, refusals = self._pictures.parts(trial.x), [inversion.why_unfit(name) for name in METHODS]
        figures = self._figures(method, trial)

        def draw() -> None:
            if choice is self._explorer._choice:  # Otherwise a slider that is being dragged would jump back.
                self._method.display(
                    {name: each.label for name, each in METHODS.items()}, method.name, refusals=refusals
                )
                self._draw_controls(choice, arguments, spans)
            self._tiles.rows = figures
            self._pictures.update(*parts)
            self._draw_sweep(choice, trial, sweep, own.get(method.parameter, math.nan))
            self._draw_spectrum(choice, trial, arguments.get(METHODS["tsvd"], {}).get("rank", math.nan))

        return draw

    def _draw_controls(self, choice: "Choice", arguments: dict[Method, Any], spans: dict[Method, Any]) -> None:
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
                widget.display(names, arguments[method].get(name, field.default), visible=True)

    def _draw_sweep(self, choice: "Choice", trial: Trial, sweep: Sweep | None, value: float) -> None:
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

    def _draw_spectrum(self, choice: "Choice", trial: Trial, rank: float) -> None:
        if (spectral := self._inversion.spectral) is None:
            return
        system, index = spectral.system, choice.vector
        self._factor_card.withdraw(NO_FACTORS if trial.factors is None else "")
        if trial.factors is not None:
            self._factors.update(trial.factors)
        self._values.update(system.values, min(rank, spectral.rank), index)
        if choice is self._explorer._choice:
            self._index.display(_options(1, len(system.values), index, whole=True), index)
        if isinstance(self._vector, SingularVectorPlot):
            self._vector.update(system, index)
        else:
            self._vector.update(system.right_vector(index - 1))
            self._vector.figure.title.text = vector_title(system, index)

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
