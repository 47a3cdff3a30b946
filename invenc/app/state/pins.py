"""The runs that a tab can compare: those that it has pinned, and those in the server's results folder."""

import os
import threading
import time
from pathlib import Path
from typing import NamedTuple

from invenc.app.state import datasets
from invenc.config import limits
from invenc.experiments.results import Result, compared, read_results, settings_of
from invenc.experiments.scoring import scores_of
from invenc.models import Encoder
from invenc.training import Snapshot

FOLDER_VARIABLE = "INVENC_RESULTS"
PINNED = "Pinned in this tab"
SCORED_IMAGES = 1000
FRESH_SECONDS = 3.0
_READING = threading.Lock()
_read: tuple[Path | None, float, list[Result]] = None, 0.0, []


class Pin(NamedTuple):
    result: Result
    model: Encoder


def results_folder() -> Path | None:
    if not (named := os.environ.get(FOLDER_VARIABLE)):
        return None
    if not (folder := Path(named).expanduser()).is_dir():
        raise ValueError(f"There is no folder of results {folder}.")
    return folder


def offered() -> list[Result]:
    """Read again every few seconds, since a sweep may still be writing."""
    global _read
    with _READING:
        folder = results_folder()
        if folder != _read[0] or time.monotonic() - _read[1] > FRESH_SECONDS:
            found = [] if folder is None else read_results(folder)
            _read = folder, time.monotonic(), found
        return _read[2]


def with_pins(pins: tuple[Pin, ...], snapshots: tuple[Snapshot, ...], opened: str) -> tuple[Pin, ...]:
    """`pins`, and these models scored on their problem's held-out images. One that is there already is not added."""
    if not snapshots:
        raise ValueError("There is no model yet. Open the Train page first.")
    for snapshot in snapshots:
        config, last, model = snapshot.config, snapshot.latest, snapshot.model.frozen()
        # A run that was paused is another experiment than one that ended.
        changes = {"problem.data": datasets.label(config.problem.data[0]), "step": last.step}
        settings, model.run = settings_of(config, changes), config
        if any(pin.result.settings == settings and pin.result.message == opened for pin in pins):
            continue
        weights = model.parameter_count + sum(pin.model.parameter_count for pin in pins)
        if len(pins) >= limits.PINS or weights > limits.PINNED_WEIGHTS:
            raise ValueError(f"A tab keeps {limits.PINS} pins, of {limits.PINNED_WEIGHTS:,} weights in all. Unpin one.")
        scores = scores_of(model, datasets.problem_for(config.problem), SCORED_IMAGES) | {"seconds": last.seconds}
        name = f"Pin {1 + max((int(pin.result.name.split()[1]) for pin in pins), default=0)}"
        status = "diverged" if snapshot.status == "diverged" else "finished"
        pins = (*pins, Pin(Result(PINNED, name, settings, compared(scores), status, opened), model))
    return pins
