"""The noise in a blurred image when it is not white, as after JPEG, WebP or demosaicing.

Those remove the finest noise, which is all that `estimate_noise` sees, and leave the coarser noise that deblurring
amplifies. But a scene's spectrum does not rise with frequency, so the kernel caps the signal in each band, and
power well above that cap is noise.
"""

import math

import torch
from torch import Tensor

from invenc._linalg import wrap_kernel
from invenc._tensors import Shape
from invenc.operators.structured import laplacian_spectrum
from invenc.solvers.noise import estimate_noise

PATCH, PATCHES_A_SIDE, SMALLEST = 128, 6, 24
BAND_FREQUENCIES = 12
# These were chosen on scikit-image's photographs; benchmarks/compression.py measures them.
CLEAR_EXCESS = 4.0
ANISOTROPY = 2.0
NOT_WHITE = 1.5
FINE_SHARE = 0.7


def _periodogram(y: Tensor, window: Tensor) -> Tensor:
    """The mean over patches spread across the images. White noise gives σ² everywhere."""
    patches = y.reshape(-1, *y.shape[-2:])[:4]
    for axis, side in enumerate(window.shape, 1):
        room = patches.shape[axis] - side
        patches = patches.unfold(axis, side, max(1, room // min(PATCHES_A_SIDE - 1, 2 * room // side + 1)))
    patches = patches.flatten(0, 2).to(window)
    return torch.fft.rfft2((patches - patches.mean((1, 2), keepdim=True)) * window).abs().square().mean(0)


def _gains(kernel: Tensor, window: Tensor) -> Tensor:
    """|H|² as the periodogram sees it, with its zeros partly filled by the window."""
    grid: Shape = tuple(2 * side for side in window.shape)
    blur, taper = (
        torch.fft.irfft2(torch.fft.rfft2(each, grid).abs().square(), grid)
        for each in (wrap_kernel(kernel.to(window), grid), window)
    )
    return torch.fft.rfft2(blur * taper).real[::2, ::2].clamp(min=1e-12)


def _bands(y: Tensor, kernel: Tensor) -> Tensor:
    """Rows of ring, roughness, gain, median power and count, for sets of frequencies alike in size and in gain."""
    shape = tuple(min(side, max(PATCH, 4 * max(kernel.shape))) for side in y.shape[-2:])
    window = torch.outer(*(torch.hann_window(side + 1, dtype=torch.float64)[1:] for side in shape))
    window /= window.norm()
    roughness = laplacian_spectrum(shape, periodic=True)[:, : shape[1] // 2 + 1].to(window)
    resolved = roughness > (6 * math.pi / min(shape)) ** 2
    roughness, gains, power = (each[resolved] for each in (roughness, _gains(kernel, window), _periodogram(y, window)))
    rings, levels = (1.5 * roughness.log2()).floor(), ((gains / gains.max()).log2() / 1.5).floor().clamp(min=-12)
    keys, order = (16 * rings + levels).sort()
    bands = torch.stack([rings, roughness, gains, power], 1)[order].split(keys.unique(return_counts=True)[1].tolist())
    rows = [[*band[:, :3].mean(0).tolist(), float(band[:, 3].median()), len(band)] for band in bands]
    return window.new_tensor([row for row in rows if row[-1] >= BAND_FREQUENCIES]).view(-1, 5).T


def correlated_noise(y: Tensor, kernel: Tensor) -> float | None:
    """The σ of white noise as strong as that in `y` where the blur leaves little signal. None if the noise is white."""
    if min(y.shape[-2:]) < SMALLEST:
        return None
    rings, roughness, gains, power, counts = _bands(y.detach(), kernel.detach())
    if not len(rings):
        return None

    def least_so_far(values: Tensor) -> Tensor:
        return torch.where(rings <= rings[:, None], values, math.inf).amin(1)

    same_ring = (rings == rings[:, None]) * counts
    signal = gains * least_so_far((same_ring @ power) / (same_ring @ gains))
    # Noise has much the same power in every direction, which stripes in the scene have not.
    excess = torch.minimum(power - signal, ANISOTROPY * least_so_far(power))
    variance = float(torch.where(power > CLEAR_EXCESS * signal, excess, 0.0).max())
    if len(y.flatten()[:: y.numel() // 2**13 | 1].unique()) <= 256:  # Lossy formats have eight bits.
        # A slight blur leaves signal in every band. The weakest of the middle ones then bounds the noise.
        variance = max(variance, FINE_SHARE**2 * float(torch.where(roughness <= 3, power, power.max()).min()))
    return math.sqrt(variance) if variance > (NOT_WHITE * estimate_noise(y)) ** 2 else None


def noise_under_blur(y: Tensor, kernel: Tensor) -> float:
    """The noise level to regularise for, whether the noise is white or not."""
    return correlated_noise(y, kernel) or estimate_noise(y)
