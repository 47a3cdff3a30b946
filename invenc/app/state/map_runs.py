"""A map that trains in turns with the server's other work, and the map that a tab's settings describe."""

import logging
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, NamedTuple

from invenc._turns import TURN_SECONDS, Task, clock
from invenc.app.server.refresh import WORKERS
from invenc.app.state import datasets
from invenc.app.state.kept_runs import KeptRun
from invenc.app.state.run_configs import require_small, used
from invenc.app.state.runs import admit
from invenc.app.state.settings import CAPS, fields_of
from invenc.config import RunConfig, explain, limits
from invenc.config.base import extra_of
from invenc.config.dashboard import DashboardConfig
from invenc.config.presets import with_starting_point
from invenc.experiments import axes
from invenc.experiments.grids import Point
from invenc.experiments.score_map import Cell, ScoreMap, map_points
from invenc.training import Trainer
from invenc.training.trainer import plan_for

NEWS_SECONDS = 0.5
NO_AXES = {"problem.data", "problem.operator.kind", "train.objective", "train.steps"}
"""The scores of different data or objectives cannot be set side by side, and the map has its own steps."""


class Plan(NamedTuple):
    """What a map trains. The first axis goes across."""

    base: RunConfig
    axes: dict[str, list[Any]]
    points: list[Point]

    @classmethod
    def of(cls, base: RunConfig, values: Mapping[str, Sequence[Any]]) -> "Plan":
        points = map_points(base, values)
        return cls(base, {path: list(each) for path, each in values.items()}, points)

    def is_same(self, other: "Plan") -> bool:
        """A point with a conflict holds the base, whose own values of the axes do not matter."""
        ours, theirs = ([point.conflict or point.key for point in plan.points] for plan in (self, other))
        return self.axes == other.axes and ours == theirs

    def title(self, path: str) -> str:
        return axes.field_at(self.base, path).title or path


def base_of(config: DashboardConfig) -> RunConfig:
    """The run that the map varies."""
    if config.map.source == "train":
        run = used(config.problem, config.model, config.train)
    else:
        run = with_starting_point(RunConfig(problem=config.problem).with_values({"model.family": "hybrid"}))
    return used(run.problem, run.model, run.train.replace(steps=config.map.steps))


@lru_cache(maxsize=16)
def offered_axes(base: RunConfig) -> dict[str, str]:
    """The settings that make a difference to this run, with their labels."""

    def matters(path: str) -> bool:
        for value in axes.suggested(base, path, 3):
            with suppress(ValueError):
                if used(**dict(base.with_values({path: value}))) != base:
                    return True
        return False

    shown = {path: field.title or path for path, field in fields_of(base) if extra_of(field) and path not in NO_AXES}
    return {path: shown[path] for path in sorted(shown, key=lambda path: path[0] != "m") if matters(path)}


def chosen_axes(config: DashboardConfig) -> dict[str, str]:
    """Each axis with its typed values. One that the run does not use gives way to another."""
    offered, chosen = offered_axes(base_of(config)), dict[str, str]()
    wanted = (config.map.across, config.map.across_values), (config.map.down, config.map.down_values)
    taken = {path for path, _ in wanted}
    for path, text in wanted:
        if path not in offered or path in chosen:
            spare = (each for each in ("model.k", "model.lam", "model.depth", *offered) if each in offered)
            path, text = next(each for each in spare if each not in {*taken, *chosen}), ""
        chosen[path] = text
    return chosen


def plan_of(config: DashboardConfig) -> Plan:
    base, values = base_of(config), {}
    for path, text in chosen_axes(config).items():
        usual = [each for each in axes.suggested(base, path, config.map.size) if path not in CAPS or each <= CAPS[path]]
        values[path] = axes.typed(base, path, text) or usual
        if path in CAPS and max(values[path]) > CAPS[path]:
            raise ValueError(f"{path} goes up to {CAPS[path]:,} on a shared server.")
    return Plan.of(base, values)


def _shared_trainer(cells: int, run: RunConfig) -> Trainer:
    """All the cells together get the memory of one run."""
    require_small(run, problem := datasets.problem_for(run.problem))
    if (count := plan_for(run, problem).weight_count) > limits.KEPT_WEIGHTS // cells:
        raise ValueError(
            f"This model has {count:,} weights, and each of {cells} cells may have {limits.KEPT_WEIGHTS // cells:,}. "
            "Take fewer cells, or lower the width or the depth."
        )
    return Trainer(run, problem)


class MapRun:
    """However many cells it has, it takes the turns of one run. `notify` is called from its thread.

    Attributes:
        failure: What stopped it, if that was no fault of a single cell.
        asked_as: The plans that mean this map. Taking a cell to the Train page moves settings, and may add one.
    """

    def __init__(
        self, plan: Plan, notify: Callable[[], None], build: Callable[[RunConfig], Trainer] | None = None
    ) -> None:
        self.plan, self.notify, self.playing, self.failure, self.seconds = plan, notify, False, "", 0.0
        self.asked_as: tuple[Plan, ...] = (plan,)
        self._map = ScoreMap(plan.points, build or partial(_shared_trainer, len(plan.points)))
        self._dataset = datasets.held(plan.base.problem.data[0])
        self._lock, self._told = threading.Lock(), 0.0
        self._task: Task | None = None

    @property
    def cells(self) -> tuple[Cell, ...]:
        return self._map.cells

    @property
    def is_over(self) -> bool:
        return self._map.is_over

    @property
    def busy(self) -> bool:
        """Whether another score is on its way."""
        return self._task is not None

    def play(self) -> None:
        if not self.playing and not self.is_over:
            admit(self)
            with self._lock:
                self.playing, self.failure = True, ""
                self._task = self._task or Task(WORKERS, self._work)

    def pause(self) -> None:
        """Stop after the present step."""
        self.playing = False

    def close(self) -> None:
        """Stop, even in the middle of a step."""
        self.playing, self.notify = False, lambda: None
        if (task := self._task) is not None:
            task.cancel()

    def _work(self) -> None:
        while True:
            began = clock()
            try:
                self._map.advance(TURN_SECONDS, lambda: self.playing)
            except CancelledError:
                self.playing = False
            except Exception as error:
                logging.getLogger(__name__).exception("A map failed")
                self.playing, self.failure = False, explain(error)
            self.seconds += clock() - began
            with self._lock:
                self.playing = self.playing and not self.is_over
                task = self._task = self._task if self.playing else None
            if task is None or time.monotonic() > self._told + NEWS_SECONDS:
                self._told = time.monotonic()
                self.notify()
            if task is None:
                return
            task.routine = True  # Once its first second is over, it queues as other training does.

    def kept(self, index: int) -> KeptRun | None:
        """A cell's model as it now stands, if it has one."""
        cell = self.cells[index]
        return None if cell.snapshot is None else KeptRun.of(cell.snapshot, state=cell.state)

    def memory(self) -> dict[int, int]:
        """The bytes that it keeps alive: each cell has weights, gradients, copies and the optimiser's memory."""
        models = [cell.snapshot.model for cell in self.cells if cell.snapshot]
        return {id(self): 4 * 9 * sum(model.parameter_count for model in models)} if models else {}
