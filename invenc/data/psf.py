"""Point-spread functions (PSFs) from files and arrays, with what is known of each."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from invenc._tensors import TensorLike, as_tensor, require_finite
from invenc.config import limits
from invenc.data.bead import isolate_bead
from invenc.data.picture import Picture
from invenc.data.psf_inspection import difference, inspect
from invenc.data.reading import SUFFIXES, read_picture
from invenc.data.tables import read_table

ALIKE = 0.02
"""The `difference` up to which two kernels are one."""


@dataclass(frozen=True, eq=False)
class Psf:
    """An inspected PSF. Its `kernel` is a float64 matrix that sums to 1."""

    kernel: Tensor
    warnings: tuple[str, ...] = ()
    file: Path | None = None
    pixel_size: tuple[float, float] | None = None


_ORIGINS = WeakIdKeyDictionary()
"""The `Psf` behind each tensor that `read_kernel` gave, for as long as that tensor lives."""


def _inspected(values: np.ndarray, name: object, mend: bool = True) -> Psf:
    if not values.sum() > 1e-9 * np.abs(values).sum():
        raise ValueError(f"The values in {name} sum to {values.sum():.3g}, but a blur has a positive sum.")
    used, said = inspect(values, mend)
    kernel = as_tensor(used)
    return Psf(kernel / kernel.sum(), tuple(said))


def psf_from(values: TensorLike, mend: bool = True) -> Psf:
    """The PSF in an array. One that is as `read_kernel` gave it keeps what was known of its file."""
    given = as_tensor(values)
    kernel = require_finite(given.detach().to("cpu", torch.float64), "The PSF")
    origin: Psf | None = _ORIGINS.get(given)
    if origin is not None and torch.equal(origin.kernel, kernel):
        return origin
    if kernel.ndim != 2:
        raise ValueError(
            f"A PSF is a two-dimensional array, not one of shape {tuple(kernel.shape)}. Of a 3-D PSF, pass the plane "
            "in focus."
        )
    return _inspected(kernel.numpy(), "the PSF", mend)


def _plane_count(picture: Picture, is_array: bool) -> int:
    """An array's third axis, and a TIFF's colours when stored apart, may be depth in place of colour."""
    samples, leading = picture.samples(), picture.axes[0] == "S"
    if picture.plane_count > 1 or len(samples) < 3 or not (is_array or leading):
        return picture.plane_count
    colours = samples[:3].astype(float)
    alike = all(difference(each, colours[0]) < ALIKE for each in colours)
    return 1 if alike and not (is_array and leading) else len(samples)


def _visible(grey: np.ndarray, alpha: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """A spot that is drawn in one colour on nothing has its shape in the alpha channel."""
    if alpha.min() == alpha.max():
        return grey, []
    shown, hidden = grey * alpha, grey * (alpha > 0)
    if not shown.any() or difference(shown, alpha) < ALIKE:
        return alpha, ["The PSF is drawn in one colour on a transparent background, so its opacity was used."]
    doubt = "The PSF is partly transparent. The colours that show were used at full strength; save it opaque if not."
    return hidden, [doubt] * (difference(shown, grey) > ALIKE)


def read_psf(path: Path, bead: bool = False) -> Psf:
    """As `read_kernel`, for a caller that shows the warnings in its own way."""
    said: list[str] = []
    if path.suffix.lower() in SUFFIXES:
        picture = read_picture(path)
        if (count := _plane_count(picture, path.suffix.lower() == ".npy")) > 1:
            raise ValueError(
                f"{path} has {count} planes, so it is a 3-D PSF. Images are restored plane by plane, with a 2-D PSF. "
                "Save the plane in focus."
            )
        if picture.calibration:  # Such as ImageJ's for signed integers, which moves zero.
            picture = replace(picture, pixels=picture.pixels.astype(float)).calibrated()
        values, size = picture.planes()[0].double().mean(0).numpy(), picture.pixel_size
        if picture.samples().shape[-3] in (2, 4):
            values, said = _visible(values, picture.samples()[..., -1, :, :].reshape(values.shape).astype(float))
    else:
        values, size = read_table(path), None
    psf = _inspected(isolate_bead(values), path, mend=False) if bead else _inspected(values, path)
    limits.require_kernel(max(psf.kernel.shape))
    return Psf(psf.kernel, (*said, *psf.warnings), path.absolute(), size)


def handed_over(psf: Psf) -> Tensor:
    """The kernel, for the caller of a public function, who is given its warnings."""
    for warning in psf.warnings:
        warnings.warn(warning, stacklevel=3)
    _ORIGINS[psf.kernel] = replace(psf, kernel=psf.kernel.clone())
    return psf.kernel


def read_kernel(path: str | Path, bead: bool = False) -> Tensor:
    """Read a blur's kernel, or point-spread function (PSF), from a file.

    A table is text of up to 32 MB and 9 million cells, with numbers parted by commas, semicolons, tabs or spaces. A
    lone point or comma in a number is its decimal mark, unless the file shows otherwise. A title, `sep=;`, row and
    column numbers, and comments are left out. A table that leaves doubt is refused, and the message names the cause.

    Empty margins are trimmed. A PSF with its centre at index 0, a dark spot on white and a spot on a transparent
    background are put right, with a `UserWarning` that says so. A PSF that only looks wrong, such as a symmetric spot
    off centre, is left as it is, with a warning.

    Args:
        path: An image, a `.npy` file or a table. Colour channels are averaged.
        bead: Whether the file shows beads on a background. The brightest is then cut out, cleared of the background and
            centred.

    Returns:
        A float64 matrix that sums to 1. Its centre is at index size // 2 along each axis.

    Raises:
        ValueError: If the file cannot be read, has several planes, is over 1,025 pixels a side once trimmed, or does
            not have a positive sum; or if no bead stands alone.
    """
    return handed_over(read_psf(Path(path), bead))
