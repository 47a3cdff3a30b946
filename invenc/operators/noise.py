"""Seeded measurement noise. `generator` is a `torch.Generator` or a seed."""

import math

import torch
from torch import Tensor

from invenc._tensors import TensorLike, as_generator, as_tensor, sent


def gaussian_noise(y: TensorLike, sigma: float, generator: torch.Generator | int | None = None) -> Tensor:
    """Return y plus white noise of standard deviation `sigma`."""
    if not 0 <= sigma < math.inf:
        raise ValueError(f"sigma must be zero or positive, not {sigma}.")
    clean, source = as_tensor(y), as_generator(generator)
    device = clean.device if source is None else source.device
    draws = torch.randn(clean.shape, generator=source, dtype=clean.dtype, device=device)
    return clean + sigma * sent(draws, clean)


def poisson_noise(y: TensorLike, photons: float, generator: torch.Generator | int | None = None) -> Tensor:
    """Return photon counts over `photons`, the mean count at intensity 1. Negative intensities count 0."""
    if not 0 < photons < math.inf:
        raise ValueError(f"photons must be positive, not {photons}.")
    clean, source = as_tensor(y), as_generator(generator)
    if source is not None and source.device.type != clean.device.type:  # The rates stay where they are.
        seed = int(torch.randint(2**62, (), generator=source, device=source.device))
        source = None if clean.is_meta else torch.Generator(clean.device).manual_seed(seed)
    return (torch.poisson(clean.clamp(min=0).double() * photons, source) / photons).to(clean)
