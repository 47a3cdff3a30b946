"""Rotations R(A) of a skew matrix A, applied to a batch of row vectors without forming R(A)."""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor

from invenc.nn.solve import Memo, factor, solve_rows

Factors = Memo[tuple[Tensor, Tensor]]
MAX_TAYLOR_NORM = 3.0
"""Past this ‖A‖ the series loses digits to cancellation, and squaring a formed matrix is no slower."""


class Skew(ABC):
    """Methods take `sign`: +1 applies R(A), and −1 its inverse R(−A)."""

    size: int

    @abstractmethod
    def times(self, rows: Tensor) -> Tensor:
        """Ar for each row r."""

    @abstractmethod
    def cayley(self, rows: Tensor, sign: int, factors: Factors) -> Tensor:
        """(I + A/2)(I − A/2)⁻¹ r."""

    @abstractmethod
    def formed_exp(self, rows: Tensor, sign: int) -> Tensor:
        """exp(A) r by way of a matrix exponential."""

    def norm_bound(self, like: Tensor) -> float:
        """‖A‖₂ ≤ ‖A⁸G‖^⅛ if Gaussian probes G have length at least 1 in A's top plane.

        Eight probes fail that with probability 6e-8, and a near miss costs only a fraction of a digit.
        """
        if like.is_meta:
            return 1.0
        probes = torch.randn(8, self.size, generator=torch.Generator().manual_seed(0)).to(like)
        bound = float(probes.norm()) ** 0.125
        for _ in range(8):
            probes = self.times(probes / probes.norm().clamp(min=1e-30))
            bound *= float(probes.norm()) ** 0.125
        return bound

    def exp(self, rows: Tensor, sign: int, norm: float) -> Tensor:
        """Horner's rule. A is skew, so the error after m terms is at most normᵐ / m!."""
        if not norm <= MAX_TAYLOR_NORM:
            return self.formed_exp(rows, sign)
        # One power more than the value needs, because the gradient in A is the series one order down.
        degree = 2
        while norm**degree / math.factorial(degree) > torch.finfo(rows.dtype).eps:
            degree += 1
        result = rows
        for power in range(degree, 0, -1):
            result = torch.add(rows, self.times(result), alpha=sign / power)
        return result


class FullSkew(Skew):
    def __init__(self, matrix: Tensor) -> None:
        self.matrix, self.size = matrix, len(matrix)

    def times(self, rows: Tensor) -> Tensor:
        return rows @ self.matrix.T

    def cayley(self, rows: Tensor, sign: int, factors: Factors) -> Tensor:
        shifted = torch.eye(self.size, dtype=rows.dtype, device=rows.device).sub(self.matrix, alpha=0.5)
        return 2 * solve_rows(shifted, rows, factors(shifted, lambda: factor(shifted)), sign < 0) - rows

    def formed_exp(self, rows: Tensor, sign: int) -> Tensor:
        return rows @ torch.linalg.matrix_exp(sign * self.matrix.double()).to(rows).T


class LowRankSkew(Skew):
    """A = P Bᵀ − B Pᵀ = L Rᵀ for n×k factors. Nothing here is n×n."""

    def __init__(self, tangent: Tensor, base: Tensor) -> None:
        self.left, self.right = torch.cat([tangent, base], 1), torch.cat([base, -tangent], 1)
        self.size = len(base)

    def times(self, rows: Tensor) -> Tensor:
        return rows @ self.right @ self.left.T

    def _core(self, sign: int) -> Tensor:
        # The core's condition grows as ‖P‖², which single precision cannot afford without rebasing.
        return sign * (self.right.double().T @ self.left.double())

    def cayley(self, rows: Tensor, sign: int, factors: Factors) -> Tensor:
        core = self._core(sign)
        shifted = torch.eye(len(core), dtype=core.dtype, device=core.device) - core / 2
        inner = solve_rows(shifted, rows.double() @ self.right.double(), factor(shifted))
        return rows + (sign * inner @ self.left.double().T).to(rows)

    def formed_exp(self, rows: Tensor, sign: int) -> Tensor:
        # exp(LRᵀ) = I + L φ(RᵀL) Rᵀ with φ(z) = (eᶻ − 1)/z, a block of one larger exponential.
        core = self._core(sign)
        top = torch.cat([core, torch.eye(len(core), dtype=core.dtype, device=core.device)], 1)
        phi = torch.linalg.matrix_exp(torch.cat([top, torch.zeros_like(top)]))[: len(core), len(core) :]
        return rows + (sign * rows.double() @ self.right.double() @ phi.T @ self.left.double().T).to(rows)
