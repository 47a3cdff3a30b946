"""The two halves of a training step, done one operation at a time or replayed on a GPU."""

import warnings
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from invenc._devices import cause_of, uses_gpu_fully
from invenc.config import RunConfig
from invenc.config.parts.losses import LOSSES
from invenc.problems import Problem
from invenc.training.graphs import Graph, can_replay
from invenc.training.optimiser import Optimiser


def is_replayed(config: RunConfig, problem: Problem, device: torch.device) -> bool:
    """Whether a run's steps are recorded. A plugin may draw numbers or branch in Python, which a replay would skip."""
    model, train = config.model, config.train
    parts = problem.config.operator.part, model.traits, model.activation_traits, LOSSES[train.loss]
    counted = train.uses_operator and problem.config.noise_kind == "poisson"  # Its draws depend on the batch.
    wanted = train.graphs or (uses_gpu_fully() and all(part.built_in for part in parts))
    return wanted and not counted and can_replay(device)


class Steps:
    """Call `backpropagate`, look at the loss if you like, and then `move`."""

    def __init__(self, optimiser: Optimiser, config: RunConfig, device: torch.device, replayed: bool) -> None:
        self._optimiser, self._config, self._device = optimiser, config, device
        self._parameters = [each for group in optimiser.param_groups for each in group["params"]]
        self._graphs = (Graph(device), Graph(device)) if replayed else None
        self._memory, self._warned = self._addresses(), False
        self._results: list[Tensor] = []
        self._gradients: list[Tensor | None] = []

    def _addresses(self) -> object:
        if self._graphs is None:
            return None
        return can_replay(self._device), [(each.data_ptr(), each.requires_grad) for each in self._parameters]

    def serve(self, optimiser: Optimiser, config: RunConfig) -> bool:
        """Whether nothing has been exchanged that a recording relies on."""
        return optimiser is self._optimiser and config is self._config and self._addresses() == self._memory

    @property
    def are_replayed(self) -> bool:
        return self._graphs is not None and not any(graph.failure for graph in self._graphs)

    def backpropagate(self, objective: Callable[[], Tensor]) -> Tensor:
        """Leave the gradient of a new batch's loss in the parameters, and return that loss."""
        if self._graphs is None:
            self._optimiser.zero_grad()
            (loss := objective()).backward()
            return loss.detach()
        self._graphs[0](partial(self._into_buffers, objective))
        self._hand_over()
        return self._results[0].clone()

    def _into_buffers(self, objective: Callable[[], Tensor]) -> None:
        self._optimiser.zero_grad()
        (loss := objective()).backward()
        found = [loss.detach(), *(each.grad for each in self._parameters if each.grad is not None)]
        if not self._results:
            self._results = [each.clone() for each in found]
            kept = iter(self._results[1:])
            self._gradients = [None if each.grad is None else next(kept) for each in self._parameters]
        torch._foreach_copy_(self._results, found)
        self._hand_over()
        self._optimiser._gather()

    def _hand_over(self) -> None:
        for parameter, gradient in zip(self._parameters, self._gradients, strict=True):
            if parameter.grad is not gradient:
                parameter.grad = gradient

    def move(self) -> None:
        """Take the optimiser's step."""
        if self._graphs is None:
            return self._optimiser.step()
        self._optimiser._advance()
        self._graphs[1](self._optimiser._move)
        if not self._warned and (failure := self._graphs[0].failure or self._graphs[1].failure):
            self._warned = True
            warnings.warn(f"The step could not be recorded ({cause_of(failure)}), so it is slower.", stacklevel=2)
