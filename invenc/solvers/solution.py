"""What a solver returns, and the checks that all solvers make."""

import math
import operator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from torch import Tensor

from invenc._tensors import TensorLike, as_tensor, require_finite, require_trailing
from invenc.operators import Operator


@dataclass(frozen=True, eq=False)
class Solution:
    """An estimate `x`, with the `parameter` (λ, K or a step count) that gave it."""

    x: Tensor = field(repr=False)
    method: str
    parameter: float
    operator: Operator = field(repr=False)
    y: Tensor = field(repr=False)
    iterations: int = 0
    status: Literal["solved", "iteration limit"] = "solved"
    error_bound: float | None = None
    """For a truncated series: a bound on ‖x − exact solution‖."""

    @cached_property
    def residual_norm(self) -> float:
        """‖Ax − y‖."""
        return float((self.operator(self.x) - self.y).norm())

    @cached_property
    def solution_norm(self) -> float:
        return float(self.x.norm())


def measurement(op: Operator, y: TensorLike) -> Tensor:
    return require_finite(require_trailing(as_tensor(y), op.range_shape, "y"), "y")


def non_negative(value: float, name: str) -> float:
    if not 0 <= value < math.inf:
        raise ValueError(f"{name} must be zero or positive, not {value}.")
    return float(value)


def count(value: int, name: str) -> int:
    if not hasattr(value, "__index__") or value < 0:
        raise ValueError(f"{name} must be a whole number, zero or more, not {value!r}.")
    return operator.index(value)
