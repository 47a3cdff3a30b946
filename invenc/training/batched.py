"""Training small runs that differ only in numbers as one batched model.

A small model spends much of its step in starting operations, and a batch starts each once for all its runs. Only the
loss and its gradient are shared. Each run still draws its own images, and has its own optimiser and its own checks.
"""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.func import functional_call, vmap

from invenc import nn
from invenc._turns import clock
from invenc.config import TrainConfig
from invenc.config.parts.losses import LOSSES
from invenc.models import Encoder
from invenc.training import losses
from invenc.training.trainer import Trainer

SMALL_WEIGHTS, SMALL_VALUES = 20_000, 150_000
"""Past so many weights, or values in a step, arithmetic takes the time, and a batch was no faster."""
FEWEST, MOST = 4, 16
"""The runs in a batch. Fewer do not pay for its overhead."""
OWN_SETTINGS = {"seed", "shuffle", "parseval", "tv2", "weight_penalty", "optimiser", "rate", "schedule", "rebase"}
"""The settings of training that act before or after the shared work."""


def gains_from_batch(trainer: Trainer) -> bool:
    """Whether a run is worth batching.

    A plugin might hide a number where a batch cannot vary it, and torch has no batched form of a classifier's head.
    """
    model, train = trainer.config.model, trainer.config.train
    try:
        trainer.model.plan.require_within(train.batch, SMALL_WEIGHTS, SMALL_VALUES)
    except ValueError:
        return False
    parts = model.traits, model.activation_traits, LOSSES[train.loss]
    return trainer.device.type == "cpu" and not train.uses_labels and all(part.built_in for part in parts)


def _numbers(module: torch.nn.Module) -> dict[str, float]:
    """A layer's own constants, such as k or λ."""
    return {name: value for name, value in vars(module).items() if isinstance(value, float)}


def _tensors(model: Encoder) -> dict[str, Tensor]:
    return dict(model.named_parameters()) | dict(model.named_buffers())


def outline(trainer: Trainer) -> object:
    """What the runs of a batch must share: all that their loss does, apart from the numbers in their layers."""
    model, train = trainer.model, trainer.config.train
    return (
        [setting for setting in model.config if not isinstance(setting[1], float)],
        [setting for setting in train if setting[0] not in OWN_SETTINGS],
        (model.x_shape, model.y_shape, [tensor.shape for tensor in _tensors(model).values()]),
        [(type(module), list(_numbers(module))) for module in model.modules()],
    )


class _Misfit(torch.nn.Module):
    def __init__(self, model: Encoder, config: TrainConfig) -> None:
        super().__init__()
        self.model, self._config = copy.deepcopy(model), config

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return losses.misfit(self.model, x, y, self._config, torch.Generator())


class BatchedRuns:
    """Runs of one `outline`, which step together. Each gets the gradient that it would get alone, to rounding.

    Attributes:
        is_batched: Whether they share their work. Too few runs do not. Nor do those with a loss that a batch cannot
            compute, because it draws random numbers, branches on a value, or has stopped being finite in one of them.
    """

    def __init__(self, trainers: Sequence[Trainer]) -> None:
        self._trainers, self.is_batched = trainers, len(trainers) >= FEWEST
        if self.is_batched:
            self._misfit = _Misfit(trainers[0].model, trainers[0].config.train)
            self._layers = list(self._misfit.model.modules())
            self._varied = [self._differences(*own) for own in zip(*(t.model.modules() for t in trainers), strict=True)]

    @staticmethod
    def _differences(*layers: torch.nn.Module) -> dict[str, Tensor]:
        columns = {name: [getattr(layer, name) for layer in layers] for name in _numbers(layers[0])}
        return {name: torch.tensor(values) for name, values in columns.items() if len(set(values)) > 1}

    def _misfit_of_one(self, tensors: dict[str, Tensor], numbers: list[dict[str, Tensor]], *pair: Tensor) -> Tensor:
        for layer, own in zip(self._layers, numbers, strict=True):
            vars(layer).update(own)
        return functional_call(self._misfit, tensors, pair)

    @nn.cached()
    def _backpropagate(self) -> list[Tensor]:
        """The gradients reach each run's own parameters through the stacking."""
        trainers = self._trainers
        own, pairs = [_tensors(each.model) for each in trainers], [each._batch(each.generator) for each in trainers]
        tensors = {f"model.{name}": torch.stack([each[name] for each in own]) for name in own[0]}
        misfits = vmap(self._misfit_of_one)(tensors, self._varied, *map(torch.stack, zip(*pairs, strict=True)))
        totals = [
            losses.penalised(misfit, t.model, t.config.train) for misfit, t in zip(misfits, trainers, strict=True)
        ]
        for trainer in trainers:
            trainer.optimiser.zero_grad()
        torch.stack(totals).sum().backward()
        return [total.detach() for total in totals]

    def step(self) -> None:
        """Train each run that is not over on one batch of its images."""
        began, found = clock(), list[Tensor | None]([None] * len(self._trainers))
        self.is_batched &= all(trainer.status == "ready" for trainer in self._trainers)
        if self.is_batched:
            draws = [trainer.generator.get_state() for trainer in self._trainers]
            try:
                found[:] = self._backpropagate()
            except RuntimeError:
                self.is_batched = False
                for trainer, state in zip(self._trainers, draws, strict=True):
                    trainer.generator.set_state(state)
        share = (clock() - began) / len(self._trainers)
        for trainer, loss in zip(self._trainers, found, strict=True):
            if trainer.status == "ready":
                trainer._step(loss, share)
