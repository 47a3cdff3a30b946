"""A tab's training runs, which follow its settings."""

import os
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from invenc.app.state.datasets import problem_for
from invenc.app.state.kept_runs import KeptRun, KeptRuns
from invenc.app.state.settings import DEFAULTS, KERNEL, LAYOUT, SERVER_SIDE, Settings
from invenc.app.widgets.field import ASSETS
from invenc.config import ModelConfig, ProblemConfig, RunConfig, limits
from invenc.config.dashboard import DashboardConfig
from invenc.config.differences import differences
from invenc.config.presets import generator_run, principal_run, upscaler_run
from invenc.models import load
from invenc.models.plan import suggested_width
from invenc.problems import Problem
from invenc.training import Trainer
from invenc.training.background import BackgroundRun, Frame
from invenc.training.folders import load_checkpoint
from invenc.training.trainer import plan_for

# One core is left for the server and the browser.
TRAINERS = ThreadPoolExecutor(max(1, min(4, (os.cpu_count() or 2) - 1)), "invenc-train")
RUNS_VARIABLE = "INVENC_MAX_RUNS"
STARTER = ASSETS / "starter.safetensors"
UNFOLLOWED = SERVER_SIDE - {KERNEL, LAYOUT}
"""An opened model may bring these settings, and a reload loses them. That must not end its run."""
Configs = Callable[[DashboardConfig], Sequence[RunConfig]]
_RUNS: "weakref.WeakSet[BackgroundRun]" = weakref.WeakSet()


def most_runs() -> int:
    """How many runs the server trains at once."""
    return int(os.environ.get(RUNS_VARIABLE, limits.LIVE_RUNS))


def twin_model(config: DashboardConfig) -> ModelConfig:
    """The first model in another family, less the settings that mean something else there."""
    model = config.model.replace(family=config.twin.family)
    if model.square or config.model.square:
        model = model.replace(width=None, init=None if model.init == "fitted" else model.init)
    return model if model.can_narrow or config.train.uses_labels else model.replace(bottleneck=0)


def encoder_configs(config: DashboardConfig) -> list[RunConfig]:
    """The Train page's run, and its twin if there is one."""
    first = RunConfig(problem=config.problem, model=config.model, train=config.train)
    if not config.twin.on:
        return [first]
    model = twin_model(config)
    if not model.square and not config.model.square:
        model = model.replace(width=model.width or suggested_width(config.model, problem_for(config.problem).x_shape))
    return [first, first.replace(model=model)]


def principal_configs(config: DashboardConfig) -> list[RunConfig]:
    """The Principal vectors page's run."""
    principal = config.principal
    problem = ProblemConfig(data=config.problem.data, patch=config.problem.patch)
    return [principal_run(problem, principal.count, principal.family, principal.ordering)]


def generator_configs(config: DashboardConfig) -> list[RunConfig]:
    """The Generate page's run that draws from labels."""
    data = config.problem.data[0]
    return [generator_run("digits" if data == "photos" else data, config.generate.head)]


def upscaler_configs(config: DashboardConfig) -> list[RunConfig]:
    """The Generate page's run that upscales."""
    return [upscaler_run(config.problem.data[0], config.generate.factor)]


STARTERS = {
    ASSETS / "generator.safetensors": generator_configs(DEFAULTS),
    ASSETS / "upscaler.safetensors": upscaler_configs(DEFAULTS),
}
"""Model files that the Generate page opens on, and their runs."""


def require_small(run: RunConfig, problem: Problem) -> None:
    """Raise `ValueError` if a run is too large for a shared server."""
    plan_for(run, problem).require_within(run.train.batch, limits.LIVE_MODEL_WEIGHTS, limits.LIVE_BATCH_VALUES)


def _set_terms(terms: int, trainer: Trainer) -> None:
    require_small(trainer.config.with_values({"model.terms": terms}), trainer.problem)
    trainer.set_terms(terms)


def _build(configs: Configs, config: DashboardConfig, trained: bool) -> list[Trainer]:
    runs = configs(config)
    problem = problem_for(runs[0].problem)
    for run in runs:
        require_small(run, problem)
    if trained and runs == encoder_configs(DEFAULTS):
        return [load_checkpoint(STARTER, problem)]
    trainers = [Trainer(run, problem) for run in runs]
    for path, shipped in STARTERS.items():
        if trained and runs == shipped:
            trainers[0].take_weights(load(path))
    return trainers


class RunSlot:
    """Holds the run that `configs` makes of the settings, and starts it afresh when they change.

    `paths` are the beginnings of the settings that it depends on. Nothing is built until `wake`.
    """

    def __init__(
        self, settings: Settings, configs: Configs, paths: tuple[str, ...], notify: Callable[[], None]
    ) -> None:
        self._settings, self._configs, self._paths, self._notify = settings, configs, paths, notify
        self._run: BackgroundRun | None = None
        self._config = settings.config
        self.untouched = True
        """Whether the tab has yet to train or reset, so that the default settings may open trained."""
        self.opened = ""
        """The name of the file that the weights came from, if they did."""
        self.archive: KeptRuns | None = None
        """Where a run's models go when it is replaced."""
        settings.listen(self._follow)

    def _follow(self) -> None:
        old, new = self._config, self._settings.config
        self._config = new
        changed = {path for path, _, _ in differences(old, new) if path.startswith(self._paths)} - UNFOLLOWED
        if self._run is None or not changed:
            return
        if changed == {"model.terms"} and self._run.frame.state != "failed":
            # K only changes how the weights are inverted, so the trained ones are kept to show its effect.
            self._run.apply(partial(_set_terms, new.model.terms))
        else:
            self._restart(self._run.playing)

    def _restart(self, playing: bool) -> None:
        self.close()
        if playing:
            self._start(playing)

    def _start(self, playing: bool = False) -> BackgroundRun:
        build = partial(_build, self._configs, self._settings.config, self.untouched)
        self._run = BackgroundRun(build, TRAINERS, self._notify, playing)
        _RUNS.add(self._run)
        return self._run

    def show(self, trainer: Trainer, opened: str) -> None:
        """Hold a finished trainer, which must be that of the present settings."""
        self.close()
        self._run = BackgroundRun(lambda: [trainer], TRAINERS, self._notify)
        self.untouched, self.opened = False, opened

    def take_over(self, other: "RunSlot") -> None:
        """Move another tab's run here, if it is still the one that these settings describe."""
        if other._run is not None and not other.untouched:
            self.close()
            self._run, self._config, self.untouched, self.opened = other._run, other._config, False, other.opened
            other._run, self._run.on_frame = None, self._notify
            self._follow()

    def pause(self) -> None:
        """Stop training, and keep the run."""
        if self._run is not None:
            self._run.pause()

    def memory(self) -> dict[int, int]:
        """The bytes worth keeping for a reload, by block."""
        return {} if self._run is None or self.untouched else self._run.memory()

    def wake(self) -> None:
        """Build the run, if there is none yet."""
        if self._run is None:
            self._start()

    @property
    def frame(self) -> Frame:
        """The run's latest state."""
        run = self._run
        return Frame() if run is None else run.frame

    @property
    def place(self) -> int:
        """Its place in the queue for a worker, or 0 if it is not waiting."""
        run = self._run
        return 0 if run is None else run.place

    @property
    def playing(self) -> bool:
        """Whether it is training."""
        return self._run is not None and self._run.playing

    def _unfinished(self) -> BackgroundRun:
        self.untouched = False
        if self._run is not None and self._run.frame.state in ("paused", "training"):
            return self._run
        self.close()
        return self._start()

    def toggle(self) -> None:
        """Train or pause. A run that is over starts again."""
        if self._run is not None and self._run.playing:
            self._run.pause()
        elif sum(run.playing for run in _RUNS) >= (most := most_runs()):
            raise ValueError(f"The server is at its limit of {most} training at once. Try again soon.")
        else:
            self._unfinished().play()

    def step(self) -> None:
        """Take one step. A run that is over starts again."""
        self._unfinished().step()

    def reset(self) -> None:
        """Go back to step 0."""
        self.untouched = False
        self.close()
        self._start()

    def close(self) -> None:
        """Let go of the run. Its models go to the archive, if there is one."""
        if self._run is not None:
            if self.archive is not None:
                self.archive.add(KeptRun.of(each, self.opened) for each in self.frame.snapshots if each.latest.step)
            self._run.close()
        self._run, self.opened = None, ""
