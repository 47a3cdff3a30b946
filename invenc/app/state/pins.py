"""The runs that a tab can compare: those that it has pinned, and those in the server's results folder."""

import os
import threading
import time
from dataclasses import replace
from pathlib import Path

from invenc.analysis import score_model
from invenc.app.state import datasets
from invenc.app.state.kept_runs import KeptRun, KeptRuns
from invenc.experiments.results import Result, compared, read_results, settings_of
from invenc.training import Snapshot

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


def pin(pins: KeptRuns, snapshots: tuple[Snapshot, ...], opened: str) -> None:
    """Score these models on their problem's held-out images, and add all of them or none. No model is pinned twice."""
    if not snapshots:
        raise ValueError("There is no model yet. Open the Train page first.")
    runs = list(pins)
    for snapshot in snapshots:
        config, last, model = snapshot.config, snapshot.latest, snapshot.model.frozen()
        # A run that was paused is another experiment than one that ended.
        changes = {"problem.data": datasets.label(config.problem.data[0]), "step": last.step}
        settings, model.run = settings_of(config, changes), config
        if any(run.result and run.result.settings == settings and run.opened == opened for run in runs):
            continue
        new = KeptRun(config, last.step, opened, model, 1 + max((run.number for run in runs), default=0))
        if not pins.has_room_for([*runs, new]):
            raise ValueError(f"A tab keeps {pins.most} pins, of {pins.most_weights:,} weights in all. Unpin one.")
        scores = score_model(model, datasets.problem_for(config.problem), SCORED_IMAGES, stability=True)
        scores = compared(scores | {"seconds": last.seconds})
        status = "diverged" if snapshot.status == "diverged" else "finished"
        runs.append(replace(new, result=Result(PINNED, f"Pin {new.number}", settings, scores, status, opened)))
    pins.runs = tuple(runs)
