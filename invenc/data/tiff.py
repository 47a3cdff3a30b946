"""TIFF files, with the calibration that microscopes and ImageJ put in them."""

import logging
import struct
from pathlib import Path
from typing import Any, BinaryIO
from xml.etree import ElementTree

import numpy as np
import tifffile
from PIL import Image, ImageSequence
from tifffile import PHOTOMETRIC, TiffFile, TiffPage, TiffPageSeries

from invenc.config import limits
from invenc.data.picture import ORIENTATION, Picture

IMAGEJ_KEYS = ("unit", "yunit", "zunit", "tunit", "spacing", "finterval", "mode", "LUTs")
OME_PREFIXES = ("PhysicalSize", "TimeIncrement")
CUT_SHORT = "it is cut short or damaged, and some of its planes are missing. Copy it again."

# tifffile logs damage and carries on. Here damage is an error, and one line says so.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def _whole_series(file: TiffFile) -> list[TiffPageSeries]:
    """The full-size images, once it is sure that every plane that the file promises is in it."""
    handle, pages = file.filehandle, list(file.pages)
    handle.seek(file.pages.next_page_offset or 0)
    if not pages or handle.read(file.tiff.offsetsize) != struct.pack(file.tiff.offsetformat, 0):
        raise ValueError(CUT_SHORT)
    for page in pages:
        ends = [start + size for start, size in zip(page.dataoffsets, page.databytecounts, strict=False)]
        if not ends or max(ends) > handle.size:
            raise ValueError(CUT_SHORT)
    series = [each for each in file.series if not each.keyframe.is_reduced]
    planes = sum(each.size // each.keyframe.size for each in series)
    if planes < (file.imagej_metadata or {}).get("images", 1) or any(None in each.pages for each in series):
        raise ValueError(CUT_SHORT)
    return series


def _ome_metadata(xml: str) -> dict[str, Any]:
    images = ElementTree.fromstring(xml).findall(".//{*}Pixels")
    sizes = [{key: value for key, value in each.items() if key.startswith(OME_PREFIXES)} for each in images]
    if any(each != sizes[0] for each in sizes):
        raise ValueError("its images differ in pixel size. Save them as separate files.")
    names = [channel.get("Name") for channel in images[0].findall("{*}Channel")]
    return sizes[0] | ({"Channel": {"Name": names}} if names and all(names) else {})


def _has_display_table(file: TiffFile, page: TiffPage) -> bool:
    """Whether a palette only tints measured intensities. Such a table is smooth, and an indexed photograph's is not."""
    if not (file.is_imagej or file.is_ome) or page.colormap is None:
        return False
    steps = np.abs(np.diff(page.colormap.astype(float))).mean(0)
    return bool(np.count_nonzero(steps > 16 * 257) <= np.count_nonzero(steps) / 4)


def _read_as_rgb(path: Path) -> Picture:
    """Pillow turns palettes and other colour spaces into upright RGB."""
    with Image.open(path) as file:
        mode = "RGBA" if file.has_transparency_data else "RGB"
        frames = [np.asarray(frame.convert(mode)) for frame in ImageSequence.Iterator(file)]
    return Picture(frames[0], "YXS") if len(frames) == 1 else Picture(np.stack(frames), "IYXS")


def _read_as_stored(series: list[TiffPageSeries], page: TiffPage) -> Picture:
    pixels, axes = series[0].asarray(), series[0].axes
    if len(series) > 1:
        pixels, axes = np.stack([each.asarray() for each in series]), "I" + axes
    if page.photometric == PHOTOMETRIC.MINISWHITE and pixels.dtype.kind in "bu":
        pixels = ~pixels if pixels.dtype == bool else 2**page.bitspersample - 1 - pixels
    if page.photometric == PHOTOMETRIC.SEPARATED:
        light, black = np.split(~pixels, [3], axes.index("S"))
        pixels = np.rint(light * (black / np.float32(np.iinfo(pixels.dtype).max))).astype(pixels.dtype)
    return Picture(pixels, axes)


def read_tiff(path: Path) -> Picture:
    with TiffFile(path) as file:
        series, page = _whole_series(file), file.pages.first
        if len({(each.shape, each.dtype) for each in series}) != 1:
            raise ValueError("its pages differ in size or type. Save them as separate files.")
        limits.require_pixels(len(series) * series[0].size // page.samplesperpixel)
        orientation, tinted = page.tags.valueof(ORIENTATION, 1), _has_display_table(file, page)
        plain = page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB)
        inks = page.photometric == PHOTOMETRIC.SEPARATED and page.samplesperpixel == 4 and series[0].dtype.kind == "u"
        stored = plain or tinted or inks
        picture = _read_as_stored(series, page).upright(orientation) if stored else _read_as_rgb(path)
        # A profile for inks or for Lab does not describe the RGB that they became.
        profile = page.iccprofile if (page.iccprofile or b"")[16:20] in (b"RGB ", b"GRAY") else None
        options: dict[str, Any] = {
            "resolution": page.resolution[:: -1 if orientation > 4 else 1],
            "resolutionunit": page.resolutionunit,
            "iccprofile": profile,
            "colormap": page.colormap if tinted else None,
        }
        if file.ome_metadata and stored:
            options |= {"ome": True, "metadata": _ome_metadata(file.ome_metadata)}
        elif file.imagej_metadata:
            kept = {key: value for key, value in file.imagej_metadata.items() if key in IMAGEJ_KEYS}
            options |= {"imagej": True, "metadata": kept}
        if orientation > 4 and "metadata" in options:
            turned = str.maketrans("XY", "YX")
            options["metadata"] = {key.translate(turned): value for key, value in options["metadata"].items()}
    return Picture(picture.pixels, picture.axes, {"tiff": options, "pillow": {"icc_profile": profile}})


def write_tiff(picture: Picture, file: BinaryIO) -> None:
    options = dict(picture.tags.get("tiff", {}))
    pixels, samples = picture.interleaved(), picture.samples().shape[-3]
    axes = picture.axes.replace("S", "") + "S" * (samples > 1)
    imagej, ome = options.pop("imagej", False), options.pop("ome", False)
    options["photometric"] = "rgb" if samples > 2 else "minisblack" if options.get("colormap") is None else "palette"
    if samples in (2, 4):
        options |= {"planarconfig": "contig", "extrasamples": ["unassalpha"]}
    several = ome and axes[0] == "I"  # OME has no axis for the positions of a stage: each is an image.
    axes = axes[1:] if several else axes.replace("I", "Z") if imagej else axes
    options["metadata"] = options.get("metadata", {}) | {"axes": axes}
    with tifffile.TiffWriter(file, imagej=imagej, ome=ome) as writer:
        for image in pixels if several else [pixels]:
            writer.write(image, **options)
