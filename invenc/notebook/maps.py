"""A map of models over two settings, training live in a cell."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from invenc.app.pages.map_figures import MapFigures, open_cell
from invenc.app.server.screens import Draw, Screen
from invenc.app.state.map_runs import MapRun, Plan
from invenc.app.state.settings import FIELDS
from invenc.app.widgets.field import Field
from invenc.app.widgets.layout import bar
from invenc.app.widgets.sheet import Display, Sheet
from invenc.config import ProblemConfig, RunConfig, read_config, with_starting_point
from invenc.config.base import names_of
from invenc.config.dashboard import MapConfig
from invenc.data import ImageSet
from invenc.experiments import axes as values
from invenc.experiments.results import Result, dataset
from invenc.models import Encoder
from invenc.notebook.live import Live
from invenc.problems import Baselines, Problem, baselines
from invenc.training import Trainer
from invenc.training.trainer import WATCHED_IMAGES

USUAL = MapConfig()


class _MapSheet(Sheet):
    def __init__(self, live: "ScoreMap", screen: Screen, gone: Callable[[], None]) -> None:
        super().__init__(screen)
        self._live, self._gone, field = live, gone, FIELDS["map.colour"]
        self._figures = figures = MapFigures(live._toggle, live._pick, live._problem, live._reference)
        self._colour = Field(live._recolour, kind="list", label=field.title, css_classes=["map-colour"])
        self.lay_out(
            bar("auto 1fr 160px 200px", figures.button, figures.status, self._colour, figures.choice), *figures.rows
        )
        self.on_frame()

    def on_frame(self) -> None:
        self._refresher.request()

    def prepare(self) -> Draw:
        live, run = self._live, self._live._run
        begun = run.playing or any(cell.snapshot for cell in run.cells) or run.is_over
        figures = self._figures.prepare(run.plan, run if begun else None, live._colour, live._picked)

        def draw() -> None:
            self.report(run.failure, stale=False)
            self._colour.display(names_of(FIELDS["map.colour"]), live._colour)
            figures()

        return draw

    def close(self) -> None:
        super().close()
        self._gone()


class ScoreMap(Live):
    """A grid of runs that train in the background, as `score_map` makes it. It is a Panel object.

    Args:
        run: The settings that the runs share.
        axes: The values of two settings, by dotted path. The first goes across.
        images: Your own images, in place of those that the config names.

    Attributes:
        name: The name that Panel gives each of its objects.
    """

    def __init__(self, run: RunConfig, axes: Mapping[str, Sequence[Any]], images: ImageSet | None = None) -> None:
        super().__init__()
        self._sheets: list[_MapSheet] = []
        self._colour: str = USUAL.colour
        self._picked: int | None = None
        self._problem: Callable[[ProblemConfig], Problem] = cache(lambda config: Problem(config, images))
        self._reference: Callable[[ProblemConfig], Baselines] = cache(
            lambda config: baselines(problem := self._problem(config), problem.held_out(WATCHED_IMAGES))
        )
        self._run = MapRun(Plan.of(run, axes), self._on_frame, lambda own: Trainer(own, self._problem(own.problem)))

    def _on_frame(self) -> None:
        for sheet in self._sheets:
            sheet.on_frame()

    def _toggle(self) -> None:
        self.pause() if self._run.playing else self.play()

    def _pick(self, index: int) -> None:
        self._picked = index
        self._on_frame()

    def _recolour(self, colour: str) -> None:
        self._colour = colour
        self._on_frame()

    def play(self) -> None:
        """Start training, and return at once."""
        self._run.play()
        self._on_frame()

    def pause(self) -> None:
        """Stop after the present step."""
        self._run.pause()
        self._on_frame()

    def wait(self) -> list[Result]:
        """Wait until the map has finished or is paused, and return its `results`."""
        while self._run.busy:
            time.sleep(0.02)
        if self._run.failure:
            raise ValueError(self._run.failure)
        return self.results

    @property
    def results(self) -> list[Result]:
        """Each cell's `settings`, `scores` and `status` so far, as a sweep gives them, column by column."""
        return [cell.result for cell in self._run.cells]

    def dataset(self) -> Any:
        """Return the finished cells as a HoloViews dataset, as `experiments.dataset` does."""
        return dataset(self.results)

    @property
    def model(self) -> Encoder:
        """The model of the cell that was last clicked, or else of the best one."""
        return self._model(open_cell(self._run.cells, self._picked))

    def model_at(self, across: Any, down: Any) -> Encoder:
        """Return a cell's model as it now stands: a copy on the processor.

        Args:
            across: The cell's value of the first setting.
            down: Its value of the second.
        """
        places = [tuple(point.values.values()) for point in self._run.plan.points]
        if (across, down) not in places:
            raise ValueError(f"There is no cell ({across!r}, {down!r}). The axes are {self._run.plan.axes}.")
        return self._model(places.index((across, down)))

    def _model(self, index: int | None) -> Encoder:
        cell = None if index is None else self._run.cells[index]
        if cell is None or cell.snapshot is None:
            raise ValueError((cell and cell.result.message) or "There is no model yet. Press Train, or call play().")
        return cell.snapshot.model

    def _display(self, screen: Screen, earlier: Any) -> Display:
        self._sheets = [*self._sheets, sheet := _MapSheet(self, screen, self._sheet_closed)]
        return sheet

    def _sheet_closed(self) -> None:
        """With no button left, nothing could stop the map."""
        self._sheets = [each for each in self._sheets if not each.closed]
        if not self._sheets:
            self._run.pause()

    def __repr__(self) -> str:
        return f"ScoreMap({' × '.join(self._run.plan.axes)})"


def score_map(
    run: RunConfig | str | Path | None = None,
    axes: Mapping[str, Sequence[Any]] | Sequence[str] = (USUAL.across, USUAL.down),
    images: ImageSet | None = None,
) -> ScoreMap:
    """Train a model for each combination of two settings' values, and watch a heat map of their scores fill in.

    The cells train together, and each takes the steps that the same run would alone, apart from rounding. The colour
    is the score, the round-trip error or the certificate, and a click opens a cell's model.

    Args:
        run: The settings that the runs share: a config, a preset's name or a TOML file. By default, 150 steps of the
            hybrid family on the default problem.
        axes: Up to eight values for each of two settings, such as `{"model.k": [1, 2], "model.depth": [2, 3]}`. Or
            just their dotted paths, and each gets up to four values that suit it. By default, k and λ.
        images: Your own images, in place of those that the config names.

    Returns:
        The `ScoreMap`, which is paused. Make it a cell's last value to show it.

    Raises:
        ValueError: If an axis is no setting, has a value out of range, or has no effect on these runs.

    Example:
        >>> run = RunConfig().with_values({"problem.data": "digits", "train.steps": 5})
        >>> live = score_map(run, {"model.k": [1, 2], "model.depth": [2, 3]})
        >>> live.play()
        >>> [each.status for each in live.wait()], live.model_at(2, 3).config.depth
        (['finished', 'finished', 'finished', 'finished'], 3)
    """
    if run is None:
        run = with_starting_point(RunConfig().with_values({"model.family": "hybrid", "train.steps": USUAL.steps}))
    if not isinstance(run, RunConfig | str | Path):
        raise ValueError(f"score_map takes a RunConfig or a preset's name, not a {type(run).__name__}.")
    config = run if isinstance(run, RunConfig) else read_config(run)
    if not isinstance(axes, Mapping):
        axes = {
            path: values.suggested(config, path, USUAL.size) for path in ([axes] if isinstance(axes, str) else axes)
        }
    plain = {path: each.tolist() if hasattr(each, "tolist") else each for path, each in axes.items()}
    return ScoreMap(config, plain, images)
