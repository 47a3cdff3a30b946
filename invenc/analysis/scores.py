"""Scoring a model on pairs."""

from typing import NamedTuple

import torch
from torch import Tensor

from invenc import metrics
from invenc.models import Classifier, Encoder
from invenc.problems import Pairs


class Scores(NamedTuple):
    """`psnr_x` and `ssim_x` are for the inverse direction. `psnr_y` is against the noise-free y."""

    psnr_x: float
    ssim_x: float
    psnr_y: float | None
    round_trip_error: float


class Reconstruction(NamedTuple):
    x: Tensor
    """decode(y); for an autoencoder, the round trip."""
    y: Tensor
    """encode(x)."""
    round_trip: Tensor


@torch.no_grad()
def reconstruct(model: Encoder, pairs: Pairs) -> Reconstruction:
    chunk = max(1, 2**17 // pairs.x[0].numel())
    parts = []
    for x, y in zip(pairs.x.split(chunk), pairs.y.split(chunk), strict=True):
        encoded, z = model.encode(x)
        round_trip = model.rebuild(x) if isinstance(model, Classifier) else model.inverse(encoded, z)
        parts.append((round_trip if model.y_shape is None else model.inverse(y), encoded, round_trip))
    return Reconstruction(*map(torch.cat, zip(*parts, strict=True)))


@torch.no_grad()
def accuracy(model: Classifier, x: Tensor, labels: Tensor) -> float:
    return metrics.accuracy(torch.cat([model.classify(part) for part in x.split(512)]), labels)


def score(model: Encoder, pairs: Pairs) -> Scores:
    result = reconstruct(model, pairs)
    chunks = zip(result.x.split(256), pairs.x.split(256), strict=True)
    ssim = sum(metrics.ssim(ours, truth) * len(truth) for ours, truth in chunks) / len(pairs.x)
    return Scores(
        metrics.psnr(result.x, pairs.x),
        ssim,
        None if model.y_shape is None else metrics.psnr(result.y, pairs.clean),
        metrics.relative_error(result.round_trip, pairs.x),
    )
