"""The numbers that a figure draws. The dashboard's figures and `invenc.views` both take them from here."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from invenc._tiles import LARGEST_MATRIX as LARGEST_MATRIX
from invenc._tiles import each_to_its_peak as each_to_its_peak
from invenc._tiles import largest_of_blocks as largest_of_blocks
from invenc._tiles import mosaic as mosaic
from invenc._tiles import square_layout as square_layout

Line = tuple[np.ndarray, np.ndarray]


def round_up(value: float, steps: Sequence[float] = (1, 2, 5, 10)) -> float:
    """The next 1, 2 or 5 times a power of ten, so that a scale changes seldom."""
    decade = 10.0 ** math.floor(math.log10(value))
    return decade * next(step for step in steps if step * decade >= value * (1 - 1e-6))


def thinned(count: int, points: int = 120) -> np.ndarray:
    """Indices below `count` that cover it evenly on both a linear and a logarithmic axis."""
    both = np.concatenate([np.geomspace(1, count, points), np.linspace(1, count, points)])
    return np.unique(both.round().astype(int)) - 1


def by_index(values: Tensor, points: int = 120) -> Line:
    """Some of the values, which are in the order of the singular values, against their index from 1."""
    shown = thinned(len(values), points)
    return shown + 1, values.numpy()[shown]


def positive(values: np.ndarray) -> np.ndarray:
    """With gaps in place of the values that a logarithmic axis cannot show."""
    return np.where((values > 0) & np.isfinite(values), values, np.nan)


def picard_bands(parts: Sequence[Tensor], points: int = 60) -> tuple[np.ndarray, list[np.ndarray]]:
    """The root mean square of each part over stretches of indices, since single coefficients scatter widely."""
    starts = thinned(count := len(parts[0]), points)
    lengths = np.diff(starts, append=count)
    return starts + 1, [np.sqrt(np.add.reduceat(part.numpy() ** 2, starts) / lengths) for part in parts]


def outline(values: np.ndarray, stretches: int = 2000) -> np.ndarray:
    """The indices of the ends, and of the lowest and the highest value in each stretch, so that no spike is lost."""
    if (count := len(values)) <= 2 * stretches:
        return np.arange(count)
    length = math.ceil(count / stretches)
    rows = np.pad(values, (0, -count % length), constant_values=np.nan).reshape(-1, length)
    extremes = np.stack([np.nan_to_num(sign * rows, nan=np.inf).argmin(1) for sign in (1, -1)])
    return np.union1d(extremes + length * np.arange(len(rows)), [0, count - 1])


def whole_ticks(count: int) -> list[int]:
    """About five round numbers from 1 to `count`."""
    step = int(round_up(max(count / 5, 1)))
    return list(range(step, count + 1, step))


def atoms(weights: np.ndarray, centres: np.ndarray, kernel: Any, t: np.ndarray, most: int = 60) -> np.ndarray:
    """The largest terms of a kernel fit, each as a row of its values at `t`."""
    largest = np.argsort(-abs(weights))[:most]
    return weights[largest, None] * kernel(centres[largest], t[:, None])


def joined_with_gaps(x: np.ndarray, rows: np.ndarray) -> Line:
    """Many curves as one line with gaps."""
    both = np.broadcast_arrays(x, rows)
    across, up = (np.pad(each, ((0, 0), (0, 1)), constant_values=np.nan).ravel() for each in both)
    return across, up


def sheet(rows: Iterable[Tensor]) -> Tensor:
    """Rows of images, each (N, C, h, w), as one picture (C, H, W). All are enlarged to the size of the largest."""
    rows = list(rows)
    largest = max((row.shape[-2:] for row in rows), key=math.prod)
    size, channels = [side * math.ceil(32 / max(largest)) for side in largest], max(row.shape[1] for row in rows)
    tiles = torch.stack([functional.interpolate(row, size).expand(-1, channels, -1, -1) for row in rows])
    return torch.stack([mosaic(plane) for plane in tiles.unbind(2)])


def signed_limit(values: Tensor, least: float = 0.0) -> float:
    """The end of a colour scale that is centred on zero."""
    return round_up(max(0.98 * float(values.nan_to_num(0, 0, 0).abs().max()), least) or 1)


def typical_limit(values: Tensor, least: float = 0.0) -> float:
    """The same, fitted to the typical row's largest entry. A few outliers would otherwise leave all the rest pale."""
    peaks = values.nan_to_num(0, 0, 0).abs().flatten(1).amax(1)
    return signed_limit(peaks[peaks > 0].median() if peaks.any() else peaks, least)


def is_about_unit(values: Tensor) -> bool:
    """Whether they stay within 0 to 1, give or take some noise or ringing."""
    return not ((values < -0.25) | (values > 1.5)).any()


def grey_scale(images: Iterable[Tensor]) -> tuple[float, float]:
    """The values to draw black and white: 0 and 1 if the images are about on that scale, and else their extremes."""
    values = torch.cat([image[image.isfinite()].double() for image in images])
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
    if is_about_unit(values) and high > 0.1:
        return 0.0, 1.0
    return (low, high) if low < high else (min(low, 0.0), max(high, 0.0) or float(low == 0))


def averaged(image: Tensor, largest: int) -> Tensor:
    """Reduce images to `largest` pixels a side. Each pixel is the mean of those that it covers."""
    scale = largest / max(image.shape[-2:])
    size = [max(1, round(side * scale)) for side in image.shape[-2:]]
    return image if scale >= 1 else functional.adaptive_avg_pool2d(image, size)  # type: ignore[arg-type]


def most_detailed(images: Tensor, count: int) -> Tensor:
    """Indices of the images with the most edges, where a reconstruction has something to show."""
    coarse = functional.avg_pool2d(images, 2)  # Grain is not an edge.
    edges = sum(coarse.diff(dim=axis).abs().flatten(1).mean(1) for axis in (-2, -1))
    return torch.as_tensor(edges).argsort(descending=True, stable=True)[:count]
