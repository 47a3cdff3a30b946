"""An operator as A = S H: a circular convolution H on a grid, then a part S with an easy least-squares step."""

import math
from abc import ABC, abstractmethod

import torch
from scipy.fft import next_fast_len
from torch import Tensor
from torch.nn import functional

from invenc._linalg import wrap_kernel
from invenc._tensors import Shape
from invenc.operators import Blur, Downsample, Identity, Mask, Operator


class Splitting(ABC):
    """The image fills the top left of `grid`. H is the identity unless it has a `response`."""

    response: Tensor | None = None

    def __init__(self, op: Operator, y: Tensor) -> None:
        self.op, self.y = op, y
        self.grid: Shape = op.domain_shape

    @abstractmethod
    def start(self) -> Tensor:
        """A first guess."""

    @abstractmethod
    def fit(self, near: Tensor, weight: float) -> Tensor:
        """The u that minimises ‖Su − y‖² + weight ‖u − near‖²."""


class _OrthogonalRows(Splitting):
    """For masks and pooling, AAᵀ is diagonal."""

    def __init__(self, op: Operator, y: Tensor) -> None:
        super().__init__(op, y)
        self._row_norms = op(op.adjoint(y.new_ones(op.range_shape)))

    def start(self) -> Tensor:
        """Spread y back over the pixels that it came from, and its mean elsewhere."""
        cover = self.op.adjoint(self.op(self.y.new_ones(self.grid)))
        spread = self.op.adjoint(self.y)
        level = spread.sum((-2, -1), keepdim=True) / cover.sum().abs().clamp(min=1e-30)
        covered = cover > 0.1 * cover.abs().max()
        return torch.where(covered, spread / cover.where(covered, 1), level)  # Dividing by 0 would spoil a gradient.

    def fit(self, near: Tensor, weight: float) -> Tensor:
        return near + self.op.adjoint((self.y - self.op(near)) / (self._row_norms + weight))


class Convolution(Splitting):
    """S keeps the outputs of H that were measured. Those that wrap round the edge are simply unobserved.

    Each pixel's squared error counts `trust` times. A `saturated` pixel says only that the light was at least y.
    """

    def __init__(self, op: Blur, y: Tensor, trust: Tensor | None = None, saturated: Tensor | None = None) -> None:
        super().__init__(op, y)
        self._trust, self._share = y.new_ones(()) if trust is None else trust, (math.nan, y)
        self._ceiling = None if saturated is None else torch.where(saturated, math.inf, y)
        if not op.periodic:
            self.grid = tuple(next_fast_len(side, real=True) for side in op.domain_shape)
        self.response = torch.fft.rfft2(wrap_kernel(op.kernel.to(y), self.grid))
        self._corner = (0, 0) if op.periodic else tuple((taps - 1) // 2 for taps in op.kernel.shape)
        self._gain = float(op.kernel.sum())

    def start(self) -> Tensor:
        (top, left), (height, width) = self._corner, self.op.range_shape
        margins = (left, self.grid[1] - left - width, top, self.grid[0] - top - height)
        padded = functional.pad(self.y.reshape(-1, height, width), margins, mode="replicate")
        return padded.view(*self.y.shape[:-2], *self.grid) / (self._gain if abs(self._gain) > 1e-9 else math.inf)

    def fit(self, near: Tensor, weight: float) -> Tensor:
        (top, left), (height, width) = self._corner, self.op.range_shape
        fitted = near.clone()
        seen = fitted[..., top : top + height, left : left + width]
        self._pull(seen, self.y if self._ceiling is None else seen.clamp(self.y, self._ceiling), weight)
        return fitted

    def _pull(self, seen: Tensor, wanted: Tensor, weight: float) -> None:
        """Move the measured outputs towards the data, in place."""
        if weight != self._share[0]:
            self._share = weight, self._trust / (self._trust + weight)
        seen.lerp_(wanted, self._share[1])


def split(op: Operator, y: Tensor) -> Splitting | None:
    """None for an operator that has no such form."""
    if len(op.domain_shape) != 2:
        return None
    if isinstance(op, Blur) and op.boundary != "reflect":
        return Convolution(op, y)
    return _OrthogonalRows(op, y) if isinstance(op, Mask | Downsample | Identity) else None
