"""Starting values for an array of shape (out, in, *taps)."""

import math
from typing import Literal, get_args

import torch
from torch import Tensor

from invenc._linalg import dct
from invenc._tensors import Shape, widened

Init = Literal["identity", "orthogonal", "uniform"]


def random_orthogonal(rows: int, columns: int, generator: torch.Generator | None) -> Tensor:
    """Haar-distributed, and a rotation if square."""
    draws = torch.randn(max(rows, columns), min(rows, columns), generator=generator)
    basis, triangle = torch.linalg.qr(widened(draws))
    basis = basis * torch.where(triangle.diagonal() < 0, -1.0, 1.0)
    if rows == columns:
        basis[:, 0] *= torch.linalg.slogdet(basis).sign
    return (basis if rows >= columns else basis.T).to(draws).contiguous()


def near_identity(rows: int, columns: int) -> Tensor:
    """The identity if square; otherwise the semi-orthogonal map that keeps the slowest cosines.

    Widening and then narrowing back is the identity, and no unit starts out unused.
    """
    if rows == columns:
        return torch.eye(rows)
    shared = min(rows, columns)
    places = torch.arange(max(rows, columns), dtype=torch.float64) + 0.5
    cosines = torch.cos(places[:, None] * torch.arange(shared) * (math.pi / len(places)))
    tall = (cosines / cosines.norm(dim=0)) @ dct(torch.eye(shared, dtype=torch.float64)).T
    return (tall if rows > columns else tall.T).to(torch.get_default_dtype()).contiguous()


def initial(shape: Shape, init: Init | Tensor, generator: torch.Generator | None) -> Tensor:
    """Uniform is ±1/√fan-in. Identity adds a hundredth of that to `near_identity`, at the kernel's centre."""
    if isinstance(init, Tensor):
        if init.shape != shape:
            raise ValueError(f"The starting weight has shape {tuple(init.shape)}, not {shape}.")
        return init.detach().clone()
    if init not in get_args(Init):
        raise ValueError(f"init must be one of {get_args(Init)}, not {init!r}.")
    if init == "orthogonal":
        return random_orthogonal(shape[0], math.prod(shape[1:]), generator).view(shape)
    bound = math.prod(shape[1:]) ** -0.5
    values = torch.empty(shape).uniform_(-bound, bound, generator=generator)
    if init == "identity":
        values *= 0.01
        centre = values[:, :, shape[2] // 2, shape[3] // 2] if len(shape) == 4 else values
        centre += near_identity(*shape[:2])
    return values


def small_if_identity(shape: Shape, init: Init | Tensor, generator: torch.Generator | None) -> Tensor:
    """The start of an array whose layer is the identity when the array is zero."""
    if isinstance(init, str) and init == "identity":
        return 0.01 * initial(shape, "uniform", generator)
    return initial(shape, init, generator)
