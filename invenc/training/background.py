"""Training off the caller's thread, for a user interface that only reads frames."""

import logging
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, field, replace
from typing import Literal

from torch import Tensor

from invenc._thinning import evenly_thinned
from invenc._turns import Task, Workers, clock
from invenc.config import explain
from invenc.models import Encoder
from invenc.problems import Pairs
from invenc.training.snapshot import Snapshot
from invenc.training.trainer import Trainer

FIRST_TURN_SECONDS = 0.05
LEAST_POINTS = 12
"""However quick a run is, its curves get so many."""
NEWS_SECONDS = 2.0
FRONT = 4
"""So many runs hear of every move of the queue. Those behind them hear of their place every `NEWS_SECONDS`."""
KEPT_STATE_BYTES = 8 * 2**20
"""A larger optimiser's state is not copied into each frame."""
PAST_STEPS, PAST_BYTES = 32, 8 * 2**20
"""The most that is kept of a run's earlier models."""
ORDINALS = "First model", "Second model"


@dataclass(frozen=True, eq=False)
class Frame:
    """The run's state, with one snapshot for each of its models and the pairs that they are scored on.

    `states` holds each model's `Trainer.state`, or None where that is too large. `past` holds the models at
    some evenly spread steps, from the start to the present one.
    """

    state: Literal["preparing", "paused", "training", "finished", "diverged", "failed"] = "preparing"
    message: str = ""
    snapshots: tuple[Snapshot, ...] = ()
    watched: Pairs | None = None
    states: tuple[dict[str, Tensor] | None, ...] = ()
    past: Mapping[int, tuple[Encoder, ...]] = field(default_factory=dict)


def _weight_bytes(model: Encoder) -> int:
    return sum(value.nbytes for value in model.state_dict().values())


def _with_present(
    past: Mapping[int, tuple[Encoder, ...]], snapshots: Sequence[Snapshot]
) -> dict[int, tuple[Encoder, ...]]:
    """A run that diverges goes back, and the steps that it undid are dropped."""
    step, models = max(each.latest.step for each in snapshots), tuple(each.model for each in snapshots)
    earlier = {0: tuple(each.start for each in snapshots)} | {at: each for at, each in past.items() if at < step}
    room = PAST_BYTES // max(sum(map(_weight_bytes, models)), 1)
    return evenly_thinned(earlier | {step: models}, min(PAST_STEPS, 2 + room))


class BackgroundRun:
    """Steps one or more trainers together, in short stretches that take turns with all other work.

    Each stretch ends in a frame. A paused run costs no thread.
    """

    def __init__(
        self,
        build: Callable[[], Sequence[Trainer]],
        workers: Workers,
        on_frame: Callable[[], None] = lambda: None,
        playing: bool = False,
    ) -> None:
        self.frame = Frame()
        self.playing = playing
        self._build, self._workers, self.on_frame = build, workers, on_frame
        self._trainers: Sequence[Trainer] = ()
        self._requests: list[Callable[[Sequence[Trainer]], None]] = []
        self._lock = threading.Lock()
        self._task: Task | None = None
        self._closed, self._told, self._place = False, 0.0, 0
        self._queue()

    @property
    def place(self) -> int:
        """Its place among the runs that wait for a turn, from 1; or 0 if it is not waiting."""
        task = self._task
        return 0 if task is None else task.place

    @property
    def busy(self) -> bool:
        """Whether another frame is on its way."""
        return self._task is not None

    def _moved(self, place: int) -> None:
        if place != self._place:
            self._place = place
            self._tell(NEWS_SECONDS * (place > FRONT))

    def _tell(self, unless_within: float = 0.0) -> None:
        if not self._closed and (now := time.monotonic()) - self._told >= unless_within:
            self._told = now
            self.on_frame()

    def play(self) -> None:
        """Train until paused or finished."""
        self.playing = True
        self._queue()

    def pause(self) -> None:
        """Stop after the present step, and publish a frame."""
        self.playing = False
        self.apply(lambda trainers: None)

    def step(self) -> None:
        """Take one step and pause. A finished run goes one step past its end."""
        self.playing = False
        self.apply(_step)

    def apply(self, change: Callable[[Sequence[Trainer]], None]) -> None:
        """Do something to the trainers between stretches, and publish the result."""
        with self._lock:
            self._requests.append(change)
        self._queue()

    def memory(self) -> dict[int, int]:
        """The bytes that the run keeps alive, by the address of each block, since runs share their data."""
        blocks: dict[int, int] = {}
        for trainer in self._trainers:
            images = trainer.problem.images
            parts = (
                part.untyped_storage() for each in (images, images.measured) if each for part in (each.train, each.test)
            )
            blocks |= {part.data_ptr(): part.nbytes() for part in parts}
            # Beside the weights are their gradients, the start, the last good ones and the snapshots.
            copies = 3 + max(len(self.frame.past), 2)
            blocks[id(trainer)] = trainer.optimiser_bytes + copies * _weight_bytes(trainer.model)
        return blocks

    def close(self) -> None:
        """Stop, even in the middle of a step, and let go of the models."""
        self._closed, self.playing = True, False
        self._trainers, self.frame = (), Frame()
        if (task := self._task) is not None:
            task.cancel()

    def _queue(self) -> None:
        with self._lock:
            if (task := self._task) is None and not self._closed:
                self._task = Task(self._workers, self._work, self._moved)
        if task is not None:
            task.hurry()

    def _work(self) -> None:
        while True:
            try:
                if not self._closed:
                    self._stretch()
            except CancelledError:
                self._closed = True
            except Exception as error:
                if not isinstance(error, ValueError):
                    logging.getLogger(__name__).exception("A background run failed")
                self.playing, self._requests = False, []
                self.frame = replace(self.frame, state="failed", message=explain(error))
            if self._closed:
                self.close()
            with self._lock:
                task = self._task = self._task if not self._closed and (self.playing or self._requests) else None
            self._tell()
            if task is None:
                return
            task.rest(lambda: bool(self._requests) or self.frame.state != "training")

    def _stretch(self) -> None:
        trainers = self._trainers
        if not trainers:
            trainers = self._trainers = self._build()
        with self._lock:
            requests, self._requests = self._requests, []
        for trainer in trainers if self.playing or requests else ():
            if not trainer.history:
                trainer.snapshot()  # The curves begin at step 0.
        for change in requests:
            change(trainers)
        began = clock()
        length = sum(trainer.pace for trainer in trainers) if self.frame.state == "training" else FIRST_TURN_SECONDS
        for _ in range(max(1, trainers[0].config.train.steps // LEAST_POINTS)):
            if not self.playing or clock() > began + length or not _any_ready(trainers) or self._requests:
                break
            for trainer in trainers:
                trainer.step()
        snapshots = tuple(trainer.snapshot() for trainer in trainers)
        states = tuple(each.state() if each.optimiser_bytes <= KEPT_STATE_BYTES else None for each in trainers)
        names = [f"{name}: " for name in ORDINALS] if len(trainers) > 1 else [""]
        said = (name + each.message for name, each in zip(names, snapshots, strict=True) if each.message)
        message = " ".join(filter(None, (trainers[0].fallback, *said)))
        frame = Frame("training" if self.playing else "paused", message, snapshots, trainers[0].watched, states)
        frame = replace(frame, past=_with_present(self.frame.past, snapshots))
        if not _any_ready(trainers):
            self.playing = False
            frame = replace(frame, state="diverged" if all(each.message for each in snapshots) else "finished")
        self.frame = frame


def _step(trainers: Sequence[Trainer]) -> None:
    over = not _any_ready(trainers)
    for trainer in trainers:
        trainer.step(past_end=over)


def _any_ready(trainers: Sequence[Trainer]) -> bool:
    return any(trainer.status == "ready" for trainer in trainers)
