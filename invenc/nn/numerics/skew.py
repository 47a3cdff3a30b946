"""Rotations R(A) of a skew matrix A, applied to a batch of row vectors without forming R(A).

No rotation here is differentiated. Each rotation also gives parts Kᵢ with dR = Σ Kₙ₋ᵢ dA Kᵢ, from which
`Rotation` builds the gradient.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import islice

import numpy as np
import torch
from scipy import special
from torch import Tensor

from invenc._tensors import is_remote, sent
from invenc.nn.numerics.linear_solves import lu_factors

MAX_SERIES_NORM = 16.0
"""Past this ‖A‖, squaring a formed matrix is quicker than the series."""


@lru_cache(maxsize=16)
def _probes(size: int) -> Tensor:
    with torch.inference_mode(False):
        return torch.randn(8, size, generator=torch.Generator().manual_seed(0), dtype=torch.float32, device="cpu")


@lru_cache(maxsize=256)
def _series(norm: float, dtype: torch.dtype) -> np.ndarray:
    """exp(sA) in Chebyshev polynomials of A/norm, whose coefficients are Bessel functions.

    The first row is for s = 1. The rest are for the nodes of Gauss's rule on dR = ∫ exp((1 − s)A) dA exp(sA) ds,
    each times the root of its weight.
    """
    rounding, count, degree = torch.finfo(dtype).eps, 1, math.ceil(norm)
    while (
        math.comb(2 * count, count) ** -2 * norm ** (2 * count) * 4**count / math.factorial(2 * count + 1)
        > 8 * rounding
    ):
        count += 1
    while 2 * special.jv(degree + 1, norm) > rounding:
        degree += 1
    nodes, weights = special.roots_sh_legendre(count)
    table = special.jv(np.arange(degree + 1), norm * np.r_[1, nodes][:, None]) * np.sqrt(np.r_[1, weights])[:, None]
    table[:, 1:] *= 2
    return table


class Skew(ABC):
    """A skew matrix A, which can apply its rotation R(A) to rows.

    The methods take `sign`: +1 applies R(A), and −1 its inverse R(−A). They return the result and the parts.
    """

    def __init__(self, like: Tensor) -> None:
        self._like = like

    @abstractmethod
    def add_times(self, start: Tensor, rows: Tensor, scale: float) -> Tensor:
        """Compute start + scale Ar for each row r."""

    @abstractmethod
    def _resolve(self, rows: Tensor, sign: int) -> Tensor:
        """(I − sign A/2)⁻¹r."""

    @cached_property
    def norm_bound(self) -> float:
        """‖A‖₂ ≤ ‖A⁸G‖^⅛ if Gaussian probes G have length at least 1 in A's top plane.

        Eight probes fail that with probability 6e-8, and a near miss costs only a fraction of a digit.
        """
        probes = sent(_probes(len(self._like)), self._like).to(self._like.dtype)
        zero = torch.zeros_like(probes)
        for _ in range(8):
            probes = self.add_times(zero, probes, 16.0)  # The factor keeps a small A from underflowing.
        return float(probes.double().norm()) ** 0.125 / 16

    def cayley(self, rows: Tensor, sign: int) -> tuple[Tensor, Tensor]:
        """(I + A/2)(I − A/2)⁻¹r."""
        solved = self._resolve(rows, sign)
        return torch.lerp(rows, solved, 2.0), solved[None]

    def _chebyshev(self, rows: Tensor, scale: float) -> Iterator[Tensor]:
        before, term = rows, self.add_times(torch.zeros_like(rows), rows, scale)
        yield before
        while True:
            yield term
            before, term = term, self.add_times(before, term, 2 * scale)

    def exp(self, rows: Tensor, sign: int, with_parts: bool) -> tuple[Tensor, Tensor]:
        norm = 2 ** (math.ceil(8 * math.log2(max(self.norm_bound, 1e-3))) / 8)  # Rounded up, so that tables recur.
        table = _series(norm, rows.dtype)
        terms = islice(self._chebyshev(rows, sign / norm), table.shape[1])
        if with_parts:
            sums = (torch.from_numpy(table).to(rows) @ torch.stack(list(terms)).flatten(1)).unflatten(1, rows.shape)
            return sums[0].clone(), sums[1:]
        total = torch.zeros_like(rows)
        for share, term in zip(table[0].tolist(), terms, strict=True):
            total = total.add(term, alpha=share)
        return total, total.new_empty(0)


class FullSkew(Skew):
    """A held as a whole matrix."""

    def __init__(self, matrix: Tensor) -> None:
        super().__init__(matrix)
        self.matrix = matrix

    def add_times(self, start: Tensor, rows: Tensor, scale: float) -> Tensor:
        return torch.addmm(start, rows, self.matrix, alpha=-scale)

    @cached_property
    def _factors(self) -> tuple[Tensor, Tensor | None]:
        """The LU factors of 2I − A, and the pivots unless there were none, as is usual at small angles."""
        lu = self.matrix.clone().T  # Aᵀ = −A, already in the column order that LAPACK wants.
        lu.diagonal().fill_(2)
        pivots, status = lu.new_empty(len(lu), dtype=torch.int32), lu.new_empty((), dtype=torch.int32)
        torch.linalg.lu_factor_ex(lu, out=(lu, pivots, status))
        plain = not is_remote(lu) and torch.equal(pivots, torch.arange(1, len(lu) + 1, dtype=torch.int32))
        return lu, None if plain else pivots

    def _resolve(self, rows: Tensor, sign: int) -> Tensor:
        (lu, pivots), columns = self._factors, 2 * rows.mT
        if pivots is not None:
            return torch.linalg.lu_solve(lu, pivots, columns, adjoint=sign < 0).mT
        for upper in (False, True):
            triangle, unit = lu if sign > 0 else lu.T, upper == (sign < 0)
            columns = torch.linalg.solve_triangular(triangle, columns, upper=upper, unitriangular=unit)
        return columns.mT


class LowRankSkew(Skew):
    """A = P Bᵀ − B Pᵀ = L Rᵀ for n×k factors. Nothing here is n×n."""

    def __init__(self, tangent: Tensor, base: Tensor) -> None:
        super().__init__(base)
        self.left, self.right = torch.cat([tangent, base], 1), torch.cat([base, -tangent], 1)

    def add_times(self, start: Tensor, rows: Tensor, scale: float) -> Tensor:
        return torch.addmm(start, rows @ self.right, self.left.T, alpha=scale)

    @cached_property
    def wide(self) -> tuple[Tensor, Tensor]:
        # The condition of the core RᵀL grows as ‖P‖², which single precision cannot afford without rebasing.
        return self.left.double(), self.right.double()

    @cached_property
    def _factors(self) -> tuple[Tensor, Tensor]:
        shifted = self.wide[1].T @ self.wide[0] * -0.5
        shifted.diagonal().add_(1)
        return lu_factors(shifted)

    def _resolve(self, rows: Tensor, sign: int) -> Tensor:
        left, right = self.wide[::sign]  # −A = Aᵀ = R Lᵀ.
        inner = torch.linalg.lu_solve(*self._factors, (rows.double() @ right).mT, adjoint=sign < 0).mT
        return rows + (inner @ left.T / 2).to(rows)
