"""Images and matrices."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import holoviews as hv
import numpy as np
import torch
from torch import Tensor

from invenc._tensors import TensorLike
from invenc.plots import series
from invenc.plots.images import PALETTES
from invenc.views.look import View, plain, side_by_side, styled

Box = tuple[float, float, float, float]
Scale = tuple[float, float, bool]
"""The values at the ends of the colours, and whether those show signs."""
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


def _batch(image: Tensor, name: str) -> Tensor:
    """(N, 1 or 3, H, W)."""
    if not 2 <= image.ndim <= 4 or not image.numel():
        raise ValueError(
            f"{name or 'The image'} has shape {tuple(image.shape)}, but an image is (H, W) or (C, H, W), and a batch "
            "is (N, C, H, W). For a one-dimensional signal, use curves."
        )
    if image.ndim == 3 and len(image) > 4 and image.shape[-1] in (1, 3, 4):  # As Pillow and matplotlib have it.
        image = image.permute(2, 0, 1)[:3]
    batch = image.reshape(*[1] * (4 - image.ndim), *image.shape)
    return batch if batch.shape[1] in (1, 3) else batch.mean(1, keepdim=True)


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

    All share one scale. By default it runs from 0 to 1 if their values roughly do, and else from the least value to
    the largest.

    Args:
        named: One image, or several by their titles. Single images, (H, W), (C, H, W) or (H, W, 3), go side by side.
            Batches (N, C, H, W) of one length go in a row each, on one sheet. Three channels are red, green and
            blue, and any other number is averaged.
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
    given = _named(named)
    batches = {name: _batch(each, name) for name, each in given.items()}
    found = series.grey_scale(batches.values())
    if low is not None and low < 0 and high is None:
        high = -low
    scale = float(found[0] if low is None else low), float(found[1] if high is None else high), (low or 0) < 0
    if not scale[0] < scale[1] or largest < 1:
        raise ValueError(f"low must be below high, and largest at least 1, not {scale[0]}, {scale[1]} and {largest}.")
    if any(each.ndim == 4 for each in given.values()):
        return _sheet(batches, list(map(str, columns)), scale, largest)
    across = len(batches) if len(batches) <= 5 else 4
    side, bare = min(300, WIDTH // across), {"xaxis": None, "yaxis": None}
    panels = [
        _picture(
            series.averaged(image, largest), (-0.5, -0.5, image.shape[2], image.shape[1]), name, side, scale, **bare
        )
        for name, (image,) in batches.items()
    ]
    return side_by_side(panels, across)


def matrix_view(values: Tensor, title: str, names: tuple[str, str], side: int = 220, least: float = 0.0) -> View:
    """Signed values on a scale that is centred on zero, and reaches at least to ±`least`."""
    if values.ndim not in (2, 4) or not values.numel():
        raise ValueError(f"{title or 'The matrix'} has shape {tuple(values.shape)}, but needs two axes, or four.")
    limit, (rows, columns) = series.signed_limit(values, least), values.shape[:2]
    drawn = series.largest_of_blocks(series.mosaic(values) if values.ndim == 4 else values)
    look = {"cmap": list(PALETTES["diverging"]), "clim": (-limit, limit), "colorbar": True}
    ticks = {"xticks": series.whole_ticks(columns), "yticks": series.whole_ticks(rows)}
    frame = {"frame_width": side, "frame_height": round(side * min(max(rows / columns, 0.25), 1.5))}
    bar = {"colorbar_opts": {"width": 8, "padding": 4}}
    return raster(drawn.numpy(), (0.5, 0.5, columns, rows), title, side, names, **look | ticks | frame | bar)


def matrices(named: Mapping[str, TensorLike] | TensorLike) -> View:
    """Draw matrices side by side, each on its own colour scale: red is positive, white zero and blue negative.

    A matrix of over 256 entries a side is reduced to that. Each block keeps the entry that is largest in size, so that
    a thin diagonal stays visible.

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
