"""Compare: pinned runs, sweeps and reproductions, as a plot and a table."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import panel as pn

from invenc.app.pages.base import Page
from invenc.app.server.refresh import Draw
from invenc.app.server.scratch_files import hiding
from invenc.app.state import datasets, pins
from invenc.app.state.exports import Export
from invenc.app.state.kept_runs import KeptRun
from invenc.app.state.session import Session
from invenc.app.state.settings import FIELDS
from invenc.app.widgets import sidebar, upload_handlers
from invenc.app.widgets.cards import Card
from invenc.app.widgets.field import Field
from invenc.app.widgets.layout import CARD, Text, action, bar, column, grid, heading, words
from invenc.app.widgets.table import RowTable
from invenc.config import limits
from invenc.config.base import registry_of
from invenc.config.dashboard import DashboardConfig
from invenc.experiments.results import SCORES, SEED, Mean, Result, over_seeds, results_csv, telling, varying
from invenc.models.files import read_model
from invenc.plots.run_scores import Curves, ScorePlot, value_text
from invenc.workflows import scripts

EVERYTHING = "*"
LEADING_SETTINGS = 5
"""So many stand before the scores in the table, and the rest after them."""
FIRST = ("problem.data", "step")
"""Scores cannot be compared without knowing these, so they always lead."""
NAMED_SETTINGS = 3
SHOWN_ROWS = 2000
CLASSICAL = {"total variation": "psnr_tv", "Tikhonov": "psnr_tikhonov"}
FORMS = {"accuracy": ".1%", "parameters": ",.0f", "round_trip_error": ".1e", "ssim_x": ".4f", "seconds": ",.1f"}
EMPTY = (
    "Nothing to compare yet. Train a model, press “Pin it for Compare”, change a setting or the seed, and pin again. "
    "For sweeps and reproductions, start the server with --results FOLDER."
)
INVITATION = "Click a heading to sort, and a row to select it. Open then shows its model on the other pages."
TERMS = (
    "x̂ is decoded from y, and ŷ encoded from x. PSNR is the peak signal-to-noise ratio, SSIM the structural "
    "similarity, and CNJ the condition number by the Jacobian: how many times a relative change is magnified."
)
HELP = (
    "Each run is scored on its own held-out images, under its own operator and noise. A pin takes up to 1,000 of them. "
    "Total variation and Tikhonov are tuned on the training images. "
    "A reproduction's report follows the thesis's conventions instead, so some of its scores differ."
)


def title_of(path: str, results: Sequence[Result]) -> str:
    """A setting's label. If it is a part's own setting, that part is the one of the first run that has a value."""
    (section, _, name), field = path.rpartition("."), FIELDS.get(path)
    settings = next((run.settings for run in results if run.settings.get(path) is not None), {})
    for chooser, value in settings.items():
        registry = registry_of(FIELDS[chooser]) if chooser in FIELDS and chooser.startswith(f"{section}.") else None
        if registry and (part := registry.find(str(value))) and part.settings:
            field = part.settings.model_fields.get(name, field)
    return (field and field.title) or name.replace("_", " ").capitalize()


def _key(result: Result) -> str:
    return f"{result.group}/{result.name}"


def _chosen(wanted: str, options: Mapping[str, str]) -> str:
    return wanted if wanted in options else next(iter(options), "")


def _names(runs: Sequence[Result], paths: Sequence[str]) -> list[str]:
    """By these settings. If they are too many, by a run's group and those that vary in it; or else by its name."""

    def listed(run: Result, shown: Sequence[str]) -> str:
        return ", ".join(f"{path.rpartition('.')[2]} {value_text(run.settings.get(path))}" for path in shown)

    if len(paths) <= NAMED_SETTINGS:
        return [listed(run, paths) for run in runs]
    own = {
        group: [path for path in varying(run for run in runs if run.group == group) if path in paths]
        for group in {run.group for run in runs}
    }
    return [
        f"{run.group}: {listed(run, own[run.group])}".removesuffix(": ")
        if len(own[run.group]) <= NAMED_SETTINGS
        else _key(run)
        for run in runs
    ]


def curves_of(results: Sequence[Result], setting: str, score: str) -> Curves:
    """A curve for each combination of the other settings, less those that only follow this one."""
    others = [path for path in telling(results) if path not in (setting, SEED)]
    steps = len({result.settings.get(setting) for result in results})
    others = [
        path for path in others if len({(r.settings.get(setting), r.settings.get(path)) for r in results}) > steps
    ]
    firsts = {tuple(map(result.settings.get, others)): result for result in reversed(results)}
    names = dict(zip(firsts, _names(list(firsts.values()), others), strict=True))
    curves: dict[str, dict[Any, Any]] = {}
    means = over_seeds(results, score, [setting, *others])
    for (value, *rest), mean in sorted(means.items(), key=lambda item: list(map(_rank, item[0][1:]))):
        curves.setdefault(names[tuple(rest)], {})[value] = mean
    return curves


def baseline_curves(results: Sequence[Result], setting: str) -> Curves:
    """Total variation and Tikhonov, if the runs at each value of the setting share a problem."""
    posed = [path for path in varying(results) if path.startswith("problem.")]
    cases = {tuple(map(each.settings.get, (setting, *posed))) for each in results}
    if len(cases) > len({case[0] for case in cases}):
        return {}
    means = {name: over_seeds(results, score, [setting]) for name, score in CLASSICAL.items()}
    return {
        name: {at: Mean(mean.value, math.nan, math.nan, 1) for (at,), mean in own.items()}
        for name, own in means.items()
        if own
    }


def _rank(value: Any) -> tuple[float, str]:
    return (value, "") if isinstance(value, int | float) else (math.inf, str(value or "~"))


def _score_cell(name: str, value: float | None) -> tuple[float | None, str]:
    if value is None or math.isnan(value):
        return None, "–"
    return min(value, 1e300), format(value, FORMS.get(name, ".2f"))


def _content(results: Sequence[Result], paths: Mapping[str, str], scores: Sequence[str]) -> dict[str, Any]:
    grouped = len({result.group for result in results}) > 1
    troubled = any(result.status != "finished" for result in results)

    def cells(result: Result) -> list[tuple[Any, str]]:
        names = [result.group] * grouped + [result.name] + [result.status] * troubled
        settings = [(value := result.settings.get(path), "–" if value is None else value_text(value)) for path in paths]
        shown = [_score_cell(name, result.scores.get(name)) for name in scores]
        return [*((name, name) for name in names), *settings[:LEADING_SETTINGS], *shown, *settings[LEADING_SETTINGS:]]

    titles = list(paths.values())
    titles[LEADING_SETTINGS:LEADING_SETTINGS] = (SCORES[name] for name in scores)
    return {
        "columns": [*["Group"] * grouped, "Run", *["Status"] * troubled, *titles],
        "rows": [{"key": _key(each), "note": each.message, "cells": cells(each)} for each in results[:SHOWN_ROWS]],
    }


def _controls(session: Session) -> pn.Column:
    return column(heading("Pins"), sidebar.pin_button(session, "Pin the Train page's model"), words(HELP, "13px"))


class ComparePage(Page):
    """Plots a score against a setting, over a table of runs whose models can be opened."""

    controls = staticmethod(_controls)

    def layout(self) -> list[Any]:
        self._plot, self._table, self._opened = ScorePlot(), RowTable(self._pick), Text(text=INVITATION, margin=(0, 8))
        self._card, self._count, self._empty = Card(self._plot, "clamp(250px, 40vh, 420px)"), Text(), Text(tone="info")
        self._shown: list[Result] = []
        self._fields = {name: self._field(f"compare.{name}") for name in ("group", "setting", "score")}
        self._open_button = action("Open", self._open_picked, disabled=True, look="filled")
        self._unpin = action("Unpin", self._remove, disabled=True)
        save = action("Save the table", lambda _: self.session.download(lambda: ("runs.csv", self._csv())))
        buttons = bar("minmax(0, 1fr) 90px 90px 130px", self._opened, self._open_button, self._unpin, save)
        table = column(self._table, self._count, words(TERMS), styles=CARD)
        self._body = column(grid("1fr", self._card.view), buttons, table, visible=False)
        return [
            bar("repeat(3, minmax(0, 1fr))", *self._fields.values()),
            self._empty,
            self._body,
        ]

    def _field(self, path: str) -> Field:
        def edited(value: str) -> None:
            self.settings.update({path: value})

        field, css_class = FIELDS[path], path.replace(".", "-")
        return Field(edited, kind="list", label=field.title, about=field.description, css_classes=[css_class])

    def _csv(self) -> bytes:
        return results_csv(self._shown, varying(self._shown))

    def prepare(self, config: DashboardConfig) -> Draw:
        everything = [*(pin.result for pin in self.session.pins if pin.result), *pins.offered()]
        groups = {result.group: result.group for result in everything}
        groups |= {EVERYTHING: "All together"} if len(groups) > 1 else {}
        group = _chosen(config.compare.group, groups)
        results = [result for result in everything if group in (result.group, EVERYTHING)]
        paths = sorted(telling(results), key=lambda path: (path == SEED, not path.startswith("model.")))
        results.sort(key=lambda each: (each.group, not each.scores, [_rank(each.settings.get(path)) for path in paths]))
        options = {
            "group": groups,
            "setting": {path: title_of(path, results) for path in paths},
            "score": {name: title for name, title in SCORES.items() if any(name in each.scores for each in results)},
        }
        chosen = {name: _chosen(getattr(config.compare, name), options[name]) for name in options}
        setting, score = chosen["setting"], chosen["score"]
        curves = curves_of(results, setting, score) if setting and score else {}
        if curves and score == "psnr_x":
            curves = {**{name or "model": curve for name, curve in curves.items()}, **baseline_curves(results, setting)}
        leading = sorted(paths, key=lambda path: (path not in FIRST, path != setting))
        listed = {path: options["setting"][path] for path in leading}
        content = _content(results, listed, list(options["score"]))
        cut = len(results) > SHOWN_ROWS

        def draw() -> None:
            self.report("")
            self._shown, self._table.content = results, content
            self._empty.text, self._body.visible = "" if results else EMPTY, bool(results)
            for name, field in self._fields.items():
                field.display(
                    options[name] or {"": "None"}, chosen[name], reason="" if options[name] else "No choice yet."
                )
            self._plot.update(curves, options["setting"].get(setting, ""), SCORES.get(score, ""))
            self._card.withdraw("" if curves else "It needs finished runs that differ in a setting.")
            self._count.text = f"{len(results):,} run{'s' * (len(results) > 1)}." + " The saved table has more." * cut
            self._count.text += next((f" {each.name}: {each.message}" for each in results if not each.settings), "")
            self._pick(self._table.picked)

        return draw

    def _pinned(self, key: str) -> KeptRun | None:
        return next((pin for pin in self.session.pins if pin.result and _key(pin.result) == key), None)

    def _remove(self, _: Any) -> None:
        self.session.unpin(self._pinned(self._table.picked))
        self._pick("")
        self.settings.announce()

    def _picked(self) -> Result | None:
        return next((each for each in self._shown if _key(each) == self._table.picked), None)

    def _pick(self, key: str) -> None:
        if key != self._table.picked:
            self._table.picked, self._opened.text = key, INVITATION
        self._open_button.disabled = self._picked() is None
        self._unpin.disabled = self._open_button.disabled or self._pinned(key) is None

    def _open_picked(self, _: Any) -> None:
        if result := self._picked():
            self.session.perform(partial(self._open, result))

    def _open(self, result: Result) -> Draw:
        if pin := self._pinned(_key(result)):
            model = pin.model
        elif result.folder is None or result.status == "failed":
            raise ValueError(f"{result.name} has no model. {result.message}")
        else:
            with hiding(result.folder.parent):
                model = read_model(result.folder, limits.LIVE_MODEL_WEIGHTS).float()
        use = upload_handlers.opening(self.session, result.name, model, pin)

        def draw() -> None:
            use()
            stranger = pin is None and result.settings["problem.data"] != self.settings["problem.data"]
            data = datasets.choices(self.session.dataset)[self.settings["problem.data"]]
            opened = f"{result.name} is open on the Train page, and on the pages that examine its model."
            self._opened.text = opened + f" It is shown on {data}." * stranger

        return draw

    def script(self, config: DashboardConfig, export: Export) -> str:
        if not self.session.pins:
            raise ValueError("The script repeats the pinned runs, and there are none. A sweep's own file repeats it.")
        return scripts.comparison([export.run(pin) for pin in self.session.pins], pins.SCORED_IMAGES)
