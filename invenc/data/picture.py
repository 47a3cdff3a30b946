"""An image in memory, with what is needed to save a changed copy the way the original was saved."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from invenc._tensors import require_finite
from invenc.data.clipping import round_and_clip
from invenc.data.outliers import fill, outliers

DIM_RANGE = 0.25
ORIENTATION = 274
"""The number of the tag, in EXIF and in TIFF."""


class Header(Protocol):
    """What a program such as ImageJ says of a TIFF file's pixels. It is kept whole, and saved with a changed copy."""

    def losses(self, picture: "Picture") -> tuple[str, ...]:
        """Sentences on the parts that no longer hold for this copy, and so are left out."""

    def stored(self, picture: "Picture", options: dict[str, Any]) -> tuple[np.ndarray, dict[str, Any]]:
        """The array and the options for `tifffile.imwrite`, given the options that need no header."""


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
    warnings: tuple[str, ...] = ()
    """Sentences for the user, on what reading or changing the picture could not keep."""
    pixel_size: tuple[float, float] | None = None
    """Down and across, in metres, if the file states it."""
    no_data: float | None = None
    """The value that marks a pixel as not measured."""
    gaps: bool = False
    """Whether `planes` may hold NaN and infinities."""
    sensor_limit: float | None = None
    """The largest value that the sensor can give, if the file states it."""
    bands: int | None = None
    """If the samples are separate measurements and not a colour, how many. Each is a plane, and the rest are alpha."""
    calibration: tuple[float, ...] = ()
    """The polynomial, constant first, that turns the pixels into physical values. See `calibrated`."""
    header: Header | None = None
    magnification: float = 1.0
    """How many pixels span one of the file's."""
    float32_scale: float | None = None
    """Set by `for_float32`. It is the `full_scale`, which the float32 copies keep."""

    @property
    def full_scale(self) -> float:
        """The value in `pixels` that is 1 in `planes`."""
        return self.float32_scale or (float(np.iinfo(self.pixels.dtype).max) if self.pixels.dtype.kind in "iu" else 1.0)

    @property
    def saturation(self) -> float | None:
        """The value in `pixels` at which the sensor is full. Floats have none."""
        return (self.sensor_limit or self.full_scale) if self.pixels.dtype.kind in "iu" else None

    def limited_to(self, *levels: float) -> "Picture":
        """With the lowest of these as the sensor's limit, leaving out any that the pixels show to be wrong."""
        possible = [level for level in levels if 0 < level < (self.saturation or 0) and level >= self.pixels.max()]
        return replace(self, sensor_limit=float(min(possible))) if possible else self

    @property
    def result_type(self) -> np.dtype:
        """The type of the pixels that `with_planes` gives."""
        return np.dtype(np.float32) if self.float32_scale else self.pixels.dtype

    def for_float32(self) -> "Picture":
        """The same picture, except that `with_planes` gives float32 in the file's units, not rounded or clipped."""
        wanted = replace(self, float32_scale=self.full_scale)
        if np.can_cast(self.pixels.dtype, np.float32):
            return wanted
        low, high = self.window()
        coarse = "Float32 holds 7 digits, too few for values that vary so little beside their size."
        return wanted.with_warnings(coarse) if max(-low, high) > 1e5 * (high - low) else wanted

    def calibrated(self) -> "Picture":
        """As it is saved: floats take their physical values, and integers stay counts, with their calibration."""
        if not self.calibration or self.pixels.dtype.kind != "f":
            return self
        values = np.polynomial.polynomial.polyval(self.pixels, self.calibration)
        return replace(self, pixels=values.astype(self.pixels.dtype), calibration=())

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
        return math.prod(self._colours().shape[:-3])

    def _colours(self) -> np.ndarray:
        """`samples` without alpha."""
        samples = self.samples()
        if self.bands:
            return samples[..., : self.bands, None, :, :]
        return samples[..., : 3 if samples.shape[-3] >= 3 else 1, :, :]

    def _with_colours(self, places: Any, values: np.ndarray) -> "Picture":
        """A copy with new values at the index `places` of `_colours`."""
        changed = replace(self, pixels=self.pixels.copy())
        changed._colours()[places] = values
        return changed

    def planes(self, dtype: type[np.floating] = np.float32) -> Tensor:
        """(planes, C, H, W) with C 1 or 3, and without alpha. Integers are scaled to 0-1."""
        colours = self._colours()
        with np.errstate(over="ignore"):
            values = torch.from_numpy(np.array(colours, dtype, order="C")).reshape(-1, *colours.shape[-3:])
        return (values if self.gaps else require_finite(values, "The image")).div_(self.full_scale)

    def with_planes(self, planes: Tensor) -> "Picture":
        """The same picture with new values, of `result_type`. Integers are rounded and clipped; alpha is kept."""
        measured, whole = self._colours(), self.result_type.kind in "iu"
        given = (require_finite(planes, "The result") if whole else planes).detach().cpu().numpy()
        given = given.reshape(measured.shape)
        values = given * np.array([self.full_scale], np.result_type(self.result_type, np.float32))
        with np.errstate(over="ignore"):
            for place in np.ndindex(measured.shape[:-2]):  # What was not changed is spared the scaling's rounding.
                same = given[place] == measured[place].astype(given.dtype) / given.dtype.type(self.full_scale)
                np.copyto(values[place], measured[place], where=same)
            clipped = round_and_clip(values, measured, self.no_data) if whole else ()
            no_data = float(np.float32(self.no_data)) if self.no_data and self.float32_scale else self.no_data
            result = replace(self, pixels=self.pixels.astype(self.result_type, order="C"), no_data=no_data)
        result._colours()[...] = values
        return result.with_warnings(*clipped, *(self.header.losses(result) if self.header else ()))

    def with_warnings(self, *warnings: str) -> "Picture":
        return replace(self, warnings=tuple(dict.fromkeys(self.warnings + warnings)))

    def resampled(self, height: int, width: int) -> "Picture":
        """The same scene on another grid, from the nearest pixels, with the pixel size to match."""
        pixels, factor = self.pixels, width / self.samples().shape[-1]
        for axis, side in zip(map(self.axes.index, "YX"), (height, width), strict=True):
            pixels = pixels.take(np.arange(side) * pixels.shape[axis] // side, axis)
        size = self.pixel_size and (self.pixel_size[0] / factor, self.pixel_size[1] / factor)
        return replace(self, pixels=pixels, pixel_size=size, magnification=self.magnification * factor)

    def without_metadata(self) -> "Picture":
        """With only its type and layout, for a result that shows something other than the file did."""
        bare = Picture(self.pixels, self.axes, gaps=self.gaps, bands=self.bands, float32_scale=self.float32_scale)
        lost = ["The file's value calibration does not hold for the result, and is left out."] * bool(self.calibration)
        return bare.with_warnings(*self.warnings, *lost)

    def channels(self) -> list[list[int]]:
        """For each channel, the places of its images in `planes().flatten(0, 1)`."""
        shape = self._colours().shape[:-2]
        letters = [axis for axis in self.axes if axis not in "SYX"]
        stacked = [place for place, axis in enumerate(letters) if axis != "C"]
        places = np.moveaxis(np.arange(math.prod(shape)).reshape(shape), stacked, range(-len(stacked), 0))
        return places.reshape(-1, math.prod(shape[place] for place in stacked)).tolist()

    @cached_property
    def _defects(self) -> np.ndarray | None:
        return outliers(self._colours(), self.no_data)

    def defects(self, specks: bool = True) -> np.ndarray | None:
        """Which of the colour values hold no data or lie far outside the rest, as `outliers` finds them."""
        return self._defects if specks or self._defects is None else outliers(self._colours(), self.no_data, False)

    def mended(self, specks: bool = True) -> "Picture":
        """With each of the `defects` replaced by the nearest sound pixel."""
        if (places := self.defects(specks)) is None:
            return self
        changed = replace(self, pixels=self.pixels.copy())
        fill(changed._colours(), places)
        return changed

    def with_defects_of(self, original: "Picture") -> "Picture":
        """With the pixels that `original.mended` replaces as they were measured."""
        places = original._defects
        return self if places is None else self._with_colours(places, original._colours()[places])

    def window(self) -> tuple[float, float]:
        """The values of `planes` to treat as 0 and 1: those themselves, unless the data is dim or on another scale.

        The `defects` may lie outside it.
        """
        if self.inherited_window is not None:
            return self.inherited_window
        colours = self.mended()._colours()
        low, high = (float(extreme(colours)) / self.full_scale for extreme in (np.min, np.max))
        ordinary = high - low >= DIM_RANGE and low >= -0.5 and high <= 1.5
        return (0.0, 1.0) if ordinary or high == low else (low, high)

    def region(self, plane: int, rows: slice, columns: slice) -> "Picture":
        """Part of one plane, with the window of the whole. It is for viewing, and has no tags or header."""
        samples = self._colours() if self.bands else self.samples()
        place = np.unravel_index(plane, samples.shape[:-3]) if samples.ndim > 3 else ()
        part = samples[place][:, rows, columns]
        return replace(self, pixels=part, axes="SYX", tags={}, header=None, bands=None, inherited_window=self.window())
