"""Training off the caller's thread, for a user interface that only reads frames."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from invenc.config import explain
from invenc.problems import Pairs
from invenc.training.queue import line_for
from invenc.training.snapshot import Snapshot
from invenc.training.trainer import Trainer

FIRST_TURN_SECONDS = 0.05


@dataclass(frozen=True, eq=False)
class Frame:
    """The run's state, with one snapshot for each of its models and the pairs that they are scored on."""

    state: Literal["preparing", "paused", "training", "finished", "diverged", "failed"] = "preparing"
    message: str = ""
    snapshots: tuple[Snapshot, ...] = ()
    watched: Pairs | None = None


class BackgroundRun:
    """Steps one or more trainers together, in short turns on a shared executor.

    A run holds a worker only for its turn and then queues again, so any number of runs share a fixed number
    of threads fairly, and a paused run costs none.
    """

    def __init__(
        self,
        build: Callable[[], Sequence[Trainer]],
        executor: Executor,
        on_frame: Callable[[], None] = lambda: None,
        playing: bool = False,
    ) -> None:
        self.frame = Frame()
        self.playing = playing
        self._build, self._executor, self.on_frame = build, executor, on_frame
        self._trainers: Sequence[Trainer] = ()
        self._requests: list[Callable[[Trainer], None]] = []
        self._lock = threading.Lock()
        self._queued = self._closed = False
        self._line, self._told = line_for(executor), time.monotonic()
        self._queue()

    @property
    def place(self) -> int:
        """Its place among the runs that wait for a worker, from 1; or 0 if it waits for no other run."""
        line = self._line.ordered()
        shared = any(run is not self for run in (*line, *self._line.served))
        return line.index(self) + 1 if shared and self in line else 0

    @property
    def urgent(self) -> bool:
        """Whether someone is waiting for the answer to a click."""
        return not self.playing or self.frame.state != "training" or bool(self._requests)

    def tell(self, unless_within: float = 0.0) -> None:
        """Call `on_frame`, unless it was called within so many seconds."""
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
        self.apply(lambda trainer: None)

    def step(self) -> None:
        """Take one step and pause."""
        self.playing = False
        self.apply(Trainer.step)

    def apply(self, change: Callable[[Trainer], None]) -> None:
        """Do something to each trainer between turns, and publish the result."""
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
            # Beside the weights are their gradients, the start, the last good ones and the latest snapshot.
            weights = sum(value.nbytes for value in trainer.model.state_dict().values())
            blocks[id(trainer)] = trainer.optimiser_bytes + 5 * weights
        return blocks

    def close(self) -> None:
        """Stop within one step and let go of the models."""
        self._closed, self.playing = True, False
        self._trainers, self.frame = (), Frame()

    def _queue(self) -> None:
        with self._lock:
            if self._queued or self._closed:
                return
            self._queued = True
        self._line.join(self)
        with suppress(RuntimeError):  # The executor refuses work once the interpreter is exiting.
            self._executor.submit(self._line.serve)

    def take_turn(self) -> None:
        """Do one turn's work on the calling worker, and queue again if more is left."""
        try:
            if not self._closed:
                self._work()
        except Exception as error:
            if not isinstance(error, ValueError):
                logging.getLogger(__name__).exception("A background run failed")
            self.playing, self._requests = False, []
            self.frame = replace(self.frame, state="failed", message=explain(error))
        if self._closed:
            self.close()
        with self._lock:
            self._queued = False
        if self.playing or self._requests:
            self._queue()
        self.tell()

    def _work(self) -> None:
        trainers = self._trainers
        if not trainers:
            trainers = self._trainers = self._build()
        with self._lock:
            requests, self._requests = self._requests, []
        for change in requests:
            for trainer in trainers:
                change(trainer)
        if self.playing and not trainers[0].history:
            for trainer in trainers:
                trainer.snapshot()  # The curves begin at step 0.
        began = time.perf_counter()
        turn = sum(trainer.pace for trainer in trainers) if self.frame.state == "training" else FIRST_TURN_SECONDS
        while self.playing and time.perf_counter() < began + turn and _all_ready(trainers):
            for trainer in trainers:
                trainer.step()
            if self._requests or any(run.urgent for run in self._line.waiting):
                break
        snapshots = tuple(trainer.snapshot() for trainer in trainers)
        frame = Frame("training" if self.playing else "paused", "", snapshots, trainers[0].watched)
        if not _all_ready(trainers):
            self.playing = False
            messages = [snapshot.message for snapshot in snapshots if snapshot.message]
            frame = replace(frame, state="diverged" if messages else "finished", message="".join(messages[:1]))
        self.frame = frame


def _all_ready(trainers: Sequence[Trainer]) -> bool:
    return all(trainer.status == "ready" for trainer in trainers)
