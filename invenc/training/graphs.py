"""Replaying a step's forward and backward pass as one CUDA graph, for small models that are bound by launches."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

WARM_UP = 3


class Graph:
    """Records `loss(*batch)` and its gradient. `loss` may neither draw at random nor wait for the device."""

    def __init__(self, loss: Callable[..., Tensor], parameters: Sequence[Tensor], batch: Sequence[Tensor]) -> None:
        self._parameters, self._batch = parameters, [part.clone() for part in batch]

        def both_ways() -> tuple[Tensor, Sequence[Tensor | None]]:
            value = loss(*self._batch)
            return value.detach(), torch.autograd.grad(value, parameters, allow_unused=True)

        with torch.cuda.device(batch[0].device):
            side, self._graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):  # Plans and tables are made at first use, which cannot be recorded.
                for _ in range(WARM_UP):
                    both_ways()
            torch.cuda.current_stream().wait_stream(side)
            with torch.cuda.graph(self._graph, capture_error_mode="thread_local"):
                self._loss, self._gradients = both_ways()

    def __call__(self, *batch: Tensor) -> Tensor:
        """The loss on this batch. Each parameter's `grad` becomes its gradient."""
        for kept, part in zip(self._batch, batch, strict=True):
            kept.copy_(part)
        self._graph.replay()
        for parameter, gradient in zip(self._parameters, self._gradients, strict=True):
            parameter.grad = gradient
        return self._loss.clone()
