"""Choosing a few windows that can stand for a large image, or for a whole stack."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor


class Windows(NamedTuple):
    places: tuple[Tensor, ...]
    """An index of planes (N, H, W) that gives the windows, (count, height, width)."""
    shares: Tensor
    """The share of the whole that each stands for."""


def _spread(side: int, size: int, stride: int) -> Tensor:
    """Where windows start along one axis. The last one ends at the edge."""
    return torch.linspace(0, side - size, -(-(side - size) // stride) + 1).round().long()


def choose_windows(planes: Tensor, size: tuple[int, int], stride: int, count: int, avoid: Tensor | None) -> Windows:
    """Choose up to `count` windows, half of them evenly and half where the image varies most.

    A few bright objects are then not missed. Windows of one value are left out, since they hold no noise and nothing to
    restore. So are those with a pixel to `avoid`, unless too few would be left.
    """
    tops, lefts = (_spread(side, length, stride) for side, length in zip(planes.shape[1:], size, strict=True))
    rows, columns = tops[:, None] + torch.arange(size[0]), lefts[:, None] + torch.arange(size[1])

    def extremes(plane: Tensor, extreme: Callable[[Tensor, int], Tensor] = torch.amax) -> Tensor:
        bands = torch.cat([extreme(plane[some], 1) for some in rows.split(max(1, 256 // size[0]))])
        return extreme(bands[:, columns], 2).flatten().cpu()

    ranges = torch.cat([extremes(plane) - extremes(plane, torch.amin) for plane in planes]).double()
    usable = ranges > 0
    if avoid is not None:
        clean = usable & ~torch.cat([extremes(plane) for plane in avoid])
        usable = clean if int(clean.sum()) >= min(count / 50, int(usable.sum()) / 2) else usable
    chosen = usable.nonzero()[:, 0]
    stands_for = torch.ones(len(chosen), dtype=torch.float64)
    if len(chosen) > count:
        energies, order = ranges[chosen].square().sort(stable=True)
        chances = (1 + energies / energies.mean()) * count / (2 * len(chosen))
        drawn, times = torch.searchsorted(chances.cumsum(0), torch.arange(count) + 0.5).unique(return_counts=True)
        chosen, stands_for = chosen[order[drawn]], times / chances[drawn]
    plane, down, across = torch.unravel_index(chosen, (len(planes), len(tops), len(lefts)))
    return Windows((plane[:, None, None], rows[down][:, :, None], columns[across][:, None]), stands_for / len(ranges))
