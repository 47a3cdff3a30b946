"""Part of a real blurred image, as a problem of its own."""

from typing import NamedTuple

import torch
from torch import Tensor

from invenc.operators import Blur
from invenc.solvers.splitting import Convolution

WEIGHT_LIMIT = 3.0


def camera(kernel: Tensor, y: Tensor) -> Blur:
    """The blur that gives a y of this size, from a scene that goes on past its edges."""
    return Blur(kernel, [side + taps - 1 for side, taps in zip(y.shape[-2:], kernel.shape, strict=True)], "valid")


def either(first: Tensor | None, second: Tensor | None) -> Tensor | None:
    """The pixels that are in either mask, where None is an empty one."""
    if first is None or second is None:
        return second if first is None else first
    return first | second


class Tile(NamedTuple):
    """Part of a measurement, as a `valid` problem. Leading axes hold several such parts."""

    op: Blur
    y: Tensor
    contrast: float = 1.0
    """The standard deviation of its plane, which sets a solver's pace and tolerance."""
    lost: Tensor | None = None
    """The pixels that were not observed. Their y is only a guess."""
    saturated: Tensor | None = None
    precision: Tensor | None = None
    """For shot noise, the mean variance divided by each pixel's."""

    def cropped(self, box: tuple[slice, ...]) -> "Tile":
        masks = (None if each is None else each[box] for each in (self.lost, self.saturated, self.precision))
        return Tile(camera(self.op.kernel, self.y[box]), self.y[box], self.contrast, *masks)

    @property
    def unobserved(self) -> Tensor | None:
        return either(self.lost, self.saturated)

    @property
    def weights(self) -> Tensor | None:
        """The precision, within limits. Past them, a solver is slow to sharpen bright points, and nothing is gained."""
        return None if self.precision is None else self.precision.clamp(1 / WEIGHT_LIMIT, WEIGHT_LIMIT)

    def splitting(self, weighted: bool = True) -> Convolution:
        trust = self.weights if weighted else None
        if self.lost is not None:
            trust = (self.y.new_ones(()) if trust is None else trust) * ~self.lost
        return Convolution(self.op, self.y, trust, self.saturated)

    def residual(self, fitted: Tensor) -> Tensor:
        """What `fitted`, which is Ax, leaves of y unexplained."""
        left = self.y - fitted
        left = left if self.saturated is None else torch.where(self.saturated, left.clamp(min=0), left)
        return left if self.lost is None else left * ~self.lost
