"""Images and matrices."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import holoviews as hv
import numpy as np
import torch
from torch import Tensor

from invenc._tensors import TensorLike
from invenc.plots import series
from invenc.plots.images import PALETTES
from invenc.views.arguments import plain
from invenc.views.look import View, side_by_side, styled

Box = tuple[float, float, float, float]
Scale = tuple[float, float, bool]
"""The values at the ends of the colours, and whether those show signs."""
MISSING = "#c9cdd4"
WIDTH = 760
"""The pixels that a row of pictures may take."""


def raster(
    values: np.ndarray, box: Box, title: str, side: int, names: tuple[str, str] = ("column", "row"), **options: Any
) -> View:
    """A matrix, or colours (H, W, 3 or 4), over `box` = (left, top, width, height), with row 0 at the top.

    Its longer side takes `side` pixels. HoloViews links axes that have the same label, so the label holds the size.
    """
    left, top, width, height = box
    dimensions = [
        hv.Dimension(name, label=f"{label} (of {count:g})")
        for name, label, count in zip(("column", "row"), names, (width, height), strict=True)
    ]
    kind = hv.Image if values.ndim == 2 else hv.RGB
    element = kind(
        values[::-1],
        dimensions,
        ["value"] if values.ndim == 2 else None,
        bounds=(left, top, left + width, top + height),
    )
    frame = [max(12, round(side * each / max(width, height))) for each in (width, height)]
    look: dict[str, Any] = {"frame_width": frame[0], "frame_height": frame[1], "invert_yaxis": True}
    look |= {"xlabel": names[0], "ylabel": names[1]}
    if values.ndim == 2:
        look |= {"clipping_colors": {"NaN": "transparent"}, "clabel": ""}
    return styled(element, title, **look | options)


def _picture(image: Tensor, box: Box, title: str, side: int, scale: Scale, **options: Any) -> View:
    low, high, signed = scale
    if len(image) == 3 and not signed:
        opaque = image.isfinite().all(0, keepdim=True)
        levels = torch.cat([((image - low) / (high - low)).nan_to_num().clamp(0, 1), opaque]) * 255
        return raster(levels.round().byte().permute(1, 2, 0).numpy(), box, title, side, **options)
    palette = list(PALETTES["diverging" if signed else "grey"])
    return raster(image.mean(0).float().numpy(), box, title, side, cmap=palette, clim=(low, high), **options)


def _in_order(image: Tensor, name: str) -> Tensor:
    """One image (C, H, W) or a batch (N, C, H, W), with one channel or three."""
    if not 2 <= image.ndim <= 4 or not image.numel():
        raise ValueError(
            f"{name or 'The image'} has shape {tuple(image.shape)}, but an image is (H, W) or (C, H, W), and a batch "
            "is (N, C, H, W). For a one-dimensional signal, use curves."
        )
    if image.ndim > 2 and image.shape[-3] > 4 and image.shape[-1] in (1, 3, 4):  # As Pillow and matplotlib have it.
        return image[..., :3].movedim(-1, -3)
    if image.ndim == 2 or (image.ndim == 3 and len(image) not in (1, 3)):
        return image.unsqueeze(-3)
    return image if image.shape[-3] in (1, 3) else image.mean(1, keepdim=True)


def _scales(given: dict[str, Tensor], low: float | None, high: float | None) -> dict[str, Scale]:
    """One for all, except that images on the 0-1 scale keep it beside those that are not, such as 8-bit ones."""
    if low is None and high is None and any(series.grey_scale([each]) == (0, 1) for each in given.values()):
        others = {name: each for name, each in given.items() if not series.is_about_unit(each)}
        theirs = series.grey_scale(others.values()) if others else (0.0, 1.0)
        return {name: (*(theirs if name in others else (0.0, 1.0)), False) for name in given}
    found, signed = series.grey_scale(given.values()), low is not None and low < 0
    low = found[0] if low is None else low
    high = high if high is not None else -low if signed else found[1]
    if not low < high:
        raise ValueError(f"low must be below high, but they are {low} and {high}.")
    return dict.fromkeys(given, (float(low), float(high), signed))


def _sheet(rows: dict[str, Tensor], columns: list[str], scale: Scale, largest: int) -> View:
    counts = {len(row) for row in rows.values()}
    if len(counts) > 1:
        raise ValueError(f"Each batch is a row of one sheet, so all need the same length, not {sorted(counts)}.")
    [count] = counts
    tile = min(largest, max(8, 4 * largest // max(count, len(rows))))
    picture = series.sheet(series.averaged(row, tile) for row in rows.values())
    labels = list(enumerate(columns or map(str, range(1, count + 1)), 1))[:: math.ceil(count / 24)]
    width = min(WIDTH, 180 * count)
    return _picture(
        picture,
        (0.5, 0.5, count, len(rows)),
        "",
        width,
        scale,
        names=("image", "batch"),
        xticks=labels,
        yticks=list(enumerate(rows, 1)),
        xlabel="",
        ylabel="",
        frame_width=width,
        frame_height=max(12, round(width * picture.shape[1] / picture.shape[2])),
        axiswise=True,
    )


def _named(given: Mapping[str, TensorLike] | TensorLike) -> dict[str, Tensor]:
    if isinstance(given, list | tuple) and all(getattr(each, "ndim", 0) > 1 for each in given):
        given = {str(number): each for number, each in enumerate(given, 1)}
    named = {str(name): each for name, each in given.items()} if isinstance(given, Mapping) else {"": given}
    if not named:
        raise ValueError("There is nothing to draw: give at least one array.")
    return {name: plain(each) for name, each in named.items()}


def images(
    named: Mapping[str, TensorLike] | TensorLike,
    low: float | None = None,
    high: float | None = None,
    columns: Iterable[object] = (),
    largest: int = 512,
) -> View:
    """Draw images, in grey or in colour. Images of one size zoom together.

    By default, images whose values are roughly from 0 to 1 are drawn on that scale. The others share one, from their
    least value to their largest.

    Args:
        named: One image, a list of them, or several by their titles. Single images, (H, W), (1, H, W), (3, H, W) or
            (H, W, 3), go side by side. Batches of one length, (N, C, H, W) or (N, H, W), go in a row each, on one
            sheet. Three channels are red, green and blue, and any other number is averaged.
        low: The value that is drawn black. If you give a negative one, a blue-to-red scale shows signs instead.
        high: The value that is drawn white, or at the red end of that scale.
        columns: For batches, a label for each column. By default they are numbered.
        largest: An image with more pixels than this on a side is reduced to it, by averaging.

    Returns:
        One image, or a layout of them.

    Example:
        >>> len(images({"sharp": torch.rand(8, 8), "in colour": torch.rand(3, 8, 8)}))
        2
    """
    if largest < 1:
        raise ValueError(f"largest must be at least 1, not {largest}.")
    given = {name: _in_order(each, name) for name, each in _named(named).items()}
    scales = _scales(given, low, high)
    if any(each.ndim == 4 for each in given.values()):
        if len(set(scales.values())) > 1:  # A sheet is one picture.
            given = {
                name: (each - scales[name][0]) / (scales[name][1] - scales[name][0]) for name, each in given.items()
            }
            scales = dict.fromkeys(given, (0.0, 1.0, False))
        rows = {name: each.reshape(-1, *each.shape[-3:]) for name, each in given.items()}
        return _sheet(rows, list(map(str, columns)), next(iter(scales.values())), largest)
    across = len(given) if len(given) <= 5 else 4
    side, panels = min(300, WIDTH // across), []
    for name, image in given.items():
        box = -0.5, -0.5, image.shape[2], image.shape[1]
        panels.append(_picture(series.averaged(image, largest), box, name, side, scales[name], xaxis=None, yaxis=None))
    return side_by_side(panels, across)


def matrix_view(
    values: Tensor, title: str, names: tuple[str, str], side: int = 220, limit: float = 0.0, shape: Sequence[int] = ()
) -> View:
    """Signed values on a scale to ±`limit`, which by default holds them all. `shape` is theirs before any shrinking."""
    if values.ndim not in (2, 4) or not values.numel():
        raise ValueError(f"{title or 'The matrix'} has shape {tuple(values.shape)}, but needs two axes, or four.")
    limit, (rows, columns) = limit or series.signed_limit(values), shape or values.shape[:2]
    drawn = series.largest_of_blocks(series.mosaic(values) if values.ndim == 4 else values)
    look = {"cmap": list(PALETTES["diverging"]), "clim": (-limit, limit), "colorbar": True}
    look["clipping_colors"] = {"NaN": MISSING}
    ticks = {"xticks": series.whole_ticks(columns), "yticks": series.whole_ticks(rows)}
    frame = {"frame_width": side, "frame_height": round(side * min(max(rows / columns, 0.25), 1.5))}
    bar = {"colorbar_opts": {"width": 8, "padding": 4}}
    return raster(drawn.numpy(), (0.5, 0.5, columns, rows), title, side, names, **look | ticks | frame | bar)


def matrices(named: Mapping[str, TensorLike] | TensorLike) -> View:
    """Draw matrices side by side, each on its own colour scale: red is positive, white zero and blue negative.

    NaN is grey. A matrix of over 256 entries a side is reduced to that. Each block keeps the entry that is largest
    in size, so that a thin diagonal stays visible.

    Args:
        named: One matrix, or several by their titles. Kernels (rows, columns, k, k) are drawn as tiles.

    Returns:
        One image, or a layout of them.

    Example:
        >>> matrices(torch.eye(1000)).dimension_values("value", flat=False).shape
        (250, 250)
    """
    given = _named(named)
    side = 220 if len(given) < 3 else 170
    return side_by_side([matrix_view(each, name, ("column", "row"), side) for name, each in given.items()], 3)
