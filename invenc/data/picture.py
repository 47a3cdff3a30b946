"""An image in memory, with what is needed to save a changed copy the way the original was saved."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from invenc._tensors import require_finite
from invenc.data.outliers import outliers, surroundings

DIM_RANGE = 0.25
ORIENTATION = 274
"""The number of the tag, in EXIF and in TIFF."""


@dataclass(frozen=True, eq=False)
class Picture:
    """An image file's own array, `pixels`, with what is needed to save a changed copy in the same way.

    `axes` has a letter for each axis of `pixels`: Y, X, S for colour samples, and any others for planes.
    """

    pixels: np.ndarray
    axes: str
    tags: dict[str, Any] = field(default_factory=dict)
    """Pixel size, colour profile and the like, by the writer that understands them."""
    inherited_window: tuple[float, float] | None = None

    @property
    def full_scale(self) -> float:
        return float(np.iinfo(self.pixels.dtype).max) if self.pixels.dtype.kind in "iu" else 1.0

    def samples(self) -> np.ndarray:
        """A view with the axes (..., S, Y, X)."""
        if "S" not in self.axes:
            return self.pixels[..., None, :, :]
        return np.moveaxis(self.pixels, self.axes.index("S"), -3)

    def interleaved(self) -> np.ndarray:
        """The axes (..., Y, X, S), as files hold them, without S if there is one sample."""
        pixels = np.moveaxis(self.samples(), -3, -1)
        return np.ascontiguousarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)

    def upright(self, orientation: int) -> "Picture":
        """Turned and mirrored as an orientation tag asks."""
        down, across = self.axes.index("Y"), self.axes.index("X")
        pixels = self.pixels.swapaxes(down, across) if 5 <= orientation <= 8 else self.pixels
        flipped = [down] * (orientation in (3, 4, 7, 8)) + [across] * (orientation in (2, 3, 6, 7))
        return replace(self, pixels=np.flip(pixels, tuple(flipped)))

    @property
    def plane_count(self) -> int:
        return math.prod(self.samples().shape[:-3])

    def _colours(self) -> np.ndarray:
        """`samples` without alpha."""
        samples = self.samples()
        return samples[..., : 3 if samples.shape[-3] >= 3 else 1, :, :]

    def _with_colours(self, places: Any, values: np.ndarray) -> "Picture":
        """A copy with new values at the index `places` of `_colours`."""
        changed = replace(self, pixels=self.pixels.copy())
        changed._colours()[places] = values
        return changed

    def planes(self) -> Tensor:
        """(planes, C, H, W) in float32 with C 1 or 3, and without alpha. Integers are scaled to 0-1."""
        colours = self._colours()
        values = torch.from_numpy(np.array(colours, np.float32, order="C")).reshape(-1, *colours.shape[-3:])
        return require_finite(values, "The image").div_(self.full_scale)

    def with_planes(self, planes: Tensor) -> "Picture":
        """The same picture with new values. Integers are rounded and clipped; alpha is kept."""
        values = planes.detach().cpu().numpy()
        if self.pixels.dtype.kind in "iu":
            limits = np.iinfo(self.pixels.dtype)
            values = values * np.array(self.full_scale, np.float32 if self.pixels.itemsize <= 2 else np.float64)
            values = np.rint(values, out=values).clip(limits.min, limits.max, out=values)
        return self._with_colours(..., values.reshape(self._colours().shape))

    @cached_property
    def _outliers(self) -> tuple[np.ndarray, ...]:
        return outliers(self._colours())

    def mended(self) -> "Picture":
        """With hot and dead pixels replaced by their surroundings."""
        places = self._outliers
        return self._with_colours(places, surroundings(self._colours(), places)) if len(places[0]) else self

    def with_outliers_of(self, original: "Picture") -> "Picture":
        """With the pixels that `original.mended` replaces as they were measured."""
        places = original._outliers
        return self._with_colours(places, original._colours()[places]) if len(places[0]) else self

    def window(self) -> tuple[float, float]:
        """The values of `planes` to treat as 0 and 1: those themselves, unless the data is dim or on another scale.

        Hot and dead pixels may lie outside it.
        """
        if self.inherited_window is not None:
            return self.inherited_window
        colours = self.mended()._colours()
        low, high = (float(extreme(colours)) / self.full_scale for extreme in (np.min, np.max))
        ordinary = high - low >= DIM_RANGE and low >= -0.5 and high <= 1.5
        return (0.0, 1.0) if ordinary or high == low else (low, high)

    def region(self, plane: int, rows: slice, columns: slice) -> "Picture":
        """Part of one plane, with the window of the whole."""
        samples = self.samples()
        place = np.unravel_index(plane, samples.shape[:-3]) if samples.ndim > 3 else ()
        return Picture(samples[place][:, rows, columns], "SYX", inherited_window=self.window())
