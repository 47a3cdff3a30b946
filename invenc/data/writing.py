"""Writing image files."""

import io
from dataclasses import replace
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL import Image

from invenc._files import write_file
from invenc.config import explain
from invenc.data.picture import Picture
from invenc.data.reading import SUFFIXES
from invenc.data.tiff import write_tiff

TIFF_SUFFIXES = (".tif", ".tiff")
HOLD_ANY_ARRAY = (*TIFF_SUFFIXES, ".npy")
QUALITY: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 95, "subsampling": 0},
    "WEBP": {"lossless": True, "exact": True},
}


def _encoded(picture: Picture, suffix: str) -> bytes:
    picture, samples = picture.calibrated(), picture.samples().shape[-3]
    with io.BytesIO() as file:
        if suffix == ".npy":
            np.save(file, picture.pixels)
        elif suffix in TIFF_SUFFIXES:
            write_tiff(picture, file)
        else:
            pixels = picture.interleaved()
            pixels = pixels.reshape(pixels.shape[-2 - (samples > 1) :])
            if pixels.dtype == np.uint16 and samples > 1:
                file.write(imagecodecs.png_encode(pixels))
            else:
                tags = {name: value for name, value in picture.tags.get("pillow", {}).items() if value}
                if "dpi" in tags:
                    tags["dpi"] = tuple(picture.magnification * float(density) for density in tags["dpi"])
                kind = Image.registered_extensions()[suffix]
                Image.fromarray(pixels).save(file, kind, **QUALITY.get(kind, {}), **tags)
        return file.getvalue()


def _try_writing(picture: Picture, path: Path) -> None:
    """Encode a blank row and a blank column with the picture's metadata. That meets any limit that the whole would."""
    for thin in "YX":
        shape = [
            min(side, 2) if axis == thin else side
            for axis, side in zip(picture.axes, picture.pixels.shape, strict=True)
        ]
        try:
            _encoded(replace(picture, pixels=np.zeros(shape, picture.result_type)), path.suffix.lower())
        except Exception as error:  # Each encoder has its own exceptions.
            height, width = picture.samples().shape[-2:]
            other = ".npy" if path.suffix.lower() in TIFF_SUFFIXES else ".tif"
            raise ValueError(
                f"A {path.suffix} file cannot hold this image of {width}×{height} pixels with its metadata "
                f"({explain(error).rstrip('.')}). Write a {other} file instead."
            ) from error


def require_writable(picture: Picture, path: Path) -> tuple[str, ...]:
    """Refuse a format that cannot hold the picture's result, or would lose its planes, depth or alpha.

    Returns:
        Sentences for the user, on what a TIFF file would keep and this format does not.
    """
    suffix, dtype = path.suffix.lower(), picture.result_type
    if suffix not in SUFFIXES:
        raise ValueError(f"Cannot write {path}: end its name with one of {', '.join(SUFFIXES)}.")
    losses = {
        "several planes": picture.plane_count > 1,
        f"{dtype} values": dtype != np.uint8 and (dtype != np.uint16 or suffix != ".png"),
        "an alpha channel": picture.samples().shape[-3] in (2, 4) and suffix not in (".png", ".webp"),
    }
    for what, lost in losses.items():
        if lost and suffix not in HOLD_ANY_ARRAY:
            raise ValueError(f"A {suffix} file cannot hold {what}. Write a .tif file instead.")
    _try_writing(picture, path)
    held = {
        "pixel size": picture.pixel_size,
        "value calibration": picture.calibration and dtype.kind != "f",
        "no-data value": picture.no_data is not None,
        "ImageJ or OME metadata": picture.header,
    }
    if suffix in TIFF_SUFFIXES or not (left_out := ", ".join(what for what in held if held[what])):
        return ()
    return (f"A {suffix} file does not keep the original's {left_out}. A .tif file does.",)


def write_picture(picture: Picture, path: Path) -> None:
    """Save the pixels as they are, in the format that the name ends with."""
    require_writable(replace(picture, float32_scale=None), path)
    write_file(path, _encoded(picture, path.suffix.lower()))
