"""Images, sheets of images, and matrices. Pixels travel as bytes, which keeps sliders quick."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from bokeh.models import BasicTicker, ColorBar, ColumnDataSource, DataRange1d, LinearColorMapper
from bokeh.palettes import RdBu11, Viridis256, gray, interp_palette
from torch import Tensor
from torch.nn import functional

from invenc.inspection import Picture
from invenc.plots.base import ORANGE, RED, Plot, label_ticks, send
from invenc.plots.drawing import Raster
from invenc.plots.series import largest_of_blocks, mosaic, sheet, signed_limit, typical_limit, whole_ticks
from invenc.plots.tables import Table, pixel_table

PALETTES = {
    "grey": gray(255),
    "diverging": interp_palette(RdBu11, 255),
    "magnitude": Viridis256[1:],
}
LARGEST_EXPORT = 2**21
Box = tuple[float, float, float, float]


def levels_of(image: Tensor, low: float, high: float) -> np.ndarray:
    """Each value as a place in a palette, from 1 to 255. NaN is 0."""
    levels = (((image - low) / (high - low)).clamp(0, 1) * 254 + 1.5).nan_to_num(0)
    return np.ascontiguousarray(levels.to("cpu", torch.uint8).numpy())


def is_squarish(rows: int, columns: int) -> bool:
    """Whether a matrix that is no picture can be drawn with square entries, and not come out as a thin strip."""
    return 0.75 < rows / columns < 1.33


class ImagePlot(Plot):
    """An image with square pixels and row 0 at the top. Pass `linked` to share another's zoom.

    It has axes only if it has labels for them, since a picture's pixels need no counting.
    """

    def __init__(
        self,
        title: str,
        caption: str,
        x_label: str | None = None,
        y_label: str | None = None,
        linked: "ImagePlot | None" = None,
    ) -> None:
        x_range = DataRange1d(range_padding=0) if linked is None else linked.figure.x_range
        y_range = DataRange1d(range_padding=0, flipped=True) if linked is None else linked.figure.y_range
        super().__init__(title, "", "", caption, x_range=x_range, y_range=y_range)
        self.figure.update(min_border=1, min_border_right=1, outline_line_alpha=0)
        self.label_axes(x_label, y_label)
        self.figure.match_aspect = True
        self.figure.grid.visible = False
        self._images: dict[str, Tensor] = {}
        self._values: tuple[Tensor, tuple[float, float]] | None = None
        columns: dict[str, list[Any]] = {name: [] for name in ("image", "x", "y", "dw", "dh")}
        self.source = ColumnDataSource(columns, name=f"{title}/image")
        self._add_glyph(**{name: name for name in columns}, source=self.source)

    def _add_glyph(self, **data: Any) -> None:
        self._mapper = LinearColorMapper(PALETTES["grey"], low=0.5, high=255.5, low_color="#00000000")
        self.figure.image(**data, color_mapper=self._mapper)

    def table(self) -> Table:
        return pixel_table(self._images)

    def _raster(self) -> Raster | None:
        if not self.source.length:
            return None
        pixels, left, top, width, height = (self.source.data[name][0] for name in ("image", "x", "y", "dw", "dh"))
        if self._values is None:
            return Raster(pixels[..., None].view(np.uint8), (left, top, width, height))
        values, scale = self._values
        return Raster(values.detach().cpu().numpy(), (left, top, width, height), tuple(self._mapper.palette), scale)

    def _place(self, pixels: np.ndarray, box: Box | None) -> None:
        left, top, width, height = box or (0, 0, pixels.shape[1], pixels.shape[0])
        self.figure.xaxis.bounds, self.figure.yaxis.bounds = (left, left + width), (top, top + height)
        send(self.source, {"image": [pixels], "x": [left], "y": [top], "dw": [width], "dh": [height]})

    def show(
        self, image: Tensor, low: float = 0.0, high: float = 1.0, palette: str = "grey", box: Box | None = None
    ) -> None:
        """Draw a matrix over `box` = (left, top, width, height). NaN is transparent."""
        if self._mapper.palette is not PALETTES[palette]:  # Bokeh checks every colour, even of the same palette.
            self._mapper.palette = PALETTES[palette]
        self._images, self._values = {self.figure.name: image}, (image, (low, high))
        self._place(levels_of(image, low, high), box)

    def keep_square(self, square: bool) -> None:
        """Keep the pixels square, or else stretch them to fill the figure."""
        self.figure.match_aspect = square

    def label_axes(self, x_label: str | None, y_label: str | None) -> None:
        """None hides an axis."""
        for [axis], label in ((self.figure.xaxis, x_label), (self.figure.yaxis, y_label)):
            axis.update(axis_label=label or "", visible=label is not None)


class PhotoPlot(ImagePlot):
    """An image in grey or in colour."""

    def _add_glyph(self, **data: Any) -> None:
        self.figure.image_rgba(**data)

    def update(self, image: Tensor, low: float = 0.0, high: float = 1.0, box: Box | None = None) -> None:
        """Draw (C, H, W), with `low` as black and `high` as white."""
        levels = ((image - low) * (255 / (high - low))).nan_to_num().clamp(0, 255).round().to(torch.uint8)
        opaque = functional.pad(levels.expand(3, -1, -1).permute(1, 2, 0), (0, 1), value=255)
        self._images = dict(zip(("red", "green", "blue") if len(image) == 3 else ("grey",), image, strict=True))
        self._place(opaque.contiguous().numpy().view(np.uint32)[..., 0], box)


class OverviewPlot(PhotoPlot):
    """A whole image, with a frame round the part that is previewed."""

    def __init__(self) -> None:
        super().__init__("Whole image", "The frame marks the part that is previewed above. Click to move it.")
        self._frame = self.series("line", color=ORANGE)
        self.figure.toolbar.active_drag = None

    def mark(self, box: Box) -> None:
        left, top, width, height = box
        right, bottom = left + width, top + height
        self._frame.set([left, right, right, left, left], [top, top, bottom, bottom, top])


class PsfPlot(ImagePlot):
    """A blur's kernel, with a cross on its centre."""

    def __init__(self) -> None:
        caption = "The PSF: the image of one bright point. The cross marks its centre, where that point was."
        super().__init__("Point-spread function", caption)
        self._centre = self.series("scatter", marker="cross", size=18, line_width=2, color=RED)

    def update(self, kernel: Tensor) -> None:
        rows, columns = (taps + 2 for taps in kernel.shape)
        box = -(columns // 2) - 0.5, -(rows // 2) - 0.5, columns, rows
        self.show(functional.pad(kernel, (1,) * 4), 0, float(kernel.max()), "magnitude", box)
        self._centre.set([0], [0])


def fourier_magnitude(image: Tensor) -> Tensor:
    """log₁₀ of the orthonormal transform's modulus, with frequency 0 at the centre."""
    return torch.fft.fftshift(torch.fft.fft2(image, norm="ortho").abs().clamp(min=1e-12).log10())


class SheetPlot(ImagePlot):
    """Labelled rows of small images."""

    def update(
        self,
        rows: Mapping[str, Tensor],
        low: float = 0.0,
        high: float = 1.0,
        palette: str = "grey",
        columns: Sequence[str] = (),
    ) -> None:
        """Each row is (N, C, h, w), and is drawn in grey. Smaller images are enlarged to the size of the largest."""
        count = len(next(iter(rows.values())))
        self.show(sheet(rows.values()).mean(0), low, high, palette, box=(0.5, 0.5, count, len(rows)))
        self._images = {f"{name} {i}": image[0] for name, row in rows.items() for i, image in enumerate(row, 1)}
        label_ticks(self.figure.xaxis[0], dict(enumerate(columns or [str(n + 1) for n in range(count)], 1)))
        label_ticks(self.figure.yaxis[0], {number + 1: name for number, name in enumerate(rows)})


class MatrixPlot(ImagePlot):
    """Signed values on a diverging scale that is centred on zero."""

    def __init__(self, title: str, caption: str) -> None:
        super().__init__(title, caption, "column", "row")
        self.scale = LinearColorMapper(PALETTES["diverging"], low=-1, high=1)
        ticker = BasicTicker(desired_num_ticks=4)
        self.figure.add_layout(ColorBar(color_mapper=self.scale, width=8, padding=4, ticker=ticker), "right")

    def draw(self, picture: Picture, least: float = 0.0) -> None:
        """A picture of a report. One that is far from square is stretched, unless its entries are pixels."""
        self.keep_square(not picture.down or 1 / 8 <= picture.shape[0] / picture.shape[1] <= 8)
        across, down = (picture.across, picture.down) if picture.down else (None, None)
        self.update(picture.values, across, down, picture.shape, typical_limit(picture.values, least))

    def update(
        self, values: Tensor, x_label: str | None, y_label: str | None, shape: Sequence[int] = (), limit: float = 0.0
    ) -> None:
        """A matrix, or kernels (rows, columns, k, k) drawn as tiles. `shape` is the matrix's before it was shrunk."""
        # The floor keeps rounding error blank, where a fitted scale would paint it at full strength.
        limit = limit or signed_limit(values, 0.01)
        self.scale.update(low=-limit, high=limit)
        self.label_axes(x_label, y_label)
        rows, columns = shape or values.shape[:2]
        whole = mosaic(values) if values.ndim == 4 else values
        image = largest_of_blocks(whole)
        self.show(image, -limit, limit, "diverging", box=(0.5, 0.5, columns, rows))
        intact = whole.numel() <= LARGEST_EXPORT and (rows, columns) == values.shape[:2]
        self._images = {self.figure.name: whole} if intact else {"largest of a block": image}
        for axis, count in ((self.figure.xaxis[0], columns), (self.figure.yaxis[0], rows)):
            label_ticks(axis, {place: str(place) for place in whole_ticks(count)})
