"""Reading image files."""

import math
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL import Image, ImageOps
from torch import Tensor

from invenc._turns import give_way
from invenc.config import explain, limits
from invenc.data.picture import ORIENTATION, Picture
from invenc.data.tiff import read_tiff

SUFFIXES = (".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".bmp", ".webp", ".npy")
EXIF_MARK = b"Exif\0\0"


def _from_pillow(path: Path) -> Picture:
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning), Image.open(path) as file:
        limits.require_pixels(file.width * file.height)
        if getattr(file, "n_frames", 1) > 1 and file.format != "MPO":  # MPO is a camera's JPEG with a preview.
            raise ValueError("it has several frames. Save them as a grey or RGB multi-page TIFF.")
        deep = file.format == "PNG" and ";16" in str(file.tile[0].args)  # Pillow keeps 8 bits of 16-bit colour.
        image, orientation = ImageOps.exif_transpose(file), file.getexif().get(ORIENTATION, 1)
        profile = None if file.mode == "CMYK" else file.info.get("icc_profile")
        dpi, exif = file.info.get("dpi"), image.info.get("exif")  # The turned image's EXIF has no orientation.
        kept = {
            "dpi": dpi and dpi[:: -1 if orientation in (5, 6, 7, 8) else 1],
            "icc_profile": profile,
            "exif": exif and EXIF_MARK + exif.removeprefix(EXIF_MARK),
        }
        tags: dict[str, Any] = {"pillow": kept, "tiff": {"iccprofile": profile}}
        if (densities := kept["dpi"]) and all(density > 0 for density in densities):
            tags["tiff"] |= {"resolution": tuple(map(float, densities)), "resolutionunit": "inch"}
        if deep:
            pixels = imagecodecs.png_decode(path.read_bytes())
            return Picture(pixels, "YXS"[: pixels.ndim], tags).upright(orientation)
        if image.mode not in ("L", "LA", "RGB", "RGBA", "F", "I;16", "I;16B"):
            image = image.convert("L" if image.mode == "1" else "RGBA" if image.has_transparency_data else "RGB")
        pixels = np.asarray(image)
    return Picture(pixels, "YXS"[: pixels.ndim], tags)


def _from_npy(path: Path) -> Picture:
    pixels = np.load(path, mmap_mode="r", allow_pickle=False)
    if pixels.ndim not in (2, 3):
        raise ValueError(f"its shape is {pixels.shape}, not (H, W), (H, W, C), (C, H, W) or (planes, H, W).")
    axes = "YX" if pixels.ndim == 2 else "YXS" if pixels.shape[2] in (1, 3, 4) else "SYX" if len(pixels) == 3 else "IYX"
    limits.require_pixels(math.prod(side for side, axis in zip(pixels.shape, axes, strict=True) if axis != "S"))
    return Picture(np.array(pixels), axes)


def read_picture(path: str | Path, gaps: bool = False) -> Picture:
    """Read an image file as it is stored, with the tags that are needed to save a changed copy.

    NaN and infinite values are refused, unless `gaps` is set.
    """
    give_way()
    path = Path(path)
    reader = {".npy": _from_npy, ".tif": read_tiff, ".tiff": read_tiff}.get(path.suffix.lower(), _from_pillow)
    if not path.stat().st_size:
        raise ValueError(f"{path} is empty.")
    try:
        picture = reader(path)
    except Exception as error:  # Each decoder has its own exceptions for a damaged file.
        raise ValueError(f"Cannot read {path}: {explain(error)}") from error
    pixels = picture.pixels
    if pixels.dtype.kind not in "biuf" or not pixels.size or (picture.samples().shape[-3] > 4 and not picture.bands):
        raise ValueError(f"{path} must hold real numbers, with at most four samples a pixel.")
    if not gaps and pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise ValueError(f"{path} holds NaN or infinite values: replace them first.")
    pixels = pixels * np.uint8(255) if pixels.dtype == bool else pixels
    return replace(picture, pixels=pixels.astype(pixels.dtype.newbyteorder("="), copy=False), gaps=gaps)


def is_image(path: Path) -> bool:
    """Whether it is named like an image, and is not a hidden file such as macOS's "._" copies."""
    return path.suffix.lower() in SUFFIXES and path.name[0] != "."


def image_files(folder: Path) -> list[Path]:
    """The images directly in a folder, by name."""
    files = sorted(filter(is_image, folder.iterdir()))
    if not files:
        raise ValueError(f"{folder} holds no images ({', '.join(SUFFIXES)}). Subfolders are not searched.")
    return files


def read_image(path: str | Path) -> Tensor:
    """Read an image file: PNG, JPEG, BMP, WebP, TIFF (ImageJ and OME stacks too) or `.npy`.

    The image is turned upright by its EXIF orientation, and any alpha channel is dropped. Integers are divided by their
    type's maximum, and floats are left as they are. A `.npy` array is (H, W); or (H, W, C) if C is 1, 3 or 4; or else
    (3, H, W) in colour; or else (planes, H, W). A TIFF's extra samples are planes if it marks them as data.

    Args:
        path: The file, of at most 100 megapixels over all its planes.

    Returns:
        A float32 tensor (C, H, W) with C 1 or 3, or (planes, C, H, W) if the file has several planes.

    Raises:
        ValueError: If the file is empty, damaged, cut short or too large, or holds NaN or infinite values.
    """
    return read_picture(path).planes().squeeze(0)
