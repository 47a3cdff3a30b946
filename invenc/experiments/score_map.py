"""A grid over two settings, whose runs are trained by turns in one process, so that all improve together."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from pydantic import ValidationError
from torch import Tensor

from invenc import analysis
from invenc._turns import clock, give_way
from invenc.config import RunConfig, explain, limits
from invenc.experiments.grids import Point, grid, idle_axes
from invenc.experiments.results import Result, compared, settings_of
from invenc.training import Snapshot, Trainer, batched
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


def map_points(base: RunConfig, axes: Mapping[str, Sequence[Any]]) -> list[Point]:
    """The grid, with the second axis changing fastest. Each architecture on an axis takes the settings that suit it."""
    if len(axes) != 2:
        raise ValueError(f"A map needs two different settings, not {len(axes)}.")
    for path, values in axes.items():
        if isinstance(values, Sequence) and not isinstance(values, str) and len(values) > limits.MAP_SIDE:
            raise ValueError(f"A map takes up to {limits.MAP_SIDE} values of {path}. `invenc sweep` takes more.")
    try:
        points = grid(base, axes, starting_point="model.family" in axes or "model.layer" in axes)
    except ValidationError as error:
        raise ValueError(explain(error)) from None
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
    """Each cell is an ordinary `Trainer`, which `build` makes. Small ones that are alike step as one batch.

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
        """Train the cell that is furthest behind, and those in its batch, for their part of a round, and score them.

        That is cut short after `seconds` for each cell, or once it is no longer `wanted`.
        """
        if not (group := self._next_group()):
            return
        trainers = [self._trainers[index] for index in group]
        runs, done = batched.BatchedRuns(trainers), trainers[0].step_count
        until = clock() + seconds * len(group)
        part = max(FIRST_STEPS, min(LEAD * done, LONGEST_ROUND * trainers[0].config.train.steps))
        with self._failing(*group):
            for _ in range(FIRST_STEPS - done if done < FIRST_STEPS else math.ceil(part)):
                give_way()
                runs.step()
                if clock() > until or not wanted():
                    break
        for index in (index for index in group if index in self._trainers):
            with self._failing(index):
                self._put(index, _scored(self.cells[index].point, self._trainers[index]))

    def _next_group(self) -> list[int]:
        steps = {index: cell.step for index, cell in enumerate(self.cells) if cell.result.status == "unfinished"}
        behind = [index for index, step in steps.items() if step == min(steps.values())]
        if not behind or (first := self._trainer(behind[0])) is None:
            return []
        if not batched.gains_from_batch(first):
            return behind[:1]
        shared = batched.outline(first)
        alike = [index for index in behind if (own := self._trainer(index)) and batched.outline(own) == shared]
        # The batches are of equal size, so that the last is not left with too few.
        return alike[: math.ceil(len(alike) / math.ceil(len(alike) / batched.MOST))]

    def _trainer(self, index: int) -> Trainer | None:
        if index not in self._trainers:
            with self._failing(index):
                trainer = self._build(self.cells[index].point.config)
                trainer.snapshot()  # Its curve begins at step 0.
                self._trainers[index] = trainer
        return self._trainers.get(index)

    @contextmanager
    def _failing(self, *indices: int) -> Iterator[None]:
        """A refusal, such as of a model that is too large, ends these cells. The others go on."""
        try:
            yield
        except ValueError as error:
            for index, cell in ((index, self.cells[index]) for index in indices):
                self._put(index, cell._replace(result=cell.result._replace(status="failed", message=explain(error))))

    def _put(self, index: int, cell: Cell) -> None:
        if cell.result.status != "unfinished":
            self._trainers.pop(index, None)
        self.cells = (*self.cells[:index], cell, *self.cells[index + 1 :])
