"""How an array of numbers acts on a signal: as a matrix, or as a circular convolution.

Weight families are written against these four operations, and so serve every layer type.
"""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor
from torch.nn import functional

from invenc._linalg import lanczos, leading_pair
from invenc._tensors import Shape, is_remote, widened
from invenc.nn.numerics.caching import Memo
from invenc.nn.numerics.convolution import conv2d
from invenc.nn.numerics.custom_gradients import in_func_transform
from invenc.nn.numerics.fourier import apply_response, symbol
from invenc.nn.numerics.linear_solves import lu_factors, solve_rows

LANCZOS_MARGIN = 1.002


def matmul_rows(rows: Tensor, matrix: Tensor) -> Tensor:
    """Compute rows @ matrix in a way that keeps column-major rows column-major."""
    return (matrix.T @ rows.T).T if rows.ndim == 2 and rows.stride(1) > 1 else rows @ matrix


class Action(ABC):
    """The four operations that a weight needs from its array W."""

    @abstractmethod
    def apply(self, weight: Tensor, x: Tensor) -> Tensor:
        """Wx."""

    @abstractmethod
    def adjoint(self, weight: Tensor, y: Tensor) -> Tensor:
        """Wᵀy."""

    @abstractmethod
    def resolve(self, weight: Tensor, y: Tensor) -> Tensor:
        """(I − W)⁻¹y."""

    @abstractmethod
    def norm_direction(self, weight: Tensor) -> Tensor:
        """An array D such that Σ D ⊙ W is a close upper bound on ‖W‖₂, and D is that bound's gradient."""


class MatrixAction(Action):
    """Acts on vectors along the last axis."""

    def __init__(self) -> None:
        self._factors: Memo[tuple[Tensor, Tensor]] = Memo()

    def apply(self, weight: Tensor, x: Tensor) -> Tensor:
        return matmul_rows(x, weight.T)

    def adjoint(self, weight: Tensor, y: Tensor) -> Tensor:
        return matmul_rows(y, weight)

    def resolve(self, weight: Tensor, y: Tensor) -> Tensor:
        if y.element_size() < 4:
            return self.resolve(weight.float(), y.float()).to(y)
        shifted = torch.eye(len(weight), dtype=weight.dtype, device=weight.device) - weight
        if in_func_transform():
            return torch.linalg.solve(shifted, y.reshape(-1, len(weight)).T).T.reshape(y.shape)
        return solve_rows(shifted, y, self._factors(shifted, lambda: lu_factors(shifted)))

    def norm_direction(self, weight: Tensor) -> Tensor:
        if len(weight) < weight.shape[1]:
            return self.norm_direction(weight.T).T
        weight, margin = widened(weight), 1.0 if weight.shape[1] <= 128 else LANCZOS_MARGIN
        if margin == 1 or is_remote(weight):
            return margin * leading_pair(weight[None])[1]
        right = _certified_top_vector(weight.T @ weight)
        return margin * torch.outer(functional.normalize(weight @ right, dim=0), right)


def _certified_top_vector(gram: Tensor) -> Tensor:
    """A unit v with margin² vᵀGv ≥ ‖G‖. Lanczos proposes it, and a Cholesky factorisation proves it."""
    start = torch.randn(len(gram), generator=torch.Generator().manual_seed(0)).to(gram)
    tridiagonal, basis = lanczos(gram.mv, start, steps=40, keep=True)
    vector = torch.linalg.eigh(tridiagonal).eigenvectors[:, -1].to(gram) @ torch.stack(basis)
    vector = functional.normalize(vector, dim=0)
    gap = -gram
    gap.diagonal().add_(LANCZOS_MARGIN**2 * (vector @ gram @ vector) + torch.finfo(gram.dtype).tiny)
    if torch.linalg.cholesky_ex(gap).info != 0:
        vector = torch.linalg.eigh(gram).eigenvectors[:, -1]
    return vector


def pad_circular(x: Tensor, taps: Shape, mirrored: bool) -> Tensor:
    """Pad images circularly for a kernel of `taps` a side; with `mirrored`, for that kernel flipped."""
    for axis, count in zip((-2, -1), taps, strict=True):
        before, after = ((count - 1) // 2, count // 2) if mirrored else (count // 2, (count - 1) // 2)
        side = x.shape[axis]
        if count // 2 > side:
            x = x.index_select(axis, torch.arange(-before, side + after, device=x.device) % side)
        else:
            x = torch.cat([x.narrow(axis, side - before, before), x, x.narrow(axis, 0, after)], axis)
    return x


class ConvAction(Action):
    """Circular cross-correlation of (N, C, H, W) images, keeping every `stride`-th output."""

    def __init__(self, stride: int = 1) -> None:
        self.stride = stride

    def _by_frequency(self, weight: Tensor, x: Tensor) -> bool:
        # Few channel pairs are faster per frequency; many, or large images, are faster in space.
        pairs, taps = math.prod(weight.shape[:2]), math.prod(weight.shape[2:])
        return x.numel() > 0 and pairs <= 2 * taps and pairs * math.prod(x.shape[-2:]) <= 2**20

    def apply(self, weight: Tensor, x: Tensor) -> Tensor:
        if self.stride == 1 and self._by_frequency(weight, x):
            return apply_response(symbol(weight, x.shape[-2:]), x)
        return conv2d(pad_circular(x, weight.shape[2:], mirrored=False), weight, stride=self.stride)

    def adjoint(self, weight: Tensor, y: Tensor) -> Tensor:
        if self.stride > 1:
            gaps = (0, self.stride - 1, 0, 0, 0, self.stride - 1)
            y = functional.pad(y[..., None, :, None], gaps).flatten(-2).flatten(-3, -2)
        if self._by_frequency(weight, y):
            return apply_response(symbol(weight, y.shape[-2:]).conj().transpose(0, 1), y)
        return conv2d(pad_circular(y, weight.shape[2:], mirrored=True), weight.flip(2, 3).transpose(0, 1))

    def resolve(self, weight: Tensor, y: Tensor) -> Tensor:
        if y.element_size() < 4:
            return self.resolve(weight.float(), y.float()).to(y)
        # The transform is at the image's size: the inverse kernel is as large as the image.
        response, spectrum = symbol(weight, y.shape[-2:]), torch.fft.rfft2(y)
        if len(weight) == 1:
            return torch.fft.irfft2(spectrum / (1 - response[0]), y.shape[-2:])
        shifted = torch.eye(len(weight), device=y.device) - response.permute(2, 3, 0, 1)
        solved = torch.linalg.solve_ex(shifted, spectrum.permute(2, 3, 1, 0)).result
        return torch.fft.irfft2(solved.permute(3, 2, 0, 1), y.shape[-2:])

    def norm_direction(self, weight: Tensor) -> Tensor:
        """Give the array D of `Action.norm_direction`, for a bound that holds at every image size.

        A trigonometric polynomial of degree d exceeds its maximum on N equally spaced points by a factor of at most 1 /
        cos(πd/N) for each axis.
        """
        weight, degrees = widened(weight), [taps // 2 for taps in weight.shape[2:]]
        density = 48 if min(weight.shape[:2]) == 1 else 12
        grid = tuple(max(1, density * degree) for degree in degrees)
        margin = math.prod(1 / math.cos(math.pi * d / n) for d, n in zip(degrees, grid, strict=True))
        peak, pair = leading_pair(symbol(weight, grid).permute(2, 3, 0, 1).flatten(0, 1))
        columns = grid[1] // 2 + 1
        offsets = (torch.arange(n, dtype=weight.dtype, device=weight.device) - n // 2 for n in weight.shape[2:])
        axes = zip(grid, (peak // columns, peak % columns), offsets, strict=True)
        rows_angle, columns_angle = (2 * math.pi / points * frequency * offset for points, frequency, offset in axes)
        wave = torch.exp(1j * (rows_angle[:, None] + columns_angle))
        return margin * (pair.conj()[..., None, None] * wave).real
