"""TIFF files, with the calibration that microscopes and ImageJ put in them."""

import logging
import struct
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import tifffile
from PIL import Image, ImageSequence
from tifffile import EXTRASAMPLE, PHOTOMETRIC, RESUNIT, TiffFile, TiffPage, TiffPageSeries

from invenc.config import limits
from invenc.data.imagej import with_imagej_header
from invenc.data.ome import OmeHeader, with_ome_header
from invenc.data.picture import ORIENTATION, Picture
from invenc.data.pixel_sizes import in_metres

PHOTOMETRY, COLOUR_TABLE, NO_DATA = 262, 320, 42113
"""The numbers of three tags."""
UNITS = {RESUNIT.INCH: "inch", RESUNIT.CENTIMETER: "cm", RESUNIT.MILLIMETER: "mm", RESUNIT.MICROMETER: "um"}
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


def _has_display_table(file: TiffFile, page: TiffPage) -> bool:
    """Whether a palette only tints measured intensities. Such a table is smooth, and an indexed photograph's is not."""
    if not (file.is_imagej or file.is_ome) or page.colormap is None:
        return False
    if page.photometric != PHOTOMETRIC.PALETTE or (file.imagej_metadata or {}).keys() & {"cf", "LUTs"}:
        return True
    steps = np.abs(np.diff(page.colormap.astype(float))).mean(0)
    return bool(np.count_nonzero(steps > 16 * 257) <= np.count_nonzero(steps) / 4)


def _read_as_rgb(path: Path) -> Picture:
    """Pillow turns palettes and other colour spaces into upright RGB."""
    # Given a name, Pillow maps an uncompressed file into memory, and takes a turned one's height for its width.
    with path.open("rb") as stream, Image.open(stream) as file:
        mode = "RGBA" if file.has_transparency_data else "RGB"
        frames = [np.asarray(frame.convert(mode)) for frame in ImageSequence.Iterator(file)]
    return Picture(frames[0], "YXS") if len(frames) == 1 else Picture(np.stack(frames), "IYXS")


def _read_as_stored(series: list[TiffPageSeries], page: TiffPage, inverted: bool) -> Picture:
    pixels, axes = series[0].asarray(), series[0].axes
    if len(series) > 1:
        pixels, axes = np.stack([each.asarray() for each in series]), "I" + axes
    if inverted:
        pixels = ~pixels if pixels.dtype == bool else 2**page.bitspersample - 1 - pixels
    if page.photometric == PHOTOMETRIC.SEPARATED:
        light, black = np.split(~pixels, [3], axes.index("S"))
        pixels = np.rint(light * (black / np.float32(np.iinfo(pixels.dtype).max))).astype(pixels.dtype)
    return Picture(pixels, axes)


def _with_samples(picture: Picture, page: TiffPage) -> Picture:
    """Tell the extra samples that are data from those that are alpha, which come last."""
    alpha = [kind != EXTRASAMPLE.UNSPECIFIED for kind in page.extrasamples]
    if not alpha:
        return picture
    last = alpha[::-1].index(False) if False in alpha else len(alpha)
    data = page.samplesperpixel - last
    if sum(alpha) > last:
        picture = picture.with_warnings("An alpha channel lies between channels of data, and is treated like them.")
    usual = page.samplesperpixel <= 4 and data == (3 if page.samplesperpixel >= 3 else 1)
    return picture if usual else replace(picture, bands=data)


def _resolution(page: TiffPage, orientation: int) -> tuple[float, ...] | None:
    """Pixels per unit, across and down in the upright picture."""
    ratios = [page.tags.valueof(name, (0, 0)) for name in ("XResolution", "YResolution")]
    if not np.all(ratios):
        return None
    return tuple(page.resolution[:: -1 if orientation > 4 else 1])


def _pixel_size(file: TiffFile, resolution: tuple[float, ...] | None) -> tuple[float, float] | None:
    imagej = file.imagej_metadata or {}
    unit = imagej.get("unit", UNITS.get(file.pages.first.resolutionunit))
    if not resolution:
        return None
    return in_metres((1 / resolution[1], str(imagej.get("yunit", unit))), (1 / resolution[0], str(unit)))


def _no_data(page: TiffPage) -> float | None:
    try:
        return float(page.tags.valueof(NO_DATA, "").replace(",", "."))
    except ValueError:
        return None


def _with_header(picture: Picture, file: TiffFile, orientation: int, recoloured: bool) -> Picture:
    if file.ome_metadata and not recoloured:
        picture = with_ome_header(picture, file, orientation)
    if file.imagej_metadata and picture.header is None:
        picture = with_imagej_header(picture, file, turned=orientation > 1)
    elif file.imagej_metadata:
        picture = picture.with_warnings("The file has both OME-XML and ImageJ's metadata. Only the OME-XML is kept.")
    if file.ome_metadata and not isinstance(picture.header, OmeHeader):
        picture = picture.with_warnings("The file's OME-XML does not describe the pixels as read, and is left out.")
    return picture


def read_tiff(path: Path) -> Picture:
    with TiffFile(path) as file:
        series, page = _whole_series(file), file.pages.first
        if len({(each.shape, each.dtype) for each in series}) != 1:
            raise ValueError("its pages differ in size or type. Save them as separate files.")
        # Past four samples, each counts as a plane.
        limits.require_pixels(len(series) * series[0].size // (page.samplesperpixel if page.samplesperpixel < 5 else 1))
        orientation, tinted = page.tags.valueof(ORIENTATION, 1), _has_display_table(file, page)
        plain = page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB)
        kind = series[0].dtype.kind
        inks = page.photometric == PHOTOMETRIC.SEPARATED and page.samplesperpixel == 4 and kind == "u"
        # To ImageJ, MinIsWhite asks only for an inverted display.
        inverted = page.photometric == PHOTOMETRIC.MINISWHITE and kind in ("b" if file.is_imagej else "bu")
        stored = plain or tinted or inks
        picture = _read_as_stored(series, page, inverted).upright(orientation) if stored else _read_as_rgb(path)
        # A profile for inks or for Lab does not describe the RGB that they became.
        profile = page.iccprofile if (page.iccprofile or b"")[16:20] in (b"RGB ", b"GRAY") else None
        options: dict[str, Any] = {"iccprofile": profile, "colormap": page.colormap if tinted else None}
        if resolution := _resolution(page, orientation):
            options |= {"resolution": resolution, "resolutionunit": page.resolutionunit}
        picture = replace(picture, pixel_size=_pixel_size(file, resolution))
        if plain or tinted:
            options["photometric"] = "minisblack" if inverted else page.tags.valueof(PHOTOMETRY, "minisblack")
            options["extrasamples"] = page.extrasamples or None
            picture = replace(_with_samples(picture, page), no_data=_no_data(page))
            full = 2 ** (int(np.max(page.bitspersample)) - (kind == "i")) - 1
            picture = picture.limited_to(full, np.max(page.tags.valueof("MaxSampleValue", 0)))
        picture = replace(picture, tags={"tiff": options, "pillow": {"icc_profile": profile}})
        return _with_header(picture, file, orientation, recoloured=not (plain or tinted))


def _options(picture: Picture) -> dict[str, Any]:
    """What `tifffile.imwrite` needs to save the picture with the tags that it was read with."""
    samples, options = picture.samples().shape[-3], picture.tags.get("tiff", {}) | {"extratags": []}
    options.setdefault("photometric", "rgb" if samples > 2 and not picture.bands else "minisblack")
    if samples > 1:
        options["planarconfig"] = "contig" if picture.axes[-1] == "S" else "separate"
    if samples in (2, 4) and not picture.bands and not options.get("extrasamples"):
        options["extrasamples"] = ["unassalpha"]
    if options["photometric"] == PHOTOMETRIC.PALETTE and picture.pixels.dtype.kind == "f":
        options["photometric"] = "minisblack"
    if options["photometric"] != PHOTOMETRIC.PALETTE and (table := options.pop("colormap", None)) is not None:
        # ImageJ's way to tint any type: 256 colours, and no palette.
        table = table[:, :: max(table.shape[1] // 256, 1)]
        options["extratags"].append((COLOUR_TABLE, "H", table.size, table.ravel().tolist(), True))
    if "resolution" in options:
        options["resolution"] = tuple(picture.magnification * density for density in options["resolution"])
    elif picture.pixel_size and picture.header is None:
        options |= {"resolution": [0.01 / side for side in picture.pixel_size[::-1]], "resolutionunit": "centimeter"}
    if picture.no_data is not None:
        options["extratags"].append((NO_DATA, "s", 0, f"{picture.no_data:.17g}", False))
    return options


def write_tiff(picture: Picture, file: BinaryIO) -> None:
    if picture.header is None or picture.samples().shape[-3] == 1:
        axes = picture.axes.replace("S", "") + "S" * (picture.samples().shape[-3] > 1)
        picture = replace(picture, pixels=picture.interleaved(), axes=axes)
    pixels, options = picture.pixels, _options(picture) | {"metadata": {"axes": picture.axes}}
    if picture.header is not None:
        pixels, options = picture.header.stored(picture, options)
    tifffile.imwrite(file, pixels, **options)
