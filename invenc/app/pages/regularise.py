"""Regularise: classical inverses of one measurement, which is simulated or uploaded."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import panel as pn

from invenc.app.pages.base import Page
from invenc.app.pages.regularise_curves import Curves, Results
from invenc.app.server.refresh import Draw
from invenc.app.state.exports import Export
from invenc.app.state.own_problem import OwnProblem
from invenc.app.state.settings import DEFAULTS
from invenc.app.state.studies import study_of, trained_on
from invenc.app.widgets import sidebar
from invenc.app.widgets.cards import ROW_HEIGHT
from invenc.app.widgets.controls import Control
from invenc.app.widgets.explorer_sheet import ExplorerSheet
from invenc.app.widgets.layout import Text, Tiles, action, bar, column, decibels, sparse_column, words
from invenc.app.widgets.lazy import Later, SparseRow
from invenc.app.widgets.study_pictures import StudyPictures
from invenc.config import ProblemConfig
from invenc.config.dashboard import DashboardConfig, RegulariseConfig
from invenc.config.parts.methods import METHODS, Method, Rule
from invenc.models.shipped_priors import shipped
from invenc.workflows import scripts
from invenc.workflows.inversion import Sweep, Trial
from invenc.workflows.rule_remarks import RULE_NAMES, Remark, how_solved, remark_on, slider_value
from invenc.workflows.study import Study

UPLOAD = "Upload {} in the sidebar. Or upload one .npz or .mat file that holds both, under the names A and y."
COMPACT = "div[role].info, div[role].warning { padding: 4px 10px; margin: -4px 0 8px; font-size: 13px }"


def _study_for(config: DashboardConfig) -> tuple[Study, RegulariseConfig]:
    """The study, and the settings with the default method standing in for one that cannot be used."""
    chosen = config.regularise
    study = study_of(config.problem, chosen.photo, chosen.signal, chosen.size, chosen.unobserved)
    return study, chosen.replace(method=DEFAULTS.regularise.method) if study.why_unfit(chosen.method) else chosen


def _remark(problem: ProblemConfig, chosen: RegulariseConfig, rule: Rule) -> Remark | None:
    """What to say of a rule, for as long as the slider stands where the rule would put it."""

    def studied(problem: ProblemConfig) -> Study:
        return study_of(problem, chosen.photo, chosen.signal, chosen.size, chosen.unobserved)

    study, method = studied(problem), chosen.part
    settings = chosen.arguments(method)
    if rule not in method.rules or not (sweep := study.sweep(method.name, **settings)):
        return None
    if slider_value(method, sweep, rule) not in (None, settings[method.parameter]):
        return None
    wrong_edges = problem.real_edges and not chosen.unobserved
    crime = partial(studied, problem.replace(edges="assumed")) if wrong_edges else None
    return remark_on(study, method, settings, rule, crime)


class RegularisePage(Page):
    controls = staticmethod(sidebar.regularise_controls)

    def layout(self) -> list[Any]:
        self._study: Study | None = None
        self._sweeps: Mapping[Method, Sweep | None] = {}
        self._tiles, self._pictures = Tiles(), StudyPictures(self.session.download)
        self._curves: Curves | None = None
        self._drawn: Results | None = None
        self._own: tuple[OwnProblem, ExplorerSheet | None] | None = None
        self._own_view, self._example_bar = column(visible=False), self._bar()
        return [
            sparse_column(self._own_view, self._example_bar),
            self._tiles,
            self._pictures.view,
            *(Later(partial(self._row, index), ROW_HEIGHT) for index in range(2)),
        ]

    def _row(self, index: int) -> pn.Row:
        """The curves lie below the pictures, so the page opens without them."""
        if self._curves is None:
            self._curves = Curves(self._refresher.screen, self._pick_vector)
            self.let_save(*self._curves.rows)
            if self._drawn is not None:
                self._curves.show(self._drawn)
        return self._curves.rows[index]

    def _pick_vector(self, index: int) -> None:
        self.settings.update({"regularise.vector": index})

    def activate(self) -> None:
        self._own_view.visible = own = self.settings["regularise.source"] == "own"
        self._example_bar.visible = self._results.visible = not own
        super().activate()

    def close(self) -> None:
        if self._curves is not None:
            self._curves.spectrum.close()
        self._close_own()
        super().close()

    def _close_own(self) -> None:
        if self._own is not None and self._own[1] is not None:
            self._own[1].close()

    def _draw_own(self) -> None:
        """An uploaded problem has its own scale, so it gets the explorer's sliders, whose ranges follow that."""
        problem, screen = self.session.own_problem, self._refresher.screen
        self.report("")
        if screen is None or (self._own is not None and self._own[0] is problem):
            return
        self._close_own()
        sheet = None if problem.exploration is None else ExplorerSheet(problem.exploration, screen)
        self._own, warnings = (problem, sheet), Text(text="\n".join(problem.warnings), tone="warning")
        self._own_view.objects = [
            warnings,
            sheet.view if sheet else Text(text=UPLOAD.format(problem.missing), tone="info"),
        ]

    def _why_unfit(self, method: str) -> str:
        return self._study.why_unfit(method) if self._study else ""

    def _slider(self, method: Method) -> Control:
        def highest() -> float:
            spectral = self._study.spectral if self._study else None
            return spectral.rank if method.truncates and spectral else math.inf

        return Control(
            self.settings,
            f"regularise.{method.slider[0]}",
            method.slider[1],
            highest=highest,
            why_unused=partial(self._why_unfit, method.name),
            also={"regularise.method": method.name},
            visible=lambda: method in self.settings.config.regularise.methods_shown,
        )

    def _bar(self) -> pn.Column:
        method = Control(
            self.settings,
            "regularise.method",
            why_impossible=lambda config, _: self._why_unfit(config.regularise.method),
        )
        sliders = [self._slider(each) for each in METHODS.values() if each.parameter]
        self._depend_on_study = method, *sliders
        self._buttons = {
            rule: action(name, partial(self._follow_rule, rule), margin=(0, 3), sizing_mode=None)
            for rule, name in RULE_NAMES.items()
        }
        rules = column(words("Set the sliders by a rule"), pn.Row(*self._buttons.values(), margin=(0, 3, 4, 3)))
        row = SparseRow(*(each.widget for each in sliders), sizing_mode="stretch_width", margin=0)
        self._rule: Rule | None = None
        self._remark = Text(css_classes=["remark"], stylesheets=[COMPACT])
        return column(bar("165px 1fr 262px", method.widget, row, rules), self._remark)

    def _follow_rule(self, rule: Rule, _: Any) -> None:
        self._rule, before, changes = rule, self.settings.config, {}
        for method in before.regularise.methods_shown:
            sweep = self._sweeps.get(method)
            if sweep and rule in sweep.choices and (value := slider_value(method, sweep, rule)) is not None:
                changes[f"regularise.{method.slider[0]}"] = value
        self.settings.update(changes)
        if self.settings.config is before:  # No slider moved, but there may be something to say.
            self.activate()

    def _failed(self, message: str) -> None:
        self._remark.text = ""
        super()._failed(message)

    def prepare(self, config: DashboardConfig) -> Draw:
        if config.regularise.source == "own":
            return self._draw_own
        study, chosen = _study_for(config)
        trial = study.trial(chosen.method, **chosen.arguments(chosen.part))
        usable = {name for name in METHODS if not study.why_unfit(name)}  # Found here, so that drawing only reads it.
        shown = (method for method in chosen.methods_shown if method.parameter and method.name in usable)
        sweeps = {method: study.sweep(method.name, **chosen.arguments(method)) for method in shown}
        remark: tuple[str, bool] | None = _remark(config.problem, chosen, rule) if (rule := self._rule) else None
        if chosen.part.learned and (seen := trained_on(shipped(chosen.prior), config.problem.data[0], chosen.photo)):
            remark = f"{seen} {remark[0] if remark else ''}".strip(), True

        def draw() -> None:
            self._draw(Results(config, chosen, study, trial, sweeps))
            text, failed = remark or ("", False)
            self._remark.param.update(text=text, tone="warning" if failed else "info")

        return draw

    def script(self, config: DashboardConfig, export: Export) -> str:
        if config.regularise.source == "own":
            return _own_script(self.session.own_problem, export)
        problem = config.problem.replace(data="photos") if config.on_signal else config.problem
        return scripts.regularisation(export.problem(problem), _study_for(config)[1], config.on_signal)

    def _draw(self, results: Results) -> None:
        config, chosen, study, trial, sweeps = results
        self._sweeps, method, unfit = sweeps, chosen.part, study.why_unfit(config.regularise.method)
        self.report(unfit and f"{unfit} {method.label} is shown instead.", stale=False)
        if study is not self._study:
            self._study = study
            for control in self._depend_on_study:
                control.sync()
        self._pictures.show(study, trial.x, chosen.fourier, config.problem.operator.part.y_look)
        self._tiles.rows = _figures(study, method, trial)
        for rule, button in self._buttons.items():
            button.disabled = not (sweeps and rule in method.rules)
        self._drawn = results
        if self._curves is not None:
            self._curves.show(results)


def _own_script(problem: OwnProblem, export: Export) -> str:
    if problem.exploration is None:
        raise ValueError(f"There is nothing to export yet. Upload {problem.missing}.")
    paths = {role: each.files.paths[0] for role, each in problem.uploads.items()}
    own = {role: path for role, path in paths.items() if role == "matrix" or path != paths["matrix"]}
    files = {role: export.file(f"data/{path.name}", path) for role, path in own.items()}
    state = problem.exploration
    return scripts.own_problem(files, problem.arrangement, state.choice.method.name, state.settings)


def _figures(study: Study, used: Method, trial: Trial) -> list[tuple[str, str, str]]:
    condition = f"{study.condition:,.0f}" if 1e3 <= study.condition < 1e7 else f"{study.condition:.3g}"
    condition = "singular" if math.isinf(study.condition) else condition if study.spectral else f"≥ {condition}"
    lost = " (kept part)" if study.y.numel() < study.truth.numel() and study.condition < math.inf else ""
    gain = trial.psnr - study.psnr_input
    return [
        ("Reconstruction", decibels(trial.psnr), how_solved(used, trial.solution)),
        (
            "Measurement",
            decibels(study.psnr_input),
            "peak signal-to-noise ratio" if study.y_is_image else "back-projected",
        ),
        ("Gain", f"{gain:+.2f} dB" if math.isfinite(gain) else "–", "over the measurement"),
        (
            "Noise in the solution",
            "–" if trial.noise_left is None else f"{trial.noise_left:.3g}",
            "known only for a filter" if trial.noise_left is None else f"the data has {study.noise:.3g}",
        ),
        (
            f"Condition{lost or ' number'}",
            condition,
            f"sensitivity imbalance {study.operator.sensitivity_imbalance():+.3f}",
        ),
    ]
