"""The runs that a tab can compare: those that it has pinned, and those in the server's results folder."""

import os
import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from invenc.analysis import score_model
from invenc.app.state import datasets, model_ranking
from invenc.app.state.kept_runs import KeptRun, KeptRuns
from invenc.experiments.results import BASELINES, Result, compared, read_results, settings_of
from invenc.models.unfinished import shortfall

FOLDER_VARIABLE = "INVENC_RESULTS"
PINNED = "Pinned in this tab"
SCORED_IMAGES = 1000
FRESH_SECONDS = 3.0
_READING = threading.Lock()
_read: tuple[Path | None, float, list[Result]] = None, 0.0, []


def results_folder() -> Path | None:
    """The folder that `invenc serve --results` named, if it did."""
    if not (named := os.environ.get(FOLDER_VARIABLE)):
        return None
    if not (folder := Path(named).expanduser()).is_dir():
        raise ValueError(f"There is no folder of results {folder}.")
    return folder


def offered() -> list[Result]:
    """The runs in the results folder. It is read again every few seconds, since a sweep may still be writing."""
    global _read
    with _READING:
        folder = results_folder()
        if folder != _read[0] or time.monotonic() - _read[1] > FRESH_SECONDS:
            found = [] if folder is None else read_results(folder)
            _read = folder, time.monotonic(), found
        return _read[2]


def pin(pins: KeptRuns, models: Sequence[KeptRun]) -> None:
    """Score these models on their problem's held-out images, and add all of them or none. No model is pinned twice."""
    if not models:
        raise ValueError("There is no model yet. Open the Train page first.")
    runs, known = list(pins), []
    for model in models:
        if same := next(filter(model.repeats, runs), None):
            known.append(f"Pin {same.number}")
            continue
        new = replace(model, number=1 + max((run.number for run in runs), default=0))
        if not pins.has_room_for([*runs, new]):
            raise ValueError(f"A tab keeps {pins.most} pins, of {pins.most_weights:,} weights in all. Unpin one.")
        runs.append(replace(new, result=_scored(new)))
    if len(known) == len(models):
        raise ValueError(f"That is pinned already, as {' and '.join(known)}.")
    pins.runs = tuple(runs)


def _scored(run: KeptRun) -> Result:
    config, progress = run.config, run.progress
    # A run that was paused is another experiment than one that ended.
    step, seconds = (progress.step, progress.seconds) if progress.counted else (None, None)
    settings = settings_of(config, {"problem.data": datasets.label(config.problem.data[0]), "step": step})
    scores = score_model(run.model, datasets.problem_for(config.problem), SCORED_IMAGES, stability=True)
    if run.model.y_shape is not None:
        tuned = model_ranking.reference(config.problem, SCORED_IMAGES)
        scores |= {name: getattr(tuned, name) for name in BASELINES}
    status = "diverged" if progress.divergence else "finished"
    note = " ".join(filter(None, [run.opened and f"From {run.opened}.", shortfall(run.model, "It")]))
    return Result(PINNED, f"Pin {run.number}", settings, compared(scores | {"seconds": seconds}), status, note)
