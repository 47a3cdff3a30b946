"""The rounds of half-quadratic splitting, which take turns to fit the data and to denoise.

The constants were chosen on training images of COCO, under camera shake, a Gaussian blur, down-sampling, a mask,
computed tomography and magnetic resonance. The prior `photographs` practised these rounds, so train it again if you
change them.
"""

import math

import numpy as np
import torch
from torch import Tensor

from invenc import nn
from invenc.solvers.data_steps import DataSteps

FIRST, LAST = 2.5, 0.6
"""The denoiser's σ falls from the first share of the image's contrast to the second of √λ, over the operator's gain."""
USEFUL = 0.02
"""Under this share of the contrast, a denoiser hardly fills anything in. So only the last round's σ is ever smaller."""
PULL = 0.3
"""A round holds x to the denoised image with the weight ρ = PULL λ / σ². From 1/4 up, fitting the data lets in no
frequency of the noise more strongly than the denoiser expects."""
MOMENTUM = 0.6
"""The share of its last move by which a round goes on. It fills in what A does not see in far fewer rounds."""


class Rounds:
    """One run. Call `fitted`, denoise what it gives, and hand that to `take`, `count` times."""

    def __init__(self, steps: DataSteps, lam: float, count: int, contrast: float) -> None:
        first = FIRST * contrast
        last = min(LAST * math.sqrt(lam) / steps.gain, first)
        self._sigmas = [*np.geomspace(first, max(last, USEFUL * contrast), count + 1)[1:-1].tolist(), last]
        self._lam, self._fit, self._done = lam, steps.fitter(), 0
        self.z = self._before = steps.start

    def fitted(self) -> tuple[Tensor, float]:
        """The next image to denoise, and its σ."""
        sigma, ahead = self._sigmas[self._done], torch.lerp(self.z, self._before, -MOMENTUM * (self._done > 1))
        return self._fit(ahead, PULL * self._lam / sigma**2), sigma

    def take(self, denoised: Tensor) -> None:
        self._before, self.z, self._done = self.z, denoised, self._done + 1


def turned(denoiser: nn.Denoiser, x: Tensor, sigma: Tensor | float, index: int) -> Tensor:
    """Each round sees another of the image's eight mirror images, so that the denoiser's own errors do not add up."""
    flips, swapped = [-1] * (index & 1) + [-2] * (index >> 1 & 1), -1 - (index >> 2 & 1)
    return denoiser.denoise(x.flip(flips).transpose(-1, swapped), sigma).transpose(-1, swapped).flip(flips)
