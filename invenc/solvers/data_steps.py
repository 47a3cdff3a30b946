"""The step that a prior's rounds take towards the data: the x that minimises ‖Ax − y‖² + ρ‖x − z‖²."""

import math
from collections.abc import Callable
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from invenc.operators import Blur, Mask, Operator
from invenc.solvers.admm import RELAXATION
from invenc.solvers.noise import estimate_noise
from invenc.solvers.normal_equations import NormalEquations
from invenc.solvers.path import random_signs
from invenc.solvers.splitting import Splitting, split
from invenc.solvers.tile import Tile

SPLIT_STEPS, GRADIENT_STEPS = 8, 5
"""For each solve that is not exact. The next round goes on from it, so a few are enough."""
LEAST_PULL = 1e-4
"""As a share of the gain's square. Under a smaller ρ, rounding errors would fill what A does not see."""
FAINT, FAINT_STEPS = 1e-4, 40
"""The weight, as a share of ‖A‖², and the steps of a fit that leaves little but noise in its residual."""
Fit = Callable[[Tensor, float], Tensor]
"""From z and ρ to x."""


class DataSteps:
    """One measurement. If it is a `tile` of a real image, that may weigh its pixels, or leave some out."""

    def __init__(self, op: Operator, y: Tensor, tile: Tile | None = None) -> None:
        self.op, self.y, self._tile = op, y, tile
        self._splitting = split(op, y) if tile is None else tile.splitting()
        self.is_split = self._splitting is not None

    def unexplained(self, fitted: Tensor) -> Tensor:
        """What `fitted`, which is Ax, leaves of y, times each pixel's weight."""
        if (tile := self._tile) is None:
            return self.y - fitted
        return tile.residual(fitted) if (weights := tile.weights) is None else tile.residual(fitted) * weights

    @cached_property
    def equations(self) -> NormalEquations:
        return NormalEquations(self.op, self.y)

    @cached_property
    def gain(self) -> float:
        """A typical singular value: the root of their squares' mean, each weighted by the share of y that it brings."""
        seen = self.op(random_signs((1 + 2**12 // math.prod(self.op.domain_shape), *self.op.domain_shape), self.y))
        if not (size := float(seen.abs().max())):
            raise ValueError("The operator gives 0 whatever x is, so nothing can be restored.")
        return float(self.op.adjoint(seen / size).double().norm() / (seen / size).norm())

    @cached_property
    def start(self) -> Tensor:
        """A first guess."""
        if self._splitting is None:
            return self.equations.smoothed(self.y, 0.03 * self.gain**2, 6)
        return self._cropped(self._splitting.start())

    def noise(self) -> float:
        """Estimate the noise's standard deviation from y alone."""
        if isinstance(self.op, Blur) or self.is_split:
            return estimate_noise(self.y, self.op.mask if isinstance(self.op, Mask) else None)
        # A close fit leaves a small share of the noise unexplained, and less of x. Known noise shows what share.
        both = torch.stack([self.y, random_signs(self.y.shape, self.y)])
        left = both - self.op(self.equations.smoothed(both, FAINT * self.gain**2, FAINT_STEPS))
        return float(left[0].double().norm() / left[1].norm().clamp(min=1e-30))

    def _cropped(self, grid: Tensor) -> Tensor:
        return grid[..., : self.op.domain_shape[0], : self.op.domain_shape[1]]

    def fitter(self) -> Fit:
        """A function that takes the steps of one run. It may remember where it has come to."""
        if self._splitting is None:
            return self._by_gradients
        return self._splitting.fit if self._splitting.response is None else self._by_splitting(self._splitting)

    def _by_gradients(self, z: Tensor, rho: float) -> Tensor:
        """It solves for x − z, so that what A does not see comes from z however few the steps are."""
        step, zero = (
            self.equations.stepper(0.0, max(rho, LEAST_PULL * self.gain**2), GRADIENT_STEPS),
            torch.zeros_like(z),
        )
        return z + step(self.op.adjoint(self.y - self.op(z)), zero, zero)[0]

    def _by_splitting(self, splitting: Splitting) -> Fit:
        """As `admm` does, it splits off the circular convolution Hx, so that each step is a division of spectra."""
        grid, response = splitting.grid, splitting.response
        assert response is not None
        power, (height, width) = response.abs().square(), self.op.domain_shape
        state, last = torch.fft.irfft2(torch.fft.rfft2(splitting.start()) * response, grid), None

        def fit(z: Tensor, rho: float) -> Tensor:
            nonlocal state, last
            weight = min(math.sqrt(rho / float(power.max())), 1.0)
            if last is not None:  # The state holds a dual that is divided by the weight.
                state = torch.lerp(splitting.fit(state, last), state, last / weight)
            padded = functional.pad(
                z.reshape(-1, height, width), (0, grid[1] - width, 0, grid[0] - height), "replicate"
            )
            share, last = 1 / (weight * power + rho), weight
            near, pull = torch.fft.rfft2(padded.view(state.shape)) * (rho * share), weight * share * response.conj()
            for _ in range(SPLIT_STEPS):
                fitted = splitting.fit(state, weight)
                spectrum = torch.addcmul(near, torch.fft.rfft2(torch.lerp(state, fitted, 2.0)), pull)
                state = state.add(torch.fft.irfft2(spectrum * response, grid).sub_(fitted), alpha=RELAXATION)
            return self._cropped(torch.fft.irfft2(spectrum, grid))

        return fit
