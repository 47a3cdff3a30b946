"""From the image of a bead to a point-spread function."""

import math

import numpy as np
from scipy import ndimage
from skimage.morphology import h_maxima

from invenc.data.outliers import EIGHT_WAYS

REACH = 1.7
"""How far a bead extends past its half maximum, in widths there: to the second dark ring of an Airy pattern."""
NO_BEAD = "No bead stands out from the background. Crop the image round one bright bead."


def border(image: np.ndarray) -> np.ndarray:
    """The outermost pixels."""
    return np.concatenate([image[0], image[-1], image[1:-1, 0], image[1:-1, -1]])


def _without_hot_pixels(signal: np.ndarray, noise: float) -> np.ndarray:
    """Light through a lens also falls on a pixel's neighbours; the third brightest of them stands for all."""
    beside = ndimage.rank_filter(signal, -4, 3, mode="mirror")
    hot = signal > 8 * (beside.clip(min=0) + noise)
    return np.where(hot, ndimage.median_filter(signal, 3, mode="mirror"), signal)


def _centred(bead: np.ndarray) -> np.ndarray:
    centre = np.rint(ndimage.center_of_mass(bead)).astype(int)
    reach = np.abs(np.argwhere(bead) - centre).max(0)
    padded = np.pad(bead, [(each, each) for each in reach])
    return padded[centre[0] : centre[0] + 2 * reach[0] + 1, centre[1] : centre[1] + 2 * reach[1] + 1]


def isolate_bead(frame: np.ndarray) -> np.ndarray:
    """The brightest bead alone, less the background just round it, and cropped about its centroid."""
    signal = frame - np.median(border(frame))
    noise = 1.4826 * float(np.median(np.abs(border(signal))))
    signal = _without_hot_pixels(signal, noise)
    smooth = ndimage.uniform_filter(signal, 3)
    # A median ignores a clump of hot pixels, which a mean would take for a bead.
    sturdy = ndimage.uniform_filter(ndimage.median_filter(signal, 3), 3)
    peak = np.unravel_index(sturdy.argmax(), sturdy.shape)
    # A mean of nine has a third of the noise; five of its deviations leave no stray pixel in a large frame.
    floor = 5 * noise / 3
    if not min(sturdy[peak], smooth[peak]) > floor:
        raise ValueError(NO_BEAD)
    labels, _ = ndimage.label(smooth >= smooth[peak] / 2, EIGHT_WAYS)
    core = labels == labels[peak]
    if border(core).any():
        raise ValueError("The brightest bead touches the image's edge. Crop the image round a whole one.")
    width = 2 * math.sqrt(core.sum() / math.pi)
    distance = ndimage.distance_transform_edt(~core) / width
    near = ndimage.find_objects((distance <= REACH + 1.5).view(np.uint8))[0]
    signal, smooth, distance = signal[near], smooth[near], distance[near]
    rivals = h_maxima(smooth, max(0.04 * smooth[distance == 0].max(), 2 * floor)).astype(bool)
    if (rivals & (distance > 0) & (distance <= REACH + 0.5)).any():
        raise ValueError("A second bead or a bright speck lies close to the brightest bead. Choose one that is alone.")
    rim = (distance > REACH) & (distance <= REACH + 1.5 / width)
    glow = max(0.0, float(np.median(signal[rim]))) if rim.any() else 0.0
    bead = np.where((distance <= REACH) & (smooth - glow > floor), (signal - glow).clip(min=0), 0.0)
    if not bead.any():
        raise ValueError(NO_BEAD)
    return _centred(bead)
