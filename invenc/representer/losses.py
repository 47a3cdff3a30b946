"""Convex losses E(y, f), with their first two derivatives in f."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from invenc.representer.base import Array

Loss = Callable[[Array, Array], tuple[Array, Array, Array]]
"""A convex loss E for `KernelRegression`: it takes y and f, and gives E, ∂E/∂f and ∂²E/∂f² at each point."""


def huber(y: Array, f: Array, delta: float) -> tuple[Array, Array, Array]:
    """(y − f)² up to `delta`, and straight beyond."""
    capped = (f - y).clip(-delta, delta)
    return capped * (2 * (f - y) - capped), 2 * capped, 2.0 * (abs(f - y) <= delta)


def logistic(y: Array, f: Array) -> tuple[Array, Array, Array]:
    """ln(1 + exp(−yf)), for y = ±1."""
    wrong = expit(-y * f)
    return np.logaddexp(0, -y * f), -y * wrong, wrong * (1 - wrong)
