"""A tab's training runs, which follow its settings, and the models that they replace."""

import os
import time
import weakref
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import cache, partial
from operator import attrgetter
from typing import Protocol

from invenc.app.server.refresh import WORKERS
from invenc.app.state import datasets
from invenc.app.state.kept_runs import SHIPPED, KeptRun, KeptRuns
from invenc.app.state.run_configs import (
    encoder_configs,
    generator_configs,
    identity,
    require_small,
    upscaler_configs,
)
from invenc.app.state.settings import KERNEL, Settings
from invenc.app.widgets.field import ASSETS
from invenc.config import RunConfig, limits
from invenc.config.dashboard import DashboardConfig
from invenc.models import load
from invenc.problems import Problem
from invenc.training import Trainer
from invenc.training.background import BackgroundRun, Frame

PASSING_SECONDS = 1.5
RUNS_VARIABLE = "INVENC_MAX_RUNS"
Configs = Callable[[DashboardConfig], Sequence[RunConfig]]
Origins = Sequence[KeptRun | None]
STARTERS = {
    ASSETS / "starter.safetensors": encoder_configs,
    ASSETS / "generator.safetensors": generator_configs,
    ASSETS / "upscaler.safetensors": upscaler_configs,
}
"""The model files that pages open on. Each is the finished run that this function makes of the default settings."""
_RUNS: "weakref.WeakSet[Playing]" = weakref.WeakSet()


class Playing(Protocol):
    playing: bool


def most_runs() -> int:
    """How many runs the server trains at once."""
    return int(os.environ.get(RUNS_VARIABLE, limits.LIVE_RUNS))


def _require_room() -> None:
    if sum(run.playing for run in _RUNS) >= (most := most_runs()):
        raise ValueError(f"The server is at its limit of {most} training at once. Try again soon.")


def admit(run: Playing) -> None:
    """Count other training among the server's runs, or raise `ValueError` if there is no room for it."""
    _require_room()
    _RUNS.add(run)


@cache
def starters() -> list[KeptRun]:
    return [KeptRun(model.run, model, SHIPPED) for model in map(load, STARTERS) if model.run]


class RunSlot:
    """Holds the run that `configs` makes of the settings, with one model or with twins.

    When a setting that the run uses changes, its models go into `history`, and come back when their settings do.
    `paths` are the settings, or whole sections, that `configs` reads. Nothing is built until `wake`.
    """

    def __init__(
        self, settings: Settings, configs: Configs, paths: tuple[str, ...], notify: Callable[[], None]
    ) -> None:
        self._settings, self._configs, self._paths, self._notify = settings, configs, paths, notify
        self._run: BackgroundRun | None = None
        self._config = settings.config
        self._dataset: datasets.Dataset | None = None
        self._origins: Origins = ()
        self._passing_until = 0.0
        self._chosen: Sequence[KeptRun] = ()
        self._afresh: set[RunConfig] = set()
        """The runs that were last reset, and so are to start at step 0 whatever the history holds."""
        self.history = KeptRuns(limits.KEPT_MODELS, limits.KEPT_WEIGHTS)
        self.forgotten: list[KeptRun] = []
        """Finished models that the history had no room for. Whoever tells the user empties it."""
        settings.listen(self._follow)

    def _shipped(self) -> Sequence[KeptRun]:
        return starters()

    def _require_allowed(self, run: RunConfig, problem: Problem) -> None:
        require_small(run, problem)

    def _new_trainer(self, run: RunConfig) -> Trainer:
        self._require_allowed(run, problem := datasets.problem_for(run.problem))
        return Trainer(run, problem)

    def _set_terms(self, terms: int, trainers: Sequence[Trainer]) -> None:
        for trainer in trainers:
            if trainer.config.model.has_resolvent and trainer.config.model.terms != terms:
                self._require_allowed(trainer.config.with_values({"model.terms": terms}), trainer.problem)
                trainer.set_terms(terms)

    def _build(self, config: DashboardConfig, origins: Origins) -> list[Trainer]:
        trainers = []
        for run, origin in zip(self._configs(config), origins, strict=True):
            trainers.append(trainer := self._new_trainer(run if origin is None else origin.config))
            if origin is not None:
                trainer.take_weights(origin.model, origin.state)
                self._set_terms(run.model.terms, [trainer])
        return trainers

    def _identities(self, config: DashboardConfig) -> list[RunConfig]:
        """Empty if the settings make no run. Building it then gives the reason."""
        try:
            return [identity(run) for run in self._configs(config)]
        except ValueError:
            return []

    def _follow(self) -> None:
        old, new, read = self._config, self._settings.config, attrgetter(*self._paths)
        if self._run is not None and read(old) != read(new):
            if self._run.frame.state == "failed" or (self._identities(old) or None) != self._identities(new):
                playing = self._run.playing
                # Undo should pass by the runs that a slider began on its way.
                self._put_away(as_oldest=playing and time.monotonic() < self._passing_until)
                if playing:
                    self._start(playing)
                    self._passing_until = time.monotonic() + PASSING_SECONDS
            elif old.model.terms != new.model.terms:  # The weights stay, to show what K does to their inverse.
                self._run.apply(partial(self._set_terms, new.model.terms))
        self._config = new

    def _origin(self, run: RunConfig, alone: bool) -> KeptRun | None:
        """The model to go on from. Twins are there to be watched side by side, so they pass a shipped one by."""
        earlier = () if run in self._afresh else (*reversed(self.history.runs), *self._shipped())
        found = (*self._chosen, *(each for each in earlier if alone or not each.is_shipped))
        return next((each for each in found if identity(each.config) == run), None)

    def _start(self, playing: bool = False) -> BackgroundRun:
        config = self._config = self._settings.config
        runs, self._dataset = self._identities(config), datasets.held(config.problem.data[0])
        self._origins, self._chosen = [self._origin(run, len(runs) == 1) for run in runs], ()
        build = partial(self._build, config, self._origins)
        self._run = BackgroundRun(build, WORKERS, self._notify, playing)
        _RUNS.add(self._run)
        return self._run

    def _put_away(self, as_oldest: bool = False) -> None:
        """Let go of the run. Its trained models go into the history, in place of those that they went on from."""
        if self._run is None:
            return
        settings = copy(self._config)
        if kept := [replace(run, settings=settings) for run in self.models() if run.step or run.opened]:
            self.history.remove(*self._origins)
            self._keep(kept, as_oldest)
            self._afresh -= {identity(run.config) for run in kept}
        self._run.close()
        self._run, self._origins = None, ()

    def remember(self, run: KeptRun) -> None:
        """Add a model to the history, as a run of its own settings."""
        if not any(map(run.repeats, (*self.history, *self.models()))):
            sections = dict(run.config)
            if not run.config.problem.operator.part.known:  # Its data are pairs, for which no operator is chosen.
                sections["problem"] = identity(run.config).problem
            settings = self._settings.config.with_values(sections | {"twin.on": False})
            self._keep([replace(run, settings=settings, number=0, result=None)])

    def _keep(self, runs: Sequence[KeptRun], as_oldest: bool = False) -> None:
        self.forgotten += [run for run in self.history.add(runs, as_oldest) if run.is_over]

    def models(self, frame: Frame | None = None) -> list[KeptRun]:
        """The models on show. Until they are built, those that they are being built from."""
        if not (frame := frame or self.frame).snapshots:
            return [each for each in self._origins if each is not None]
        names = [each.opened if each else "" for each in self._origins] + [""] * len(frame.snapshots)
        return [KeptRun.of(*each) for each in zip(frame.snapshots, names, frame.states, strict=False)]

    @property
    def earlier(self) -> list[KeptRun]:
        """The models that can be brought back, newest first."""
        return [run for run in reversed(self.history.runs) if run not in self._origins]

    def bring_back(self, run: KeptRun) -> None:
        """Go back to a model of the history, and to its twin and its settings. An uploaded PSF is not lost by it."""
        changes = {path: attrgetter(path)(run.settings) for path in self._paths}
        config = self._settings.config.with_values(changes)
        if config.problem.operator.kernel is None:
            config = config.with_values({KERNEL: self._settings[KERNEL]})
        self.show([each for each in self.history if each.settings is run.settings], config, as_oldest=True)

    def undo(self) -> None:
        """Bring back the model that was last replaced. Done again, it goes further back."""
        for run in self.earlier[:1]:
            self.bring_back(run)

    def show(self, runs: Sequence[KeptRun], config: DashboardConfig, as_oldest: bool = False) -> None:
        """Put these models in place of the present ones. `config` must describe their runs."""
        self._put_away(as_oldest)
        self._chosen = runs
        self._settings.replace(config)
        self.wake()

    def take_over(self, other: "RunSlot") -> None:
        """Carry on with the run and the history that this tab had before a reload."""
        self.close()
        self.history.runs, self._afresh = other.history.runs, other._afresh
        if other._run is not None:
            self._run, self._config, self._origins = other._run, other._config, other._origins
            other._run, self._run.on_frame, self._dataset = None, self._notify, other._dataset
            self._follow()

    def pause(self) -> None:
        """Stop training, and keep the run."""
        if self._run is not None and self._run.playing:
            self._run.pause()

    def memory(self) -> dict[int, int]:
        """The bytes worth keeping for a reload, by block."""
        own = self.playing or any(not run.is_shipped and (run.step or run.opened) for run in self.models())
        return self.history.memory() | (self._run.memory() if self._run is not None and own else {})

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
        """Its place in the queue for a turn, or 0 if it is not waiting."""
        run = self._run
        return 0 if run is None else run.place

    @property
    def playing(self) -> bool:
        """Whether it is training."""
        return self._run is not None and self._run.playing

    @property
    def busy(self) -> bool:
        """Whether another frame is on its way."""
        return self._run is not None and self._run.busy

    def toggle(self) -> None:
        """Train or pause. A run that is over starts again."""
        if self.playing:
            return self.pause()
        _require_room()
        self.wake()
        if [run.is_over for run in self.models()] == [True] * len(self._origins):
            self.reset()
        (self._run or self._start()).play()

    def step(self) -> None:
        """Take one more step, even at the end of a run."""
        (self._run or self._start()).step()

    def reset(self) -> None:
        """Go back to step 0."""
        self._put_away()
        self._afresh.update(self._identities(self._settings.config))
        self._start()

    def close(self) -> None:
        """Let go of the run and the history."""
        if self._run is not None:
            self._run.close()
        self._run, self._origins, self._dataset, self.history.runs = None, (), None, ()
