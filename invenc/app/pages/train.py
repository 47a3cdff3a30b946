"""Train: an encoder learning, live."""

from functools import lru_cache
from typing import Any

import panel as pn

from invenc.app.pages.base import RunPage
from invenc.app.pages.run_figures import SHEET_SHAPE, RunFigures
from invenc.app.server.refresh import Draw
from invenc.app.state import model_ranking
from invenc.app.state.datasets import problem_for
from invenc.app.widgets import sidebar
from invenc.app.widgets.cards import ROW_HEIGHT, Card, card, cards
from invenc.app.widgets.controls import Control
from invenc.app.widgets.layout import Text, bar, column, grid, words
from invenc.app.widgets.lazy import Later
from invenc.config import ProblemConfig
from invenc.config.dashboard import DashboardConfig
from invenc.operators import Operator
from invenc.plots import diagram
from invenc.plots.learning import ActivationPlot
from invenc.training.background import ORDINALS, Frame
from invenc.training.verdicts import gain_limit


@lru_cache(maxsize=8)
def _operator(config: ProblemConfig) -> Operator | None:
    return problem_for(config).operator


def _verdict(frame: Frame) -> str:
    """Which models ended below their input, and what the mathematics rules out for them."""
    lines, blurred = [], frame.snapshots[0].config.problem.operator.is_blur
    for name, each in zip(ORDINALS if len(frame.snapshots) > 1 else [""], frame.snapshots, strict=True):
        limit = gain_limit(each.config.model) if blurred and each.config.train.uses_operator else ""
        advice = limit or "Train it for more steps, or lower k." * bool(each.warning)
        if advice:
            lines.append(f"{name and name + ': '}{'It ended below its input. ' * bool(each.warning)}{advice}")
    return " ".join(lines)


class TrainPage(RunPage):
    controls = staticmethod(sidebar.model_controls)

    def layout(self) -> list[Any]:
        figures = self._figures = RunFigures()
        self._tiles, self._activation = figures.tiles, ActivationPlot()
        self._verdict = Text(css_classes=["verdict"])
        self._diagram = pn.pane.HTML(
            sizing_mode="stretch_width", margin=0, styles={"overflow-x": "auto"}, min_height=132
        )
        title = words("Architecture", "12px", color="var(--mui-palette-text-primary)")
        self._bend = Card(self._activation, SHEET_SHAPE / 2.1)
        self._k, self._terms = (Control(self.settings, path).widget for path in ("model.k", "model.terms"))
        loss, forward = Card(figures.loss, SHEET_SHAPE / 2.1), Card(figures.forward, SHEET_SHAPE)
        self.let_save(curves := grid("1fr 1fr 2.04fr", loss.view, self._bend.view, forward.view))
        return [
            bar("auto 1fr 230px", self.run_controls.buttons, self.run_controls.status, column(self._k, self._terms)),
            self._verdict,
            self._tiles,
            cards(420, Card(figures.psnr, SHEET_SHAPE), figures.decoding),
            Later(lambda: curves, ROW_HEIGHT),
            grid("minmax(0, 1fr)", card(title, self._diagram, caption=diagram.CAPTION)),
        ]

    def activate(self) -> None:
        config = self.settings.config
        unused = config.model.unused()
        self._terms.visible = "k" in unused and "terms" not in unused
        self._k.visible = not self._terms.visible
        self._bend.withdraw(unused.get("activation", ""))
        if not self.slot().frame.snapshots:
            self._activation.update(config.model)
        super().activate()

    def prepare_frame(self, config: DashboardConfig, frame: Frame) -> Draw:
        first = frame.snapshots[0]
        reference = None if first.model.y_shape is None else model_ranking.reference(first.config.problem)
        draw_figures = self._figures.prepare(frame, reference, _operator(first.config.problem))
        verdict = _verdict(frame)

        def draw() -> None:
            draw_figures()
            self._verdict.param.update(
                text=verdict, tone="warning" if any(s.warning for s in frame.snapshots) else "info"
            )
            self._diagram.object = diagram.architecture_svg(first.model)
            self._activation.update(first.model.config, first.model)

        return draw
