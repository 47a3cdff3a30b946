"""ImageJ's header in a TIFF file: lines of text, and binary blocks with the labels, LUTs, ranges and overlays."""

import math
import struct
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial
from tifffile import TiffFile, TiffTag

from invenc.data.picture import Picture

BLOCK_SIZES, BLOCKS = 50838, 50839
"""The numbers of the two tags that hold the blocks."""
OUTLINES = (b"roi ", b"over")
POLYNOMIALS = ("0", "1", "2", "3")
"""The values of `cf`, the calibration function, that are polynomials of degree 1 to 4."""
CALIBRATION_KEYS = ("cf", "c0", "c1", "c2", "c3", "c4")
SIGNED_OFFSET = 32768
"""ImageJ holds a signed 16-bit value as this much more, with a calibration that takes it off again."""


def _raw(file: TiffFile, tag: TiffTag) -> bytes:
    file.filehandle.seek(tag.valueoffset)
    return bytes(file.filehandle.read(tag.valuebytecount))


def _read_blocks(file: TiffFile) -> dict[bytes, list[bytes]]:
    """The blocks of each kind. The first block is an index, of kinds and their counts."""
    tags, order = file.pages.first.tags, file.byteorder
    ends = np.cumsum(tags[BLOCK_SIZES].value)
    index, *blocks = (part.tobytes() for part in np.split(np.frombuffer(_raw(file, tags[BLOCKS]), np.uint8), ends)[:-1])
    kinds = struct.iter_unpack(f"{order}2I", index[4:])
    return {kind.to_bytes(4): [blocks.pop(0) for _ in range(count)] for kind, count in kinds}


def _block_tags(blocks: dict[bytes, list[bytes]], order: str) -> list[tuple[Any, ...]]:
    counts = [number for kind, each in blocks.items() for number in (int.from_bytes(kind), len(each))]
    parts = [struct.pack(f"{order}{1 + len(counts)}I", int.from_bytes(b"IJIJ"), *counts)]
    parts += [block for each in blocks.values() for block in each]
    body = b"".join(parts)
    return [(BLOCK_SIZES, "I", len(parts), list(map(len, parts)), True), (BLOCKS, "B", len(body), body, True)]


@dataclass(frozen=True)
class ImageJHeader:
    """The header as it was stored. The lines are decoded as Latin-1, which gives back the same bytes."""

    lines: dict[str, str]
    blocks: dict[bytes, list[bytes]]
    byteorder: str
    turned: bool
    """Whether an orientation tag moved the pixels."""
    shifted: bool
    """Whether the file holds signed values as unsigned ones."""
    signed: bool

    @property
    def _physical(self) -> Polynomial | None:
        """From the values that ImageJ holds to those that it reports, or None if that is no polynomial."""
        if "cf" not in self.lines:
            return Polynomial([-SIGNED_OFFSET * self.signed, 1])
        if self.lines["cf"] not in POLYNOMIALS:
            return None
        return Polynomial([float(self.lines.get(f"c{power}", 0)) for power in range(int(self.lines["cf"]) + 2)])

    def _moved(self, picture: Picture) -> bool:
        return self.turned or picture.magnification != 1

    def losses(self, picture: Picture) -> tuple[str, ...]:
        losses = {
            "ImageJ's selection and overlay are left out, since the pixels have moved.": (
                self._moved(picture) and any(kind in self.blocks for kind in OUTLINES)
            ),
            "ImageJ's value calibration is no polynomial, so the float32 result holds uncalibrated counts. "
            "Save it in the file's own type to keep the calibration.": (
                self._physical is None and picture.pixels.dtype.kind == "f"
            ),
        }
        return tuple(sentence for sentence, lost in losses.items() if lost)

    def _for_floats(self) -> "ImageJHeader":
        """ImageJ does not calibrate floats. They hold the physical values, so the display ranges must too."""
        physical, double = self._physical or Polynomial([0, 1]), np.dtype(f"{self.byteorder}f8")
        lines = {key: value for key, value in self.lines.items() if key not in CALIBRATION_KEYS}
        if self._physical is None:
            lines.pop("vunit", None)
        if lines.keys() >= {"min", "max"}:
            lines["min"], lines["max"] = map(str, np.sort(physical(np.array([lines["min"], lines["max"]], float))))
        ranges = [
            np.sort(physical(np.frombuffer(each, double).reshape(-1, 2))) for each in self.blocks.get(b"rang", [])
        ]
        changed = {b"rang": [each.astype(double).tobytes() for each in ranges]} if ranges else {}
        return replace(self, lines=lines, blocks=self.blocks | changed)

    def _as_channels(self, pages: int, samples: int) -> "ImageJHeader":
        """ImageJ opens colour floats only as a composite, with a page for each sample."""
        slices, frames = (int(self.lines.get(key, 1)) for key in ("slices", "frames"))
        slices = pages if slices * frames == 1 and "channels" not in self.lines else slices
        counts = {"images": pages * samples, "channels": pages * samples // (slices * frames), "slices": slices}
        lines = self.lines | {key: str(count) for key, count in counts.items()} | {"mode": "composite"}
        labels = [label for label in self.blocks.get(b"labl", []) for _ in range(samples)]
        return replace(self, lines=lines, blocks=self.blocks | ({b"labl": labels} if labels else {}))

    def stored(self, picture: Picture, options: dict[str, Any]) -> tuple[np.ndarray, dict[str, Any]]:
        header, pixels, samples = self, picture.pixels, picture.samples()
        if pixels.dtype.kind == "f":
            header = header._for_floats()
            if samples.shape[-3] > 1:
                header = header._as_channels(math.prod(samples.shape[:-3]), samples.shape[-3])
                pixels = samples.reshape(-1, *samples.shape[-2:])
                options = options | {"photometric": "minisblack", "planarconfig": None, "extrasamples": None}
        elif self.shifted:
            pixels = pixels.view(np.uint16) ^ np.uint16(SIGNED_OFFSET)
        lines, blocks = header.lines, header.blocks
        if self._moved(picture):
            blocks = {kind: each for kind, each in blocks.items() if kind not in OUTLINES}
            origins = lines.keys() & {"xorigin", "yorigin"}  # They are in pixels.
            lines = lines | {key: str(float(lines[key]) * picture.magnification) for key in origins}
        return pixels, options | {
            "description": "".join(f"{key}={value}\n" for key, value in lines.items()).encode("latin-1"),
            "extratags": options["extratags"] + (_block_tags(blocks, self.byteorder) if blocks else []),
            "byteorder": self.byteorder,
            "metadata": None,
            "software": False,  # ImageJ would show it as the slice's label.
        }


def with_imagej_header(picture: Picture, file: TiffFile, turned: bool) -> Picture:
    """The picture with the header of the file that it was read from, and with true signed values."""
    tags, pixels = file.pages.first.tags, picture.pixels
    texts = [_raw(file, tag).rstrip(b"\0").decode("latin-1") for tag in tags.getall("ImageDescription")]
    text = next(text for text in texts if text.startswith(("ImageJ=", "SCIFIO=")))
    lines = dict(line.rstrip("\r").split("=", 1) for line in text.split("\n") if "=" in line)
    if pixels.dtype.kind == "f" or pixels.itemsize > 2:  # ImageJ opens these as floats, which it does not calibrate.
        lines = {key: value for key, value in lines.items() if key not in CALIBRATION_KEYS}
    try:
        blocks = _read_blocks(file) if BLOCKS in tags else {}
    except (LookupError, ValueError, struct.error):
        blocks = {}
        picture = picture.with_warnings("ImageJ's labels, LUTs and overlays are damaged, and are left out.")
    header = ImageJHeader(lines, blocks, file.byteorder, turned, shifted=False, signed=pixels.dtype == np.int16)
    physical = header._physical
    if pixels.dtype == np.uint16 and physical == Polynomial([-SIGNED_OFFSET, 1]):
        header = replace(header, shifted=True, signed=True)
        picture = replace(picture, pixels=(pixels ^ np.uint16(SIGNED_OFFSET)).view(np.int16), sensor_limit=None)
    of_pixels = tuple(map(float, physical(Polynomial([SIGNED_OFFSET * header.signed, 1])).coef)) if physical else ()
    return replace(picture, header=header, calibration=() if of_pixels == (0, 1) else of_pixels)
