"""Training into a run folder."""

import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from invenc._claims import claim, is_empty
from invenc._devices import DeviceFullError
from invenc._files import require_folder
from invenc.config import RunConfig
from invenc.config.differences import differences
from invenc.problems import Problem
from invenc.training import Trainer, folders

CHECKPOINT_SECONDS = 10.0


def _require_empty(folder: Path) -> None:
    if not is_empty(folder):
        raise ValueError(
            f"{folder} is not an empty folder. Add --resume to continue its run, if that has stopped, or choose "
            "another --out."
        )


@contextmanager
def started(config: RunConfig, folder: Path, must_simulate: bool = False) -> Iterator[Trainer]:
    """Begin a run in an empty folder, and hold the folder.

    With `must_simulate`, data that brings its own measurements is refused.
    """
    require_folder(folder)
    _require_empty(folder)
    problem = Problem(config.problem)
    if must_simulate and problem.operator is None:
        raise ValueError("The data are pairs, so nothing is simulated. Leave out --operator, --psf and --noise.")
    trainer = Trainer(config, problem)
    with claim(folder):  # Not sooner, so that a run that cannot start leaves no folder.
        _require_empty(folder)
        folders.save_run(trainer, folder)
        yield trainer


@contextmanager
def resumed(folder: Path, requested: RunConfig | None = None, device: str | None = None) -> Iterator[Trainer]:
    """Open the run in a folder to continue it, and hold the folder. `requested`, if given, must be that same run."""
    config = folders.run_in(folder)
    with claim(folder):
        problem = Problem(config.problem)
        folders.require_same_data(folder, problem)
        if requested is not None:
            ignored = ["train.device", "train.seconds", *["train.steps"] * bool(requested.train.seconds)]
            if problem.operator is None:
                ignored += ["problem.operator.", "problem.noise", "problem.edges"]
            paths = (each.path for each in differences(config, requested))
            if changed := [path for path in paths if not path.startswith(tuple(ignored))]:
                raise ValueError(
                    f"The run in {folder} has another {', '.join(changed)}. "
                    "Give only --resume and --out to continue it as it was."
                )
        yield folders.load_checkpoint(folder / folders.CHECKPOINT_FILE, problem, device)


def train(trainer: Trainer, folder: Path, every: float) -> Generator[int, None, None]:
    """Train to the end, and save the run now and then, at the end, and when the generator is closed.

    Args:
        trainer: The run.
        folder: Its run folder.
        every: The seconds between the points that are added to `trainer.history`. The run is saved at the first of
            them that comes `CHECKPOINT_SECONDS` after the last save.

    Yields:
        The number of steps taken, before every step. That is where the run can safely be stopped.
    """
    recorded = saved = time.monotonic()
    with suppress(GeneratorExit):
        while trainer.status == "ready":
            if time.monotonic() - recorded > every:
                trainer.snapshot()
                recorded = time.monotonic()
                if recorded - saved > CHECKPOINT_SECONDS:
                    folders.save_run(trainer, folder)
                    saved = recorded
            yield trainer.step_count
            try:
                trainer.step()
            except DeviceFullError as error:
                folders.save_run(trainer, folder)
                raise DeviceFullError(f"{error} It is saved, for --resume.") from error
    trainer.snapshot()
    folders.save_run(trainer, folder)
