"""Short names for a layer type with one family of weight."""

from collections.abc import Sequence

import torch

from invenc.nn.layers.linear import Conv2d, Dense
from invenc.nn.numerics.rotation import Retraction
from invenc.nn.weights.bounded import BoundedResponse, BoundedWeight
from invenc.nn.weights.initialisation import Init
from invenc.nn.weights.orthogonal import OrthogonalKernel, OrthogonalWeight
from invenc.nn.weights.resolvent import ResolventWeight


class Orthogonal(Dense):
    """A dense layer that Wᵀ undoes, exactly unless it narrows. It is short for `Dense(OrthogonalWeight(...))`.

    Args:
        in_features: The number of values that go in.
        out_features: The number that come out.
        retraction: The map R from a skew matrix to a rotation: "cayley", (I + A/2)(I − A/2)⁻¹, or "exp", the matrix
            exponential.
        init: "identity", or "orthogonal" for a random start. "uniform" is taken as "orthogonal".
        generator: The source of the random start. By default, torch's global one.

    Example:
        >>> round(Orthogonal(2, 5)([3.0, 4.0]).norm().item(), 4)
        5.0
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        retraction: Retraction = "cayley",
        init: Init = "orthogonal",
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(OrthogonalWeight(in_features, out_features, retraction, init, generator))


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


class OrthogonalConv2d(Conv2d):
    """A convolution that keeps every distance, at any image size. It is short for `Conv2d(OrthogonalKernel(...))`.

    Args:
        channels: The number of channels that go in and come out.
        kernel_size: The side of the free kernel K, from which A = K − Kᵀ is made.
        retraction: The map R from a skew matrix to a rotation: "cayley", (I + A/2)(I − A/2)⁻¹, or "exp", the matrix
            exponential.
        init: How K starts: "uniform" (on ±1/√fan-in), "orthogonal", or "identity" for a K near 0, and so a W near I.
        generator: The source of the random start. By default, torch's global one.
    """

    def __init__(
        self,
        channels: int,
        kernel_size: int = 3,
        retraction: Retraction = "cayley",
        init: Init = "uniform",
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(OrthogonalKernel(channels, kernel_size, retraction, init, generator))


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
