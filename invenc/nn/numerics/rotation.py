"""Differentiable rotations: formed as a matrix, or applied to a few vectors with a hand-made gradient."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from invenc._linalg import exponential
from invenc._tensors import Constant
from invenc.nn.numerics.custom_gradients import FastFunction
from invenc.nn.numerics.skew import FullSkew, LowRankSkew, Skew

Retraction = Literal["cayley", "exp"]
STRIP = 16


def _is_thin(base: Tensor) -> bool:
    return base.shape[0] > 4 * base.shape[1]


def _skew_matrix(tangent: Tensor, base: Tensor) -> Tensor:
    half = tangent.tril(-1) if base.shape[0] == base.shape[1] else tangent @ base.T
    if len(half) < 256 or len(half) % STRIP or not half.is_cpu:
        return half - half.T
    # A product with the identity transposes a large matrix three times as fast as torch's copy does.
    identity = torch.eye(STRIP, dtype=half.dtype).expand(len(half) // STRIP, -1, -1)
    strips, turned = (each.unflatten(0, (-1, STRIP)) for each in (half, half.T))
    return torch.baddbmm(strips, identity, turned, alpha=-1).flatten(0, 1)


def skew_of(tangent: Tensor, base: Tensor) -> Skew:
    """The skew matrix A of an orthogonal weight, outside autograd, in whichever form is cheaper to apply."""
    tangent = tangent.detach()
    return LowRankSkew(tangent, base) if _is_thin(base) else FullSkew(_skew_matrix(tangent, base))


def rotation_of(skew: Tensor, retraction: Retraction) -> Tensor:
    """R(A) for a batch of skew-Hermitian matrices."""
    if retraction == "exp":
        return exponential(skew)
    identity = torch.eye(skew.shape[-1], dtype=skew.dtype, device=skew.device)
    return 2 * torch.linalg.inv_ex(identity - skew / 2).inverse - identity


@lru_cache(maxsize=16)
def _twice_identity(size: int) -> Constant:
    return Constant(torch.from_numpy(2 * np.eye(size)))


def small_cayley(tangent: Tensor, base: Tensor) -> Tensor:
    """The whole Cayley weight, in the fewest operations: at a small size, they cost more to start than to do."""
    # With S = (2I − A)⁻¹, R(A) = 4S − I.
    inverse = torch.linalg.inv_ex(_twice_identity(len(base)).like(base) - _skew_matrix(tangent, base)).inverse
    left, right = (base, inverse) if base.shape[0] == base.shape[1] else (inverse, base)
    return torch.addmm(base, left, right, beta=-1, alpha=4)


def rotate_by_matrix(tangent: Tensor, base: Tensor, retraction: Retraction, rows: Tensor, sign: int) -> Tensor:
    """R(sign A)r for each row r, by plain operations that autograd can differentiate to any order."""
    if not _is_thin(base):
        return rows @ rotation_of(-sign * _skew_matrix(tangent, base), retraction)
    # R(LRᵀ) = I + L φ(RᵀL) Rᵀ, with φ(z) = (R(z) − 1)/z. The core's condition needs double precision.
    left, right = LowRankSkew(tangent, base).wide[::sign]
    core = right.T @ left
    identity = torch.eye(len(core), dtype=core.dtype, device=core.device)
    if retraction == "cayley":
        phi = torch.linalg.inv_ex(identity - core / 2).inverse
    else:
        top = torch.cat([core, identity], 1)
        phi = exponential(torch.cat([top, torch.zeros_like(top)]))[: len(core), len(core) :]
    return rows + (rows.double() @ right @ phi.T @ left.T).to(rows)


@dataclass(frozen=True)
class Rotation:
    """One direction of a rotation, with what has been worked out from its tangent."""

    skew: Skew
    base: Tensor
    retraction: Retraction
    sign: int

    def __call__(self, tangent: Tensor, rows: Tensor) -> Tensor:
        """What `rotate_by_matrix` gives for a matrix of rows, at a cost of n² for each in place of n³."""
        return _Rotate.apply(tangent, rows, self, tangent.requires_grad and torch.is_grad_enabled())[0]

    def apply(self, rows: Tensor, with_parts: bool) -> tuple[Tensor, Tensor]:
        """The rotated rows, outside autograd, and the parts from which `tangent_gradient` is made."""
        if self.retraction == "exp":
            return self.skew.exp(rows, self.sign, with_parts)
        return self.skew.cayley(rows, self.sign)

    def reversed(self) -> "Rotation":
        return Rotation(self.skew, self.base, self.retraction, -self.sign)

    def tangent_gradient(self, parts: Tensor, pulled_parts: Tensor) -> Tensor:
        """With U and V for the two sets of parts, the gradient in A is UᵀV: one product, however long the series."""
        first, second = (pulled_parts.flip(0).flatten(0, 1), parts.flatten(0, 1))[:: self.sign]
        left, right = torch.cat([first, second]), torch.cat([second, -first])
        if self.base.shape[0] == self.base.shape[1]:
            return (left.T @ right).tril_(-1)
        return left.T @ (right @ self.base)

    def pull_back(self, tangent: Tensor, rows: Tensor) -> Callable[[Tensor], tuple[Tensor]]:
        """The same gradient in a form that can itself be differentiated, for the rare callers that do."""
        return torch.func.vjp(lambda at: rotate_by_matrix(at, self.base, self.retraction, rows, self.sign), tangent)[1]


class _Rotate(FastFunction):
    @staticmethod
    def forward(tangent: Tensor, rows: Tensor, rotation: Rotation, with_parts: bool) -> tuple[Tensor, Tensor]:
        return rotation.apply(rows, with_parts)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
        tangent, rows, ctx.rotation, _ = inputs
        ctx.mark_non_differentiable(output[1])
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(tangent, rows, output[1])
        ctx.save_for_forward(tangent, rows, output[1])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
        if gradient is None:
            return None, None, None, None
        (tangent, rows, parts), rotation, wanted = ctx.saved_tensors, ctx.rotation, ctx.needs_input_grad[0]
        if torch.is_grad_enabled() or (wanted and not parts.numel()):
            pulled = rotation.reversed()(tangent, gradient)
            return rotation.pull_back(tangent, rows)(gradient)[0] if wanted else None, pulled, None, None
        pulled, pulled_parts = rotation.reversed().apply(gradient, wanted)
        return rotation.tangent_gradient(parts, pulled_parts) if wanted else None, pulled, None, None

    @staticmethod
    def jvp(ctx: Any, d_tangent: Tensor | None, d_rows: Tensor | None, *_: None) -> tuple[Tensor, None]:
        tangent, rows, _parts = ctx.saved_tensors
        moved = torch.zeros_like(rows) if d_rows is None else ctx.rotation(tangent, d_rows)
        if d_tangent is not None:  # The transpose of a transpose, since forward mode cannot be nested.
            moved = moved + torch.func.vjp(ctx.rotation.pull_back(tangent, rows), rows)[1]((d_tangent,))[0]
        return moved, None
