"""Hot and dead pixels: specks too small and too far from the rest to have come through a lens."""

import numpy as np
from scipy import ndimage

SAMPLED_VALUES = 2**20
SPECK_PIXELS = 4
NEAR, FAR = 0.5, 5.0
"""How far outside the range of the bulk of the values a speck's outline and its peak lie, in widths of that range."""


def outliers(images: np.ndarray) -> tuple[np.ndarray, ...]:
    """Find the indices of the specks in `(..., H, W)`. A star or a bead is not one, since it fades out gradually."""
    found = [np.empty((0, images.ndim), int)]
    sample = np.sort(images.flat[:: images.size // SAMPLED_VALUES | 1])
    spare = min(max(SPECK_PIXELS, len(sample) // 1000), len(sample) // 20)
    low, high = float(sample[spare]), float(sample[-1 - spare])
    for place in np.ndindex(images.shape[:-2]) if high > low else ():
        image, span = images[place], high - low
        if low - FAR * span <= float(image.min()) and float(image.max()) <= high + FAR * span:
            continue
        labels, _ = ndimage.label((image < low - NEAR * span) | (image > high + NEAR * span), np.ones((3, 3)))
        peaked = labels[(image < low - FAR * span) | (image > high + FAR * span)]
        specks = peaked[np.bincount(labels[labels > 0])[peaked] <= SPECK_PIXELS]
        pixels = np.argwhere(np.isin(labels, specks))
        found.append(np.hstack([np.full((len(pixels), len(place)), place, int), pixels]))
    return tuple(np.concatenate(found).T)


def surroundings(images: np.ndarray, places: tuple[np.ndarray, ...]) -> np.ndarray:
    """The median of the 5×5 pixels round each place."""
    down, across = np.mgrid[-2:3, -2:3].reshape(2, -1, 1)
    rows, columns = (places[-2] + down).clip(0, images.shape[-2] - 1), places[-1] + across
    return np.median(images[(*places[:-2], rows, columns.clip(0, images.shape[-1] - 1))], 0)
