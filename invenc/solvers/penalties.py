"""The L in a penalty ‖Lx‖²: finite differences by name, or the user's own."""

import math
from typing import Any, Literal, get_args

import torch
from torch import Tensor

from invenc._tensors import Shape
from invenc.operators import Matrix, Operator

Penalty = Literal["identity", "gradient", "second-difference"]
AnyPenalty = Penalty | Operator


def check_penalty(penalty: object) -> None:
    if not isinstance(penalty, Operator) and (not isinstance(penalty, str) or penalty not in get_args(Penalty)):
        raise ValueError(f"penalty must be one of {get_args(Penalty)}, a matrix or an operator, not {penalty!r}.")


def as_penalty(penalty: Any) -> AnyPenalty:
    """Wrap a matrix, and pass a name or an operator through."""
    if penalty is None or isinstance(penalty, str | Operator):
        check_penalty(penalty)
        return penalty  # type: ignore[return-value]
    return Matrix(penalty)


def difference(x: Tensor, axis: int, periodic: bool) -> Tensor:
    """x[i + 1] − x[i], as long as x. Past the end it wraps round if `periodic`, and is 0 otherwise."""
    return torch.diff(x, dim=axis, append=x.narrow(axis, 0 if periodic else -1, 1))


def difference_adjoint(steps: Tensor, axis: int, periodic: bool) -> Tensor:
    if periodic:
        return steps.roll(1, axis) - steps
    zero = torch.zeros_like(steps.narrow(axis, 0, 1))
    return -torch.diff(steps.narrow(axis, 0, steps.shape[axis] - 1), dim=axis, prepend=zero, append=zero)


def axes_of(op: Operator) -> range:
    """The axes along which differences are taken: a signal's one, an image's two, or a volume's three."""
    return range(-len(op.domain_shape), 0)


def _bends(x: Tensor, axis: int, periodic: bool) -> Tensor:
    """2x[i] − x[i − 1] − x[i + 1], as long as x. It is 0 at the ends unless `periodic`."""
    bends, places = 2 * x - x.roll(1, axis) - x.roll(-1, axis), torch.arange(x.shape[axis], device=x.device)
    return bends if periodic else bends * ((places > 0) & (places < len(places) - 1)).view(-1, *[1] * (-1 - axis))


def _reshaped(values: Tensor, old: Shape, new: Shape) -> Tensor:
    if math.prod(old) != math.prod(new):
        raise ValueError(f"The penalty's L has {math.prod(new):,} columns, but x has {math.prod(old):,} values: {old}.")
    return values.flatten(-len(old)).unflatten(-1, new)


def penalised(op: Operator, x: Tensor, penalty: AnyPenalty) -> Tensor:
    """Lx, flattened after the leading axes."""
    if isinstance(penalty, Operator):
        return penalty(_reshaped(x, op.domain_shape, penalty.domain_shape)).flatten(-len(penalty.range_shape))
    along = difference if penalty == "gradient" else _bends
    parts = [x] if penalty == "identity" else [along(x, axis, op.periodic) for axis in axes_of(op)]
    return torch.cat([part.flatten(-len(op.domain_shape)) for part in parts], -1)


def penalty_gram(op: Operator, x: Tensor, penalty: AnyPenalty) -> Tensor:
    """LᵀLx, where the penalty is ‖Lx‖²."""
    if isinstance(penalty, Operator):
        back = penalty.adjoint(penalty(_reshaped(x, op.domain_shape, penalty.domain_shape)))
        return _reshaped(back, penalty.domain_shape, op.domain_shape)
    if penalty == "identity":
        return x
    total = torch.zeros_like(x)
    for axis in axes_of(op):
        if penalty == "gradient":
            total += difference_adjoint(difference(x, axis, op.periodic), axis, op.periodic)
        else:
            total += _bends(_bends(x, axis, op.periodic), axis, periodic=True)
    return total


def penalty_norm(op: Operator, x: Tensor, penalty: AnyPenalty) -> float:
    """‖Lx‖."""
    return float(penalised(op, x, penalty).norm())


def variation_norm(op: Operator, x: Tensor) -> float:
    """Σ ‖∇x‖ over the pixels."""
    return float(torch.stack([difference(x, axis, op.periodic) for axis in axes_of(op)]).square().sum(0).sqrt().sum())
