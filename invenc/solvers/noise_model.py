"""Telling the noise in a blurred image from its scene, by maximum likelihood.

A small patch is split into bands, from the patterns that the blur nearly erases to those that it lets through. The
power in a band is the scene's plus the noise's. The scene's is weakened by the blur, and has a fine and a coarse part
whose strengths differ from patch to patch. The noise follows one law in all patches: it is the same everywhere, or
its variance grows in step with the light.
"""

from typing import NamedTuple

import torch
from scipy.fft import next_fast_len
from torch import Tensor
from torch.nn import functional

from invenc.operators.structured import half_laplacian_spectrum

PATCH, BANDS, ROUNDS = 12, 12, 15
SMALLEST_PATCH = 5
SURE_OF_SHOT, SHOT_RANGE = 40.0, 2.0
"""Shot noise must beat white noise by so much log-likelihood, and its variance must span such a factor."""
CHANCE = 5.0
"""By how many standard deviations of a patch's mean the lightest of many empty patches exceeds the darkest."""
OF_QUIETEST = 0.5
"""White noise has at least this share of the power in the weakest bands of the quietest tenth of the patches. Where
detail fills every patch, the fit can give all of that power to the scene, and too little noise is the worse mistake."""


class PatchFit(NamedTuple):
    """The noise's variance is `least` + `slope` × (the light − `dark`). The slope is 0 for white noise."""

    least: float
    slope: float
    dark: float
    scenes: Tensor
    """The standard deviation of the scene's fine and of its coarse part, (patches, 2)."""


def spectra(kernel: Tensor) -> tuple[Tensor, Tensor]:
    """The share of the power that the blur passes at each frequency, and the gain of the gradient's square there."""
    side = 2 * next_fast_len(max(32, max(kernel.shape) + PATCH // 2), real=True)
    gain = torch.fft.rfft2(kernel.double().cpu(), (side, side)).abs().square()
    return gain, half_laplacian_spectrum((side, side))


def _bands(kernel: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """The patterns of a patch, weakest first, and the power that each part of a scene has in each band of them."""
    (gain, roughness), places = spectra(kernel), torch.arange(side**2)
    down, across = (each[:, None] - each for each in (places // side, places % side))
    covariances = torch.fft.irfft2(torch.stack([gain / (roughness + 0.01) ** n for n in (1, 2)]))[:, down, across]
    patterns = torch.linalg.eigh(covariances[0]).eigenvectors[:, : int(0.9 * side**2) // BANDS * BANDS]
    patterns = functional.normalize(patterns - patterns.mean(0), dim=0)
    return patterns, (covariances @ patterns * patterns).sum(1).unflatten(1, (BANDS, -1)).mean(2).clamp(min=1e-12)


def _likelier(power: Tensor, scenes: Tensor, laws: Tensor, strengths: Tensor, local: Tensor) -> tuple[Tensor, ...]:
    """Better strengths for the noise's `laws` and for the `local` scenes, and the log-likelihood of one value a band.

    These are the multiplicative updates of non-negative matrix factorisation, for the Itakura-Saito divergence.
    """
    for _ in range(ROUNDS):
        precision = torch.addmm(laws @ strengths, local, scenes).reciprocal_()
        excess = precision.square().mul_(power)
        local = local * (excess @ scenes.T) / (precision @ scenes.T)
        strengths = strengths * (laws.T @ excess.sum(1, keepdim=True)) / (laws.T @ precision.sum(1, keepdim=True))
    return strengths, local, (precision.log() - power * precision).sum() / 2


def fit_patches(patches: Tensor, kernel: Tensor, rounding: float) -> PatchFit:
    """Fit white noise to square patches, or shot noise if that is clearly likelier.

    `rounding` is the variance that storing the values added, which is the least that the noise can have.
    """
    patterns, scenes = _bands(kernel, patches.shape[-1])
    values = patches.flatten(1).double().cpu()
    light = values.mean(1, keepdim=True)
    power = ((values - light) @ patterns).square().unflatten(1, (BANDS, -1)).mean(2)
    power += max(1e-3 * rounding, 1e-14 * float(power.mean()), 1e-100)
    # Empty patches differ in light by chance. Counted as photons, that would hold the slope down.
    darkest = light[:, 0].argsort()[: 1 + len(light) // 20]
    dark = light.min() + CHANCE * power[darkest, :3].median().sqrt() / patches.shape[-1]
    quiet, above = power[:, :3].median(), (light - dark).clamp(min=0)
    local = (power[:, -3:].mean(1, keepdim=True) - quiet).clamp(min=quiet / 20) / scenes[:, -3:].mean(1) / len(scenes)
    laws = torch.cat([torch.ones_like(above), above + 1e-6 * quiet.sqrt()], 1)
    both, local, _ = _likelier(power, scenes, laws, (quiet / laws.mean(0) / 2)[:, None], local)
    white, _, as_white = _likelier(power, scenes, laws[:, :1], (laws @ both).median().view(1, 1), local)
    both, local, as_shot = _likelier(power, scenes, laws, both, local)
    least, slope = max(float(both[0]), rounding), float(both[1])
    likelier = (as_shot - as_white) * patterns.shape[1] / BANDS > SURE_OF_SHOT
    if likelier and (laws @ both).max() > SHOT_RANGE * least:
        return PatchFit(least, slope, float(dark) + (least - float(both[0])) / slope, local.sqrt())
    floor = OF_QUIETEST * float(power[:, :3].mean(1).quantile(0.1))
    return PatchFit(max(float(white), rounding, floor), 0.0, 0.0, local.sqrt())
