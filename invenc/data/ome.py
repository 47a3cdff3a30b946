"""The OME-XML in a TIFF file. A copy has the same document, except for what describes how its pixels are stored."""

import math
import uuid
from dataclasses import dataclass, replace
from typing import Any
from xml.dom import minidom  # Unlike ElementTree, it keeps comments and namespace prefixes.

import numpy as np
from tifffile import TiffFile

from invenc.data.picture import Picture
from invenc.data.pixel_sizes import in_metres

TYPES = {"float32": "float", "float64": "double"}
"""OME's names for types, where they are not NumPy's."""
SWAPPED = str.maketrans("XY", "YX")


def _all(parent: minidom.Document | minidom.Element, *names: str) -> list[minidom.Element]:
    return [element for name in names for element in parent.getElementsByTagNameNS("*", name)]


def _remove(elements: list[minidom.Element]) -> None:
    for element in elements:
        if element.parentNode:
            element.parentNode.removeChild(element)


def _plane_count(image: minidom.Element) -> int:
    samples = [int(channel.getAttribute("SamplesPerPixel") or 1) for channel in _all(image, "Channel")]
    return math.prod(int(image.getAttribute(f"Size{axis}")) for axis in "ZCT") // max(samples, default=1)


def _place_planes(document: minidom.Document, image: minidom.Element, first: int | None) -> None:
    """Say that an image's planes follow each other from this page on or, for None, that they are not in the file."""
    old = _all(image, "TiffData")
    name = old[0].tagName.replace("TiffData", "MetadataOnly" if first is None else "TiffData")
    new = document.createElementNS(old[0].namespaceURI, name)
    if first is not None:
        new.setAttribute("IFD", str(first))
        new.setAttribute("PlaneCount", str(_plane_count(image)))
    image.insertBefore(new, old[0])
    _remove(old)


def _images(document: minidom.Document) -> list[minidom.Element]:
    return [image for image in _all(document, "Pixels") if _all(image, "TiffData")]


@dataclass(frozen=True)
class OmeHeader:
    """The document, with its planes in the order of the picture's."""

    xml: bytes
    turned: bool
    """Whether an orientation tag moved the pixels."""
    has_outlines: bool

    def _loses_outlines(self, picture: Picture) -> bool:
        return self.has_outlines and (self.turned or picture.magnification != 1)

    def losses(self, picture: Picture) -> tuple[str, ...]:
        return ("The OME regions of interest are left out, since the pixels have moved.",) * self._loses_outlines(
            picture
        )

    def stored(self, picture: Picture, options: dict[str, Any]) -> tuple[np.ndarray, dict[str, Any]]:
        document, pixels = minidom.parseString(self.xml), picture.pixels
        height, width = picture.samples().shape[-2:]
        for root in _all(document, "OME"):
            root.setAttribute("UUID", uuid.uuid4().urn)  # It names one file.
        for image in _images(document):
            stated = {"Type": TYPES.get(pixels.dtype.name, pixels.dtype.name), "SizeY": height, "SizeX": width}
            optional: dict[str, Any] = {"BigEndian": "false"}
            bits = int(image.getAttribute("SignificantBits") or 0)
            if pixels.dtype.kind == "f" or int(pixels.max()).bit_length() + (pixels.dtype.kind == "i") > bits:
                optional["SignificantBits"] = 8 * pixels.itemsize
            for key in ("PhysicalSizeX", "PhysicalSizeY") if picture.magnification != 1 else ():
                optional[key] = float(image.getAttribute(key) or 0) / picture.magnification
            for key, value in (stated | {key: optional[key] for key in optional if image.hasAttribute(key)}).items():
                image.setAttribute(key, str(value))
        if self._loses_outlines(picture):
            _remove(_all(document, "ROI", "ROIRef"))
        return pixels, options | {"description": document.toxml("UTF-8"), "byteorder": "<", "metadata": None}


def _pixel_size(image: minidom.Element) -> tuple[float, float] | None:
    keys = ("PhysicalSizeY", "PhysicalSizeX")
    return in_metres(*((float(image.getAttribute(key) or 0), image.getAttribute(f"{key}Unit") or "µm") for key in keys))


def _is_in(image: minidom.Element, file: TiffFile, identity: str) -> bool:
    """Whether some of its planes are in this file, which may be one of a set that share the document."""
    links = _all(image, "UUID")
    return not links or any(
        link.getAttribute("FileName") == file.filename or (identity and identity in link.toxml()) for link in links
    )


def with_ome_header(picture: Picture, file: TiffFile, orientation: int) -> Picture:
    """The picture with the file's document, if that describes its planes. Otherwise it gets only the pixel size."""
    document, pages = minidom.parseString(file.ome_metadata), math.prod(picture.samples().shape[:-3])
    listed = images = _images(document)
    if sum(map(_plane_count, images)) != pages:
        images = [image for image in listed if _is_in(image, file, _all(document, "OME")[0].getAttribute("UUID"))]
    for image in images if orientation > 4 else ():
        sizes = {key: value for key, value in image.attributes.items() if key.startswith("PhysicalSize")}
        for key in sizes:
            image.removeAttribute(key)
        for key, value in sizes.items():
            image.setAttribute(key.translate(SWAPPED), value)
    if len(sizes_found := set(map(_pixel_size, images))) > 1:
        raise ValueError("its images differ in pixel size. Save them as separate files.")
    bits = max((int(image.getAttribute("SignificantBits") or 0) for image in images), default=0)
    picture = replace(picture, pixel_size=next(iter(sizes_found), None) or picture.pixel_size)
    picture = picture.limited_to(2 ** (bits - (picture.pixels.dtype.kind == "i")) - 1)
    if sum(map(_plane_count, images)) != pages or "R" in picture.axes[1:]:  # R is the position of the stage.
        return picture
    first, order = 0, [axis for axis in reversed(picture.axes) if axis in "ZCT"]
    for image in listed:
        _place_planes(document, image, first if image in images else None)
        first += _plane_count(image) * (image in images)
        if [axis for axis in image.getAttribute("DimensionOrder") if axis in order] != order:
            image.setAttribute("DimensionOrder", "".join(dict.fromkeys(["X", "Y", *order, *"ZCT"])))
    return replace(picture, header=OmeHeader(document.toxml("UTF-8"), orientation > 1, bool(_all(document, "ROI"))))
