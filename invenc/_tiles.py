"""Laying arrays out as one picture, and shrinking it."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from invenc._tensors import widened

LARGEST_MATRIX = 256


def mosaic(tiles: Tensor, gap: int = 1) -> Tensor:
    """Lay (rows, columns, h, w) out as one matrix, with NaN round each tile's right and bottom."""
    return functional.pad(tiles, (0, gap, 0, gap), value=math.nan).transpose(1, 2).flatten(2).flatten(0, 1)


def square_layout(values: Tensor) -> Tensor:
    """Fold the last axis into the smallest square, padded with NaN."""
    side = math.isqrt(values.shape[-1] - 1) + 1
    return functional.pad(values, (0, side * side - values.shape[-1]), value=math.nan).unflatten(-1, (side, side))


def each_to_its_peak(vectors: Tensor) -> Tensor:
    """Scale each of a batch so that its largest entry, in size, is 1."""
    return vectors / vectors.abs().amax(tuple(range(1, vectors.ndim)), keepdim=True).clamp(min=1e-30)


def largest_of_blocks(matrix: Tensor, most: int = LARGEST_MATRIX) -> Tensor:
    """Reduce a matrix to `most` entries a side. Each block keeps its largest: a mean would wash out the diagonal."""
    block = [math.ceil(side / most) for side in matrix.shape]
    if block == [1, 1]:
        return matrix
    if matrix.stride(0) < matrix.stride(1):  # Going against the order in memory is several times slower.
        return largest_of_blocks(matrix.T, most).T

    def reduced(strip: Tensor) -> Tensor:
        _, places = functional.max_pool2d(strip.abs().nan_to_num(0)[None], block, ceil_mode=True, return_indices=True)
        return strip.flatten()[places[0]]

    # A strip at a time, since an embedding is too large to copy.
    strips = matrix.split(block[0] * max(1, 2**22 // (block[0] * matrix.shape[1])))
    return torch.cat([reduced(widened(strip)) for strip in strips])
