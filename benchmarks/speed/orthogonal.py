"""Orthogonal layers beside torch's parametrisation and geotorch.

A step encodes one batch of 32, decodes another and takes a fused Adam step at the thesis's rate, 3e-4. The batches are
blurred and sharp patches of photographs. Every contestant derives its weight once a step, and our exponential rebases
as the trainer has it do, since its cost grows with the angle.
"""

import itertools
from collections.abc import Callable
from functools import partial

import geotorch
import torch
from torch import Tensor
from torch.nn.functional import mse_loss
from torch.nn.utils import parametrizations, parametrize

from benchmarks.speed.timing import Rows, Setting, Step, against, race, seconds
from invenc import nn
from invenc.config import ProblemConfig
from invenc.problems import Problem
from invenc.training.trainer import CHECK_EVERY, REBASE_NORM

Batches = list[tuple[Tensor, Tensor]]
PEERS: dict[str, dict[str, Callable[[torch.nn.Module], object]]] = {
    "cayley": {
        "torch": partial(parametrizations.orthogonal, orthogonal_map="cayley"),
        "torch, no base": partial(parametrizations.orthogonal, orthogonal_map="cayley", use_trivialization=False),
        "geotorch": partial(geotorch.orthogonal, triv="cayley"),
    },
    "exp": {
        "torch": partial(parametrizations.orthogonal, orthogonal_map="matrix_exp"),
        "torch, no base": partial(parametrizations.orthogonal, orthogonal_map="matrix_exp", use_trivialization=False),
        "geotorch": partial(geotorch.orthogonal, triv="expm"),
    },
}
HOUSEHOLDER = partial(parametrizations.orthogonal, orthogonal_map="householder", use_trivialization=False)


def batches(rows: int, columns: int, device: torch.device) -> Batches:
    problem, generator = Problem(ProblemConfig(noise=0)), torch.Generator().manual_seed(0)
    pairs = [[part.flatten(1).to(device) - 0.5 for part in problem.batch(32, generator)] for _ in range(200)]
    return [(x.repeat(1, 4)[:, :columns].clone(), y.repeat(1, 4)[:, :rows].clone()) for x, y, _ in pairs]


def stepper(
    layer: torch.nn.Module, loss: Callable[[Tensor, Tensor], Tensor], data: Batches, rebases: bool = False
) -> Step:
    optimiser = torch.optim.Adam(layer.to(data[0][0].device).parameters(), 3e-4, fused=True)
    stream = enumerate(itertools.cycle(data), 1)

    def step() -> None:
        taken, (x, y) = next(stream)
        optimiser.zero_grad()
        loss(x, y).backward()
        optimiser.step()
        if rebases and taken % CHECK_EVERY == 0:
            nn.rebase(layer, REBASE_NORM)

    return step


def ours(retraction: str, data: Batches) -> Step:
    layer = nn.Orthogonal(data[0][0].shape[1], data[0][1].shape[1], retraction)

    def loss(x: Tensor, y: Tensor) -> Tensor:
        with nn.cached():
            return mse_loss(layer(x), y) + mse_loss(layer.inverse(y), x)

    return stepper(layer, loss, data, retraction == "exp")


def theirs(constrain: Callable[[torch.nn.Module], object], data: Batches) -> Step:
    constrain(layer := torch.nn.Linear(data[0][0].shape[1], data[0][1].shape[1], bias=False))

    def loss(x: Tensor, y: Tensor) -> Tensor:
        with parametrize.cached():
            return mse_loss(layer(x), y) + mse_loss(y @ layer.weight, x)

    return stepper(layer, loss, data)


def rows(setting: Setting) -> Rows:
    for shape, least in {(1024, 1024): (4, 12), (64, 64): (1, 1), (256, 256): (1, 1), (2048, 1024): (1, 1)}.items():
        data, tall = batches(*shape, setting.device), shape[0] > shape[1]
        for (retraction, peers), target in zip(PEERS.items(), least, strict=True):
            if tall:  # torch offers no Cayley map or exponential for a tall weight without a base.
                peers = {name: peer for name, peer in peers.items() if "no base" not in name}
                peers["torch, Householder"] = HOUSEHOLDER
            steps = {name: theirs(peer, data) for name, peer in peers.items()}
            if shape[0] < 1024 or retraction == "cayley":
                times = race(steps | {"ours": ours(retraction, data)}, rounds=3 if tall else 15)
            else:  # Ours depends on how far training has turned the weight, so it is a mean over a whole run.
                times = race(steps, rounds=1 if tall else 3) | {"ours": 1000 * seconds(ours(retraction, data), 200)}
            yield against(f"{shape[0]}×{shape[1]} orthogonal step, {retraction}", times, target)
