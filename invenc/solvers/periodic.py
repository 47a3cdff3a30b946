"""Making a real photograph's blur circular, so that the Fourier transform diagonalises it."""

import math

import torch
from torch import Tensor

from invenc.operators import Blur
from invenc.solvers.blurred import Blurred
from invenc.solvers.penalties import Penalty
from invenc.solvers.spectral_filters import Spectral

SAMPLED_PIXELS = 2**21


def made_periodic(y: Tensor, kernel: Tensor) -> tuple[Blur, Tensor]:
    """The circular blur, and y extended to the right and below with ramps, so that wrapping round makes no jump."""
    margin = 2 * max(kernel.shape)
    shares = torch.arange(1, margin + 1).to(y) / (margin + 1)
    for _ in range(2):
        y = torch.cat([y, torch.lerp(y[..., -1:], y[..., :1], shares)], -1).mT
    return Blur(kernel, y.shape[-2:]), y


def filter_parameter(image: Blurred, penalty: Penalty | None, side: int | None = None) -> float:
    """Choose Tikhonov's λ for a penalty, or else the rank of a truncation, on the middle `side` pixels of a few planes.

    Mallows's rule takes the least estimate of the error in y, at the noise model's level. Generalised cross-validation
    needs no level, but holds only for independent noise, and now and then chooses no smoothing at all. Where both
    apply, the smoother choice is taken.
    """
    top, left = (max(0, extent - (side or extent)) // 2 for extent in image.planes.shape[1:])
    y = image.planes[:, top : side and top + side, left : side and left + side]
    count = max(1, min(len(y), SAMPLED_PIXELS // y[0].numel()))
    sample = Spectral(*made_periodic(y[((torch.arange(count) + 0.5) * len(y) / count).long()], image.kernel))
    noise = image.assumed_noise
    if image.noise.kind == "compressed":  # A filter cannot remove blocks, and is hurt more by noise that was kept.
        noise = math.hypot(0.42 * noise, 2.25 * image.spacing)
    curve = sample.tikhonov_curve(torch.logspace(1, -8, 55).double(), penalty) if penalty else sample.tsvd_curve()
    by_noise = float(curve.parameters[(curve.residual_norms**2 + 2 * noise**2 * curve.freedom).argmin()])
    if not image.noise.is_independent:
        return by_noise
    if penalty:
        return max(by_noise, sample.tikhonov("gcv", penalty).parameter)
    return min(by_noise, sample.tsvd("gcv").parameter)
