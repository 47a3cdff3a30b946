"""Making a real photograph's blur circular, so that the Fourier transform diagonalises it."""

import torch
from torch import Tensor

from invenc.operators import Blur, gaussian_noise
from invenc.solvers.correlated import correlated_noise
from invenc.solvers.spectral_filters import Spectral


def made_periodic(y: Tensor, kernel: Tensor) -> tuple[Blur, Tensor]:
    """The circular blur, and y extended to the right and below with ramps, so that wrapping round makes no jump."""
    margin = 2 * max(kernel.shape)
    shares = torch.arange(1, margin + 1).to(y) / (margin + 1)
    for _ in range(2):
        y = torch.cat([y, torch.lerp(y[:, -1:], y[:, :1], shares)], 1).T
    return Blur(kernel, y.shape), y


def for_gcv(y: Tensor, kernel: Tensor) -> Spectral:
    """Generalised cross-validation takes noise to be white, so the bands that compression emptied are filled again."""
    noise = correlated_noise(y, kernel)
    return Spectral(*made_periodic(y if noise is None else gaussian_noise(y, noise, 0), kernel))
