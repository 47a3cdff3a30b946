"""An operator as A = S H: a circular convolution H on a grid, then a part S with an easy least-squares step."""

import math

import torch
from scipy.fft import next_fast_len
from torch import Tensor
from torch.nn import functional

from invenc._linalg import wrap_kernel
from invenc._tensors import Shape
from invenc.operators import Blur, Downsample, Identity, Mask, Operator
from invenc.solvers.iterative import damped_least_squares


class Splitting:
    """H is the identity and S is all of A. The image fills the top left of `grid`."""

    response: Tensor | None = None

    def __init__(self, op: Operator, y: Tensor) -> None:
        self.op, self.y = op, y
        self.grid: Shape = op.domain_shape
        self._correction: Tensor | None = None

    def start(self) -> Tensor:
        """A first guess: y spread back over the pixels that it came from, and its mean elsewhere."""
        cover = self.op.adjoint(self.op(self.y.new_ones(self.grid)))
        spread = self.op.adjoint(self.y)
        level = spread.sum((-2, -1), keepdim=True) / cover.sum().abs().clamp(min=1e-30)
        return torch.where(cover > 0.1 * cover.abs().max(), spread / cover, level)

    def fit(self, near: Tensor, weight: float) -> Tensor:
        """The u that minimises ‖Su − y‖² + weight ‖u − near‖²."""
        residual = self.y - self.op(near)
        self._correction = damped_least_squares(self.op, residual, weight, "identity", self._correction, steps=4).x
        return near + self._correction


class _OrthogonalRows(Splitting):
    """For masks and pooling, AAᵀ is diagonal."""

    def __init__(self, op: Operator, y: Tensor) -> None:
        super().__init__(op, y)
        self._row_norms = op(op.adjoint(y.new_ones(op.range_shape)))

    def fit(self, near: Tensor, weight: float) -> Tensor:
        return near + self.op.adjoint((self.y - self.op(near)) / (self._row_norms + weight))


class _Convolution(Splitting):
    """S keeps the outputs of H that were measured. Those that wrap round the edge are simply unobserved."""

    def __init__(self, op: Blur, y: Tensor) -> None:
        super().__init__(op, y)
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
        fitted[..., top : top + height, left : left + width].lerp_(self.y, 1 / (1 + weight))
        return fitted


def split(op: Operator, y: Tensor) -> Splitting:
    if isinstance(op, Blur) and op.boundary != "reflect":
        return _Convolution(op, y)
    return _OrthogonalRows(op, y) if isinstance(op, Mask | Downsample | Identity) else Splitting(op, y)
