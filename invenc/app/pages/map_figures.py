"""A map's buttons, its heat map, and the model of the cell that is open."""

from collections.abc import Callable, Sequence
from typing import Any

from bokeh.events import Tap

from invenc.app.pages.run_figures import RunFigures
from invenc.app.server.refresh import Draw
from invenc.app.state.map_runs import MapRun, Plan
from invenc.app.widgets.button import ICONS, Button
from invenc.app.widgets.cards import Card
from invenc.app.widgets.field import Field
from invenc.app.widgets.layout import Text, column, grid
from invenc.config import ProblemConfig
from invenc.experiments.score_map import Cell
from invenc.plots.run_scores import value_text
from invenc.plots.score_map import MapPlot
from invenc.problems import Baselines, Problem
from invenc.training.background import Frame
from invenc.training.trainer import WATCHED_IMAGES

NO_MODEL = "The open cell has no model yet."


def describe(plan: Plan, run: MapRun | None) -> str:
    """The line beside the button."""
    count, planned = len(plan.points), plan.base.train.steps
    if run is None:
        return f"{count} model{'s' * (count != 1)} of {planned:,} steps{' each' * (count != 1)}. Press Train."
    lost = sum(cell.result.status in ("failed", "diverged") for cell in run.cells)
    trouble = f" {lost} failed or diverged: open one to see why." * bool(lost)
    if run.is_over:
        return f"Finished {count - lost} model{'s' * (count - lost != 1)}, after {run.seconds:.1f} s.{trouble}"
    least = min((cell.step for cell in run.cells if cell.result.status == "unfinished"), default=planned)
    return (
        f"{'Training' if run.playing else 'Paused'}: every cell is at step {least:,} of {planned:,} or later.{trouble}"
    )


def _value(cell: Cell, score: str) -> float | str:
    return cell.result.status if cell.result.status in ("failed", "diverged") else cell.result.scores.get(score, "…")


def cell_name(plan: Plan, index: int) -> str:
    """Such as "k 2, λ 1.5". A setting goes by its symbol, if its label ends in one, and a choice by its name alone."""

    def named(path: str, value: Any) -> str:
        symbol = (title := plan.title(path)).split()[-1]
        return (
            value if isinstance(value, str) else f"{symbol if len(symbol) == 1 else title.lower()} {value_text(value)}"
        )

    return ", ".join(named(*each) for each in plan.points[index].values.items())


def open_cell(cells: Sequence[Cell], picked: int | None) -> int | None:
    """The index of the cell that was picked, or else of the one with the best main score."""
    if picked is not None and picked < len(cells):
        return picked
    scores = ((cell.result.scores.get("accuracy", cell.result.scores.get("psnr_x")), i) for i, cell in enumerate(cells))
    return max((each for each in scores if each[0] is not None), default=(0, None))[1]


class MapFigures:
    """`toggle` is called by the button, and `pick` with the index of a cell that is chosen.

    `problem_for` and `reference` give the data and the baselines of a cell's problem.
    """

    def __init__(
        self,
        toggle: Callable[[], None],
        pick: Callable[[int], None],
        problem_for: Callable[[ProblemConfig], Problem],
        reference: Callable[[ProblemConfig], Baselines],
    ) -> None:
        self._pick, self._problem_for, self._reference, self._shape = pick, problem_for, reference, (0, 0)
        self.button = Button(toggle, label="Train", icon=ICONS["play"], margin=3, width=86, look="prominent", once=True)
        self.status, self._remark = Text(margin=(0, 8), css_classes=["run-status"]), Text()
        self.choice = Field(pick, kind="list", label="Open cell", css_classes=["map-cell"])
        self._plot, self._run = MapPlot(), RunFigures("190px")
        self._plot.figure.on_event(Tap, self._tapped)
        self._cards = self._run.decoding, Card(self._run.psnr, "190px")
        beside = column(*(grid("minmax(0, 1fr)", each.view) for each in self._cards))
        self.rows: list[Any] = [
            grid("minmax(0, 1.1fr) minmax(0, 1fr)", column(Card(self._plot, "450px").view), beside),
            self._remark,
            self._run.tiles,
        ]

    def _tapped(self, event: Any) -> None:
        (columns, rows), x, y = self._shape, round(event.x) - 1, round(event.y) - 1
        if 0 <= x < columns and 0 <= y < rows:
            self._pick(x * rows + y)

    def show_state(self, plan: Plan, run: MapRun | None) -> None:
        playing = run is not None and run.playing
        self.button.param.update(label="Pause" if playing else "Train", icon=ICONS["pause" if playing else "play"])
        self.button.disabled, self.status.text = run is not None and run.is_over, describe(plan, run)

    def _prepare_cell(self, cell: Cell | None) -> Draw | None:
        if cell is None or cell.snapshot is None:
            return None
        config, model = cell.snapshot.config, cell.snapshot.model
        problem = self._problem_for(config.problem)
        frame = Frame(snapshots=(cell.snapshot,), watched=problem.seen_by(config.model).held_out(WATCHED_IMAGES))
        return self._run.prepare(frame, (model.y_shape and self._reference(config.problem)) or None, problem.operator)

    def prepare(self, plan: Plan, run: MapRun | None, colour: str, picked: int | None) -> Draw:
        """Until a cell is `picked`, the best one is open."""
        cells = run.cells if run else ()
        opened = open_cell(cells, picked)
        cell = None if opened is None else cells[opened]
        score = {"score": "accuracy" if plan.base.train.uses_labels else "psnr_x"}.get(colour, colour)
        values = [_value(each, score) for each in cells] or ["…"] * len(plan.points)
        axes, draw_cell = [(plan.title(path), own) for path, own in plan.axes.items()], self._prepare_cell(cell)
        names = [cell_name(plan, index) for index in range(len(plan.points))]

        def draw() -> None:
            self._shape = len(axes[0][1]), len(axes[1][1])
            self.show_state(plan, run)
            self._plot.update(axes, score, values, opened)
            self.choice.display(dict(enumerate(names)), opened or 0)
            self._remark.param.update(text=cell.result.message if cell else "", tone="warning")
            for card in self._cards:
                card.withdraw("" if draw_cell else (cell and cell.result.message) or NO_MODEL)
            self._run.tiles.visible = draw_cell is not None
            if draw_cell is not None:
                draw_cell()

        return draw
