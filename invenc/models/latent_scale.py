"""The scale that makes a model's z standard normal."""

import torch
from torch import Tensor

from invenc.models.plan import Plan, features
from invenc.nn.layers.coupling import Perceptron

HIDDEN = 16


class Spread(torch.nn.Module):
    """The standard deviation of each value that y lacks, given y: large at an edge, and small in a clear sky."""

    def __init__(self, plan: Plan, generator: torch.Generator | None) -> None:
        super().__init__()
        kernel_size = 3 if plan.config.layer == "conv" else None
        self.inner = Perceptron([features(plan.exit), HIDDEN, plan.rest], kernel_size, "replicate", generator)

    def forward(self, y: Tensor) -> Tensor:
        # It grows as the contrast does. An exponential would explode at an edge sharper than any in training.
        return 0.02 * torch.nn.functional.softplus(self.inner(8 * y)) + 1e-3

    def misfit(self, y: Tensor, lost: Tensor) -> Tensor:
        """Return the lost values' negative log-likelihood, up to a constant. It trains nothing but this module."""
        deviation = self(y.detach())
        return ((lost.detach() / deviation).square() / 2 + deviation.log()).mean()
