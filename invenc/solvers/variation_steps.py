"""Total variation under any operator, on signals or images, by the alternating direction method of multipliers.

It splits off ∇x, and x itself if that is to be positive. What remains is a Tikhonov problem with the gradient penalty.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from invenc._progress import stage
from invenc._turns import give_way
from invenc.operators import Operator
from invenc.solvers.admm import CHECK_EVERY, RELAXATION
from invenc.solvers.normal_equations import NormalEquations
from invenc.solvers.path import contrast_of
from invenc.solvers.penalties import axes_of, difference, difference_adjoint

INNER = 2
EASY = 0.03
"""As a share of ‖A‖², the least weight at which a few conjugate gradients are enough."""
ROUNDING = 500
"""Under so many roundings of ‖A‖², a weight no longer stops rounding errors from filling what A does not see."""
SIGNAL, IMAGE = (1.0, 0.15), (0.3, 0.5)
"""The length by which each step shortens a gradient, as a share of the contrast, which sets only the speed. Then the
share of the tolerance at which these steps are as near the solution as those for a blur are."""


class State(NamedTuple):
    """Where the steps have come to. `edges` is the split-off gradient plus its dual, and `signs` the same for x."""

    x: Tensor
    edges: Tensor
    signs: Tensor
    added: Tensor
    """Aᵀ of what has been added to y."""
    steps: int = 0
    converged: bool = False

    def row(self, index: int | slice) -> "State":
        return State(self.x[index], self.edges[:, index], self.signs[index], self.added[index])

    def nearer(self, share: float) -> "State":
        """Every row at this share of its distance from the first."""
        x, edges, signs, added = map(torch.lerp, self.row(slice(1))[:4], self[:4], 4 * [share])
        return State(x, edges, signs, added)


class Variation(NormalEquations):
    """What the solves under one operator share. `y` gives the contrast, the device and the precision."""

    def __init__(self, op: Operator, y: Tensor, positive: bool = False, contrast: float | None = None) -> None:
        super().__init__(op, y)
        self._positive = positive
        self.contrast = contrast or contrast_of(self.start(self._like).x, len(axes_of(op)))

    def _gradient(self, x: Tensor) -> Tensor:
        return torch.stack([difference(x, axis, self.op.periodic) for axis in axes_of(self.op)])

    def _gathered(self, edges: Tensor) -> Tensor:
        """∇ᵀ."""
        parts = zip(edges, axes_of(self.op), strict=True)
        return torch.stack([difference_adjoint(each, axis, self.op.periodic) for each, axis in parts]).sum(0)

    def start(self, y: Tensor, smoothing: float = EASY) -> State:
        """A first estimate: Tikhonov's, with λ = smoothing ‖A‖²."""
        x = self.smoothed(y, smoothing * self.gain, 6)
        return State(x, self._gradient(x), x, torch.zeros_like(x))

    def solve(self, y: Tensor, lam: float, steps: int, tolerance: float, start: State | None = None) -> State:
        """Take steps until one moves x by under `tolerance` of the contrast, in root mean square."""
        threshold, unit = (share * self.contrast for share in (SIGNAL if len(axes_of(self.op)) == 1 else IMAGE))
        wanted = max(lam / (2 * threshold), ROUNDING * torch.finfo(y.dtype).eps * self.gain)
        # Under a small weight, inexact steps would hardly move what A does not see. So they take a larger one, and
        # make up for it by adding back to y what they leave unfitted. The solution is the same.
        weight = wanted if self._exact else max(wanted, EASY * self.gain)
        ridge, kept = weight * self._positive, 1 - wanted / weight
        x, edges, signs, added, *_ = start or self.start(y)
        step, pulled, normal = self.stepper(weight, ridge, INNER), self.op.adjoint(y), self.normal(x)
        taken, done = 0, False
        with stage("Total variation", steps) as counted:
            for taken in counted(range(1, steps + 1)):
                give_way()
                dual = edges * (edges / threshold).square().sum(0).clamp(min=1).rsqrt()
                added = kept * (added + pulled - normal)
                source = pulled + added + weight * self._gathered(edges - 2 * dual)
                previous, (x, normal) = x, step(source + ridge * signs.abs() if ridge else source, x, normal)
                gradient = self._gradient(x)
                before, edges = edges, torch.lerp(edges, gradient + dual, RELAXATION)
                signs = signs + RELAXATION * (x - signs.clamp(min=0)) if ridge else signs
                if taken % CHECK_EVERY == 0:
                    moved = max(float(each.detach().square().mean().sqrt()) for each in (x - previous, edges - before))
                    if done := moved <= tolerance * unit:
                        break
        return State(x.clamp(min=0) if ridge else x, edges, signs, added, taken, done)
