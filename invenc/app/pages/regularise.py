"""Regularise: classical inverses of one measured photograph."""

import math
from functools import lru_cache, partial
from typing import Any

import panel as pn
from bokeh.events import Tap

from invenc.app.pages.base import Page
from invenc.app.server.refresh import Draw
from invenc.app.state import datasets
from invenc.app.state.settings import FIELDS
from invenc.app.widgets import sidebar
from invenc.app.widgets.controls import Control
from invenc.app.widgets.layout import Card, Tiles, action, bar, cards, column, decibels, words
from invenc.config import ProblemConfig
from invenc.config.dashboard import DashboardConfig, RegulariseConfig
from invenc.config.parts.methods import Rule
from invenc.plots.before_after import Comparison, SingularVectorPlot
from invenc.plots.spectra import (
    RULE_NAMES,
    FilterPlot,
    LCurvePlot,
    PicardPlot,
    QualityPlot,
    SingularValuePlot,
)
from invenc.solvers.penalties import Penalty
from invenc.workflows import scripts
from invenc.workflows.study import Study, Sweep, Trial

LAMS = FIELDS["regularise.lam"].metadata[0].ge, FIELDS["regularise.lam"].metadata[1].le
NO_SYSTEM = (
    "No fast transform diagonalises this blur with this boundary, so the solver iterates instead. "
    "Assume a circular boundary to see its singular values."
)
NO_SQUARE_SYSTEM = (
    "With the border unknown too, no fast transform diagonalises the blur, so the solver iterates instead."
)
NO_FACTORS = "The gradient penalty mixes this operator's singular vectors. Choose the identity penalty, or TSVD."
NOT_LINEAR = "Total variation is not linear, so it has none: what it keeps depends on the image."
PARAMETERS = {"tikhonov": "Tikhonov weight λ", "tsvd": "TSVD rank K", "tv": "Total variation weight λ"}


@lru_cache(maxsize=6)
def _study(problem: ProblemConfig, photo: str, size: int, penalty: Penalty, unobserved: bool) -> Study:
    return Study(problem, datasets.example(problem.data[0], photo, size), penalty, LAMS, unobserved)


def _study_for(config: DashboardConfig) -> tuple[Study, RegulariseConfig]:
    """The study, and the settings with Tikhonov standing in where there can be no TSVD."""
    chosen = config.regularise
    study = _study(config.problem, chosen.photo, chosen.size, chosen.penalty, chosen.unobserved)
    return study, chosen.replace(method="tikhonov") if chosen.method == "tsvd" and study.tsvd is None else chosen


class RegularisePage(Page):
    controls = staticmethod(sidebar.regularise_controls)

    def layout(self) -> list[Any]:
        self._study: Study | None = None
        self._variation: Sweep | None = None
        self._tiles, self._images = Tiles(), Comparison()
        self._values, self._factors, self._vector = SingularValuePlot(), FilterPlot(), SingularVectorPlot()
        self._picard, self._l_curve, self._quality = PicardPlot(), LCurvePlot(), QualityPlot()
        self._values.figure.on_event(Tap, self._pick_vector)
        self._spectral_cards = [Card(plot) for plot in (self._values, self._vector, self._picard)]
        self._factor_card = Card(self._factors)
        values, vector, picard = self._spectral_cards
        return [
            self._bar(),
            self._tiles,
            cards(200, *(Card(plot, 1.0) for plot in self._images.plots)),
            cards(275, values, self._factor_card, Card(self._quality)),
            cards(275, vector, picard, Card(self._l_curve)),
        ]

    def _bar(self) -> pn.Column:
        def no_rank() -> str:
            return "It needs singular values." if self._study and self._study.spectral is None else ""

        def full_rank() -> float:
            return self._study.spectral.rank if self._study and self._study.spectral else math.inf

        def no_method(config: DashboardConfig, _: str) -> str:
            return no_rank() if config.regularise.method == "tsvd" else ""

        def weight(path: str, method: str) -> Control:
            def other() -> str:
                return "" if (self.settings["regularise.method"] == "tv") == (method == "tv") else "Another method's."

            return Control(self.settings, path, also={"regularise.method": method}, why_unused=other, hide_unused=True)

        method = Control(self.settings, "regularise.method", why_impossible=no_method)
        lam = column(weight("regularise.lam", "tikhonov").widget, weight("regularise.tv_lam", "tv").widget)
        rank = Control(
            self.settings,
            "regularise.rank",
            highest=full_rank,
            why_unused=no_rank,
            also={"regularise.method": "tsvd"},
        )
        self._depend_on_study = method, rank
        buttons = [
            action(name, partial(self._follow_rule, rule), margin=(0, 3), sizing_mode=None)
            for rule, name in RULE_NAMES.items()
        ]
        rules = column(words("Set λ and K by"), pn.Row(*buttons, margin=(0, 3, 4, 3)))
        return bar("150px 1fr 1fr 262px", method.widget, lam, rank.widget, rules)

    def _follow_rule(self, rule: Rule, _: Any) -> None:
        if (study := self._study) is not None:
            changes = {"regularise.lam": float(f"{study.tikhonov.chosen(rule):.3g}")}
            if study.tsvd is not None:
                changes["regularise.rank"] = max(1, int(study.tsvd.chosen(rule)))
            if self._variation is not None:
                changes["regularise.tv_lam"] = float(f"{self._variation.chosen(rule):.3g}")
            self.settings.update(changes)

    def _pick_vector(self, event: Any) -> None:
        if self._study is not None and self._study.spectral is not None:
            count = len(self._study.spectral.system.values)
            self.settings.update({"regularise.vector": min(max(1, round(event.x)), count)})

    def prepare(self, config: DashboardConfig) -> Draw:
        study, chosen = _study_for(config)
        _ = study.tikhonov, study.tsvd  # Computed here, so that drawing and the rule buttons only read them.
        if chosen.method == "tv":
            trial, sweep = study.with_variation(chosen.tv_lam), study.variation
        elif chosen.method == "tsvd" and study.tsvd is not None:
            trial, sweep = study.with_rank(chosen.rank), study.tsvd
        else:
            trial, sweep = study.with_weight(chosen.lam), study.tikhonov
        return partial(self._draw, chosen, study, trial, sweep)

    def script(self, config: DashboardConfig) -> str:
        return scripts.regularisation(datasets.exported(config.problem), _study_for(config)[1])

    def _draw(self, chosen: RegulariseConfig, study: Study, trial: Trial, sweep: Sweep) -> None:
        self._variation = sweep if chosen.method == "tv" else None
        self.report("")
        no_system = NO_SQUARE_SYSTEM if chosen.unobserved and self.settings.config.problem.real_edges else NO_SYSTEM
        if study is not self._study:
            self._study = study
            for control in self._depend_on_study:
                control.sync()
            for card in self._spectral_cards:
                card.withdraw(no_system if study.spectral is None else "")
            if study.spectral is not None:
                self._picard.update(study.spectral.system.values, *study.spectral.picard(), study.noise)
        self._images.update(study.truth[0], study.y[0], trial.x[0], chosen.fourier)
        self._tiles.rows = _figures(study, trial)
        self._quality.update(sweep, PARAMETERS[chosen.method], trial.solution.parameter, trial.psnr, study.psnr_input)
        self._l_curve.update(sweep, trial.residual_norm, trial.penalty_norm)
        why_none = NOT_LINEAR if chosen.method == "tv" else NO_FACTORS if study.spectral else no_system
        self._factor_card.withdraw(why_none if trial.factors is None else "")
        if trial.factors is not None:
            self._factors.update(trial.factors)
        if study.spectral is not None:
            system = study.spectral.system
            index = min(chosen.vector, len(system.values))
            self._values.update(system.values, min(chosen.rank, study.spectral.rank), index)
            self._vector.update(system, index)


def _figures(study: Study, trial: Trial) -> list[tuple[str, str, str]]:
    solution = trial.solution
    names = {"tsvd": "TSVD, K = {:,}", "tikhonov": "Tikhonov, λ = {:g}", "total-variation": "Total variation, λ = {:g}"}
    method = names[solution.method].format(solution.parameter)
    if solution.status != "solved":
        method += f"; stopped at {solution.iterations} iterations"
    condition = f"{study.condition:,.0f}" if 1e3 <= study.condition < 1e7 else f"{study.condition:.3g}"
    condition = "singular" if math.isinf(study.condition) else condition if study.spectral else f"≥ {condition}"
    lost = " of the kept part" if study.y.numel() < study.truth.numel() else ""
    gain = trial.psnr - study.psnr_input
    return [
        ("Reconstruction", decibels(trial.psnr), method),
        ("Measurement", decibels(study.psnr_input), "PSNR with nothing done"),
        ("Gain", f"{gain:+.2f} dB" if math.isfinite(gain) else "–", "over the measurement"),
        (
            "Noise in the solution",
            "–" if trial.noise_left is None else f"{trial.noise_left:.3g}",
            "it needs filter factors" if trial.noise_left is None else f"s.d.; the data has {study.noise:.3g}",
        ),
        (
            f"Condition number{lost}",
            condition,
            f"sensitivity imbalance {study.operator.sensitivity_imbalance():+.3f}",
        ),
    ]
