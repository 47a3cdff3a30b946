"""Singular systems that never form the operator's matrix."""

import math

import torch
from torch import Tensor

from invenc._linalg import dct2, idct2
from invenc._tensors import Constant, Shape
from invenc.operators.singular import SingularSystem


def laplacian_spectrum(shape: Shape, periodic: bool) -> Tensor:
    """Eigenvalues of ∇ᵀ∇ on the FFT grid if `periodic`, else on the DCT grid."""
    rows, columns = (
        (2 * torch.sin(torch.arange(side, dtype=torch.float64) * math.pi / (side * (1 if periodic else 2)))) ** 2
        for side in shape
    )
    return rows[:, None] + columns


def half_laplacian_spectrum(shape: Shape) -> Tensor:
    """The periodic eigenvalues at the frequencies that `rfft2` keeps."""
    return laplacian_spectrum(shape, periodic=True)[:, : shape[1] // 2 + 1]


class FourierSystem(SingularSystem):
    """For circular convolution. The vectors are cosines and sines, so every truncation is real."""

    def __init__(self, response: Tensor, shape: Shape) -> None:
        modulus = response.abs()
        super().__init__(torch.stack([modulus, modulus], -1), shape, shape)
        self._phase = Constant(torch.where(self.gains.value[..., 0] > 0, response.sgn(), 1.0))
        roughness = half_laplacian_spectrum(shape)
        self.fineness = torch.stack([roughness, roughness], -1)
        self.roughness = Constant(self.fineness)

    def _redundancy(self) -> tuple[Tensor, Tensor]:
        sources, scales = super()._redundancy()
        scales /= math.sqrt(2)
        height, width = self.domain_shape
        lower = torch.arange(height // 2 + 1, height)
        for column in {0, 0 if width % 2 else width // 2}:  # These columns hold their own conjugates.
            sources[lower, column] = sources[height - lower, column]
            scales[lower, column, 1] *= -1
            for row in {0, 0 if height % 2 else height // 2}:
                scales[row, column] = torch.tensor([1.0, 0.0])
        return sources, scales

    def native_analyse(self, y: Tensor) -> Tensor:
        return torch.view_as_real(torch.fft.rfft2(y, norm="ortho") * self._phase.like(y).conj())

    def native_project(self, x: Tensor) -> Tensor:
        return torch.view_as_real(torch.fft.rfft2(x, norm="ortho"))

    def native_synthesise(self, coefficients: Tensor) -> Tensor:
        return torch.fft.irfft2(torch.view_as_complex(coefficients.contiguous()), self.domain_shape, norm="ortho")

    def native_emit(self, coefficients: Tensor) -> Tensor:
        spectrum = torch.view_as_complex(coefficients.contiguous()) * self._phase.like(coefficients)
        return torch.fft.irfft2(spectrum, self.range_shape, norm="ortho")


class CosineSystem(SingularSystem):
    """For reflective convolution with an odd kernel that is symmetric in each axis."""

    def __init__(self, eigenvalues: Tensor) -> None:
        shape = tuple(eigenvalues.shape)
        super().__init__(eigenvalues.abs(), shape, shape)
        self._sign = Constant(torch.where(eigenvalues < 0, -1.0, 1.0))
        self.fineness = laplacian_spectrum(shape, periodic=False)
        self.roughness = Constant(self.fineness)

    def native_analyse(self, y: Tensor) -> Tensor:
        return dct2(y) * self._sign.like(y)

    def native_project(self, x: Tensor) -> Tensor:
        return dct2(x)

    def native_synthesise(self, coefficients: Tensor) -> Tensor:
        return idct2(coefficients)

    def native_emit(self, coefficients: Tensor) -> Tensor:
        return idct2(coefficients * self._sign.like(coefficients))


class KroneckerSystem(SingularSystem):
    """For X ↦ P X Qᵀ: the SVDs of the two factors give that of the whole."""

    def __init__(self, vertical: Tensor, horizontal: Tensor) -> None:
        left_v, values_v, right_v = torch.linalg.svd(vertical, full_matrices=False)
        left_h, values_h, right_h = torch.linalg.svd(horizontal, full_matrices=False)
        range_shape, domain_shape = zip(vertical.shape, horizontal.shape, strict=True)
        super().__init__(values_v[:, None] * values_h, domain_shape, range_shape)
        self._left = Constant(left_v), Constant(left_h)
        self._right = Constant(right_v.T), Constant(right_h.T)

    def native_analyse(self, y: Tensor) -> Tensor:
        return self._left[0].like(y).T @ y @ self._left[1].like(y)

    def native_project(self, x: Tensor) -> Tensor:
        return self._right[0].like(x).T @ x @ self._right[1].like(x)

    def native_synthesise(self, coefficients: Tensor) -> Tensor:
        return self._right[0].like(coefficients) @ coefficients @ self._right[1].like(coefficients).T

    def native_emit(self, coefficients: Tensor) -> Tensor:
        return self._left[0].like(coefficients) @ coefficients @ self._left[1].like(coefficients).T


class PoolingSystem(SingularSystem):
    """For the mean over whole cells. All values are 1/factor; the vectors are cosines of the coarse grid."""

    def __init__(self, factor: int, range_shape: Shape) -> None:
        gains = torch.full(range_shape, 1 / factor, dtype=torch.float64)
        super().__init__(gains, tuple(factor * side for side in range_shape), range_shape)
        self._factor, self.fineness = factor, laplacian_spectrum(range_shape, periodic=False)

    def native_analyse(self, y: Tensor) -> Tensor:
        return dct2(y)

    def native_project(self, x: Tensor) -> Tensor:
        cells = x.unflatten(-1, (-1, self._factor)).unflatten(-3, (-1, self._factor))
        return dct2(cells.sum((-3, -1))) / self._factor

    def native_synthesise(self, coefficients: Tensor) -> Tensor:
        return (
            (idct2(coefficients) / self._factor).repeat_interleave(self._factor, -2).repeat_interleave(self._factor, -1)
        )

    def native_emit(self, coefficients: Tensor) -> Tensor:
        return idct2(coefficients)


class DiagonalSystem(SingularSystem):
    """For multiplication by non-negative weights: the vectors are single entries."""

    def __init__(self, weights: Tensor) -> None:
        super().__init__(weights, tuple(weights.shape), tuple(weights.shape))

    def native_analyse(self, y: Tensor) -> Tensor:
        return y

    def native_project(self, x: Tensor) -> Tensor:
        return x

    def native_synthesise(self, coefficients: Tensor) -> Tensor:
        return coefficients

    def native_emit(self, coefficients: Tensor) -> Tensor:
        return coefficients
