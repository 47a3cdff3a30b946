"""Training into a run folder."""

import time
from collections.abc import Generator
from pathlib import Path

from invenc._files import require_folder
from invenc.config import RunConfig
from invenc.problems import Problem
from invenc.training import Snapshot, Trainer, folders

CHECKPOINT_SECONDS = 10.0


def start(config: RunConfig, folder: Path, must_simulate: bool = False) -> Trainer:
    require_folder(folder)
    if folder.exists() and any(folder.iterdir()):
        raise ValueError(f"{folder} is not an empty folder. Add --resume to continue its run, or choose another --out.")
    problem = Problem(config.problem)
    if must_simulate and problem.operator is None:
        raise ValueError("The data are pairs, so nothing is simulated. Leave out --operator, --psf and --noise.")
    trainer = Trainer(config, problem)
    folders.save_run(trainer, folder)
    return trainer


def resume(folder: Path, requested: RunConfig | None = None, device: str | None = None) -> Trainer:
    """Continue the folder's run. `requested`, if given, must describe that same run."""
    trainer = folders.load_checkpoint(folder / folders.CHECKPOINT_FILE, device=device)
    if requested is not None:
        ignored = {"device", "seconds"} | ({"steps"} if requested.train.seconds else set())
        unused = {"operator", "noise", "edges"} if trainer.problem.operator is None else set()
        exclude = {"train": ignored, "problem": unused}
        saved, asked = (config.model_dump(exclude=exclude) for config in (trainer.config, requested))
        changed = [f"{part}.{name}" for part in saved for name in saved[part] if saved[part][name] != asked[part][name]]
        if changed:
            raise ValueError(
                f"The run in {folder} has another {', '.join(changed)}. "
                "Give only --resume and --out to continue it as it was."
            )
    return trainer


def train(trainer: Trainer, folder: Path) -> Generator[Snapshot, None, None]:
    """Yield snapshots, saving a checkpoint now and then, at the end, and if the caller stops early."""
    saved = time.monotonic()
    for snapshot in trainer.run(every=1.0):
        try:
            yield snapshot
        except GeneratorExit:
            folders.save_run(trainer, folder)
            raise
        if trainer.status != "ready" or time.monotonic() - saved > CHECKPOINT_SECONDS:
            folders.save_run(trainer, folder)
            saved = time.monotonic()
