"""The duality map of ℓp."""

import math

import numpy as np
from numpy.typing import ArrayLike

from invenc.representer.base import Array, to_numpy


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
    """Compute the conjugate v* of a vector v in ℓp: the vector with ‖v*‖_q = ‖v‖ₚ and ⟨v*, v⟩ = ‖v‖ₚ².

    Here 1/p + 1/q = 1, and v* = sign(v) |v|ᵖ⁻¹ / ‖v‖ₚᵖ⁻². The map for q undoes the map for p. At p = 1 and ∞ there may
    be several conjugates, and this is the limit of those for p in between.

    Args:
        v: An array of any shape, taken as one vector.
        p: The exponent, from 1 to `math.inf`.

    Returns:
        v*, of the same shape.

    Example:
        >>> duality_map([3.0, -1.0, 0.0], 1), duality_map([3.0, -1.0, 0.0], math.inf)
        (array([ 4., -4.,  0.]), array([ 3., -0.,  0.]))
    """
    values, q = np.asarray(to_numpy(v), float), conjugate_exponent(p)
    if not np.isfinite(values).all():
        raise ValueError("v holds NaN or infinite values: replace them first.")
    if not values.any():
        return np.zeros_like(values)
    direction = np.sign(values) * (abs(values) / abs(values).max()) ** (p - 1)
    return direction * (norm(values, p) / norm(direction, q))
