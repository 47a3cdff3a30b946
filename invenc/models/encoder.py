"""A whole model: images in, images (or a code) out, and back."""

import copy
import math
from collections.abc import Iterator, Sequence
from typing import Self, TypeVar

import torch
from torch import Tensor

from invenc import nn
from invenc._tensors import Shape, TensorLike, as_generator, as_tensor
from invenc.config import ModelConfig, RunConfig
from invenc.models import assembly, layouts
from invenc.models.heads import Heads
from invenc.models.latent_scale import Spread
from invenc.models.layout_plan import LayoutPlan, make_plan
from invenc.nn.base import Bounds, InputShape, follows_input

Part = TypeVar("Part", bound=nn.Reversible)


class Encoder(nn.Reversible):
    """`model(x)` imitates the forward operator and `model.inverse(y)` undoes it.

    Without `y_shape` it is an autoencoder, and `model(x)` is a code. The fixed steps round `network` are
    centring, and for down-sampling by f a gain of 1/f: that is the norm of average pooling, which tied and
    orthogonal weights could not otherwise have in one direction and undo in the other.
    """

    x_mean: Tensor
    y_mean: Tensor
    classes: tuple[str, ...] = ()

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
        self.plan = make_plan(config, self.x_shape, self.y_shape, len(self.classes))
        self.plan.require_within()
        plan = self.plan
        layers = layouts.layers(plan, generator) if isinstance(plan, LayoutPlan) else assembly.layers(plan, generator)
        self.network = nn.Sequential(*layers)
        self.spread = Spread(self.plan, generator) if config.latent else None
        per_pixel = y_shape is None and config.layer == "dense"
        self.register_buffer("x_mean", torch.zeros(self.x_shape if per_pixel else ()))
        self.register_buffer("y_mean", torch.zeros(()))

    def centre_on(self, x: Tensor, y: Tensor) -> None:
        """Take the means from training images: per pixel for a dense autoencoder, else one number each."""
        self.x_mean.copy_(x.mean(0) if self.x_mean.ndim else x.mean())
        if self.y_shape is not None:
            self.y_mean.copy_(y.mean())

    @torch.no_grad()
    def fit_start(self, x: Tensor, y: Tensor) -> None:
        """Share the least-squares frequency response for these pairs among the bounded convolutions."""
        weights = [weight for weight in self.modules() if isinstance(weight, nn.BoundedResponse)]
        before = nn.Squeeze(self.plan.squeeze)(x.double() - self.x_mean)[:, : y.shape[1]]
        whole = nn.BoundedResponse(
            y.shape[1], y.shape[2:], weights[0].bound ** len(weights), 1, "identity", torch.Generator()
        )
        whole.fit(before, (y.double() - self.y_mean) * self.plan.gain)
        weights[-1].phase[: y.shape[1]] = whole.phase
        for weight in weights:
            weight.log_gain[: y.shape[1]] = whole.log_gain / len(weights)

    def stages(self) -> Iterator[tuple[nn.Reversible, Shape]]:
        """Each layer on the way from x, with the shape of its input."""
        for layer, shape in self.network.with_shapes(self.x_shape):
            inner = layer.mean if isinstance(layer, nn.Stochastic) else layer
            parts = inner.with_shapes(shape) if isinstance(inner, nn.Sequential) else [(inner, shape)]
            yield from ((part, size) for part, size in parts if size is not None)

    def _around(self, kind: type[Part]) -> tuple[nn.Sequential, Part, nn.Sequential]:
        layers = list(self.network)
        place, found = [(place, layer) for place, layer in enumerate(layers) if isinstance(layer, kind)][-1]
        return nn.Sequential(*layers[:place]), found, nn.Sequential(*layers[place + 1 :])

    @property
    def exact(self) -> bool:
        """With a latent z, whether `inverse(*encode(x))` is x."""
        return (self.network if self.spread is None else self._around(nn.Split)[0]).exact

    @property
    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())

    @follows_input
    def forward(self, x: Tensor) -> Tensor:
        return torch.add(self.y_mean, self.network(x - self.x_mean), alpha=1 / self.plan.gain)

    def _halves(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """y, the same as the last layer gave it, and what it lacks."""
        body, split, tail = self._around(nn.Split)
        kept, lost = split.parts(body(x.to(self.y_mean) - self.x_mean))
        return torch.add(self.y_mean, tail(kept), alpha=1 / self.plan.gain), kept, lost

    def encode(self, x: TensorLike) -> tuple[Tensor, Tensor | None]:
        """y, and the latent z if the model has one. After training, z is about standard normal."""
        if self.spread is None:
            return self(x), None
        y, kept, lost = self._halves(given := as_tensor(x))
        return y.to(given), (lost / self.spread(kept)).to(given)

    def encode_for_training(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """y, and the loss that fits the scale of z."""
        assert self.spread is not None
        y, kept, lost = self._halves(x)
        return y, self.spread.misfit(kept, lost)

    def inverse(self, y: TensorLike, z: TensorLike | None = None) -> Tensor:
        """A latent z is 0 unless given."""
        given = as_tensor(y)
        centred = (given.to(self.y_mean) - self.y_mean) * self.plan.gain
        if z is None:
            return (self.network.inverse(centred) + self.x_mean).to(given)
        if self.spread is None:
            raise ValueError("This model has no latent z: call inverse(y).")
        body, split, tail = self._around(nn.Split)
        deviation, latent = self.spread(kept := tail.inverse(centred)), as_tensor(z).to(kept)
        if latent.shape != deviation.shape:
            raise ValueError(f"For this y, z must have shape {tuple(deviation.shape)}, not {tuple(latent.shape)}.")
        return (body.inverse(split.join(kept, deviation * latent)) + self.x_mean).to(given)

    def sample(self, y: TensorLike, temperature: float = 1.0, generator: torch.Generator | int | None = None) -> Tensor:
        """One of the images that could have given y: `inverse(y, z)` for z drawn from N(0, temperature² I)."""
        if self.spread is None:
            raise ValueError("This model has no latent z, so each y has one decoding: call inverse(y).")
        if not 0 <= temperature < math.inf:
            raise ValueError(f"temperature must be at least 0, not {temperature}.")
        with torch.no_grad():
            shape = self.spread(self._around(nn.Split)[2].inverse(as_tensor(y).to(self.y_mean))).shape
        return self.inverse(y, temperature * torch.randn(shape, generator=as_generator(generator)))

    def moments(self, x: TensorLike) -> tuple[Tensor, Tensor]:
        """The mean and the log-variance of a variational model's code."""
        if not self.config.stochastic:
            raise ValueError("This model is not variational, so its code has no variance.")
        body, last, tail = self._around(nn.Stochastic)
        mean, log_variance = last.moments(body(as_tensor(x).to(self.y_mean) - self.x_mean))
        return tail(mean), tail(log_variance)

    def halves_of_draw(self, code: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """For heads that give y and z: the ŷ of a `draw`, and the image that the true y and the draw's z decode to."""
        place = next(index for index, layer in enumerate(self.network) if isinstance(layer, Heads)) + 1
        body, tail = nn.Sequential(*list(self.network)[:place]), nn.Sequential(*list(self.network)[place:])
        given, size = tail.inverse(y - self.y_mean), self.plan.exit[-1]
        return tail(code) + self.y_mean, body.inverse(
            torch.cat([given[..., :size], code[..., size:]], -1)
        ) + self.x_mean

    def draw(self, x: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """A draw of the variational layer's or the heads' output, and the KL term of each value that was drawn."""
        body, last, _ = self._around(Heads) if self.has_heads else self._around(nn.Stochastic)
        return last.sample(body(x - self.x_mean), generator)

    @property
    def has_heads(self) -> bool:
        return self.config.layout is not None and bool(self.config.layout.head)

    def log_det(self, x: TensorLike) -> Tensor:
        """ln |det J| of x ↦ `encode(x)` at each image of a batch, if that keeps the number of values."""
        centred = (given := as_tensor(x)).to(self.y_mean) - self.x_mean
        if self.spread is None:
            total, size = self.network.log_det(centred), centred[0].numel()
        elif any(isinstance(layer, nn.Concatenate) for layer in self.network):
            raise ValueError("This model's y and z together hold more values than x, so it has no determinant.")
        else:
            total, kept = self._around(nn.Split)[0].log_det(centred), self._halves(given)[1]
            total, size = total - self.spread(kept).log().flatten(1).sum(1), kept[0].numel()
        return (total - size * math.log(self.plan.gain)).to(given)

    def output_shape(self, shape: Shape) -> Shape:
        return self.network.output_shape(shape)

    def lipschitz_bounds(self, shape: InputShape = None) -> Bounds:
        lower, upper = self.network.lipschitz_bounds(shape)
        return lower / self.plan.gain, upper / self.plan.gain

    def inverse_lipschitz_bounds(self, shape: InputShape = None) -> Bounds:
        lower, upper = self.network.inverse_lipschitz_bounds(shape)
        return lower * self.plan.gain, upper * self.plan.gain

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
            if isinstance(weight, nn.ResolventWeight | nn.Residual):
                weight.terms = terms or None
