"""Linear measurements of a function, each a weighted sum of its values."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import roots_legendre

from invenc.representer.base import Array


class Functional(NamedTuple):
    """f ↦ Σ weights[i] f(nodes[i]), for nodes (n, d)."""

    nodes: Array
    weights: Array

    def __call__(self, function: Callable[[Array], ArrayLike]) -> float:
        return float(self.weights @ np.ravel(function(self.nodes)))


def point(x: ArrayLike) -> Functional:
    return Functional(np.asarray(x, float).reshape(1, -1), np.ones(1))


def average(low: ArrayLike, high: ArrayLike, nodes: int | None = None) -> Functional:
    """The mean over an interval or a box, by Gauss-Legendre quadrature with `nodes` a side: 64, or 16 in a box."""
    starts, ends = np.atleast_1d(low).astype(float), np.atleast_1d(high).astype(float)
    if starts.shape != ends.shape or starts.ndim > 1 or not (np.isfinite(ends - starts) & (starts < ends)).all():
        raise ValueError(f"low must be below high in each coordinate, not {starts} and {ends}.")
    places, weights = roots_legendre(nodes or (64 if len(starts) == 1 else 16))
    chosen = np.indices([len(places)] * len(starts)).reshape(len(starts), -1).T
    return Functional(starts + (ends - starts) * (places[chosen] + 1) / 2, (weights[chosen] / 2).prod(1))


def fourier(
    frequency: ArrayLike, low: ArrayLike, high: ArrayLike, nodes: int | None = None
) -> tuple[Functional, Functional]:
    """The real and imaginary parts of ∫ f(x) exp(−2πi frequency·x) dx over an interval or a box."""
    cycles, sides = np.atleast_1d(frequency), np.atleast_1d(high) - np.atleast_1d(low)
    if cycles.shape != sides.shape:
        raise ValueError(f"The frequency needs one value for each of the {len(sides)} coordinates.")
    # Counts go up in steps, so that most frequencies share their nodes.
    step = 128 if len(sides) == 1 else 24
    box = average(low, high, nodes or step * (1 + math.floor(4 * abs(cycles * sides).max() / step)))
    wave = box.weights * sides.prod() * np.exp(-2j * np.pi * (box.nodes @ cycles))
    return Functional(box.nodes, wave.real), Functional(box.nodes, wave.imag)
