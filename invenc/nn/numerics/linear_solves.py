"""Linear solves that share one factorisation between both directions and their backward passes."""

from typing import Any

import torch
from torch import Tensor

from invenc.nn.numerics.custom_gradients import FastFunction


def lu_factors(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """The LU factors and the pivots of a matrix, outside autograd."""
    return torch.linalg.lu_factor_ex(matrix.detach())[:2]


class _Solve(FastFunction):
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


def solve_rows(matrix: Tensor, rows: Tensor, factors: tuple[Tensor, Tensor]) -> Tensor:
    """M⁻¹r for each vector r along the last axis, given `factors = lu_factors(M)`."""
    flat = rows.reshape(-1, rows.shape[-1])
    return _Solve.apply(matrix, flat, *factors, False).reshape(rows.shape)
