"""Torch's own layers, described as a certificate needs them. Only their way forward means anything."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from invenc import nn
from invenc._tensors import Shape, TensorLike, as_tensor
from invenc.nn.base import Bounds, InputShape, Isometry, Reversible, Structure
from invenc.nn.weights.base import unconstrained_bounds
from invenc.nn.weights.matrix_or_kernel import ConvAction

SLOPES: dict[type, Callable[[Any], Bounds]] = {
    torch.nn.Identity: lambda _: (1.0, 1.0),
    torch.nn.Dropout: lambda _: (1.0, 1.0),
    torch.nn.ReLU: lambda _: (0.0, 1.0),
    torch.nn.ReLU6: lambda _: (0.0, 1.0),
    torch.nn.Tanh: lambda _: (0.0, 1.0),
    torch.nn.Sigmoid: lambda _: (0.0, 0.25),
    torch.nn.ELU: lambda layer: (min(layer.alpha, 0.0), max(layer.alpha, 1.0)),
    torch.nn.LeakyReLU: lambda layer: (min(layer.negative_slope, 1.0), max(layer.negative_slope, 1.0)),
}
"""The least and the largest slope of each activation, in evaluation mode."""
KNOWN = "Sequential, Linear, Conv2d with zero or circular padding, Flatten, " + ", ".join(
    each.__name__ for each in SLOPES
)


class _OneWay(Reversible):
    exact = False

    def inverse(self, y: TensorLike) -> Tensor:
        raise NotImplementedError("Torch's layers have no way back.")


class _Activation(_OneWay):
    _structure = Structure.ELEMENTWISE

    def __init__(self, layer: torch.nn.Module, slopes: Bounds) -> None:
        super().__init__()
        self.layer, self._fixed_bounds = layer, (slopes, (0.0, math.inf))

    def forward(self, x: TensorLike) -> Tensor:
        return self.layer(as_tensor(x))


class _Flatten(_OneWay, Isometry):
    _structure = Structure.AFFINE

    def forward(self, x: TensorLike) -> Tensor:
        return as_tensor(x).flatten(1)

    def output_shape(self, shape: Shape) -> Shape:
        return (math.prod(shape),)


class _Convolution(_OneWay):
    _structure = Structure.AFFINE

    def __init__(self, layer: torch.nn.Conv2d) -> None:
        super().__init__()
        self.kernel = torch.nn.Parameter(layer.weight.detach())
        self._stride, self._dilation, self._groups = layer.stride, layer.dilation, layer.groups
        self._padding = (
            layer._reversed_padding_repeated_twice,
            "circular" if layer.padding_mode == "circular" else "constant",
        )
        if layer.padding_mode == "circular" and _spare(layer) == [0, 0] and layer.stride == (1, 1):
            self._structure = Structure.AFFINE | Structure.CONVOLUTIONAL

    def forward(self, x: TensorLike) -> Tensor:
        padded = functional.pad(as_tensor(x), *self._padding)
        return functional.conv2d(padded, self.kernel, None, self._stride, 0, self._dilation, self._groups)

    def output_shape(self, shape: Shape) -> Shape:
        if len(shape) != 3 or shape[0] != (channels := self.kernel.shape[1] * self._groups):
            raise ValueError(f"A convolution of {channels} channels cannot take an input of shape {shape}.")
        return tuple(self(self.kernel.new_zeros(1, *shape)).shape[1:])

    def lipschitz_bounds(self, shape: InputShape = None) -> Bounds:
        """It is a part of the kernel's circular convolution, and so stretches no more than that does at any size."""
        return unconstrained_bounds(self.kernel, ConvAction())


def _spare(layer: torch.nn.Conv2d) -> list[int]:
    """By how much the padding falls short of keeping each side's length. Circular padding past that repeats outputs."""
    left, right, top, bottom = layer._reversed_padding_repeated_twice
    axes = zip(layer.kernel_size, layer.dilation, (top + bottom, left + right), strict=True)
    return [(taps - 1) * dilation - padding for taps, dilation, padding in axes]


def has_torch_layers(network: torch.nn.Module) -> bool:
    return (
        any(map(has_torch_layers, network))
        if isinstance(network, nn.Sequential)
        else not isinstance(network, Reversible)
    )


def described(layer: torch.nn.Module) -> Reversible:
    """The same map from layers whose bounds are known. Give it a copy in evaluation mode."""
    kind: Any = torch.nn.utils.parametrize.type_before_parametrizations(layer)
    if layer._forward_hooks or layer._forward_pre_hooks:
        raise ValueError(f"This {kind.__name__} has a hook, which may change what it does. Remove that to certify it.")
    if kind in (torch.nn.Sequential, nn.Sequential):
        return nn.Sequential(*map(described, layer))  # type: ignore[call-overload]
    if isinstance(layer, Reversible):
        return layer
    if kind is torch.nn.Linear and isinstance(layer, torch.nn.Linear):
        return nn.Dense(nn.TiedWeight(layer.in_features, layer.out_features, init=layer.weight))
    if kind is torch.nn.Conv2d and isinstance(layer, torch.nn.Conv2d):
        if layer.padding_mode == "zeros" or (layer.padding_mode == "circular" and min(_spare(layer)) >= 0):
            return _Convolution(layer)
    elif kind is torch.nn.Flatten and (layer.start_dim, layer.end_dim) == (1, -1):
        return _Flatten()
    elif kind in SLOPES and (slopes := SLOPES[kind](layer))[0] >= 0:
        return _Activation(layer, slopes)
    raise ValueError(
        f"A certificate cannot bound this {kind.__name__}. Beside invenc's layers, it takes torch's {KNOWN}."
    )
