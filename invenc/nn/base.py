"""The reversible-layer contract, and ways to combine layers."""

import copy
import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import torch
from torch import Tensor, nn

from invenc._tensors import Shape, TensorLike, as_tensor
from invenc.config import limits

Bounds = tuple[float, float]
InputShape = Sequence[int] | None
Layer = TypeVar("Layer", bound=nn.Module)


class Reversible(nn.Module, ABC):
    """A layer with a way back.

    Bounds are `(lower, upper)` with lower ‖a − b‖ ≤ ‖f(a) − f(b)‖ ≤ upper ‖a − b‖. In both directions
    `shape` is that of one input to `forward`; without it the bounds hold for every shape.
    """

    @property
    def exact(self) -> bool:
        """Whether `inverse(forward(x))` is x, up to rounding, whatever the parameters."""
        return True

    @abstractmethod
    def forward(self, x: TensorLike) -> Tensor: ...

    @abstractmethod
    def inverse(self, y: TensorLike) -> Tensor: ...

    def lipschitz_bounds(self, shape: InputShape = None) -> Bounds:
        return 0.0, math.inf

    def inverse_lipschitz_bounds(self, shape: InputShape = None) -> Bounds:
        return 0.0, math.inf

    def output_shape(self, shape: Shape) -> Shape:
        return shape

    def log_det(self, x: TensorLike) -> Tensor:
        """ln |det J| at each input of a batch (N, ...), for a layer that keeps the number of values."""
        batch = as_tensor(x)
        shape = tuple(batch.shape[1:])
        if math.prod(after := self.output_shape(shape)) != math.prod(shape):
            raise ValueError(f"{type(self).__name__} maps {shape} to {after}, so it has no determinant.")
        return self._log_det(batch.to(next(self.parameters(), batch))).to(batch).expand(len(batch))

    def _log_det(self, batch: Tensor) -> Tensor:
        """One value an input, or one for all. This forms each Jacobian; most layers know a shorter way."""
        size = batch[0].numel()
        limits.require_dense(size, size)
        jacobians = [torch.autograd.functional.jacobian(self, x, create_graph=torch.is_grad_enabled()) for x in batch]
        return torch.linalg.slogdet(torch.stack(jacobians).view(-1, size, size)).logabsdet


def _first_parameter(module: nn.Module) -> Tensor | None:
    """`next(module.parameters())`, which is slow enough to show in a small layer's step."""
    for parameter in module._parameters.values():
        if parameter is not None:
            return parameter
    for child in module._modules.values():
        if child is not None and (found := _first_parameter(child)) is not None:
            return found
    return None


def follows_input(method: Callable[[Layer, Tensor], Tensor]) -> Callable[..., Tensor]:
    """Let a layer take arrays, compute where its parameters are, and answer in the input's device and dtype.

    Autocast is off inside, because half precision would undo what makes a layer invertible.
    """

    @functools.wraps(method)
    def converted(self: Layer, x: TensorLike) -> Tensor:
        given = as_tensor(x)
        like, kind = _first_parameter(self), "cuda" if given.is_cuda else "cpu"
        if torch.is_autocast_enabled(kind):
            with torch.autocast(kind, enabled=False):
                return converted(self, given)
        if like is None or (like.dtype is given.dtype and like.device == given.device):
            return method(self, given)
        return method(self, given.to(like)).to(given)

    return converted


def multiply(bounds: Iterable[Bounds]) -> Bounds:
    """The bounds of a composition. A constant part (upper bound 0) wins over an unbounded one."""
    pairs = list(bounds)
    lower, upper = ([pair[side] for pair in pairs] for side in (0, 1))
    return math.prod(lower, start=1.0), 0.0 if 0 in upper else math.prod(upper, start=1.0)


def reciprocal(bounds: Bounds) -> Bounds:
    """The bounds of a bijection's inverse."""
    return 1 / bounds[1], 1 / bounds[0] if bounds[0] else math.inf


class Sequential(Reversible):
    """Layers applied in order, and undone in reverse order."""

    def __init__(self, *layers: Reversible) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layers)

    def __iter__(self) -> Iterator[Reversible]:
        return iter(self.layers)  # type: ignore[arg-type]

    def __len__(self) -> int:
        return len(self.layers)

    def __getitem__(self, index: int) -> Reversible:
        return list(self)[index]

    @property
    def exact(self) -> bool:
        return all(layer.exact for layer in self)

    def forward(self, x: TensorLike) -> Tensor:
        value = as_tensor(x)
        for layer in self:
            value = layer(value)
        return value

    def inverse(self, y: TensorLike) -> Tensor:
        value = as_tensor(y)
        for layer in reversed(list(self)):
            value = layer.inverse(value)
        return value

    def _log_det(self, batch: Tensor) -> Tensor:
        total = batch.new_zeros(len(batch))
        for layer in self:
            total, batch = total + layer.log_det(batch), layer(batch)
        return total

    def with_shapes(self, shape: InputShape) -> Iterator[tuple[Reversible, Shape | None]]:
        """Each layer, with the shape of its input."""
        current = None if shape is None else tuple(shape)
        for layer in self:
            yield layer, current
            current = None if current is None else layer.output_shape(current)

    def output_shape(self, shape: Shape) -> Shape:
        return functools.reduce(lambda current, layer: layer.output_shape(current), self, tuple(shape))

    def lipschitz_bounds(self, shape: InputShape = None) -> Bounds:
        return multiply(layer.lipschitz_bounds(size) for layer, size in self.with_shapes(shape))

    def inverse_lipschitz_bounds(self, shape: InputShape = None) -> Bounds:
        return multiply(layer.inverse_lipschitz_bounds(size) for layer, size in self.with_shapes(shape))


class Untied(Reversible):
    """Gives the way back its own copy of a layer's parameters: the biases and diagonals of an AE."""

    def __init__(self, layer: Reversible) -> None:
        super().__init__()
        self.encoder, self.decoder = layer, copy.deepcopy(layer)

    @property
    def exact(self) -> bool:
        return False

    def forward(self, x: TensorLike) -> Tensor:
        return self.encoder(x)

    def inverse(self, y: TensorLike) -> Tensor:
        return self.decoder.inverse(y)

    def output_shape(self, shape: Shape) -> Shape:
        return self.encoder.output_shape(shape)

    def _log_det(self, batch: Tensor) -> Tensor:
        return self.encoder.log_det(batch)

    def lipschitz_bounds(self, shape: InputShape = None) -> Bounds:
        return self.encoder.lipschitz_bounds(shape)

    def inverse_lipschitz_bounds(self, shape: InputShape = None) -> Bounds:
        return self.decoder.inverse_lipschitz_bounds(shape)


class Isometry(Reversible):
    """A layer that keeps every distance."""

    def _log_det(self, batch: Tensor) -> Tensor:
        return batch.new_zeros(())

    def lipschitz_bounds(self, shape: InputShape = None) -> Bounds:
        return 1.0, 1.0

    def inverse_lipschitz_bounds(self, shape: InputShape = None) -> Bounds:
        return 1.0, 1.0
