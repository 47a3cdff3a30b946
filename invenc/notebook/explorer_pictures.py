"""The explorer's first row: x and y, as images or as signals."""

from collections.abc import Sequence

from torch import Tensor

from invenc.plots import series
from invenc.plots.base import BLUE, GREY, ORANGE, Plot
from invenc.plots.images import ImagePlot, PhotoPlot
from invenc.plots.signals import SignalPlot
from invenc.workflows.inversion import Inversion

LARGEST_SIDE = 512
ESTIMATE = "Too little regularisation lets the noise through, and too much smooths the detail away."
FIT = "A good solution explains y down to its noise, and no further."


def part_to_draw(values: Tensor, shape: Sequence[int]) -> Tensor:
    """A signal, or an image (1 or 3, H, W) that is small enough to send."""
    parts = values.reshape(-1, *shape)
    if len(shape) == 1:
        return parts[0]
    while parts.ndim > 3:
        parts = parts[:, parts.shape[1] // 2]
    return series.averaged(parts if len(parts) == 3 else parts[:1], LARGEST_SIDE)


class Pictures:
    """Images of x share one zoom, and so does y if it is a picture of x."""

    def __init__(self, inversion: Inversion) -> None:
        self._op = op = inversion.operator
        self._truth = None if inversion.truth is None else part_to_draw(inversion.truth, op.domain_shape)
        self._y, self._linked = part_to_draw(inversion.y, op.range_shape), None
        known = self._truth if self._truth is not None else self._y if op.y_is_image else None
        self._scale = None if known is None else series.grey_scale([known])
        self.plots: list[Plot] = []
        if self._truth is not None and self._truth.ndim > 1:
            self._draw(self._image("Truth x", "Drag a box to zoom the images together."), self._truth, self._scale)
        if self._y.ndim == 1:
            styles = {"y": {"glyph": "scatter", "color": GREY, "size": 4}, "Ax̂": {"color": ORANGE}}
            self.plots.append(SignalPlot("Measurement y", FIT, styles))  # type: ignore[arg-type]
        else:
            measurement = self._image("Measurement y", "What the solver is given: Ax plus noise.", op.y_is_image)
            self._draw(measurement, self._y, self._scale if op.y_is_image else None, op.y_is_image)
        self._measurement = self.plots[-1]
        if len(op.domain_shape) == 1:
            lines = {"x": {"color": GREY, "line_dash": "dashed"}, "x̂": {"color": BLUE}}
            self.plots.append(SignalPlot("Reconstruction x̂", ESTIMATE, lines))
        else:
            self._image("Reconstruction x̂", ESTIMATE)
        self._estimate, self._rest = self.plots[-1], None
        if self._truth is not None and self._truth.ndim > 1:
            caption = "Red is too bright and blue too dark, up to a quarter of white."
            self._rest = self._image("Error x̂ − x", caption, signed=True)
        elif self._y.ndim > 1:
            caption = "What x̂ leaves unexplained. It should look like noise."
            self._rest = self._image("Residual y − Ax̂", caption, op.y_is_image, signed=True)

    def _image(self, title: str, caption: str, linked: bool = True, signed: bool = False) -> ImagePlot:
        kind = PhotoPlot if self._y.ndim > 1 and len(self._y) == 3 and not signed else ImagePlot
        self.plots.append(plot := kind(title, caption, linked=self._linked if linked else None))
        self._linked = self._linked or (plot if linked else None)  # type: ignore[assignment]
        return plot

    def _draw(
        self,
        plot: ImagePlot,
        image: Tensor,
        scale: tuple[float, float] | None,
        on_x: bool = True,
        palette: str = "grey",
    ) -> None:
        rows, columns = (self._op.domain_shape if on_x else self._op.range_shape)[-2:]
        low, high = scale or series.grey_scale([image])
        if isinstance(plot, PhotoPlot):
            plot.update(image, low, high, (0, 0, columns, rows))
        else:
            plot.show(image.mean(0), low, high, palette, (0, 0, columns, rows))

    def parts(self, x: Tensor) -> tuple[Tensor, Tensor | None]:
        """What `update` takes for an estimate: its part to draw, and that of Ax if a figure shows it."""
        needed = self._y.ndim == 1 or self._truth is None or self._truth.ndim == 1
        fitted = part_to_draw(self._op(x), self._op.range_shape) if needed else None
        return part_to_draw(x, self._op.domain_shape), fitted

    def update(self, x: Tensor, fitted: Tensor | None) -> None:
        if isinstance(self._measurement, SignalPlot):
            self._measurement.update(self._y, fitted)
        if isinstance(self._estimate, SignalPlot):
            self._estimate.update(self._truth, x)
        elif isinstance(self._estimate, ImagePlot):
            self._draw(self._estimate, x, self._scale)
        if self._rest is not None and self._truth is not None and self._scale and self._truth.ndim > 1:
            limit = (self._scale[1] - self._scale[0]) / 4
            self._draw(self._rest, x - self._truth, (-limit, limit), palette="diverging")
        elif self._rest is not None and fitted is not None:
            limit = series.signed_limit(self._y - fitted)
            self._draw(self._rest, self._y - fitted, (-limit, limit), self._op.y_is_image, "diverging")
