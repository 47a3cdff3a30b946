"""Short names for a layer type with one family of weight."""

from collections.abc import Sequence

import torch
from torch import Tensor

from invenc._tensors import Shape, TensorLike, as_tensor, require_axis
from invenc.nn.layers.linear import Conv2d, Dense, Linear
from invenc.nn.numerics.rotation import Retraction
from invenc.nn.weights.bounded import BoundedResponse, BoundedWeight
from invenc.nn.weights.initialisation import Init
from invenc.nn.weights.orthogonal import OrthogonalKernel, OrthogonalWeight
from invenc.nn.weights.resolvent import ResolventWeight


class _Biased(Linear):
    """Goes before a layer type among a class's bases, and adds a bias to it if one is asked for."""

    _bias_shape: Shape = ()

    def _add_bias(self, bias: bool | TensorLike | None, shape: Shape) -> None:
        self.bias = None
        if bias is None or bias is False:
            return
        like = next(self.parameters())
        start = like.new_zeros(shape[0]) if bias is True else as_tensor(bias).detach().to(like, copy=True)
        if start.shape != shape[:1]:
            raise ValueError(f"The starting bias has shape {tuple(start.shape)}, not {shape[:1]}.")
        self.bias, self._bias_shape = torch.nn.Parameter(start), shape

    def _linear_part(self, x: Tensor, inverse: bool = False) -> Tensor:
        if not self._bias_shape:
            return super()._linear_part(x, inverse)
        return super().inverse(x) if inverse else super().forward(x)  # type: ignore[safe-super]

    def _shift(self) -> Tensor:
        assert self.bias is not None
        return self.bias.view(self._bias_shape)

    def forward(self, x: TensorLike) -> Tensor:
        y = super().forward(x)  # type: ignore[safe-super]
        return y + self._shift().to(y) if self._bias_shape else y

    def inverse(self, y: TensorLike) -> Tensor:
        if self._bias_shape:
            given = require_axis(as_tensor(y), -len(self._bias_shape), self._bias_shape[0], "The input")
            y = given - self._shift().to(given)
        return super().inverse(y)  # type: ignore[safe-super]


class Orthogonal(_Biased, Dense):
    """A dense layer y = Wx + b that Wᵀ undoes, exactly unless it narrows. It can stand in for a `torch.nn.Linear`.

    Without a bias it is short for `Dense(OrthogonalWeight(...))`. `matrix()` gives W. In bfloat16 or float16 it
    computes in float32, and rounds only its output. Its `weight` is a module and not a tensor, so it cannot serve code
    that reads a layer's weight instead of calling the layer, as torch's attention does.

    Args:
        in_features: The number of values that go in.
        out_features: The number that come out.
        retraction: The map R from a skew matrix to a rotation: "cayley", (I + A/2)(I − A/2)⁻¹, or "exp", the matrix
            exponential.
        init: "identity", "orthogonal" for a random start, or a matrix (out_features, in_features), whose dtype and
            device the layer takes. A matrix that is not orthogonal gives the nearest one that is, with a warning.
            "uniform" is taken as "orthogonal".
        generator: The source of the random start. By default, torch's global one.
        bias: Whether to add a learned b, which starts at 0. Or the values that it starts from.

    Attributes:
        bias: The parameter b, or None.

    Example:
        >>> round(Orthogonal(2, 5)([3.0, 4.0]).norm().item(), 4)
        5.0
        >>> swap = Orthogonal(2, 2, init=[[0.0, 1.0], [1.0, 0.0]], bias=[10.0, 20.0])
        >>> swap([1.0, 2.0]).round().tolist()
        [12.0, 21.0]
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        retraction: Retraction = "cayley",
        init: Init | TensorLike = "orthogonal",
        generator: torch.Generator | None = None,
        bias: bool | TensorLike | None = False,
    ) -> None:
        super().__init__(OrthogonalWeight(in_features, out_features, retraction, init, generator))
        self._add_bias(bias, (out_features,))


class Resolvent(Dense):
    """A dense layer x − Ux/λ that is always invertible. It is short for `Dense(ResolventWeight(...))`.

    U is a free matrix R, scaled down if needed to a norm of 1.

    Args:
        features: The number of values that go in and come out.
        lam: λ, above 1. The nearer it is to 1, the more the layer can do, and the harder it is to invert.
        terms: None to invert exactly, or K to take only the first K terms of the Neumann series.
        init: How R starts: "uniform" (on ±1/√fan-in), "orthogonal", or "identity" for an R near 0, and so a W near I.
        generator: The source of the random start. By default, torch's global one.

    Example:
        >>> round(Resolvent(4, lam=2.0, terms=3).error_bound, 6)
        0.125
    """

    def __init__(
        self,
        features: int,
        lam: float = 2.0,
        terms: int | None = None,
        init: Init = "uniform",
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(ResolventWeight(features, None, lam, terms, init, generator))


class ResolventConv2d(Conv2d):
    """A convolution x − Ux/λ that is always invertible. It is short for `Conv2d(ResolventWeight(...))`.

    U is a free kernel R, scaled down if needed to a norm of 1. The exact inverse takes one small solve for each
    frequency of the image.

    Args:
        channels: The number of channels that go in and come out.
        kernel_size: The side of R.
        lam: λ, above 1. The nearer it is to 1, the more the layer can do, and the harder it is to invert.
        terms: None to invert exactly, or K to take only the first K terms of the Neumann series.
        init: How R starts: "uniform" (on ±1/√fan-in), "orthogonal", or "identity" for an R near 0, and so a W near I.
        generator: The source of the random start. By default, torch's global one.
    """

    def __init__(
        self,
        channels: int,
        kernel_size: int = 3,
        lam: float = 2.0,
        terms: int | None = None,
        init: Init = "uniform",
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(ResolventWeight(channels, kernel_size, lam, terms, init, generator))


class OrthogonalConv2d(_Biased, Conv2d):
    """A circular convolution that keeps every distance, at any image size.

    Without a bias it is short for `Conv2d(OrthogonalKernel(...))`. In bfloat16 or float16 it computes in float32, and
    rounds only its output.

    Args:
        channels: The number of channels that go in and come out.
        kernel_size: The side of the free kernel K, from which A = K − Kᵀ is made.
        retraction: The map R from a skew matrix to a rotation: "cayley", (I + A/2)(I − A/2)⁻¹, or "exp", the matrix
            exponential.
        init: How K starts: "uniform" (on ±1/√fan-in), "orthogonal", or "identity" for a K near 0, and so a W near I.
            Or a matrix (channels, channels) to apply at each pixel, as in `OrthogonalKernel`.
        generator: The source of the random start. By default, torch's global one.
        bias: Whether to add a learned value to each channel, which starts at 0. Or the values that it starts from.

    Attributes:
        bias: The parameter that holds those values, or None.
    """

    def __init__(
        self,
        channels: int,
        kernel_size: int = 3,
        retraction: Retraction = "cayley",
        init: Init | TensorLike = "uniform",
        generator: torch.Generator | None = None,
        bias: bool | TensorLike | None = False,
    ) -> None:
        super().__init__(OrthogonalKernel(channels, kernel_size, retraction, init, generator))
        self._add_bias(bias, (channels, 1, 1))


class SVD(Dense):
    """A dense layer kept as its singular value decomposition (SVD). It is short for `Dense(BoundedWeight(...))`.

    Args:
        features: The number of values that go in and come out.
        bound: At least 1. Every singular value stays between 1/bound and bound.
        retraction: The map R from a skew matrix to a rotation: "cayley", (I + A/2)(I − A/2)⁻¹, or "exp", the matrix
            exponential.
        init: How the two rotations start: "identity", or "orthogonal" for random ones.
        generator: The source of the random start. By default, torch's global one.
    """

    def __init__(
        self,
        features: int,
        bound: float = 10.0,
        retraction: Retraction = "cayley",
        init: Init = "orthogonal",
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(BoundedWeight(features, bound, retraction, init, generator))


class FrequencyConv2d(Conv2d):
    """A convolution kept as its frequency response. It is short for `Conv2d(BoundedResponse(...))`.

    `layer.weight.fit(x, y)` starts it from example pairs.

    Args:
        channels: The number of channels that go in and come out.
        size: The (height, width) of the images whose frequencies have a gain each. Other sizes are interpolated.
        bound: At least 1. Every singular value stays between 1/bound and bound.
        kernel_size: The side of the orthogonal kernels that mix the channels, if there are several.
        init: How those kernels start, as in `OrthogonalKernel`.
        generator: The source of the random start. By default, torch's global one.
    """

    def __init__(
        self,
        channels: int,
        size: Sequence[int],
        bound: float = 10.0,
        kernel_size: int = 3,
        init: Init = "identity",
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(BoundedResponse(channels, size, bound, kernel_size, init, generator))
