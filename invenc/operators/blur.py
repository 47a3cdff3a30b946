"""Convolution with any kernel, under three assumptions about what lies past the edge."""

import math
from collections.abc import Sequence
from typing import Literal, get_args

import torch
from scipy.fft import next_fast_len
from torch import Tensor
from torch.nn import functional

from invenc._linalg import wrap_kernel
from invenc._tensors import Constant, TensorLike, as_tensor, require_finite, require_trailing
from invenc.config import limits
from invenc.operators.base import Operator, image_shape
from invenc.operators.singular import SingularSystem
from invenc.operators.structured import CosineSystem, FourierSystem, KroneckerSystem

Boundary = Literal["circular", "reflect", "valid"]


def _mirrored_indices(side: int, taps: int) -> Tensor:
    places = (torch.arange(side + taps - 1) - (taps - 1) // 2) % (2 * side)
    return torch.minimum(places, 2 * side - 1 - places)


class Blur(Operator):
    """A blur: the convolution of `(..., H, W)` images with a kernel.

    Its singular system comes from the Fourier transform if the boundary is circular, from the cosine transform if
    it reflects and the kernel is odd and symmetric in each axis, from two small factors if the kernel is separable,
    and otherwise from a dense matrix if the image is small.

    Args:
        kernel: The image of one bright point, as a matrix whose centre is at index size // 2.
        shape: The (height, width) of x.
        boundary: What lies past the edge. "circular" finds the far side and "reflect" a mirror image, as
            `scipy.ndimage.convolve` does with "wrap" and "reflect". "valid" assumes nothing: it keeps only the
            outputs that see no edge, so y is smaller than x by the kernel's size less one.

    Example:
        >>> Blur([[1.0, 2.0, 3.0]], shape=(1, 5))([[0.0, 0.0, 1.0, 0.0, 0.0]]).round().abs().tolist()
        [[0.0, 1.0, 2.0, 3.0, 0.0]]
    """

    def __init__(self, kernel: TensorLike, shape: Sequence[int], boundary: Boundary = "circular") -> None:
        self.kernel = require_finite(as_tensor(kernel).detach().to("cpu", torch.float64), "The kernel")
        if self.kernel.ndim != 2 or not self.kernel.any():
            raise ValueError("The kernel must be a two-dimensional array that is not all zero.")
        if boundary not in get_args(Boundary):
            raise ValueError(f"boundary must be one of {get_args(Boundary)}, not {boundary!r}.")
        self.boundary, self.periodic, self.y_is_image = boundary, boundary == "circular", boundary != "valid"
        shape = image_shape(shape)
        axes = list(zip(shape, self.kernel.shape, strict=True))
        if boundary == "valid" and any(taps > side for side, taps in axes):
            raise ValueError(f"A {tuple(self.kernel.shape)} kernel leaves nothing valid of a {shape} image.")
        super().__init__(shape, [side - taps + 1 for side, taps in axes] if boundary == "valid" else shape)

        self._mirrors = [Constant(_mirrored_indices(*axis)) for axis in axes] if boundary == "reflect" else []
        self._extended = tuple(len(mirror.value) for mirror in self._mirrors) or shape
        self._grid = shape if self.periodic else tuple(next_fast_len(n, real=True) for n in self._extended)
        self._corner = (0, 0) if self.periodic else tuple((taps - 1) // 2 for _, taps in axes)
        self._response = Constant(torch.fft.rfft2(wrap_kernel(self.kernel, self._grid)))

    def _forward(self, x: Tensor) -> Tensor:
        for axis, mirror in zip((-2, -1), self._mirrors, strict=False):
            x = x.index_select(axis, mirror.like(x))
        full = torch.fft.irfft2(torch.fft.rfft2(x, self._grid) * self._response.like(x), self._grid)
        return self._measured_part(full)

    def _measured_part(self, image: Tensor) -> Tensor:
        (top, left), (height, width) = self._corner, self.range_shape
        return image[..., top : top + height, left : left + width]

    def observed(self, x: Tensor) -> Tensor:
        """Return the part of an image that lies under the measurement: all of it, unless the boundary is "valid".

        Args:
            x: An image that ends in `domain_shape`.
        """
        return self._measured_part(x) if self.boundary == "valid" else x

    def back_project(self, y: TensorLike) -> Tensor:
        """Return y itself. Under the boundary "valid", its edges are repeated outwards to the size of x.

        Args:
            y: The measurement.
        """
        data = require_trailing(as_tensor(y), self.range_shape, "The measurement")
        for axis, start, side in zip((-2, -1), self._corner, self.domain_shape, strict=True):
            if data.shape[axis] < side:
                data = data.index_select(
                    axis, (torch.arange(side, device=data.device) - start).clamp(0, data.shape[axis] - 1)
                )
        return data

    def _adjoint(self, y: Tensor) -> Tensor:
        if not self.periodic:
            y = functional.pad(y, (self._corner[1], 0, self._corner[0], 0))
        x = torch.fft.irfft2(torch.fft.rfft2(y, self._grid) * self._response.like(y).conj(), self._grid)
        x = x[..., : self._extended[0], : self._extended[1]]
        for axis, mirror in zip((-2, -1), self._mirrors, strict=False):
            size = list(x.shape)
            size[axis] = self.domain_shape[axis]
            x = x.new_zeros(size).index_add(x.ndim + axis, mirror.like(x), x)
        return x

    def _factor(self) -> SingularSystem | None:
        if self.periodic:
            return FourierSystem(self._response.value, self.domain_shape)
        if self.boundary == "reflect" and self._is_symmetric():
            return CosineSystem(self._cosines(0) @ self.kernel @ self._cosines(1).T)
        left, values, right = torch.linalg.svd(self.kernel)
        if values[1:].sum() <= 1e-13 * values[0] and max(self.domain_shape) <= limits.AUTOMATIC_SVD_SIDE:
            return KroneckerSystem(self._along(0, left[:, 0] * values[0]), self._along(1, right[0]))
        return super()._factor()

    def _is_symmetric(self) -> bool:
        tolerance = 1e-13 * self.kernel.abs().max()
        return all(
            self.kernel.shape[axis] % 2 and (self.kernel - self.kernel.flip(axis)).abs().max() <= tolerance
            for axis in (0, 1)
        )

    def _cosines(self, axis: int) -> Tensor:
        side, taps = self.domain_shape[axis], self.kernel.shape[axis]
        frequencies = torch.arange(side, dtype=torch.float64) * math.pi / side
        return torch.cos(frequencies[:, None] * (torch.arange(taps) - taps // 2))

    def _along(self, axis: int, profile: Tensor) -> Tensor:
        return Blur(profile[None], (1, self.domain_shape[axis]), self.boundary).matrix()
