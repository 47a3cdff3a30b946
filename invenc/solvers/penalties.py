"""The finite differences behind the gradient penalty."""

from typing import Literal, get_args

import torch
from torch import Tensor

from invenc.operators import Operator

Penalty = Literal["identity", "gradient"]


def check_penalty(penalty: str) -> None:
    if penalty not in get_args(Penalty):
        raise ValueError(f"penalty must be one of {get_args(Penalty)}, not {penalty!r}.")


def difference(x: Tensor, axis: int, periodic: bool) -> Tensor:
    """x[i + 1] − x[i], as long as x. Past the end it wraps round if `periodic`, and is 0 otherwise."""
    return torch.diff(x, dim=axis, append=x.narrow(axis, 0 if periodic else -1, 1))


def difference_adjoint(steps: Tensor, axis: int, periodic: bool) -> Tensor:
    if periodic:
        return steps.roll(1, axis) - steps
    zero = torch.zeros_like(steps.narrow(axis, 0, 1))
    return -torch.diff(steps.narrow(axis, 0, steps.shape[axis] - 1), dim=axis, prepend=zero, append=zero)


def penalty_gram(op: Operator, x: Tensor, penalty: Penalty) -> Tensor:
    """LᵀLx, where the penalty is ‖Lx‖²."""
    if penalty == "identity":
        return x
    total = torch.zeros_like(x)
    for axis in range(-min(2, len(op.domain_shape)), 0):
        total += difference_adjoint(difference(x, axis, op.periodic), axis, op.periodic)
    return total


def penalty_norm(op: Operator, x: Tensor, penalty: Penalty) -> float:
    """‖Lx‖."""
    return float((x * penalty_gram(op, x, penalty)).sum().clamp(min=0).sqrt())


def variation_norm(op: Operator, x: Tensor) -> float:
    """Σ ‖∇x‖ over the pixels."""
    return float(torch.hypot(*(difference(x, axis, op.periodic) for axis in (-2, -1))).sum())
