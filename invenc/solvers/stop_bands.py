"""The noise at the frequencies that a blur erases, which is the noise that deblurring amplifies.

A scene has much the same power at nearby frequencies. So where the blur passes far less than it does nearby, the
scene's share of the power is known to be small, and the rest is noise. This holds however the noise is correlated.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

NEARBY = 0.4
"""In radians a pixel. It is also the width of the rings of frequencies that are judged together."""
ERASED = 0.15
"""The share of the nearby gain below which a frequency counts as erased."""
EXCESS = 3.0
"""How many times the scene's share the power there must be, to count as noise."""
FEWEST, SMALLEST = 16, 32
"""The fewest erased frequencies in a ring, and the shortest side of a window, that are enough to judge by."""


def _nearby(spectra: Tensor) -> Tensor:
    """The mean of each spectrum over the frequencies near each."""
    for _ in range(2):
        reach = max(1, round(NEARBY * spectra.shape[-1] / (2 * math.pi)))
        padded = functional.pad(spectra, (reach, reach), mode="circular")
        spectra = padded.unfold(-1, 2 * reach + 1, 1).mean(-1).mT
    return spectra


def stop_band_noise(windows: Tensor, shares: Tensor, kernel: Tensor) -> float:
    """The variance of white noise as strong as that in the noisiest ring of erased frequencies, or 0 if none shows.

    Each of the `windows` stands for its share of the image.
    """
    if not len(windows) or min(shape := windows.shape[1:]) < SMALLEST:
        return 0.0
    taper = torch.outer(*(torch.hann_window(side + 1, dtype=torch.float64)[1:] for side in shape))
    taper /= taper.norm()
    tapered = (windows - windows.mean((1, 2), keepdim=True)).cpu() * taper.to(windows.dtype)
    power = torch.tensordot(shares, torch.view_as_real(torch.fft.fft2(tapered)).double().square(), 1).sum(-1)
    power /= shares.sum()
    # The taper partly fills the kernel's zeros, and the gain is taken as the taper leaves it.
    spread = torch.fft.irfft2(torch.fft.rfft2(taper).abs().square(), shape)
    blurred = torch.fft.irfft2(torch.fft.rfft2(kernel.to(taper), shape).abs().square(), shape)
    gain = torch.fft.fft2(spread * blurred).real.clamp(min=1e-14)
    near_power, near_gain = _nearby(torch.stack([power, gain]))
    down, across = (2 * math.pi * torch.fft.fftfreq(side) for side in shape)
    rings = torch.where(gain < ERASED * near_gain, (torch.hypot(down[:, None], across) / NEARBY).long(), 0)
    scene, variance = near_power * gain / near_gain, 0.0
    for ring in range(1, 8):
        erased = rings == ring
        if erased.sum() >= FEWEST and (power[erased] / scene[erased]).median() > EXCESS:
            variance = max(variance, float((power - scene)[erased].median()))
    return variance
