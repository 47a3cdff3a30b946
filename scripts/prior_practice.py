"""The deep prior's second stage: it practises the solver's rounds, and is scored on where they end.

What the rounds hand it is not white noise, but noise that the operator has coloured, on an image that still lacks
detail. The operators here are random blurs, down-sampling, masks and missing rows of frequencies, but no tomography.
"""

import numpy as np
import torch
from scipy import ndimage

from invenc import operators
from invenc.config.parts.methods import ROUNDS
from invenc.solvers.data_steps import DataSteps
from invenc.solvers.path import contrast_of
from invenc.solvers.rounds import Rounds, turned
from invenc.training import Trainer
from invenc.training.losses import PRIOR_NOISE

WHITE = 4
"""So many further images of each step get white noise, so that it stays a good denoiser by itself."""


def shake(random: np.random.Generator, side: int) -> np.ndarray:
    """The kernel of a camera that wanders, with some inertia."""
    path = np.cumsum(0.1 * np.cumsum(random.normal(size=(200, 2)), 0) + random.normal(0, random.random(), (200, 2)), 0)
    path -= path.mean(0)
    path *= (side / 2 - 1.5) / abs(path).max()
    kernel = ndimage.gaussian_filter(
        np.histogram2d(*path.T, side, [[-side / 2, side / 2]] * 2)[0], random.uniform(0.3, 0.9)
    )
    return kernel / kernel.sum()


def any_operator(random: np.random.Generator, shape: tuple[int, int]) -> operators.Operator:
    def blur(kernel: np.ndarray | torch.Tensor) -> operators.Operator:
        return operators.Blur(kernel, shape, "valid" if max(kernel.shape) <= 9 else "circular")

    seed, kernels = int(random.integers(2**31)), operators.kernels
    makers = {
        lambda: blur(shake(random, 2 * int(random.integers(3, 14)) + 1)): 9,
        lambda: blur(kernels.gaussian(random.uniform(0.5, 2.5))): 2,
        lambda: blur(kernels.disc(random.uniform(1, 5))): 1,
        lambda: blur(kernels.motion(random.uniform(3, 19), random.uniform(0, 180))): 1,
        lambda: operators.Downsample(int(random.choice([2, 2, 4])), shape): 1.5,
        lambda: operators.Mask.random(shape, random.uniform(0.2, 0.8), seed): 1.5,
        lambda: operators.Fourier.lines(shape, random.uniform(2, 6), seed): 3,
        lambda: operators.Identity(shape): 1,
    }
    return list(makers)[random.choice(len(makers), p=np.array(list(makers.values())) / sum(makers.values()))]()


def _error(found: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    """The mean logarithm of the squared errors, which is what a mean PSNR measures. The floor keeps flat images out."""
    return ((found - truth).square().mean((1, 2, 3)) / 2e-4).log1p().mean()


class Practice(Trainer):
    """Each step restores a few images, and passes the gradient of their error back through all the rounds."""

    def _begun(self, x: torch.Tensor, count: int, random: np.random.Generator) -> Rounds:
        op, noise = any_operator(random, x.shape[-2:]), np.exp(random.uniform(np.log(0.004), np.log(0.07)))
        steps = DataSteps(op, operators.gaussian_noise(op(x), noise, int(random.integers(2**31))))
        lam = (noise * np.exp(random.normal(0.02, 0.1))) ** 2  # An estimate of the noise is never quite right.
        return Rounds(steps, lam, count, max(contrast_of(steps.start), random.uniform(0.05, 0.25)))

    def _objective(self, generator: torch.Generator) -> torch.Tensor:
        random = np.random.default_rng(int(torch.randint(2**31, (), generator=generator)))
        truth, count = self.problem.sample(self.config.train.batch, generator), random.choice([8, ROUNDS, ROUNDS, 16])
        runs = [self._begun(x, count, random) for x in truth]
        for index in range(count):
            given, sigmas = zip(*(run.fitted() for run in runs), strict=True)
            found = turned(self.model.denoiser, torch.stack(given), torch.tensor(sigmas).view(-1, 1, 1, 1), index)
            for run, z in zip(runs, found, strict=True):
                run.take(z)
        clean = self.problem.sample(WHITE, generator)
        sigma = torch.tensor(random.uniform(*np.log(PRIOR_NOISE), (WHITE, 1, 1, 1))).exp().float()
        denoised = self.model.denoise(clean + sigma * torch.randn(clean.shape, generator=generator), sigma)
        return _error(found, truth) + _error(denoised, clean) / 2

    def _backpropagate(self) -> torch.Tensor:
        loss = super()._backpropagate()
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)  # Now and then the rounds multiply a gradient.
        return loss
