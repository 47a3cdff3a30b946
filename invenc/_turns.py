"""Sharing a few cores fairly among many pieces of work, any of which may be long.

Each piece runs on a thread of its own, but only while it has a turn. Loops that can be long call `give_way`, which is
where a piece waits for its next turn, or ends if it was cancelled. Outside such a thread, `give_way` does nothing.
"""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import NamedTuple

QUICK_SECONDS = 1.0
"""The processor time that an answer to a click gets before it has to queue with the long work."""
QUICK_PLACES = 4
TURN_SECONDS = 1.0
LONGEST_TURN_SECONDS = 2.0
"""Work that has not given way by then, such as one large factorisation, no longer holds the others up."""
LOOK_SECONDS = 0.02
MOST_THREADS = 512


class _Thread(threading.local):
    task: "Task | None" = None
    waited = 0.0


_THREAD = _Thread()


def give_way() -> None:
    """Wait here if other work is due. Raises `CancelledError` if this work is no longer wanted."""
    if (task := _THREAD.task) is not None:
        task.give_way()


def takes_turns() -> bool:
    """Whether this thread is one on which `give_way` does anything."""
    return _THREAD.task is not None


@contextmanager
def undisturbed() -> Iterator[None]:
    """Have `give_way` do nothing, for a moment's work that can be neither paused nor cancelled."""
    task, _THREAD.task = _THREAD.task, None
    try:
        yield
    finally:
        _THREAD.task = task


def clock() -> float:
    """Seconds, on a clock that stands still while this thread waits for a turn."""
    return time.perf_counter() - _THREAD.waited


@contextmanager
def holding(lock: threading.Lock) -> Iterator[None]:
    """Hold a lock. While it waits for that, the work gives up its turn, and can be cancelled."""
    if not lock.acquire(blocking=False):
        task = _THREAD.task
        while not (task.without_turn(lambda: lock.acquire(timeout=0.1)) if task else lock.acquire()):
            give_way()
    try:
        yield
    finally:
        lock.release()


class Task:
    """One piece of work, which starts at once.

    Args:
        workers: Whose turns it takes.
        work: What to do.
        moved: Called, from any thread, with its place among the routine work that waits, when that may have changed.
    """

    def __init__(
        self, workers: "Workers", work: Callable[[], None], moved: Callable[[int], None] = lambda place: None
    ) -> None:
        self.routine, self.moved, self.called, self.allowance = False, moved, threading.Event(), QUICK_SECONDS
        self._workers, self._cancelled, self._looked, self._used = workers, False, 0.0, 0.0
        with suppress(RuntimeError):  # The pool refuses work once the interpreter is exiting.
            workers.threads.submit(self._run, work)

    def cancel(self) -> None:
        """Have the work raise `CancelledError` when it next gives way."""
        self._cancelled = True
        self.hurry()

    def hurry(self) -> None:
        """Someone now waits for it, so let it go ahead of the long work."""
        self.allowance = QUICK_SECONDS
        self._workers.call_next()

    def rest(self, urgent: Callable[[], bool]) -> None:
        """End the turn, from the work's own thread. Unless `urgent`, it is now routine work that nobody waits for."""
        self.routine, self.allowance = True, 0.0
        if self._cancelled or urgent():  # Asked only now, so that a `hurry` at this very moment is not undone.
            self.allowance = QUICK_SECONDS
        self._wait()

    def without_turn(self, attempt: Callable[[], bool]) -> bool:
        """Make an attempt that only waits. If it succeeds, return once the work has a turn again."""
        self._workers.leave(self)
        if succeeded := attempt():
            self._wait()
        return succeeded

    @property
    def place(self) -> int:
        """Its place among the routine work that waits, from 1; or else 0."""
        waiting = self._workers.routine_waiting()
        return waiting.index(self) + 1 if self in waiting else 0

    def _run(self, work: Callable[[], None]) -> None:
        try:
            self._wait()
            _THREAD.task = self
            with suppress(CancelledError):
                work()
        finally:
            _THREAD.task = None
            self._workers.leave(self)

    def _wait(self) -> None:
        began = time.perf_counter()
        self._workers.wait(self)
        _THREAD.waited += time.perf_counter() - began
        self._used = time.thread_time()

    def give_way(self) -> None:
        if (now := time.monotonic()) > self._looked + LOOK_SECONDS:
            self._looked, before, self._used = now, self._used, time.thread_time()
            self.allowance -= self._used - before
            self._cancelled |= not threading.main_thread().is_alive()
            if not self._cancelled and self._workers.is_over(self):
                self._wait()
        if self._cancelled:
            raise CancelledError


class _Turn(NamedTuple):
    quick: bool
    began: float


class Workers:
    """Gives turns to tasks: to a few quick ones at once, and beside them to `cores` long ones.

    Long work is served in order, routine and other work by turns, so that neither kind can starve the other.
    Each of its threads begins by calling `prepare`.
    """

    def __init__(self, cores: int, prepare: Callable[[], None] | None = None) -> None:
        self.threads = ThreadPoolExecutor(MOST_THREADS, "invenc", prepare)
        self._cores, self._lock, self._routine_was_last = cores, threading.Lock(), False
        self._waiting: list[Task] = []
        self._turns: dict[Task, _Turn] = {}

    def routine_waiting(self) -> list[Task]:
        return [task for task in list(self._waiting) if task.routine and task.allowance <= 0]

    def is_over(self, task: Task) -> bool:
        """Whether a task's turn has ended."""
        if (turn := self._turns.get(task)) is None:
            return False
        return task.allowance <= 0 if turn.quick else time.monotonic() > turn.began + TURN_SECONDS

    def wait(self, task: Task) -> None:
        """End a task's turn, if it has one, and return when it has the next."""
        with self._lock:
            self._turns.pop(task, None)
            task.called.clear()
            self._waiting.append(task)
        self.call_next()
        while not task.called.wait(LONGEST_TURN_SECONDS / 4):
            self.call_next()

    def leave(self, task: Task) -> None:
        with self._lock:
            self._turns.pop(task, None)
        self.call_next()

    def call_next(self) -> None:
        """Give a turn to each task that can have one."""
        with self._lock:
            before = self.routine_waiting()
            for quick, places in ((True, QUICK_PLACES), (False, self._cores)):
                now = time.monotonic()
                held = [each for each in self._turns.values() if now < each.began + LONGEST_TURN_SECONDS]
                for _ in range(places - sum(each.quick == quick for each in held)):
                    self._call(quick, now)
            after = self.routine_waiting()
        for task in before:
            task.moved(after.index(task) + 1 if task in after else 0)

    def _call(self, quick: bool, now: float) -> None:
        if due := [task for task in self._waiting if (task.allowance > 0) == quick]:
            task = due[0] if quick else min(due, key=lambda each: each.routine == self._routine_was_last)
            self._routine_was_last = self._routine_was_last if quick else task.routine
            self._waiting.remove(task)
            self._turns[task] = _Turn(quick, now)
            task.called.set()
