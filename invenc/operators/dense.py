"""Operators given by matrices."""

from collections.abc import Sequence

import torch
from torch import Tensor

from invenc._tensors import Constant, TensorLike, as_tensor, require_finite
from invenc.config import limits
from invenc.operators.base import Operator
from invenc.operators.singular import DenseSystem, SingularSystem
from invenc.operators.structured import KroneckerSystem


def _checked(matrix: TensorLike) -> Constant:
    entries = as_tensor(matrix).detach()
    if entries.ndim != 2:
        raise ValueError(f"Expected a matrix, not an array of shape {tuple(entries.shape)}.")
    limits.require_dense(*entries.shape)
    return Constant(require_finite(entries.to("cpu", torch.float64), "The matrix"))


class Matrix(Operator):
    """Multiplication by a dense matrix: y = Ax.

    Args:
        matrix: A, with a row for each measurement and a column for each unknown.
        domain_shape: The shape of x, if it is not a vector. An image is flattened row by row.
        range_shape: The shape of y, if it is not a vector.

    Example:
        >>> Matrix([[1.0, 2.0], [0.0, 1.0]])([1.0, 1.0]).tolist()
        [3.0, 1.0]
    """

    def __init__(
        self,
        matrix: TensorLike,
        domain_shape: Sequence[int] | None = None,
        range_shape: Sequence[int] | None = None,
    ) -> None:
        self._entries = _checked(matrix)
        rows, columns = self._entries.value.shape
        super().__init__(domain_shape or (columns,), range_shape or (rows,))
        if (torch.Size(self.range_shape).numel(), torch.Size(self.domain_shape).numel()) != (rows, columns):
            raise ValueError(f"A {rows}×{columns} matrix cannot map shape {self.domain_shape} to {self.range_shape}.")

    def _forward(self, x: Tensor) -> Tensor:
        flat = x.flatten(-len(self.domain_shape))
        return (flat @ self._entries.like(x).T).unflatten(-1, self.range_shape)

    def _adjoint(self, y: Tensor) -> Tensor:
        flat = y.flatten(-len(self.range_shape))
        return (flat @ self._entries.like(y)).unflatten(-1, self.domain_shape)

    def _factor(self) -> SingularSystem:
        return DenseSystem(self._entries.value, self.domain_shape, self.range_shape)


class Separable(Operator):
    """An operator that treats columns and rows separately: X ↦ P X Qᵀ. Its singular system is that of P and Q.

    Args:
        vertical: The matrix P, which acts down each column.
        horizontal: The matrix Q, which acts along each row.
    """

    def __init__(self, vertical: TensorLike, horizontal: TensorLike) -> None:
        self._vertical, self._horizontal = _checked(vertical), _checked(horizontal)
        outputs, inputs = zip(self._vertical.value.shape, self._horizontal.value.shape, strict=True)
        super().__init__(inputs, outputs)

    def _forward(self, x: Tensor) -> Tensor:
        return self._vertical.like(x) @ x @ self._horizontal.like(x).T

    def _adjoint(self, y: Tensor) -> Tensor:
        return self._vertical.like(y).T @ y @ self._horizontal.like(y)

    def _factor(self) -> SingularSystem:
        return KroneckerSystem(self._vertical.value, self._horizontal.value)
