"""What singular values say about a weight, and what they would say about a random one."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from scipy import linalg, special
from torch import Tensor

RESOLUTION = 1e-7
"""Singular values come from a float64 Gramian, which cannot tell one under this share of the largest from 0."""


class Measures(NamedTuple):
    """The singular values of a linear map, and the numbers that sum them up.

    Attributes:
        values: The singular values, descending. Those under 1e-7 of the largest count as 0.
        largest: The first, which is the map's Lipschitz constant.
        smallest: The last.
        condition: The condition number, largest / smallest.
        stable_rank: The sum of their squares over the square of the largest: about how many of them matter.
        reid: The relative error with respect to the identity (REID) with the scale removed, ‖G/g − I‖ / ‖I‖, for the
            Gramian G and its mean diagonal entry g. It is 0 for a multiple of an orthogonal map.
        raw_reid: The same without dividing by g.
    """

    values: Tensor
    largest: float
    smallest: float
    condition: float
    stable_rank: float
    reid: float
    raw_reid: float

    def sized_like(self, other: "Measures") -> "Measures":
        """Scale the map to the Frobenius norm of another, which has as many singular values.

        Args:
            other: The measures of the other map.

        Returns:
            The measures of the scaled map.
        """
        factor = float(other.values.norm() / self.values.norm())
        scaled = measures_of((self.values * factor).square())
        sizes = {"largest": self.largest * factor, "smallest": self.smallest * factor}
        return self._replace(values=scaled.values, raw_reid=scaled.raw_reid, **sizes)


def measures_of(squares: Tensor) -> Measures:
    """From a Gramian's eigenvalues, in any order."""
    squares = torch.from_numpy(np.sort(squares.numpy(), axis=None)[::-1].copy())
    squares = torch.where(squares > RESOLUTION**2 * squares[0], squares, 0)
    values, mean = squares.sqrt(), float(squares.mean())
    largest, smallest = float(values[0]), float(values[-1])
    reid, raw = (float((squares / scale - 1).square().mean().sqrt()) for scale in (mean or 1, 1))
    stable_rank = mean * len(squares) / largest**2 if largest else 0.0
    return Measures(values, largest, smallest, largest / smallest if smallest else math.inf, stable_rank, reid, raw)


def typical(draws: Sequence[Tensor]) -> Measures:
    """The median of each measure over the eigenvalues of several random Gramians."""
    each = [measures_of(squares / squares.mean()) for squares in draws]
    medians = np.median([measures[1:] for measures in each], axis=0).tolist()
    return Measures(torch.stack([measures.values for measures in each]).mean(0), *medians)


def draws_for(count: int) -> int:
    """How many random matrices give steady measures, if each has `count` singular values."""
    return min(max(256 // count, 1), 32)


@lru_cache(maxsize=256)
def random_matrix(blocks: int, rows: int, columns: int) -> Measures:
    """Of a block-diagonal matrix with independent normal entries in its blocks.

    None is formed. A normal matrix has the singular values of a bidiagonal one whose entries have χ distributions
    (Dumitriu and Edelman, 2002).
    """
    (few, many), generator = sorted((rows, columns)), np.random.default_rng(0)

    def squares() -> Tensor:
        diagonal = generator.chisquare(many - np.arange(few), (blocks, few))
        beside = generator.chisquare(np.arange(few - 1, 0, -1), (blocks, few - 1))
        main, off = diagonal + np.pad(beside, ((0, 0), (1, 0))), np.sqrt(diagonal[:, :-1] * beside)
        if few == 1:
            return torch.from_numpy(main)
        return torch.from_numpy(np.stack([linalg.eigvalsh_tridiagonal(*each) for each in zip(main, off, strict=True)]))

    return typical([squares() for _ in range(draws_for(blocks * few))])


def random_cosine(pairs: int, length: int) -> float:
    """The median of the largest |cosine| among so many pairs of random vectors. A cosine² is beta-distributed."""
    if length == 1:
        return 1.0
    return math.sqrt(special.betainccinv(0.5, (length - 1) / 2, -math.expm1(math.log(0.5) / pairs)))
