"""The reversible-layer contract, and ways to combine layers."""

import copy
import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Flag, auto
from typing import TypeVar

import torch
from torch import Tensor, nn

from invenc._tensors import Shape, TensorLike, as_tensor
from invenc._turns import give_way, takes_turns
from invenc.config import limits

Bounds = tuple[float, float]
InputShape = Sequence[int] | None
Layer = TypeVar("Layer", bound=nn.Module)


class Structure(Flag):
    """What is known of both directions of a layer, beyond their bounds. A certificate is tighter for knowing it."""

    UNKNOWN = 0
    AFFINE = auto()
    """It is a linear map, and perhaps a shift."""
    ELEMENTWISE = auto()
    """It never falls, and treats each value alone. So its Lipschitz bounds are its least and its largest slope."""
    CONVOLUTIONAL = auto()
    """It is affine, and its linear map commutes with circular shifts of a (C, H, W) image."""


class Reversible(nn.Module, ABC):
    """The base class of all layers: a torch module that also has a way back, `inverse`.

    To write your own, define `forward` and `inverse`. Also override `output_shape` if the layer changes the shape,
    `exact` if the inverse is only approximate, and the two Lipschitz bounds if you want a certificate.

    Example:
        >>> class Double(Reversible):
        ...     def forward(self, x):
        ...         return 2 * x
        ...
        ...     def inverse(self, y):
        ...         return y / 2
        >>> Double().log_det(torch.ones(1, 3)).exp().round()
        tensor([8.])
    """

    _fixed_bounds: tuple[Bounds, Bounds] = (0.0, math.inf), (0.0, math.inf)
    """Those of `forward` and of `inverse`, for a layer whose bounds depend on neither its parameters nor the shape."""
    _structure = Structure.UNKNOWN

    @property
    def exact(self) -> bool:
        """Whether `inverse(forward(x))` is x, up to rounding, whatever the parameters."""
        return True

    @abstractmethod
    def forward(self, x: TensorLike) -> Tensor:
        """Apply the layer: the encoder's direction. Calling the layer runs this.

        Args:
            x: One input, or several along leading axes.

        Returns:
            The output y, in the device and dtype of x.
        """

    @abstractmethod
    def inverse(self, y: TensorLike) -> Tensor:
        """Go back from an output to an input: the decoder's direction.

        Args:
            y: One output, or several along leading axes.

        Returns:
            The x that `forward` maps to y if the layer is `exact`, and otherwise the layer's estimate of it.
        """

    def lipschitz_bounds(self, shape: InputShape = None) -> Bounds:
        """Give limits on how much `forward` can shrink and stretch a distance.

        Args:
            shape: The shape of one input to `forward`, without a batch axis. Without it, the bounds hold for every
                shape.

        Returns:
            (lower, upper), with lower ‖a − b‖ ≤ ‖f(a) − f(b)‖ ≤ upper ‖a − b‖ for all a and b. (0, ∞) promises nothing.
        """
        return self._fixed_bounds[0]

    def inverse_lipschitz_bounds(self, shape: InputShape = None) -> Bounds:
        """Give limits on how much `inverse` can shrink and stretch a distance.

        Args:
            shape: The shape of one input to `forward`, without a batch axis. Without it, the bounds hold for every
                shape.

        Returns:
            (lower, upper), as `lipschitz_bounds` gives them for `forward`.
        """
        return self._fixed_bounds[1]

    def output_shape(self, shape: Shape) -> Shape:
        """Work out the shape of an output.

        Args:
            shape: The shape of one input, without a batch axis.

        Returns:
            The shape of what `forward` makes of it.
        """
        return shape

    def log_det(self, x: TensorLike) -> Tensor:
        """Compute ln |det J| for the Jacobian J of `forward`: how much the layer changes a small volume.

        Args:
            x: A batch of inputs, (N, ...).

        Returns:
            One value for each input, (N,).

        Raises:
            ValueError: If the layer does not have as many outputs as inputs.
        """
        batch = as_tensor(x)
        shape = tuple(batch.shape[1:])
        if math.prod(after := self.output_shape(shape)) != math.prod(shape):
            raise ValueError(f"{type(self).__name__} maps {shape} to {after}, so it has no determinant.")
        return self._log_det(batch.to(next(self.parameters(), batch))).to(batch).expand(len(batch))

    def _linear_part(self, x: Tensor, inverse: bool = False) -> Tensor:
        """One direction of an affine layer, without its shift."""
        return self.inverse(x) if inverse else self(x)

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
    """Let a layer's method take arrays, compute where its parameters are, and answer in the input's device and dtype.

    Autocast is off inside, because half precision would undo what makes a layer invertible.
    """

    @functools.wraps(method)
    def converted(self: Layer, x: TensorLike) -> Tensor:
        give_way()
        given = as_tensor(x)
        like, kind = _first_parameter(self), "cuda" if given.is_cuda else "cpu"
        if torch.is_autocast_enabled(kind):
            with torch.autocast(kind, enabled=False):
                return converted(self, given)
        if like is None or (like.dtype is given.dtype and like.device == given.device):
            result = method(self, given)
        else:
            result = method(self, given.to(like)).to(given)
        if takes_turns() and result.grad_fn is not None:  # A backward pass is as long, and calls no layer.
            result.register_hook(lambda _: give_way())
        return result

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
    """Layers that are applied in order, and undone in reverse order.

    It can be iterated over and indexed. Its Lipschitz bounds are the products of its layers' bounds.

    Args:
        *layers: The layers, from the input to the output.

    Attributes:
        layers: The same, as a `torch.nn.ModuleList`.

    Example:
        >>> from invenc.nn import BiReLU, Orthogonal
        >>> network, x = Sequential(Orthogonal(4, 4), BiReLU(k=2.0)), torch.ones(4)
        >>> torch.allclose(network.inverse(network(x)), x, atol=1e-5)
        True
        >>> [round(bound, 3) for bound in network.lipschitz_bounds()]
        [0.5, 2.0]
    """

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
        """Follow a shape through the layers.

        Args:
            shape: The shape of one input to the first layer, or None if it is not known.

        Yields:
            Each layer, with the shape of its input or None.
        """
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


class Wrapper(Reversible):
    """A layer that hands each direction to a layer inside it."""

    @abstractmethod
    def _inner(self, inverse: bool = False) -> Reversible:
        """The layer that serves `forward`, or `inverse`."""

    def forward(self, x: TensorLike) -> Tensor:
        return self._inner()(x)

    def inverse(self, y: TensorLike) -> Tensor:
        return self._inner(inverse=True).inverse(y)

    def output_shape(self, shape: Shape) -> Shape:
        return self._inner().output_shape(shape)

    def _log_det(self, batch: Tensor) -> Tensor:
        return self._inner().log_det(batch)

    def lipschitz_bounds(self, shape: InputShape = None) -> Bounds:
        return self._inner().lipschitz_bounds(shape)

    def inverse_lipschitz_bounds(self, shape: InputShape = None) -> Bounds:
        return self._inner(inverse=True).inverse_lipschitz_bounds(shape)


class Untied(Wrapper):
    """A layer whose way back has its own copy of the parameters, as in an autoencoder (AE).

    The two copies start equal and drift apart in training, so it is not `exact`. It serves biases and diagonals; for a
    linear layer there is `UntiedWeight`.

    Args:
        layer: The layer to untie.

    Attributes:
        encoder: The layer itself, which `forward` uses.
        decoder: The copy, which `inverse` uses.
    """

    exact = False

    def __init__(self, layer: Reversible) -> None:
        super().__init__()
        self.encoder, self.decoder = layer, copy.deepcopy(layer)

    def _inner(self, inverse: bool = False) -> Reversible:
        return self.decoder if inverse else self.encoder


class Isometry(Reversible):
    """A layer that keeps every distance."""

    _fixed_bounds = (1.0, 1.0), (1.0, 1.0)

    def _log_det(self, batch: Tensor) -> Tensor:
        return batch.new_zeros(())
