"""The duality map of ℓp."""

import math

import numpy as np
from numpy.typing import ArrayLike

from invenc.representer.base import Array, plain


def conjugate_exponent(p: float) -> float:
    """The q with 1/p + 1/q = 1."""
    if not p >= 1:
        raise ValueError(f"p must be at least 1, not {p}: below that, ℓp is no norm.")
    return math.inf if p == 1 else 1.0 if p == math.inf else p / (p - 1)


def norm(v: Array, p: float) -> float:
    """‖v‖ₚ without overflow."""
    peak = abs(v).max(initial=0)
    return float(peak and peak * np.linalg.norm(v.ravel() / peak, p))


def duality_map(v: ArrayLike, p: float) -> Array:
    """The conjugate v* of v in ℓp: ‖v*‖_q = ‖v‖ₚ and ⟨v*, v⟩ = ‖v‖ₚ². An array of any shape is one vector.

    At p = 1 and ∞ there may be several, and this is their limit from inside. The map for q undoes that for p.

    >>> duality_map([3.0, -1.0, 0.0], 1), duality_map([3.0, -1.0, 0.0], math.inf)
    (array([ 4., -4.,  0.]), array([ 3., -0.,  0.]))
    """
    values, q = np.asarray(plain(v), float), conjugate_exponent(p)
    if not np.isfinite(values).all():
        raise ValueError("v holds NaN or infinite values: replace them first.")
    if not values.any():
        return np.zeros_like(values)
    direction = np.sign(values) * (abs(values) / abs(values).max()) ** (p - 1)
    return direction * (norm(values, p) / norm(direction, q))
