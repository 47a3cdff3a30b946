"""Linear measurements of a function, each a weighted sum of its values."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import roots_legendre

from invenc.representer.base import Array


class Functional(NamedTuple):
    """A linear measurement of a function f: Σ weights[i] f(nodes[i]).

    `point`, `average` and `fourier` make the usual ones. Call it on a function to take the measurement.

    Attributes:
        nodes: The n points at which f is read, (n, d).
        weights: The weight of each, (n,).

    Example:
        >>> round(average(0, 1)(lambda t: t**2), 6)
        0.333333
    """

    nodes: Array
    weights: Array

    def __call__(self, function: Callable[[Array], ArrayLike]) -> float:
        """Measure a function that takes points (n, d) and gives their n values."""
        return float(self.weights @ np.ravel(function(self.nodes)))


def point(x: ArrayLike) -> Functional:
    """Make the measurement that reads a function's value at one point.

    Args:
        x: The point: a number, or its d coordinates.

    Returns:
        The measurement f ↦ f(x).
    """
    return Functional(np.asarray(x, float).reshape(1, -1), np.ones(1))


def average(low: ArrayLike, high: ArrayLike, nodes: int | None = None) -> Functional:
    """Make the measurement that takes a function's mean over an interval or a box.

    Args:
        low: The interval's start, or the box's lowest corner.
        high: Its end, or the highest corner.
        nodes: The number of Gauss-Legendre nodes along each side: by default 64, or 16 in a box. Raise it for a kernel
            that is much narrower than the interval.

    Returns:
        The measurement.

    Raises:
        ValueError: Unless `low` is below `high` in each coordinate.
    """
    starts, ends = np.atleast_1d(low).astype(float), np.atleast_1d(high).astype(float)
    if starts.shape != ends.shape or starts.ndim > 1 or not (np.isfinite(ends - starts) & (starts < ends)).all():
        raise ValueError(f"low must be below high in each coordinate, not {starts} and {ends}.")
    places, weights = roots_legendre(nodes or (64 if len(starts) == 1 else 16))
    chosen = np.indices([len(places)] * len(starts)).reshape(len(starts), -1).T
    return Functional(starts + (ends - starts) * (places[chosen] + 1) / 2, (weights[chosen] / 2).prod(1))


def fourier(
    frequency: ArrayLike, low: ArrayLike, high: ArrayLike, nodes: int | None = None
) -> tuple[Functional, Functional]:
    """Make the two measurements of a Fourier sample, ∫ f(x) exp(−2πi frequency·x) dx over an interval or a box.

    Args:
        frequency: In cycles for each unit of x, with one value for each coordinate.
        low: The interval's start, or the box's lowest corner.
        high: Its end, or the highest corner.
        nodes: The number of Gauss-Legendre nodes along each side. By default it grows with the frequency.

    Returns:
        The measurements of the real part and of the imaginary part.
    """
    cycles, sides = np.atleast_1d(frequency), np.atleast_1d(high) - np.atleast_1d(low)
    if cycles.shape != sides.shape:
        raise ValueError(f"The frequency needs one value for each of the {len(sides)} coordinates.")
    # Counts go up in steps, so that most frequencies share their nodes.
    step = 128 if len(sides) == 1 else 24
    box = average(low, high, nodes or step * (1 + math.floor(4 * abs(cycles * sides).max() / step)))
    wave = box.weights * sides.prod() * np.exp(-2j * np.pi * (box.nodes @ cycles))
    return Functional(box.nodes, wave.real), Functional(box.nodes, wave.imag)
