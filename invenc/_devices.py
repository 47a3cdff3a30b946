"""Choosing where to compute, and what to do when a graphics card (GPU) fails."""

import dataclasses
import os
import re
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import torch
from torch import Tensor

Value = TypeVar("Value")
CPU = torch.device("cpu")
FULL_VARIABLE = "INVENC_FULL_GPU"


class DeviceFullError(torch.OutOfMemoryError, ValueError):
    """A GPU ran out of memory. It is also a `ValueError`, so it is reported as any request that is too large."""


def choose_device(name: str = "auto") -> torch.device:
    """The device that "auto", "cpu", "cuda" or "cuda:N" names. It raises `ValueError` if there is none."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|cuda(:\d{1,2})?", name):
        raise ValueError(f"Unknown device {name!r}: use auto, cpu, cuda or cuda:N.")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise ValueError(f"There is no device {name!r}: torch sees {torch.cuda.device_count()} GPUs. Use cpu.")
    return device


def uses_gpu_fully() -> bool:
    """Whether the user has asked for the uses of a GPU that have not been measured on one: see docs/gpu.md."""
    return os.environ.get(FULL_VARIABLE) == "1"


def for_solving(name: str | None = None) -> str:
    """The device that was named for restoring or inspecting, or else the usual one."""
    return name or ("auto" if uses_gpu_fully() else "cpu")


def label(device: torch.device) -> str:
    """Such as "the CPU" or "the GPU (NVIDIA H100)"."""
    try:
        return f"the GPU ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else "the CPU"
    except RuntimeError:
        return "the CPU, because the GPU does not answer"


def wait_for(like: Tensor) -> None:
    """Return once the device of a tensor has done what it was given."""
    if like.is_cuda:
        torch.cuda.current_stream(like.device).synchronize()


def cause_of(error: BaseException) -> str:
    """One short line, where CUDA's own message fills a screen."""
    if isinstance(error, torch.OutOfMemoryError):
        return "it ran out of memory"
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:200].rstrip('.')}"


@contextmanager
def memory_explained(advice: str) -> Iterator[None]:
    """Turn torch's report of a full GPU into a `DeviceFullError` that ends in this advice."""
    try:
        yield
    except DeviceFullError:
        raise
    except torch.OutOfMemoryError as error:
        raise DeviceFullError(f"The GPU ran out of memory, which other programs may be using too. {advice}") from error


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=4)


def attempt(name: str, work: Callable[[torch.device], Value], warn: Callable[[str], object] = _warn) -> Value:
    """Do the work on the named device. If "auto" chose a GPU and the work fails there, warn and do it on the CPU.

    The work must leave its inputs as they were. An error that the CPU gives too is the user's, and has no warning.
    """
    device = choose_device(name)
    if name != "auto" or device == CPU:
        with memory_explained("Ask for less, or choose the device cpu."):
            return work(device)
    try:
        return work(device)
    except (CancelledError, Warning):
        raise
    except Exception as error:
        if isinstance(error, ValueError) and not isinstance(error, DeviceFullError):
            raise
        cause = cause_of(error)
    result = work(CPU)
    warn(f"The GPU failed ({cause}), so the CPU is used. `invenc devices` checks the GPU.")
    return result


@cache
def working_device() -> torch.device:
    """Where the dashboard solves. A GPU whose libraries do not answer gives way to the CPU, with one warning."""

    def tried(device: torch.device) -> torch.device:
        ones = torch.ones(1, 1, 4, 4, device=device)
        float((torch.fft.rfft2(ones @ ones).abs() + torch.conv2d(ones, ones)).sum())
        return device

    return attempt(for_solving(), tried)


def moved(value: Value, device: torch.device) -> Value:
    """A named tuple or a dataclass, with its own tensors on the device."""
    found: Any = value
    is_tuple = isinstance(found, tuple)
    names = found._fields if is_tuple else [field.name for field in dataclasses.fields(found)]
    changes = {name: part.to(device) for name in names if isinstance(part := getattr(found, name), Tensor)}
    return found._replace(**changes) if is_tuple else dataclasses.replace(found, **changes)
