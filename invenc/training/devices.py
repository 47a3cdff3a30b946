"""Checking that a device trains as the CPU does, for `invenc devices`."""

import math
import platform
import time
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor

from invenc import __version__
from invenc._devices import CPU, cause_of, choose_device, wait_for
from invenc.config import RunConfig, with_starting_point
from invenc.config.parts.families import FAMILIES
from invenc.problems import Problem
from invenc.training.trainer import CHECK_EVERY, Trainer

__all__ = ["Check", "checks", "choose_device", "devices", "software"]

TOLERANCE = 0.01
"""How far a gradient may lie from the CPU's, as a share of its length. A GPU rounds some of them to three digits."""
SETTLING_STEPS = 3
"""At the very start some gradients are zero, and a GPU records its step."""


class Check(NamedTuple):
    """One family on one device, with its steps `replayed` as CUDA graphs or not.

    `difference` is that of a gradient from the CPU's, as a share of its length.
    """

    family: str
    device: torch.device
    replayed: bool
    milliseconds: float = math.nan
    difference: float = math.nan
    failure: str = ""


def software() -> str:
    """The versions that a bug report needs."""
    cuda = f"CUDA {torch.version.cuda}, cuDNN {torch.backends.cudnn.version()}" if torch.version.cuda else "no CUDA"
    python = f"Python {platform.python_version()}, {platform.system()} {platform.machine()}"
    return f"invenc {__version__}, torch {torch.__version__} ({cuda}), {python}"


def devices() -> dict[torch.device, str]:
    """The CPU and each GPU, with a description."""
    found = {CPU: f"{torch.backends.cpu.get_cpu_capability()}, {torch.get_num_threads()} threads"}
    for index in range(torch.cuda.device_count()):
        try:
            card, (free, total) = torch.cuda.get_device_properties(index), torch.cuda.mem_get_info(index)
            words = (
                f"{card.name}, capability {card.major}.{card.minor}, {free / 2**30:.1f} of {total / 2**30:.1f} GiB free"
            )
        except RuntimeError as error:
            words = f"it does not answer ({cause_of(error)})"
        found[torch.device("cuda", index)] = words
    return found


def _steps(trainer: Trainer, count: int) -> float:
    began = time.perf_counter()
    for _ in range(count):
        trainer.step()
    wait_for(trainer.model.y_mean)
    if trainer.divergence:
        raise ArithmeticError(trainer.divergence)
    return 1000 * (time.perf_counter() - began) / count


def _next_gradient(trainer: Trainer) -> Tensor:
    _steps(trainer, 1)
    return torch.cat([each.grad.flatten().cpu() for each in trainer.model.parameters() if each.grad is not None])


def _check(config: RunConfig, problem: Problem, device: torch.device) -> Check:
    trainer = Trainer(config.with_values({"train.device": str(device)}), problem)
    _steps(trainer, SETTLING_STEPS)
    difference = 0.0
    if device != CPU:
        twin = Trainer(config.with_values({"train.device": "cpu"}), problem)
        twin.take_weights(trainer.model.frozen(), trainer.state())
        expected = _next_gradient(twin)
        difference = float((_next_gradient(trainer) - expected).norm() / expected.norm())
    failure = "" if difference <= TOLERANCE else "its gradient is not the CPU's"
    return Check(config.model.family, device, config.train.graphs, _steps(trainer, CHECK_EVERY), difference, failure)


def checks(device: torch.device) -> Iterator[Check]:
    """Take some steps of each family on the default problem, from the settings that suit it."""
    problem = Problem(RunConfig().problem)
    for replayed, name in product([False] if device == CPU else [False, True], FAMILIES):
        try:
            config = with_starting_point(RunConfig().with_values({"model.family": name, "train.graphs": replayed}))
            yield _check(config, problem, device)
        except Exception as error:  # Whatever it is, it belongs in the report.
            yield Check(name, device, replayed, failure=cause_of(error))
