"""Applying a model's inverse to an image of any size."""

import math

import torch
from torch import Tensor

from invenc.models import Encoder
from invenc.workflows.restoration import Progress

CONVOLUTION_TILE = 256


def _mirrored(count: int, side: int, start: int) -> Tensor:
    places = torch.arange(start, start + count) % (2 * side)
    return torch.minimum(places, 2 * side - 1 - places)


def _geometry(model: Encoder, trained_side: int, image_side: int) -> tuple[int, int, int]:
    """Return a tile's side, the rim that is thrown away because it wraps round, and the width of the cross-fade."""
    config, reach = model.config, model.config.traits.reach
    if config.layer != "conv" or config.diagonal != "none" or reach is None:
        return trained_side, trained_side // 4, trained_side // 4
    rim = sum(reach(config, layer.kernel_size or 1, trained_side) for layer in model.plan.layers)
    return min(CONVOLUTION_TILE, image_side + 16) + 2 * rim, rim, 8


def _weights(side: int, rim: int, fade: int, factor: int) -> Tensor:
    places = (torch.arange(side * factor) + 0.5) / factor
    return ((torch.minimum(places, side - places) - rim) / max(fade, 1e-6)).clamp(0, 1)


@torch.no_grad()
def decode_tiled(model: Encoder, y: Tensor, progress: Progress = lambda _: None) -> Tensor:
    """Decode (C, H, W) in overlapping tiles whose weights sum to 1, so that no seam shows."""
    assert model.y_shape is not None
    factor, device = model.plan.factor, model.y_mean.device
    spans, windows, indices = [], [], []
    for trained, extent in zip(model.y_shape[1:], y.shape[1:], strict=True):
        side, rim, fade = _geometry(model, trained, extent)
        stride = side - 2 * rim - fade
        count = math.ceil((extent + fade) / stride)
        spans.append((side, stride, count, rim + fade))
        windows.append(_weights(side, rim, fade, factor))
        indices.append(_mirrored((count - 1) * stride + side, extent, -rim - fade))
    (height, down, rows, top), (width, across, _, left) = spans
    padded, window = y[:, indices[0]][:, :, indices[1]], torch.outer(*windows).to(y)
    total = y.new_zeros(len(y), factor * padded.shape[1], factor * padded.shape[2])
    for row in range(rows):
        strip = padded[:, row * down : row * down + height].unfold(2, width, across).permute(2, 0, 1, 3)
        chunks = strip.split(max(1, 2**17 // (height * width)))
        band = total[:, factor * row * down : factor * (row * down + height)]
        for column, tile in enumerate(
            torch.cat([model.inverse(chunk.to(device)).to(y.device) for chunk in chunks]) * window
        ):
            band[:, :, factor * column * across : factor * (column * across + width)] += tile
        progress((row + 1) / rows)
    return total[:, factor * top : factor * (top + y.shape[1]), factor * left : factor * (left + y.shape[2])]
