"""The Gramian and the units of a large matrix, a piece at a time.

A matrix comes as (blocks, rows, columns), which stands for the block-diagonal one. Most have a single block.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from scipy import linalg
from torch import Tensor

from invenc._linalg import one_scipy_thread
from invenc._tensors import is_remote, widened
from invenc._turns import give_way
from invenc.inspection.measures import random_cosine

CHUNK = 2**21
"""The entries that are held in float64 at once."""
STRIP = 256
"""A symmetric product is made so many rows at a time, from the diagonal on, which saves up to half of it."""
DEAD = 1e-3
"""A unit is dead if its weights' norm is under this share of the root mean square over the layer's units."""
PAIRS = 5


class Pair(NamedTuple):
    """Two units whose weights point nearly the same way, or opposite ways.

    Attributes:
        first: The index of one, from 0.
        second: That of the other.
        cosine: The cosine of the angle between them.
    """

    first: int
    second: int
    cosine: float


Pairs = tuple[tuple[Pair, ...], float]
"""The closest pairs, and the absolute cosine of the closest that chance would give."""


def gramians(blocks: Tensor) -> Tensor:
    """The smaller one of each block, in float64."""
    tall = blocks if blocks.shape[1] >= blocks.shape[2] else blocks.mT
    total = torch.zeros(len(tall), side := tall.shape[2], side, dtype=torch.float64, device=blocks.device)
    for piece in tall.split(max(1, CHUNK // (len(tall) * side)), 1):
        give_way()
        piece = piece.double()
        for start in range(0, side, STRIP):
            total[:, start : start + STRIP, start:] += piece[..., start : start + STRIP].mT @ piece[..., start:]
    return total.triu_().add_(total.triu(1).mT)


def leading_eigenvectors(gram: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """All the eigenvalues, and as rows the eigenvectors of the `count` largest. Both are on the processor."""
    if len(gram) <= STRIP or is_remote(gram):
        values, vectors = torch.linalg.eigh(gram)
        return values.cpu(), vectors.T[-count:].flip(0).cpu()
    # One reduction to tridiagonal form serves both, and the other vectors would take as long again.
    scale, side = float(gram.max()) or 1.0, len(gram)
    with one_scipy_thread():
        turns, main, off, factors, _ = linalg.lapack.dsytrd((gram / scale).numpy().T, True, 64 * side, True)
        _, few = linalg.eigh_tridiagonal(main, off, select="i", select_range=(max(side - count, 0), side - 1))
        few[1:] = linalg.lapack.dormqr("L", "N", turns[1:, :-1], factors, few[1:], 64 * side)[0]
        every = linalg.eigvalsh_tridiagonal(main, off, lapack_driver="sterf")
    return torch.from_numpy(every * scale), torch.from_numpy(np.ascontiguousarray(few.T[::-1]))


def row_norms(blocks: Tensor) -> Tensor:
    """(blocks, rows), in float64."""
    return torch.cat(
        [piece.double().norm(dim=2) for piece in blocks.split(max(1, CHUNK // blocks[:, 0].numel()), 1)], 1
    )


def are_alive(norms: Tensor) -> Tensor:
    return norms > DEAD * norms.square().mean().sqrt()


def _closest(cosines_from: Callable[[int], Tensor], alive: Tensor, length: int) -> Pairs:
    """`cosines_from(start)` gives those of a strip of rows with all rows from `start` on. A dead row's are 0."""
    count, found = alive.shape[1], list[Pair]()
    for start in range(0, count - 1, STRIP):
        give_way()
        cosines = cosines_from(start).triu_(1)
        # The closest pairs lie in the rows whose own closest are.
        peaks = torch.maximum(cosines.amax(2), -cosines.amin(2)).masked_fill(~alive[:, start : start + STRIP], -1)
        for place in peaks.flatten().topk(min(PAIRS, peaks.numel())).indices.tolist():
            block, row = divmod(place, peaks.shape[1])
            later, first = cosines[block, row, row + 1 :], block * count + start + row
            valid = alive[block, start + row + 1 :] & alive[block, start + row]
            columns = later.abs().masked_fill(~valid, -1).topk(min(PAIRS, int(valid.sum()))).indices
            nearest = zip(columns.tolist(), later[columns].clamp(-1, 1).tolist(), strict=True)
            found += (Pair(first, first + 1 + column, cosine) for column, cosine in nearest)
    compared = int((alive.sum(1) * (alive.sum(1) - 1) // 2).sum())
    closest = tuple(sorted(found, key=lambda pair: -abs(pair.cosine))[:PAIRS])
    return closest, random_cosine(compared, length) if compared else math.nan


def column_pairs(gram: Tensor, length: int) -> Pairs:
    """Among the vectors of this `length` whose Gramian it is."""
    alive = are_alive(norms := gram.diagonal(dim1=1, dim2=2).sqrt())
    factors = torch.where(alive, 1 / norms, 0)

    def cosines_from(start: int) -> Tensor:
        rows = slice(start, start + STRIP)
        return gram[:, rows, start:] * factors[:, rows, None] * factors[:, None, start:]

    return _closest(cosines_from, alive, length)


def row_pairs(blocks: Tensor, gram: Tensor, norms: Tensor) -> Pairs:
    """Among the rows of each block."""
    if blocks.shape[1] < blocks.shape[2]:
        return column_pairs(gram, blocks.shape[2])
    alive = are_alive(norms)
    units = (wide := widened(blocks)) / torch.where(alive, norms, math.inf)[..., None].to(wide)
    return _closest(lambda start: units[:, start : start + STRIP] @ units[:, start:].mT, alive, blocks.shape[2])
