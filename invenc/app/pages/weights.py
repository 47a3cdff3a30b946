"""Weights: how orthogonal each layer is, in the Train page's model or in an uploaded checkpoint."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from bokeh.events import Tap

from invenc.app.pages.base import RunPage
from invenc.app.server.refresh import Draw
from invenc.app.state.checkpoint import Checkpoint
from invenc.app.state.exports import Export
from invenc.app.state.run_configs import require_examinable
from invenc.app.widgets import sidebar, upload_handlers
from invenc.app.widgets.cards import Card, cards
from invenc.app.widgets.controls import Control
from invenc.app.widgets.field import Field
from invenc.app.widgets.layout import CARD, Text, Tiles, action, bar, column, words
from invenc.app.widgets.table import RowTable
from invenc.config.dashboard import DashboardConfig
from invenc.config.registry import on_first_use
from invenc.inspection import Report, WeightReport, text
from invenc.inspection.modules import module_weights
from invenc.inspection.reading import report_of
from invenc.inspection.weight import Effort
from invenc.models import Encoder
from invenc.plots.images import MatrixPlot
from invenc.plots.weight_words import figures_of, patterns_title, reading_name, units_text, verdict
from invenc.plots.weights import GRAMIAN, PATTERNS, ReidPlot, WeightSpectrumPlot
from invenc.training.background import Frame
from invenc.workflows import scripts

TERMS = "REID is the relative error with respect to the identity: how far a weight's Gramian WᵀW is from I."
UPLOAD = "Upload a checkpoint: a .safetensors or .pt file of any network, or all the shards of one."
SHORT_NAME = 14


def _report_of(models: Sequence[Encoder]) -> Report:
    found = [
        replace(each, name=prefix + each.name)
        for prefix, model in zip(("", "second "), models, strict=False)
        for each in module_weights(model, {})
    ]
    return report_of(found, "the Train page's model", Effort(side=None))


def _sorted_by(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, float):
        return None if math.isnan(value) else min(value, 1e300)
    return math.prod(value) if isinstance(value, tuple) else value


def _table(weights: Sequence[WeightReport], operator: bool) -> dict[str, Any]:
    def cells(place: int, weight: WeightReport) -> list[tuple[Any, str]]:
        row, prefix = weight.row, "operator_" * bool(operator and weight.operator)
        values = [place + 1, *(row.get(prefix + name, row[name]) for name in text.HEADINGS)]
        values.append(
            f"operator on {text.cell(row['input_size'])}" if prefix else "filters" if weight.geometry else weight.kind
        )
        return [(_sorted_by(each), text.cell(each)) for each in values]

    rows = [
        {"key": str(place), "note": f"As {reading_name(each, operator)}", "cells": cells(place, each)}
        for place, each in enumerate(weights)
    ]
    return {"columns": ["#", *text.HEADINGS.values(), "taken as"], "rows": rows}


class WeightsPage(RunPage):
    """Shows a `Report`: all weights at a glance, and then one of them."""

    controls = staticmethod(sidebar.model_controls)

    def layout(self) -> list[Any]:
        self._tiles, self._reid, self._spectrum = Tiles(), ReidPlot(), WeightSpectrumPlot()
        self._weight = MatrixPlot(
            "Weight W", "Red is positive and blue negative. A convolution shows a kernel for each pair of channels."
        )
        self._gramian, self._patterns = (
            MatrixPlot("Gramian G", GRAMIAN),
            MatrixPlot("Filters or principal vectors", PATTERNS),
        )
        self._excess = MatrixPlot(
            "Gramian − I", "With G scaled to a mean diagonal of 1. Blank for an orthogonal weight; mind the scale."
        )
        self._report_of = lru_cache(maxsize=3)(_report_of)
        self._shown: Report | None = None
        self._split_from: Checkpoint | None = None
        """The upload whose report is shown, if one is."""
        self._choice = Field(self._pick, kind="list", label="Weight", css_classes=["weight"])
        self._step = Field(self._go_to, kind="slider", label="Step", css_classes=["inspect-step"])
        self._table, self._taken = RowTable(lambda key: self._pick(int(key))), Text(margin=(0, 6, 8, 6))
        self._remarks = Text(margin=6, styles={"white-space": "pre-line"}, css_classes=["remarks"])
        self._reid.figure.on_event(Tap, lambda event: self._pick(round(event.x) - 1))
        source, way, heads = (
            Control(self.settings, f"inspect.{name}").widget for name in ("source", "convolutions", "heads")
        )
        upload = upload_handlers.button(
            self.session, upload_handlers.checkpoint, "Upload a checkpoint", UPLOAD, multiple=True
        )
        self._run_bar = column(bar("auto 1fr 230px", self.run_controls.buttons, self.run_controls.status, self._step))
        self._file = Text(margin=(0, 8), css_classes=["checkpoint"])
        self._file_bar = column(bar("1fr 230px", self._file, heads), visible=False)
        save = action("Save the report", lambda _: self.session.download(self._report_file), sizing_mode=None)
        return [
            column(
                bar("220px 160px minmax(0, 1fr) 200px", source, upload, self._choice, way),
                self._run_bar,
                self._file_bar,
            ),
            self._tiles,
            self._taken,
            cards(420, Card(self._reid), Card(self._spectrum)),
            cards(200, *(Card(plot, 1.0) for plot in (self._weight, self._gramian, self._excess, self._patterns))),
            column(self._table, words(text.KEY), self._remarks, save, styles=CARD),
        ]

    @property
    def _is_uploaded(self) -> bool:
        return self.settings["inspect.source"] == "uploaded"

    def activate(self) -> None:
        self._run_bar.visible, self._file_bar.visible = not self._is_uploaded, self._is_uploaded
        self._results.visible = not self._is_uploaded or self.session.checkpoint is not None
        self._file.text = UPLOAD if self.session.checkpoint is None else self._file.text
        super().activate()

    def _follow_run(self) -> None:
        if not self._is_uploaded:
            super()._follow_run()

    def on_frame(self) -> None:
        if not self._is_uploaded:
            super().on_frame()

    def script(self, config: DashboardConfig, export: Export, then: str = "") -> str:
        if config.inspect.source == "train":
            return super().script(config, export, scripts.weight_scores())
        if (checkpoint := self.session.checkpoint) is None:
            raise ValueError(UPLOAD)
        names = [export.file(f"checkpoint/{path.name}", path) for path in checkpoint.files.paths]
        return scripts.inspection(names[0] if len(names) == 1 else "checkpoint", config.inspect.heads)

    def _report_file(self) -> tuple[str, bytes]:
        if self._shown is None:
            raise ValueError("There is no report yet.")
        return "weights.html", on_first_use("views.report_page:report_file")({"": self._shown})

    def _pick(self, index: int) -> None:
        if 0 <= index < len(self._choice.options):
            self.settings.update({"weight": index})

    def _go_to(self, step: int) -> None:
        """At its end, the slider follows the run."""
        self.settings.update({"inspect.step": None if step == max(self._step.offered) else step})

    def _draw_nothing(self) -> None:
        self.report("")
        self._choice.display({0: "none yet"}, 0)

    def prepare(self, config: DashboardConfig) -> Draw:
        if config.inspect.source == "train":
            return super().prepare(config)
        if (checkpoint := self.session.checkpoint) is None:
            return self._draw_nothing
        try:
            report, warning = checkpoint.report(config.inspect.heads), checkpoint.warning
        except ValueError as error:  # The heads do not fit.
            report, warning = checkpoint.report(0), str(error)
        earlier, index = self._shown, config.weight
        if earlier is not None and earlier is not report and self._split_from is checkpoint:
            # Heads come between the weights, so the chosen weight has another place.
            name = list(earlier.weights)[min(index, len(earlier.weights) - 1)].partition("[")[0]
            index = list(report.weights).index(name) if name in report.weights else 0
        results = self._prepare_report(config.replace(weight=index), report, None)

        def draw() -> None:
            self.report(warning, stale=False)
            self._file.text = (
                f"{report.title}: {len(report.weights):,} weights measured, and {len(report.skipped):,} tensors "
                "skipped. The foot of the page says why, and what is assumed."
            )
            results()
            self._split_from = checkpoint
            if index != config.weight:
                self._pick(index)

        return draw

    def prepare_frame(self, config: DashboardConfig, frame: Frame) -> Draw:
        require_examinable(frame)
        past = frame.past
        wanted = max(past) if config.inspect.step is None else config.inspect.step
        step = min(past, key=lambda each: abs(each - wanted))
        start, report = self._report_of(past[0]), self._report_of(past[step])
        if not report.weights:
            raise ValueError("This model's layers have no matrices or kernels among their parameters.")
        results = self._prepare_report(config, report, start)

        def draw() -> None:
            self._split_from = None
            stops = {each: f"{each:,}" + " (latest)" * (each == max(past)) for each in past}
            self._step.display(stops, step, reason="" if len(past) > 1 else "Train to add steps.")
            results()

        return draw

    def _prepare_report(self, config: DashboardConfig, report: Report, start: Report | None) -> Draw:
        weights, operator = list(report.weights.values()), config.inspect.convolutions == "operators"
        weight = weights[index := min(config.weight, len(weights) - 1)]
        reading, first = weight.reading(operator), start and start.weights.get(weight.name)
        before = first.reading(operator) if first else None
        name = weight.name if len(weight.name) <= SHORT_NAME else "it"
        figures = [(f"Is {name} orthogonal?", *verdict(reading)), *figures_of(weight, operator, before)]
        taken = f"{weight.name} ({text.cell(weight.shape)}) is taken as {reading_name(weight, operator)}."
        table, remarks = _table(weights, operator), "\n".join(text.remarks(report))

        def draw() -> None:
            self._shown, self._tiles.rows, self._remarks.text = report, figures, remarks
            self._choice.display(dict(enumerate(report.weights)), index)
            self._taken.text = f"{taken} {units_text(weight)} {TERMS}"
            self._table.param.update(content=table, picked=str(index))
            self._reid.update(weights, operator, index, raw=start is not None)
            self._spectrum.update(reading, before)
            self._weight.draw(weight.picture)
            self._gramian.draw(reading.gramian)
            self._excess.draw(reading.excess, 0.01)
            self._patterns.draw(weight.patterns)
            self._patterns.figure.title.text = patterns_title(weight)

        return draw
