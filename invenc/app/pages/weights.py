"""Weights: how orthogonal each layer is."""

from typing import Any

from bokeh.events import Tap
from torch import Tensor

from invenc.analysis import WeightView, weight_views
from invenc.app.pages.base import RunPage
from invenc.app.server.refresh import Draw
from invenc.app.state.exports import Export
from invenc.app.state.run_configs import require_examinable
from invenc.app.widgets import sidebar
from invenc.app.widgets.cards import Card, cards
from invenc.app.widgets.field import Field
from invenc.app.widgets.layout import Tiles, bar, words
from invenc.config.dashboard import DashboardConfig
from invenc.models import Encoder
from invenc.plots.images import MatrixPlot
from invenc.plots.weights import Orthogonality, ReidPlot, WeightSpectrumPlot, pictures_of
from invenc.training.background import Frame
from invenc.workflows import scripts

TERMS = "REID is the relative error with respect to the identity: how far a weight's Gramian WᵀW is from I."


def _views(models: list[Encoder]) -> list[tuple[str, WeightView]]:
    prefixes = zip(("", "second "), models, strict=False)
    return [(prefix + view.name, view) for prefix, model in prefixes for view in weight_views(model)]


class WeightsPage(RunPage):
    """Shows each weight's Gramian and singular values, now and at the start."""

    controls = staticmethod(sidebar.model_controls)

    def layout(self) -> list[Any]:
        self._tiles, self._reid, self._spectrum = Tiles(), ReidPlot(), WeightSpectrumPlot()
        self._matrices = [
            MatrixPlot(
                "Weight W",
                "Red is positive and blue negative. A convolution shows one kernel for each pair of channels.",
            ),
            MatrixPlot("Gramian G", "WᵀW, or WWᵀ if smaller. An orthogonal weight leaves only a diagonal of ones."),
            MatrixPlot("Gramian − I", "What keeps Wᵀ from undoing W. Blank for an orthogonal weight; mind the scale."),
        ]
        self._start: tuple[Encoder | None, list[tuple[str, WeightView]]] = None, []
        self._choice = Field(self._pick, kind="list", label="Weight", css_classes=["weight"])
        self._reid.figure.on_event(Tap, lambda event: self._pick(round(event.x)))
        return [
            bar("auto 1fr 230px", self.run_controls.buttons, self.run_controls.status, self._choice),
            self._tiles,
            words(TERMS, padding="0 0 8px"),
            cards(420, Card(self._reid), Card(self._spectrum)),
            cards(275, *(Card(plot, 1.15) for plot in self._matrices)),
        ]

    def script(self, config: DashboardConfig, export: Export, then: str = "") -> str:
        return super().script(config, export, scripts.weight_scores())

    def _pick(self, index: int) -> None:
        if 0 <= index < len(self._choice.options):
            self.settings.update({"weight": index})

    def prepare_frame(self, config: DashboardConfig, frame: Frame) -> Draw:
        require_examinable(frame)
        if self._start[0] is not frame.snapshots[0].start:  # The start's singular values are found once a run.
            self._start = frame.snapshots[0].start, _views([snapshot.start for snapshot in frame.snapshots])
        views = _views([snapshot.model for snapshot in frame.snapshots])
        if not views:
            raise ValueError("This model's layers have no matrices or kernels among their parameters.")
        rows = [Orthogonality(name, view.reid(), view.reid(True), *view.random_start_reid()) for name, view in views]
        index = min(config.weight, len(views) - 1)
        view, start = views[index][1], self._start[1][index][1]
        pictures, now, before = pictures_of(view), view.singular_values, start.singular_values
        figures = _figures(rows[index], start, now)

        def draw() -> None:
            self._choice.display({place: row.name for place, row in enumerate(rows)}, index)
            self._tiles.rows = figures
            self._reid.update(rows, index)
            self._spectrum.update(now, before)
            for plot, picture in zip(self._matrices, pictures, strict=True):
                plot.update(*picture)

        return draw


def _verdict(row: Orthogonality) -> tuple[str, str]:
    if row.raw < 1e-4:
        return "Orthogonal", "to within rounding"
    if row.raw < 0.01:
        return "Yes", "REID is under 0.01"
    if row.raw < 0.1:
        return "Nearly", "REID is under 0.1"
    if row.scale_free < 0.1:
        return "Up to scale", "a multiple of an orthogonal weight"
    if row.scale_free < 0.8 * row.random_scale_free:
        return "Partly", "more so than a random start"
    return "No", "no more than a random start"


def _figures(row: Orthogonality, start: WeightView, values: Tensor) -> list[tuple[str, str, str]]:
    largest, smallest = float(values[0]), float(values[-1])
    condition = f"{largest / smallest:.4g}" if smallest else "singular"
    return [
        (f"Is {row.name} orthogonal?", *_verdict(row)),
        ("REID", f"{row.raw:.3g}", f"start {start.reid():.2g}, random {row.random_raw:.2g}"),
        (
            "REID, scale removed",
            f"{row.scale_free:.3g}",
            f"start {start.reid(True):.2g}, random {row.random_scale_free:.2g}",
        ),
        ("Largest singular value", f"{largest:.4g}", "the weight's Lipschitz constant"),
        ("Condition number", condition, f"smallest value {smallest:.3g}"),
    ]
