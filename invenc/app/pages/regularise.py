"""Regularise: classical inverses of one measured photograph."""

import math
from functools import lru_cache, partial
from typing import Any

import panel as pn
import panel_material_ui as pmui
from bokeh.events import Tap

from invenc import data
from invenc.app import sidebar
from invenc.app.controls import Control
from invenc.app.pages.base import Page
from invenc.app.parts import Card, Tiles, bar, cards, column, decibels, words
from invenc.app.refresh import Draw
from invenc.app.settings import FIELDS
from invenc.config import ProblemConfig
from invenc.config.dashboard import DashboardConfig, RegulariseConfig
from invenc.plots.comparison import Comparison, SingularVectorPlot
from invenc.plots.spectra import (
    RULE_NAMES,
    FilterPlot,
    LCurvePlot,
    PicardPlot,
    QualityPlot,
    SingularValuePlot,
)
from invenc.solvers.choice import Rule
from invenc.solvers.penalties import Penalty
from invenc.workflows.study import Study, Trial

LAMS = FIELDS["regularise.lam"].metadata[0].ge, FIELDS["regularise.lam"].metadata[1].le
NO_SYSTEM = (
    "No fast transform diagonalises this blur with a reflective boundary, so Tikhonov iterates instead. "
    "Choose a circular boundary to see its singular values."
)
NO_FACTORS = "The gradient penalty mixes this operator's singular vectors. Choose the identity penalty, or TSVD."


@lru_cache(maxsize=6)
def _study(problem: ProblemConfig, photo: str, size: int, penalty: Penalty) -> Study:
    truth = data.digit_sheet() if problem.data == ("digits",) else data.photograph(photo, size)
    return Study(problem, truth, penalty, LAMS)


class RegularisePage(Page):
    controls = staticmethod(sidebar.regularise_controls)

    def layout(self) -> list[Any]:
        self._study: Study | None = None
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
            cards(230, *(Card(plot, 1.0) for plot in self._images.plots)),
            cards(300, values, self._factor_card, Card(self._quality)),
            cards(300, vector, picard, Card(self._l_curve)),
        ]

    def _bar(self) -> pn.Column:
        def no_rank() -> str:
            return "It needs singular values." if self._study and self._study.spectral is None else ""

        def full_rank() -> float:
            return self._study.spectral.rank if self._study and self._study.spectral else math.inf

        method = Control(self.settings, "regularise.method", shown=lambda: "tikhonov", why_unused=no_rank)
        lam = Control(self.settings, "regularise.lam", also={"regularise.method": "tikhonov"})
        rank = Control(
            self.settings,
            "regularise.rank",
            highest=full_rank,
            why_unused=no_rank,
            also={"regularise.method": "tsvd"},
        )
        self._depend_on_study = method, rank
        buttons = [
            pmui.Button(
                label=name,
                variant="outlined",
                size="small",
                margin=(0, 3),
                sx={"textTransform": "none"},
                on_click=partial(self._follow_rule, rule),
            )
            for rule, name in RULE_NAMES.items()
        ]
        rules = column(words("Set λ and K by"), pn.Row(*buttons, margin=(0, 3, 4, 3)))
        return bar("140px 1fr 1fr 262px", method.widget, lam.widget, rank.widget, rules)

    def _follow_rule(self, rule: Rule, _: Any) -> None:
        if (study := self._study) is not None:
            changes = {"regularise.lam": float(f"{study.tikhonov.chosen(rule):.3g}")}
            if study.tsvd is not None:
                changes["regularise.rank"] = max(1, int(study.tsvd.chosen(rule)))
            self.settings.update(changes)

    def _pick_vector(self, event: Any) -> None:
        if self._study is not None and self._study.spectral is not None:
            count = len(self._study.spectral.system.values)
            self.settings.update({"regularise.vector": min(max(1, round(event.x)), count)})

    def prepare(self, config: DashboardConfig) -> Draw:
        chosen = config.regularise
        study = _study(config.problem, chosen.photo, chosen.size, chosen.penalty)
        truncate = chosen.method == "tsvd" and study.tsvd is not None
        trial = study.with_rank(chosen.rank) if truncate else study.with_weight(chosen.lam)
        _ = study.tikhonov, study.tsvd  # Computed here, so that drawing and the rule buttons only read them.
        return partial(self._draw, chosen, study, trial, truncate)

    def _draw(self, chosen: RegulariseConfig, study: Study, trial: Trial, truncate: bool) -> None:
        self.report("")
        if study is not self._study:
            self._study = study
            for control in self._depend_on_study:
                control.sync()
            for card in self._spectral_cards:
                card.withdraw(NO_SYSTEM if study.spectral is None else "")
            if study.spectral is not None:
                self._picard.update(study.spectral.system.values, *study.spectral.picard(), study.noise)
        self._images.update(study.truth[0], study.y[0], trial.solution.x[0], chosen.fourier)
        self._tiles.rows = _figures(study, trial)
        sweep = study.tsvd if truncate and study.tsvd else study.tikhonov
        name = "TSVD rank K" if truncate else "Tikhonov weight λ"
        self._quality.update(sweep, name, trial.solution.parameter, trial.psnr, study.psnr_input)
        self._l_curve.update(sweep, trial.residual_norm, trial.penalty_norm)
        self._factor_card.withdraw("" if trial.factors is not None else NO_FACTORS if study.spectral else NO_SYSTEM)
        if trial.factors is not None:
            self._factors.update(trial.factors)
        if study.spectral is not None:
            system = study.spectral.system
            index = min(chosen.vector, len(system.values))
            self._values.update(system.values, min(chosen.rank, study.spectral.rank), index)
            self._vector.update(system, index)


def _figures(study: Study, trial: Trial) -> list[tuple[str, str, str]]:
    solution = trial.solution
    method = (
        f"TSVD, K = {solution.parameter:,}" if solution.method == "tsvd" else f"Tikhonov, λ = {solution.parameter:g}"
    )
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
            f"s.d.; the data has {study.noise:.3g}",
        ),
        (
            f"Condition number{lost}",
            condition,
            f"sensitivity imbalance {study.operator.sensitivity_imbalance():+.3f}",
        ),
    ]
