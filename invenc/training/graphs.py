"""Replaying a training step as CUDA graphs.

A small model keeps a GPU waiting, since launching each of its hundreds of operations takes longer than the operation.
A CUDA graph is a recording of those launches, which the GPU repeats at one call.

All graphs on a device share one pool of memory, so that many runs take no more of it than the largest. That is safe
because they are replayed on one stream, one after another, and none leaves a result in the pool.
"""

import gc
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import torch

from invenc._tape import Tape
from invenc._turns import undisturbed

LANES = 4
_RECORDING = threading.Lock()
"""CUDA records one graph at a time."""
_LIVE: "weakref.WeakSet[Graph]" = weakref.WeakSet()


@cache
def _streams(device: torch.device) -> list[torch.cuda.Stream]:
    """The stream that is recorded, and then the lanes. They serve nothing else."""
    return [torch.cuda.Stream(device) for _ in range(1 + LANES)]


def can_replay(device: torch.device) -> bool:
    """Whether the caller's work goes to the one stream on which graphs are replayed."""
    return device.type == "cuda" and torch.cuda.current_stream(device).cuda_stream == 0


@contextmanager
def _alone() -> Iterator[None]:
    """A recording must not be paused, nor may the garbage collector destroy another graph in the middle of it."""
    with undisturbed(), _RECORDING:
        collecting = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if collecting:
                gc.enable()


class Graph:
    """Work that is done as it is at the first call, and replayed at each later one.

    The work may not wait for the device. It takes new values only through `fresh`, and writes its results into
    tensors that existed before.

    Attributes:
        failure: What stopped the recording, if anything did. The work is then done as it is at every call.
    """

    def __init__(self, device: torch.device) -> None:
        self._device, self._tape = device, Tape()
        self._graph: torch.cuda.CUDAGraph | None = None
        self.failure: Exception | None = None

    def __call__(self, work: Callable[[], None]) -> None:
        if self._graph is not None:
            self._tape.refill()
            self._graph.replay()
        elif self.failure is not None:
            work()
        else:
            self._tape = Tape()
            # The backward pass must run on this thread, which has the tape and the recording.
            with torch.cuda.device(self._device), torch.autograd.set_multithreading_enabled(False):
                with self._tape.rehearsed():  # It also makes the plans and tables, which cannot be recorded.
                    work()
                try:
                    self._record(work)
                except Exception as error:
                    self.failure = error.with_traceback(None)

    def _record(self, work: Callable[[], None]) -> None:
        with _alone():
            graph, (stream, *lanes) = torch.cuda.CUDAGraph(), _streams(self._device)
            other = next((each._graph for each in _LIVE if each._device == self._device), None)
            with torch.cuda.stream(stream):
                graph.capture_begin(None if other is None else other.pool(), capture_error_mode="thread_local")
                try:
                    with self._tape.recorded(lanes):
                        work()
                finally:
                    graph.capture_end()
            self._graph = graph
            _LIVE.add(self)
