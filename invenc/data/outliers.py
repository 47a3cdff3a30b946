"""Pixels that did not measure the scene: those marked as having no data, and hot, dead or stuck ones."""

import numpy as np
from scipy import ndimage

SAMPLED_VALUES = 2**20
SPECK_PIXELS = 4
NEAR, FAR = 0.5, 5.0
"""How far outside the range of the bulk of the values a defect's outline and its peak lie, in widths of that range."""
EIGHT_WAYS = np.ones((3, 3), bool)


def _bulk(values: np.ndarray) -> tuple[float, float]:
    """The range of nearly all the values. The two extremes are left out, since any number may be stuck there."""
    values = np.sort(values[np.isfinite(values)])
    values = values[(values > values[0]) & (values < values[-1])] if len(values) else values
    spare = min(max(SPECK_PIXELS, len(values) // 1000), len(values) // 20)
    return (float(values[spare]), float(values[-1 - spare])) if len(values) else (0.0, 0.0)


def _far_out(image: np.ndarray, low: float, high: float, specks: bool) -> np.ndarray:
    """The regions far outside the bulk that are tiny, or of one value. A star is neither, since it fades gradually."""
    span = np.float64(high - low)
    labels, count = ndimage.label((image < low - NEAR * span) | (image > high + NEAR * span), EIGHT_WAYS)
    inside, values = labels[labels > 0], image[labels > 0]
    lowest, highest = np.full(count + 1, np.inf), np.full(count + 1, -np.inf)
    np.minimum.at(lowest, inside, values)
    np.maximum.at(highest, inside, values)
    far = (lowest < low - FAR * span) | (highest > high + FAR * span)
    tiny = np.bincount(inside, minlength=count + 1) <= SPECK_PIXELS
    # In 8 bits, a region of one value far from all the rest is as likely a drawing's ink.
    stuck = (lowest == highest) & ~tiny & (image.itemsize > 1)
    return (far & (stuck | (tiny & specks)))[labels]


def outliers(images: np.ndarray, no_data: float | None = None, specks: bool = True) -> np.ndarray | None:
    """Mark the pixels of `(..., H, W)` that hold no data, or lie far outside the rest. None if there are none.

    Without `specks`, tiny regions are spared: under a very narrow blur, a star is as small.
    """
    found = None
    sample = images.flat[:: images.size // SAMPLED_VALUES | 1]
    low, high = _bulk(sample if no_data is None else sample[sample != no_data])
    reach = FAR * (high - low)
    for place in np.ndindex(images.shape[:-2]):
        image = images[place]
        marked = ~np.isfinite(image) if no_data is None else ~np.isfinite(image) | (image == no_data)
        image = np.where(marked, low, image) if marked.any() else image
        if reach and not low - reach <= float(image.min()) <= float(image.max()) <= high + reach:
            marked |= _far_out(image, low, high, specks)
        if marked.any():
            found = np.zeros(images.shape, bool) if found is None else found
            found[place] = marked
    return found


def fill(images: np.ndarray, lost: np.ndarray) -> None:
    """Replace each lost pixel of `(..., H, W)`, in place, by the nearest one that was not lost."""
    for place in np.ndindex(images.shape[:-2]):
        if lost[place].all():
            images[place] = 0 if lost.all() else np.median(images[~lost][:SAMPLED_VALUES])
        elif lost[place].any():
            [box] = ndimage.find_objects(ndimage.binary_dilation(lost[place], EIGHT_WAYS).view(np.uint8))
            nearest = ndimage.distance_transform_edt(lost[place][box], return_distances=False, return_indices=True)
            images[place][box] = images[place][box][tuple(nearest)]
