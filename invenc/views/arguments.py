"""What the views make of the arrays and layers that they are given."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from invenc._tensors import as_tensor, widened
from invenc.operators import Matrix, Operator
from invenc.operators.products import is_dense


def plain(values: Any) -> Tensor:
    """A tensor on the processor, with no gradient, in a precision that NumPy has."""
    if isinstance(values, list | tuple) and any(isinstance(each, Tensor) for each in values):
        return torch.stack([plain(each).double() for each in values])
    try:
        tensor = as_tensor(values).detach().cpu()
    except TypeError as error:
        raise ValueError(f"A dense array of numbers is needed here, not this {type(values).__name__}.") from error
    return widened(tensor)


def weight_of(source: Any) -> Tensor:
    """An array, or a torch layer's weight as a matrix with a row for each output."""
    if isinstance(source, torch.nn.Module) and hasattr(source, "weight"):
        return (weight := plain(source.weight)).reshape(len(weight), -1)
    return plain(source)


def as_operator(source: Any) -> Operator:
    """Wrap a matrix, and pass an operator through."""
    if isinstance(source, Operator):
        return source
    return Matrix(weight_of(source) if is_dense(source) else source)


def signal(values: Any, shape: Sequence[int]) -> Tensor:
    """An x or a y that should end in `shape`. A column, as `A @ x` gives for one, is taken as a vector."""
    tensor = plain(values)
    return tensor[:, 0] if len(shape) == 1 and shape[0] > 1 and tensor.shape == (*shape, 1) else tensor
