"""A whole model: images in, images (or a code) out, and back."""

import copy
from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor

from invenc import nn
from invenc._tensors import Shape, TensorLike, as_tensor
from invenc.config import ModelConfig, RunConfig
from invenc.models import assembly
from invenc.models.plan import make_plan
from invenc.nn.base import Bounds, InputShape, follows_input


class Encoder(nn.Reversible):
    """`model(x)` imitates the forward operator and `model.inverse(y)` undoes it.

    Without `y_shape` it is an autoencoder, and `model(x)` is a code. The fixed steps round `network` are
    centring, and for down-sampling by f a gain of 1/f: that is the norm of average pooling, which tied and
    orthogonal weights could not otherwise have in one direction and undo in the other.
    """

    x_mean: Tensor
    y_mean: Tensor

    def __init__(
        self,
        config: ModelConfig,
        x_shape: Sequence[int],
        y_shape: Sequence[int] | None = None,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        self.config, self.x_shape = config, tuple(x_shape)
        self.y_shape = None if y_shape is None else tuple(y_shape)
        self.run: RunConfig | None = None
        """The run that trained it, if any."""
        self.plan = make_plan(config, self.x_shape, self.y_shape)
        self.plan.require_within()
        self.network = nn.Sequential(*assembly.layers(self.plan, generator))
        per_pixel = y_shape is None and config.layer == "dense"
        self.register_buffer("x_mean", torch.zeros(self.x_shape if per_pixel else ()))
        self.register_buffer("y_mean", torch.zeros(()))

    def centre_on(self, x: Tensor, y: Tensor) -> None:
        """Take the means from training images: per pixel for a dense autoencoder, else one number each."""
        self.x_mean.copy_(x.mean(0) if self.x_mean.ndim else x.mean())
        if self.y_shape is not None:
            self.y_mean.copy_(y.mean())

    @property
    def exact(self) -> bool:
        return self.network.exact

    @property
    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())

    @follows_input
    def forward(self, x: Tensor) -> Tensor:
        return torch.add(self.y_mean, self.network(x - self.x_mean), alpha=1 / self.plan.factor)

    def inverse(self, y: TensorLike, z: TensorLike | None = None) -> Tensor:
        if z is not None:
            raise ValueError("This model has no latent z: call inverse(y).")
        given = as_tensor(y)
        centred = (given.to(self.y_mean) - self.y_mean) * self.plan.factor
        return (self.network.inverse(centred) + self.x_mean).to(given)

    def output_shape(self, shape: Shape) -> Shape:
        return self.network.output_shape(shape)

    def lipschitz_bounds(self, shape: InputShape = None) -> Bounds:
        lower, upper = self.network.lipschitz_bounds(shape)
        return lower / self.plan.factor, upper / self.plan.factor

    def inverse_lipschitz_bounds(self, shape: InputShape = None) -> Bounds:
        lower, upper = self.network.inverse_lipschitz_bounds(shape)
        return lower * self.plan.factor, upper * self.plan.factor

    def frozen(self) -> Self:
        """A copy on the CPU that takes no gradients and does not follow further training."""
        clone = copy.deepcopy(self).cpu().requires_grad_(False)
        clone.zero_grad()
        return clone

    def set_terms(self, terms: int) -> None:
        """Invert every resolvent by this many Neumann terms from now on, or exactly if 0."""
        self.config = self.config.replace(terms=terms)
        if self.run is not None:
            self.run = self.run.replace(model=self.config)
        for weight in self.modules():
            if isinstance(weight, nn.ResolventWeight):
                weight.terms = terms or None
