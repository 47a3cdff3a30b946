"""Turning what users pass into tensors."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from invenc._tape import held

TensorLike = Tensor | ArrayLike
Shape = tuple[int, ...]
HOST = "cpu"
NOT_REAL = "Complex values are not supported: pass the real and imaginary parts separately."


def as_tensor(value: TensorLike) -> Tensor:
    """Return a floating-point tensor. Integers keep their values and take the default dtype."""
    if not isinstance(value, Tensor):
        array = np.asarray(value)
        # The copy also serves flipped, read-only and big-endian arrays, which torch cannot wrap.
        value = torch.from_numpy(np.array(array, dtype=array.dtype.newbyteorder("="), order="C"))
    if value.is_complex():
        raise ValueError(NOT_REAL)
    return value if value.is_floating_point() else value.to(torch.get_default_dtype())


def widened(value: Tensor) -> Tensor:
    """Return the tensor in at least single precision, which transforms and decompositions need."""
    return value if value.element_size() >= 4 else value.float()


def is_remote(value: Tensor) -> bool:
    """Whether the tensor is on a device such as a GPU, so that reading its values means waiting for it."""
    return value.device.type != HOST


def sent(value: Tensor, like: Tensor) -> Tensor:
    """Move a tensor made on the processor to the device of `like` without waiting."""
    return value.to(like.device, non_blocking=value.is_cpu)


def require_finite(value: Tensor, name: str) -> Tensor:
    """Return `value`, or raise a `ValueError` that calls it `name` if it holds NaN or infinity."""
    if not value.is_meta and not torch.isfinite(value).all():
        raise ValueError(f"{name} holds NaN or infinite values: replace or mask them first.")
    return value


def require_trailing(value: Tensor, shape: Shape, name: str) -> Tensor:
    """Return `value`, or raise a `ValueError` that calls it `name` if its last axes are not `shape`."""
    if tuple(value.shape[-len(shape) :]) != shape:
        raise ValueError(f"{name} has shape {tuple(value.shape)}, but must end in {shape}.")
    return value


def require_axis(value: Tensor, axis: int, size: int, name: str) -> Tensor:
    """Return `value`, or raise a `ValueError` that calls it `name` unless its (negative) `axis` has length `size`."""
    if value.ndim < -axis or value.shape[axis] != size:
        raise ValueError(f"{name} has shape {tuple(value.shape)}, but axis {axis} must have {size}.")
    return value


def as_generator(generator: torch.Generator | int | None) -> torch.Generator | None:
    """Turn a seed into a generator, and pass anything else through."""
    return torch.Generator().manual_seed(generator) if isinstance(generator, int) else generator


class Constant:
    """A tensor that is converted once for each device and precision it meets."""

    def __init__(self, value: Tensor) -> None:
        self.value = value
        self._copies: dict[tuple[torch.device, torch.dtype], Tensor] = {}

    def like(self, other: Tensor) -> Tensor:
        """The tensor on the device of `other`, and in its precision unless it holds integers."""
        dtype = self.value.dtype
        if self.value.is_complex():
            dtype = other.dtype.to_complex()
        elif self.value.is_floating_point():
            dtype = other.dtype.to_real()
        key = (other.device, dtype)
        if key not in self._copies:
            with torch.inference_mode(False):  # The copy may serve training later.
                self._copies[key] = self.value.to(other.device, dtype, copy=self.value.is_inference())
        return held(self._copies[key])
