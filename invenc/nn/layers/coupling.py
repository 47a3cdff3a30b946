"""Couplings: part of a signal is changed by any function of what stays as it is."""

import math
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from invenc._tensors import TensorLike, as_tensor, require_axis
from invenc.nn.base import Isometry, Reversible, follows_input
from invenc.nn.numerics.convolution import conv2d
from invenc.nn.numerics.custom_gradients import in_func_transform
from invenc.nn.weights.initialisation import initial
from invenc.nn.weights.matrix_or_kernel import pad_circular

Padding = Literal["circular", "replicate"]
SLOPE = 0.1
"""The inner networks' slope below 0."""


class Perceptron(nn.Module):
    """An ordinary network through `sizes`, which starts near zero. It never has to be inverted.

    With a `kernel_size` it is convolutional, with 3×3 kernels or smaller after the first.
    """

    def __init__(
        self, sizes: list[int], kernel_size: int | None, padding: Padding, generator: torch.Generator | None
    ) -> None:
        super().__init__()
        self.padding, self.weights, self.biases = padding, nn.ParameterList(), nn.ParameterList()
        for index, (before, after) in enumerate(pairwise(sizes)):
            taps = () if kernel_size is None else 2 * (min(kernel_size, 3) if index else kernel_size,)
            # Two couplings that both start at exactly zero can hide each other's gradient.
            gain = math.sqrt(6) if index < len(sizes) - 2 else 0.02
            self.weights.append(gain * initial((after, before, *taps), "uniform", generator))
            self.biases.append(torch.zeros(after))

    def _padded(self, images: Tensor, taps: int) -> Tensor:
        if self.padding == "circular":
            return pad_circular(images, (taps, taps), mirrored=False)
        return functional.pad(images, 2 * (taps // 2, (taps - 1) // 2), "replicate")

    def _convolved(self, images: Tensor) -> Tensor:
        # Wrapping the few input channels for all layers at once is quicker than wrapping each hidden layer.
        sides = [weight.shape[-1] for weight in self.weights]
        rim = sum(sides) - len(sides)
        at_once = self.padding == "circular" and sides[0] % 2 == 1 and 2 * rim <= min(images.shape[-2:])
        value = self._padded(images, rim + 1) if at_once else images
        if at_once and not in_func_transform():
            value = value.contiguous(memory_format=torch.channels_last)
        for index, (weight, bias, side) in enumerate(zip(self.weights, self.biases, sides, strict=True)):
            value = functional.leaky_relu(value, SLOPE) if index else value
            value = conv2d(value if at_once else self._padded(value, side), weight, bias)
        return value.contiguous()

    def forward(self, x: Tensor) -> Tensor:
        leading = x.shape[: 1 - self.weights[0].ndim]
        value = x.reshape(-1, *x.shape[len(leading) :])
        if self.weights[0].ndim > 2:
            value = self._convolved(value)
        else:
            for index, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
                value = functional.linear(functional.leaky_relu(value, SLOPE) if index else value, weight, bias)
        return value.reshape(leading + value.shape[1:])


class AffineCoupling(Reversible):
    """The step of a normalising flow: one part b of the input becomes b exp(s(a)) + t(a), and the rest, a, stays.

    s and t come from an ordinary network, which never has to be inverted, since the way back knows a. |s| is under 1.
    The layer's slope grows with b, so it has no Lipschitz bounds.

    Args:
        size: The number of features: the last axis, or with a `kernel_size` the channels of (..., size, H, W).
        hidden: The width of the network's hidden layers.
        kernel_size: The side of the network's first kernel; the later ones are 3×3 at most. None makes it dense.
        split: How many features, from the first, make up a. By default a is every other feature, or a chessboard of
            pixels if there is one channel.
        swap: Whether a and b change places. Alternate it along a flow.
        depth: The number of layers in the network.
        padding: How a convolution continues the image past its edges: "circular" or "replicate".
        generator: The source of the random start. By default, torch's global one.
    """

    def __init__(
        self,
        size: int,
        hidden: int,
        kernel_size: int | None = None,
        split: int | None = None,
        swap: bool = False,
        depth: int = 2,
        padding: Padding = "circular",
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        if min(size, hidden, depth) < 1 or (split is not None and not 0 < split < size):
            raise ValueError("A coupling needs sizes and a depth of at least 1, and a split inside its size.")
        self.size, self.split, self.swap, self._axis = size, split, swap, -1 if kernel_size is None else -3
        self.inner = Perceptron([size, *[hidden] * (depth - 1), 2 * size], kernel_size, padding, generator)

    def _scale_and_shift(self, x: Tensor) -> tuple[Tensor, Tensor]:
        require_axis(x, self._axis, self.size, "The input")
        places = torch.arange(self.size, device=x.device).view(-1, *[1] * (-1 - self._axis))
        if self.size == 1 and self._axis == -3:
            rows, columns = (torch.arange(side, device=x.device) for side in x.shape[-2:])
            places = rows[:, None] + columns
        stays = (places % 2 == 0 if self.split is None else places < self.split) ^ self.swap
        log_scale, shift = self.inner(x * stays).chunk(2, self._axis)
        return log_scale.tanh() * ~stays, shift * ~stays

    @follows_input
    def forward(self, x: Tensor) -> Tensor:
        log_scale, shift = self._scale_and_shift(x)
        return torch.addcmul(shift, x, log_scale.exp())

    @follows_input
    def inverse(self, y: Tensor) -> Tensor:
        log_scale, shift = self._scale_and_shift(y)
        return (y - shift) / log_scale.exp()

    def _log_det(self, batch: Tensor) -> Tensor:
        return self._scale_and_shift(batch)[0].flatten(1).sum(1)


class ConditionalCoupling(Isometry):
    """A shift that depends on a condition c, such as a one-hot label: y = x + Θc along the last axis.

    Args:
        size: The length of x.
        condition_size: The length of c.
        generator: The source of the random start. By default, torch's global one.

    Attributes:
        weight: The parameter Θ, (size, condition_size).
    """

    def __init__(self, size: int, condition_size: int, generator: torch.Generator | None = None) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(size, condition_size).uniform_(-0.1, 0.1, generator=generator))

    def _shift(self, condition: TensorLike | None) -> Tensor:
        given = self.weight.new_zeros(self.weight.shape[1]) if condition is None else as_tensor(condition)
        return given.to(self.weight) @ self.weight.T

    def forward(self, x: TensorLike, condition: TensorLike | None = None) -> Tensor:
        """Add the condition's shift.

        Args:
            x: (..., size).
            condition: c, (..., condition_size). By default it is 0.

        Returns:
            x + Θc.
        """
        return (given := as_tensor(x)) + self._shift(condition).to(given)

    def inverse(self, y: TensorLike, condition: TensorLike | None = None) -> Tensor:
        """Take the condition's shift away.

        Args:
            y: (..., size).
            condition: c, (..., condition_size). By default it is 0.

        Returns:
            y − Θc.
        """
        return (given := as_tensor(y)) - self._shift(condition).to(given)
