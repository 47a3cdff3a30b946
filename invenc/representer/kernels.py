"""Radial kernels, each 1 at its centre."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from invenc.config import limits
from invenc.representer.base import Array, non_negative

NAMES = ("gaussian", "laplacian", "exponential", "matern")


@dataclass(frozen=True)
class Kernel:
    """A radial kernel: a bump that is 1 at its centre, and falls with r = distance / width.

    | Name | Formula |
    |---|---|
    | "gaussian" | exp(−r²/2) |
    | "laplacian" | exp(−r) |
    | "exponential" | exp(−r^alpha) |
    | "matern" | (1 + r) exp(−r), which on a line is the Laplacian convolved with itself |

    Calling it with points (M, d) and centres (K, d) gives the (M, K) matrix of its values.

    Attributes:
        name: One of the names above.
        width: The distance at which r is 1.
        alpha: The power of the "exponential" kernel, above 0 and up to 2. The others do not use it.

    Example:
        >>> Kernel("laplacian", width=2.0)(np.array([[0.0], [2.0]]), np.array([[0.0]])).round(3).tolist()
        [[1.0], [0.368]]
    """

    name: str = "gaussian"
    width: float = 1.0
    alpha: float = 1.5

    def __post_init__(self) -> None:
        if self.name not in NAMES:
            raise ValueError(f"kernel must be one of {', '.join(NAMES)}, not {self.name!r}.")
        non_negative(self.width, "width", positive=True)
        if non_negative(self.alpha, "alpha", positive=True) > 2:
            raise ValueError(f"exp(−r^alpha) is positive definite only for alpha up to 2, not {self.alpha}.")

    @property
    def _power(self) -> tuple[float, float]:
        return {"gaussian": (2.0, 0.5), "exponential": (self.alpha, 1.0)}.get(self.name, (1.0, 1.0))

    @property
    def pointed(self) -> bool:
        """Whether it has a corner or a cusp at its centre."""
        return self.name != "matern" and self._power[0] <= 1

    def profile(self, r: Array) -> Array:
        """Evaluate the kernel's formula.

        Args:
            r: Distances from the centre, in widths.

        Returns:
            The value at each.
        """
        power, factor = self._power
        return (1 + r) * np.exp(-r) if self.name == "matern" else np.exp(-factor * r**power)

    def derivatives(self, r: Array) -> tuple[Array, Array, Array]:
        """Evaluate the kernel with its first two derivatives.

        Args:
            r: Distances from the centre, in widths.

        Returns:
            The values h, and s and c such that at an offset t of length r the gradient is s t and the Hessian is s I +
            c t tᵀ.
        """
        h, (power, factor), away = self.profile(r), self._power, np.maximum(r, 1e-8)
        if self.name == "matern":
            return h, -np.exp(-r), np.exp(-r) / away
        rate = factor * power * away ** (power - 2)
        if self.pointed:
            rate = np.where(r > 0, rate, 0)
        return h, -rate * h, rate * h * (rate - (power - 2) / away**2)

    def __call__(self, points: Array, centres: Array) -> Array:
        """The (M, K) matrix for points (M, d) and centres (K, d)."""
        limits.require_dense(len(points), len(centres))
        return self.profile(cdist(points, centres) / self.width)

    def expansion(self, points: Array, centres: Array, weights: Array) -> Array:
        """Evaluate a weighted sum of kernels, without holding the matrix of all their values at once.

        Args:
            points: Where to evaluate it, (M, d).
            centres: The kernels' centres, (K, d).
            weights: Their weights, (K,), or (K, n) for n sums.

        Returns:
            `self(points, centres) @ weights`.
        """
        parts = np.array_split(points, 1 + len(points) * len(centres) // 2**16)  # Blocks that fit in the cache.
        return np.concatenate([self(part, centres) @ weights for part in parts])
