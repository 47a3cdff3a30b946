"""Looking at a point-spread function (PSF) before it is used.

What can have only one meaning is put right, and said. What may be meant as it stands is left alone, with a warning.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from invenc.data.bead import border
from invenc.data.outliers import EIGHT_WAYS

EMPTY = 1e-7
"""A value under this share of the peak is lost in the rounding of float32."""
FAINT = 1e-3
"""Values under this share of the peak say nothing about the light's shape."""
WELL_OFF = 1.5
"""In pixels. Programs disagree by one pixel on where the centre of an even size is."""


class Finding(NamedTuple):
    """A way in which a PSF was stored, and its remedy. `mended` is the PSF that was meant, if that is certain."""

    cause: str
    remedy: str
    mended: np.ndarray | None


def _light(kernel: np.ndarray) -> np.ndarray:
    """What stands out from the background and the noise, both of which are judged at the border."""
    level, quartile = np.quantile(border(kernel), [0.5, 0.75]) if min(kernel.shape) > 2 else (0, 0)
    signal, noise = kernel - level, (quartile - level) / 0.675
    return np.where(signal > np.clip(6 * noise, FAINT * signal.max(), 0.15 * signal.max()), signal, 0.0)


def _offset(light: np.ndarray) -> np.ndarray:
    """From the centre to the light's centroid: down, and to the right."""
    return np.array(ndimage.center_of_mass(light)) - np.array(light.shape) // 2


def _spread(kernel: np.ndarray) -> float:
    """The light's squared distance from the centre, in total."""
    down, across = (np.arange(side) - side // 2 for side in kernel.shape)
    return float(kernel.sum(1) @ down**2 + kernel.sum(0) @ across**2)


def _largest_piece(light: np.ndarray) -> float:
    """The share of the light that hangs together."""
    labels, _ = ndimage.label(light, EIGHT_WAYS)
    return float(np.bincount(labels.ravel(), light.ravel()).max() / light.sum())


def difference(first: np.ndarray, second: np.ndarray) -> float:
    """The share of the light that would have to move to give two kernels one shape, from 0 to 1."""
    one, other = (each / (np.abs(each).sum() or 1) for each in (first, second))
    return float(np.abs(one - other).sum() / 2)


def _dark_on_white(kernel: np.ndarray) -> Finding | None:
    """It is certain if the white goes all the way round and covers most of the picture, as no blur does."""
    if min(kernel.shape) < 5:
        return None
    white = float(np.median(border(kernel)))
    ink = white - kernel
    tolerance = 0.15 * ink[1:-1, 1:-1].max()
    blank = np.abs(ink) < tolerance
    corners = blank[np.ix_([0, -1], [0, -1])]  # Those of a ring are dark.
    if white <= 0 or -ink.min() >= tolerance or border(blank).mean() < 0.8 or not corners.any():
        return None
    certain = border(blank).all() and blank.mean() > 0.5
    spot = np.where(ink > np.abs(border(ink)).max(), ink, 0.0) if certain else None
    return Finding("a dark spot on a white background", "inverted", spot)


def _wrapped(kernel: np.ndarray) -> Finding | None:
    """Code that uses Fourier transforms puts the centre at index 0, so that the light wraps round the edges.

    That is certain if the kernel is symmetric about a peak there, or if the edges cut through its only spot.
    """
    shifted, light = np.fft.fftshift(kernel), _light(np.fft.fftshift(kernel))
    mirrored = np.roll(np.flip(kernel), 1, (0, 1))
    symmetric = difference(kernel, mirrored) < min(0.01, difference(kernel, np.flip(kernel)) / 4)
    peaked = kernel.size > 4 and kernel[0, 0] >= 0.99 * kernel.max() and _spread(shifted) < 0.9 * _spread(kernel)
    # At an even size, a dark spot in the middle of a white square has that symmetry too.
    framed = not any(side % 2 for side in kernel.shape) and border(kernel).min() > 0.85 * kernel.max()
    found = Finding("stored with its centre at index 0, as FFT code does", "shifted to the middle", shifted)
    if symmetric and peaked and not framed:
        return found
    if max(kernel.shape) < 5 or np.count_nonzero(light) <= 2:  # Two points are a double image, however far apart.
        return None
    stored = np.fft.ifftshift(light)
    if border(light).max() > light.max() / 2 or _largest_piece(light) < max(0.75, _largest_piece(stored) + 0.01):
        return None
    cut = (stored[0] * stored[-1]).any() or (stored[:, 0] * stored[:, -1]).any()
    return found if cut and not border(light).any() else found._replace(mended=None)


def _off_centre(kernel: np.ndarray) -> str:
    """A shake or a streak may start at the centre. A symmetric spot belongs on it."""
    if not (light := _light(kernel)).any() or math.hypot(*(offset := _offset(light))) <= WELL_OFF:
        return ""
    places, centre = np.argwhere(light), np.array(light.shape) // 2
    narrow, wide = np.linalg.eigvalsh(np.cov(places.T, aweights=light[light > 0], ddof=0) + np.eye(2) / 12)
    mirrored = ndimage.affine_transform(light, [-1, -1], 2 * (centre + offset), order=1, mode="grid-constant")
    if difference(light, mirrored) < 0.1 and wide < 9 * narrow:
        cause = "The PSF is a symmetric spot, but it lies"
    elif np.maximum(places.min(0) - centre, centre - places.max(0)).max() > WELL_OFF:
        cause = "The PSF's light lies"
    elif not light.argmax() and max(light.shape) > 4 and (-offset > np.array(light.shape) / 4).any():
        cause = "The PSF has its peak at index 0, and its light lies"
    else:
        return ""
    return (
        f"{cause} {math.hypot(*offset):.1f} pixels off centre, so the result is shifted by as much. "
        "The centre is at index size // 2."
    )


def _background(kernel: np.ndarray) -> str:
    """A bead's image has the camera's offset under it."""
    level, other = sorted(float(np.median(each)) for each in (kernel, border(kernel)))
    flat = other - level < 0.03 * (kernel.max() - level)
    if not flat or min(kernel.shape) < 7 or (share := level * kernel.size / kernel.sum()) < 0.1:
        return ""
    return (
        f"A flat background makes up {min(share, 1):.0%} of this PSF, and counts as blur. If the file shows a bead, "
        "add --bead (in Python, bead=True; in the dashboard, Upload a bead)."
    )


def _trimmed(kernel: np.ndarray) -> np.ndarray:
    """Without its empty margins, as far as that leaves the centre at index size // 2."""
    lit, spans = np.abs(kernel) > EMPTY * np.abs(kernel).max(), []
    for used, side in zip((lit.any(1), lit.any(0)), kernel.shape, strict=True):
        reach = np.abs(np.flatnonzero(used) - side // 2).max()
        spans.append(slice(side // 2 - reach, side // 2 + reach + 1))
    return kernel[tuple(spans)]


def inspect(kernel: np.ndarray, mend: bool = True) -> tuple[np.ndarray, list[str]]:
    """From a kernel with a positive sum, the one to use and what its user should know. `mend=False` only trims it."""
    findings = filter(None, (_wrapped(kernel), _dark_on_white(kernel)))
    found, said = min(findings, key=lambda each: each.mended is None, default=None), ""
    if found and mend and found.mended is not None:
        kernel, said = found.mended, f"The PSF is {found.cause}, so it was {found.remedy}."
    elif found:
        said = f"The PSF may be {found.cause}. It is used as it is, but may need to be {found.remedy}."
    kernel = _trimmed(kernel)
    return kernel, list(filter(None, (said, _off_centre(kernel), _background(kernel))))
