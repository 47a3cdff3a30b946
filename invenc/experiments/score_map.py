"""A grid over two settings, whose runs are trained by turns in one process, so that all improve together."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from torch import Tensor

from invenc import analysis
from invenc._turns import clock, give_way
from invenc.config import RunConfig, explain, limits
from invenc.experiments.grids import Point, grid, idle_axes
from invenc.experiments.results import Result, compared, settings_of
from invenc.training import Snapshot, Trainer
from invenc.training.background import KEPT_STATE_BYTES

FIRST_STEPS = 10
"""Every cell takes so many before any takes more, so that the whole map soon shows."""
LEAD, LONGEST_ROUND = 1 / 2, 1 / 6
"""The most that a cell gets ahead of the others: as a share of its steps so far, and of all its steps."""


class Cell(NamedTuple):
    """One run of a map, as it stood when it was last scored. `state` is `Trainer.state`, unless that is large."""

    point: Point
    result: Result
    snapshot: Snapshot | None = None
    state: dict[str, Tensor] | None = None

    @property
    def step(self) -> int:
        return self.snapshot.latest.step if self.snapshot else 0


def varies_architecture(axes: Mapping[str, Any]) -> bool:
    return "model.family" in axes or "model.layer" in axes


def map_points(base: RunConfig, axes: Mapping[str, Sequence[Any]]) -> list[Point]:
    """The grid, with the second axis changing fastest. Each architecture on an axis takes the settings that suit it."""
    if len(axes) != 2:
        raise ValueError(f"A map needs two different settings, not {len(axes)}.")
    for path, values in axes.items():
        if isinstance(values, Sequence) and not isinstance(values, str) and len(values) > limits.MAP_SIDE:
            raise ValueError(f"A map takes up to {limits.MAP_SIDE} values of {path}. `invenc sweep` takes more.")
    points = grid(base, axes, starting_point=varies_architecture(axes))
    if len(points) < math.prod(map(len, axes.values())):
        raise ValueError("A value is listed twice. Leave one out.")
    if all(point.conflict for point in points):
        raise ValueError(points[0].conflict)
    for path, reason in idle_axes(points).items():
        raise ValueError(f"{path} has no effect on these runs. {reason}")
    return points


def _result(point: Point, scores: Mapping[str, float], status: str, message: str = "") -> Result:
    settings = settings_of(point.config, point.values if point.conflict else None)
    return Result("map", point.key, settings, dict(scores), status, message)


def _scored(point: Point, trainer: Trainer) -> Cell:
    snapshot = trainer.snapshot()
    scores = compared(snapshot.latest._asdict() | {"parameters": snapshot.model.parameter_count})
    scores["certificate"] = analysis.certificate(snapshot.model, effort=0).inverse[1]
    status = "unfinished" if snapshot.status == "ready" else snapshot.status
    result = _result(point, scores, status, snapshot.message or snapshot.warning or trainer.fallback)
    return Cell(point, result, snapshot, trainer.state() if trainer.optimiser_bytes <= KEPT_STATE_BYTES else None)


class ScoreMap:
    """Each cell is an ordinary `Trainer`, which `build` makes. So it ends exactly where the same run does alone.

    Attributes:
        cells: In the order of the points. It is replaced whole, so any thread may read it.
    """

    def __init__(self, points: Sequence[Point], build: Callable[[RunConfig], Trainer]) -> None:
        self._build, self._trainers = build, dict[int, Trainer]()
        self.cells = tuple(
            Cell(point, _result(point, {}, "failed" if point.conflict else "unfinished", point.conflict))
            for point in points
        )

    @property
    def is_over(self) -> bool:
        return all(cell.result.status != "unfinished" for cell in self.cells)

    def advance(self, seconds: float = math.inf, wanted: Callable[[], bool] = lambda: True) -> None:
        """Train the cell that is furthest behind for its part of a round, and score it. It may be cut short."""
        left = [index for index, cell in enumerate(self.cells) if cell.result.status == "unfinished"]
        for index in sorted(left, key=lambda index: self.cells[index].step)[:1]:
            before = self.cells[index]
            try:
                cell = self._trained(index, seconds, wanted)
            except ValueError as error:  # Such as a model that is too large. The other cells go on.
                cell = before._replace(result=before.result._replace(status="failed", message=explain(error)))
            if cell.result.status != "unfinished":
                self._trainers.pop(index, None)
            self.cells = (*self.cells[:index], cell, *self.cells[index + 1 :])

    def _trained(self, index: int, seconds: float, wanted: Callable[[], bool]) -> Cell:
        point = self.cells[index].point
        if index not in self._trainers:
            self._trainers[index] = self._build(point.config)
            self._trainers[index].snapshot()  # Its curve begins at step 0.
        trainer, began = self._trainers[index], clock()
        part = max(FIRST_STEPS, min(LEAD * trainer.step_count, LONGEST_ROUND * trainer.config.train.steps))
        until = FIRST_STEPS if trainer.step_count < FIRST_STEPS else trainer.step_count + part
        while trainer.status == "ready" and trainer.step_count < until:
            give_way()
            trainer.step()
            if clock() > began + seconds or not wanted():
                break
        return _scored(point, trainer)
