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
    """`Dense(OrthogonalWeight(...))`. Unequal sizes are semi-orthogonal."""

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
    """`Dense(ResolventWeight(...))`: x − Ux/λ, inverted exactly or by `terms` of the Neumann series."""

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
    """`Conv2d(ResolventWeight(...))`: inverted by one small solve a frequency, at the image's size."""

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
    """`Conv2d(OrthogonalKernel(...))`: it keeps every distance, on images of any size."""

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
    """`Dense(BoundedWeight(...))`: U diag(ς) Vᵀ, with every ς between 1/bound and bound."""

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
    """`Conv2d(BoundedResponse(...))`: a convolution that is given by its frequency response."""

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
