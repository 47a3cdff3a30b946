"""The traces that JPEG and WebP leave in an image's pixels, whatever format it was saved in afterwards."""

import math

import numpy as np
from scipy import fft

BLOCK = 8
SIDE = 512
"""The side of the middle part that is looked at."""
COSINES = fft.dct(np.eye(BLOCK, dtype=np.float32), norm="ortho", axis=0)
COARSE, FINE = [1, 2, 8, 9, 16], [5, 27, 28, 35, 40]
"""Patterns of a block, row by row. At the highest qualities, only the fine ones have steps that show."""
STEPS = np.arange(2, 128, dtype=np.float32)
SURE_OF_LATTICE = 8.0
"""In standard deviations of what chance gives."""
BLOCKY = 0.04
"""How much less fine detail there is within blocks than across their edges, as a difference of logarithms."""


def _grid(levels: np.ndarray) -> tuple[int, float]:
    """The column at which blocks start, and a sure lower bound on how much smoother the image is within them."""
    runs = np.lib.stride_tricks.sliding_window_view(levels[:: 1 + len(levels) // 128], BLOCK, axis=1)
    energies = np.square(runs @ COSINES[5:].T).sum(-1)
    detail = np.log(0.1 + energies).mean(0) / max((energies > 1e-3).mean(), 1e-3)  # Flat parts show nothing either way.
    detail = detail[: len(detail) // BLOCK * BLOCK].reshape(-1, BLOCK)
    smoother = detail.mean(1, keepdims=True) - detail
    start = int(smoother.mean(0).argmax())
    return start, float(smoother[:, start].mean() - 2 * smoother[:, start].std() / math.sqrt(len(smoother)))


def _multiples(levels: np.ndarray) -> np.ndarray:
    """For some patterns of the blocks, how well its coefficients are multiples of each step."""
    blocks = np.lib.stride_tricks.sliding_window_view(levels, (BLOCK, BLOCK))[::BLOCK, ::BLOCK]
    fits = []
    for coefficients in np.abs(COSINES @ blocks @ COSINES.T).reshape(-1, BLOCK**2).T[COARSE + FINE]:
        sizes = coefficients[coefficients > 1.5][:300, None]  # Smaller ones are zeros, but for the pixels' rounding.
        agreement = np.where(sizes > STEPS / 2, np.cos(2 * math.pi * sizes / STEPS), -1).sum(0)
        fits.append(agreement / math.sqrt(max(len(sizes), 1) / 2))
    return np.array(fits)


def compression_step(levels: np.ndarray) -> float | None:
    """Find the step to which lossy compression rounded an 8-bit image's coarse detail.

    JPEG rounds the cosine transform of each block of 8×8 pixels, so the coefficients lie on a lattice.

    Args:
        levels: The brightness, (H, W), from 0 to 255.

    Returns:
        The step, in levels. It is 0 if blocks show but no lattice does, as after WebP, and None if neither shows.
    """
    if min(levels.shape) < 5 * BLOCK:
        return None
    top, left = (max(side - SIDE, 0) // 2 for side in levels.shape)
    middle = levels[top : top + SIDE, left : left + SIDE].astype(np.float32)
    (top, down), (left, across) = _grid(middle.T), _grid(middle)
    # Blocks that straddle the true ones show what the scene and the noise would give by chance.
    true, straddling = (_multiples(middle[top + shift :, left + shift :]) for shift in (0, 3))
    evidence = true - straddling.clip(min=0)
    coarse, fine = evidence.max(1).reshape(2, -1).sum(1) / math.sqrt(len(COARSE))
    if coarse > SURE_OF_LATTICE:
        return float(np.median(STEPS[evidence[: len(COARSE)].argmax(1)]))
    return 0.0 if fine > SURE_OF_LATTICE or min(down, across) > BLOCKY else None
