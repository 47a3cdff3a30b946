"""What a piece of work takes from the processor, so that a GPU can replay the work with new values.

A CUDA graph repeats the same operations on the same memory. A value that the processor makes anew for each step, such
as a random draw or the learning rate, must therefore arrive in the same buffer every time. Code asks for such a value
with `fresh`. Outside a recording, that only sends it over.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import torch
from torch import Tensor


class Tape:
    """The buffers of one piece of work. Run the work once as it is, and once more while it is `recorded`.

    Attributes:
        held: Tables that the work reads. A graph knows only their addresses, so they must outlive any cache.
    """

    def __init__(self) -> None:
        self._buffers: list[Tensor] = []
        self._makers: list[Callable[[], Tensor]] = []
        self.held: list[Tensor] = []
        self.lanes: Sequence[Any] = ()
        self._recording = False

    @contextmanager
    def rehearsed(self) -> Iterator[None]:
        """Run the work for real, and keep a buffer for each fresh value."""
        _THREAD.tape = self
        try:
            yield
        finally:
            _THREAD.tape = None

    @contextmanager
    def recorded(self, lanes: Sequence[Any] = ()) -> Iterator[None]:
        """Give the work those buffers, and draw nothing. `lanes` are the CUDA streams for `side_by_side`."""
        self._recording, self.lanes = True, lanes
        with self.rehearsed():
            yield
        if len(self._makers) != len(self._buffers):
            raise RuntimeError("The work asked for fewer values than in its rehearsal.")

    def take(self, make: Callable[[], Tensor], like: Tensor) -> Tensor:
        if not self._recording:
            self._buffers.append(make().to(like.device, non_blocking=True))
            return self._buffers[-1]
        self._makers.append(make)
        return self._buffers[len(self._makers) - 1]

    def refill(self) -> None:
        """Make each value anew, in the order in which the work asks for them."""
        for buffer, make in zip(self._buffers, self._makers, strict=True):
            buffer.copy_(make(), non_blocking=True)


class _Thread(threading.local):
    tape: Tape | None = None


_THREAD = _Thread()


def fresh(make: Callable[[], Tensor], like: Tensor) -> Tensor:
    """`make()`, on the device of `like`. It must give the same shape each time, and the result must not be changed."""
    if (tape := _THREAD.tape) is not None:
        return tape.take(make, like)
    value = make()
    return value.to(like.device, non_blocking=value.is_cpu)


def held(table: Tensor) -> Tensor:
    """The table, which a recording then keeps alive."""
    if (tape := _THREAD.tape) is not None:
        tape.held.append(table)
    return table


def side_by_side(jobs: Iterable[Callable[[], object]]) -> None:
    """Do jobs that share nothing which they make or change. A recording lets the GPU run them at the same time."""
    if (tape := _THREAD.tape) is None or not tape.lanes:
        for job in jobs:
            job()
        return
    main, dealt = torch.cuda.current_stream(), list(zip(jobs, cycle(tape.lanes)))
    used = tape.lanes[: len(dealt)]
    for lane in used:
        lane.wait_stream(main)
    for job, lane in dealt:
        with torch.cuda.stream(lane):
            job()
    for lane in used:
        main.wait_stream(lane)
