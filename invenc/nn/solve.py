"""Linear solves that share one factorisation between both directions and their backward passes."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

Value = TypeVar("Value")


class Memo(Generic[Value]):
    """Remembers a non-differentiable function of a tensor for as long as the tensor's values stay the same.

    It compares values, so it is never stale, however the parameters were changed.
    """

    def __init__(self) -> None:
        self._entry: tuple[Tensor, Value] | None = None

    def __call__(self, key: Tensor, compute: Callable[[], Value]) -> Value:
        entry, key = self._entry, key.detach()
        if entry is None or key.is_meta or not _same(entry[0], key):
            with torch.inference_mode(False), torch.no_grad():
                entry = self._entry = key.clone(), compute()
        return entry[1]

    def __reduce__(self) -> tuple[Any, ...]:
        return Memo, ()


def _same(first: Tensor, second: Tensor) -> bool:
    return (first.dtype, first.device) == (second.dtype, second.device) and torch.equal(first, second)


def factor(matrix: Tensor) -> tuple[Tensor, Tensor]:
    return torch.linalg.lu_factor_ex(matrix.detach())[:2]


class _Solve(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(matrix: Tensor, rows: Tensor, lu: Tensor, pivots: Tensor, transposed: bool) -> Tensor:
        return torch.linalg.lu_solve(lu, pivots, rows.mT, adjoint=transposed).mT

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        matrix, _, lu, pivots, ctx.transposed = inputs
        ctx.save_for_backward(matrix, output, lu, pivots)
        ctx.save_for_forward(matrix, output, lu, pivots)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        matrix, solution, lu, pivots = ctx.saved_tensors
        pulled = _Solve.apply(matrix, gradient, lu, pivots, not ctx.transposed)
        left, right = (solution, pulled) if ctx.transposed else (pulled, solution)
        return (-left).mT @ right if ctx.needs_input_grad[0] else None, pulled, None, None, None

    @staticmethod
    def jvp(ctx: Any, d_matrix: Tensor, d_rows: Tensor, *_: None) -> Tensor:
        matrix, solution, lu, pivots = ctx.saved_tensors
        moved = d_rows - solution @ (d_matrix if ctx.transposed else d_matrix.mT)
        return _Solve.apply(matrix, moved, lu, pivots, ctx.transposed)


def solve_rows(matrix: Tensor, rows: Tensor, factors: tuple[Tensor, Tensor], transposed: bool = False) -> Tensor:
    """M⁻¹r, or M⁻ᵀr, for each vector r along the last axis, given `factors = factor(M)`."""
    flat = rows.reshape(-1, rows.shape[-1])
    return _Solve.apply(matrix, flat, *factors, transposed).reshape(rows.shape)
