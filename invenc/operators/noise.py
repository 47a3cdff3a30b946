"""Seeded measurement noise. `generator` is a `torch.Generator` or a seed."""

import math
from functools import partial

import torch
from torch import Tensor

from invenc._tape import fresh
from invenc._tensors import TensorLike, as_generator, as_tensor


def gaussian_noise(y: TensorLike, sigma: float, generator: torch.Generator | int | None = None) -> Tensor:
    """Add white noise, which is equally strong at every pixel.

    Args:
        y: The clean measurement.
        sigma: The noise's standard deviation.
        generator: A `torch.Generator`, or a seed. Without one, torch's global generator is used.

    Returns:
        A noisy copy of y.
    """
    if not 0 <= sigma < math.inf:
        raise ValueError(f"sigma must be zero or positive, not {sigma}.")
    clean, source = as_tensor(y), as_generator(generator)
    device = clean.device if source is None else source.device
    draw = partial(torch.randn, clean.shape, generator=source, dtype=clean.dtype, device=device)
    return clean + sigma * fresh(draw, clean)


def poisson_noise(y: TensorLike, photons: float, generator: torch.Generator | int | None = None) -> Tensor:
    """Add the noise of counting photons, which is stronger where y is brighter.

    Args:
        y: The clean measurement. Negative values count as 0.
        photons: The mean count of a pixel whose value is 1. The noise there is 1/√photons.
        generator: A `torch.Generator`, or a seed. Without one, torch's global generator is used.

    Returns:
        The counts divided by `photons`, so on the scale of y.
    """
    if not 0 < photons < math.inf:
        raise ValueError(f"photons must be positive, not {photons}.")
    clean, source = as_tensor(y), as_generator(generator)
    if source is not None and source.device.type != clean.device.type:  # The rates stay where they are.
        seed = int(torch.randint(2**62, (), generator=source, device=source.device))
        source = None if clean.is_meta else torch.Generator(clean.device).manual_seed(seed)
    return (torch.poisson(clean.clamp(min=0).double() * photons, source) / photons).to(clean)


def with_noise(y: Tensor, kind: str, level: float, generator: torch.Generator | int) -> Tensor:
    """Return y with "gaussian" or "poisson" noise, whose standard deviation at intensity 1 is `level`."""
    if kind not in ("gaussian", "poisson"):
        raise ValueError(f'kind must be "gaussian" or "poisson", not {kind!r}.')
    counted = kind == "poisson" and level > 1e-7
    return poisson_noise(y, level**-2, generator) if counted else gaussian_noise(y, level, generator)
