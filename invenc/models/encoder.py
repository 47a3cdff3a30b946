"""A whole model: images in, images (or a code) out, and back."""

import copy
import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Self, TypeVar

import torch
from torch import Tensor

from invenc import nn
from invenc._tensors import Shape, TensorLike, as_generator, as_tensor
from invenc.config import ModelConfig, RunConfig
from invenc.models import assembly
from invenc.models.heads import Heads
from invenc.models.latent_scale import Spread
from invenc.models.planning import make_plan
from invenc.models.progress import Progress
from invenc.models.straight_start import set_biases, slope_at, straight_levels
from invenc.nn.base import Bounds, InputShape, follows_input

Part = TypeVar("Part", bound=nn.Reversible)


class Encoder(nn.Reversible):
    """A whole model: `model(x)` imitates the forward operator, and `model.inverse(y)` undoes it.

    Without `y_shape` it is an autoencoder, and `model(x)` is a code. It is a `Reversible` layer, so it has Lipschitz
    bounds too. A convolutional model with no diagonal takes images of any size.

    The model is y = y_mean + network(x − x_mean) / f, where f is the down-sampling factor, or 1. 1/f is the norm of
    average pooling, which tied and orthogonal weights could not otherwise have in one direction and undo in the other.

    Args:
        config: The architecture.
        x_shape: The (channels, height, width) of an image.
        y_shape: The (channels, height, width) of a measurement, or None for an autoencoder.
        generator: The source of the random start. By default, torch's global one.

    Attributes:
        config: The architecture.
        x_shape: The shape of an image.
        y_shape: The shape of a measurement, or None.
        run: The `RunConfig` that trained it, or None.
        progress: How far that run had got, or None if that is not known.
        plan: The description of its layers and their sizes.
        network: The layers, as a `Sequential`.
        spread: With a latent z, the small network that predicts how large each lost value is. Otherwise None.
        x_mean: What is subtracted from x before the first layer.
        y_mean: What is added after the last.
        classes: The names of a `Classifier`'s classes. Otherwise empty.

    Raises:
        ValueError: If the architecture cannot map these shapes, or is past the limits on size.

    Example:
        >>> model = Encoder(ModelConfig(family="resolvent"), (1, 8, 8), (1, 8, 8), torch.Generator().manual_seed(0))
        >>> x = torch.linspace(0, 1, 64).view(1, 8, 8)
        >>> model.exact, torch.allclose(model.inverse(model(x)), x, atol=1e-4)
        (True, True)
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
        self.progress: Progress | None = None
        self.plan = make_plan(config, self.x_shape, self.y_shape, len(self.classes))
        self.plan.require_within()
        self.network = nn.Sequential(*assembly.layers(self.plan, generator))
        self.spread = Spread(self.plan, generator) if config.latent else None
        per_pixel = y_shape is None and config.layer == "dense"
        self.register_buffer("x_mean", torch.zeros(self.x_shape if per_pixel else ()))
        self.register_buffer("y_mean", torch.zeros(()))

    def centre_on(self, x: Tensor, y: Tensor) -> None:
        """Set `x_mean` and `y_mean` from training data: an image for a dense autoencoder, and else one number each.

        Args:
            x: A batch of images.
            y: Their measurements. An autoencoder ignores them.
        """
        self.x_mean.copy_(x.mean(0) if self.x_mean.ndim else x.mean())
        if self.y_shape is not None:
            self.y_mean.copy_(y.mean())

    @torch.no_grad()
    def fit_start(self, x: Tensor, y: Tensor) -> None:
        """Start a model of bounded convolutions from the frequency response that fits some pairs best.

        The response is found by least squares, and each layer takes an equal share of it. The biases move the signal
        onto straight parts of the activations, so that a deep model starts as that response too. Without biases, the
        activations distort it unless k is near 1.

        Args:
            x: A batch of images.
            y: Their measurements.
        """
        weights = [weight for weight in self.modules() if isinstance(weight, nn.BoundedResponse)]
        before = nn.Squeeze(self.plan.squeeze)(x.double() - self.x_mean)[:, : y.shape[1]]
        whole = nn.BoundedResponse(
            y.shape[1], y.shape[2:], weights[0].bound ** len(weights), 1, "identity", torch.Generator()
        )
        levels = straight_levels(self.network)
        whole.fit(before, (y.double() - self.y_mean) * self.plan.gain / slope_at(levels))
        weights[-1].phase[: y.shape[1]] = whole.phase
        for weight in weights:
            weight.log_gain[: y.shape[1]] = whole.log_gain / len(weights)
        set_biases(self.network, levels, x.to(self.x_mean) - self.x_mean, (y - self.y_mean) * self.plan.gain)

    def stages(self) -> Iterator[tuple[nn.Reversible, Shape]]:
        """Go through the layers on the way from x.

        Yields:
            Each layer, with the shape of its input. Of a variational layer, only the part that gives the mean.
        """
        for layer, shape in self.network.with_shapes(self.x_shape):
            inner = layer.mean if isinstance(layer, nn.Stochastic) else layer
            parts = inner.with_shapes(shape) if isinstance(inner, nn.Sequential) else [(inner, shape)]
            yield from ((part, size) for part, size in parts if size is not None)

    def _around(self, kind: type[Part]) -> tuple[nn.Sequential, Part, nn.Sequential]:
        """Split the network at its last layer of this kind: the layers before it, itself, and those after it."""
        layers = list(self.network)
        place, found = [(place, layer) for place, layer in enumerate(layers) if isinstance(layer, kind)][-1]
        return nn.Sequential(*layers[:place]), found, nn.Sequential(*layers[place + 1 :])

    @property
    def exact(self) -> bool:
        """Whether decoding gives x back, to rounding: `inverse(model(x))`, or with a latent z `inverse(*encode(x))`."""
        return (self.network if self.spread is None else self._around(nn.Split)[0]).exact

    @property
    def parameter_count(self) -> int:
        """How many numbers training can change."""
        return sum(parameter.numel() for parameter in self.parameters())

    @follows_input
    def forward(self, x: Tensor) -> Tensor:
        """Encode images. Call it as `model(x)`.

        Args:
            x: Images of shape (..., channels, height, width).

        Returns:
            The model's estimate of the measurements y, or an autoencoder's code.
        """
        return torch.add(self.y_mean, self.network(x - self.x_mean), alpha=1 / self.plan.gain)

    def _spares_first_part(self, layer: nn.Reversible, beside: nn.Concatenate | nn.Split) -> bool:
        """Whether a layer changes only the part that is dropped beside it. Work on it can then be saved, one way."""
        coupled = isinstance(layer, nn.AffineCoupling) and (layer.split, layer.swap) == (beside.sizes[0], False)
        return coupled and self.config.layer_count > 1  # A lone coupling would be left with no gradient at all.

    def _decoder(self) -> nn.Sequential:
        """The layers that the way back to x needs."""
        spared = [
            layer
            for before, layer in pairwise(self.network)
            if isinstance(before, nn.Concatenate) and self._spares_first_part(layer, before)
        ]
        return nn.Sequential(*(each for each in self.network if each not in spared)) if spared else self.network

    def _halves(self, x: Tensor, through_lost: bool = True) -> tuple[Tensor, Tensor, Tensor]:
        """Return y, then y as the last layer gave it, then the values that y lacks, which may need no gradient."""
        body, split, tail = self._around(nn.Split)
        *earlier, last = body
        before = nn.Sequential(*earlier)(x.to(self.y_mean) - self.x_mean)
        if not through_lost and self._spares_first_part(last, split):
            kept, lost = split(before), split.parts(last(before.detach()))[1]
        else:
            kept, lost = split.parts(last(before))
        return torch.add(self.y_mean, tail(kept), alpha=1 / self.plan.gain), kept, lost

    def encode(self, x: TensorLike) -> tuple[Tensor, Tensor | None]:
        """Encode images to y and to the latent z that holds what y lost.

        Args:
            x: Images of shape (..., channels, height, width).

        Returns:
            y and z, which is None unless `config.latent` is set. After training, z is about standard normal.
        """
        if self.spread is None:
            return self(x), None
        y, kept, lost = self._halves(given := as_tensor(x))
        return y.to(given), (lost / self.spread(kept)).to(given)

    def encode_for_training(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Encode images with a model that has a latent z, and score how well the size of z was predicted.

        Args:
            x: A batch of images.

        Returns:
            y, and the term to add to the loss so that z becomes standard normal. It trains only `spread`.
        """
        assert self.spread is not None
        y, kept, lost = self._halves(x, through_lost=False)
        return y, self.spread.misfit(kept, lost)

    def inverse(self, y: TensorLike, z: TensorLike | None = None) -> Tensor:
        """Decode measurements, or an autoencoder's code, to images.

        Args:
            y: What `model(x)` gives, or real measurements of that shape.
            z: For a model with a latent z, the z that `encode` gives. It is 0 unless given.

        Returns:
            The estimate of x.

        Raises:
            ValueError: If z is given to a model that has none, or has the wrong shape.
        """
        given = as_tensor(y)
        centred = (given.to(self.y_mean) - self.y_mean) * self.plan.gain
        if z is None:
            return (self._decoder().inverse(centred) + self.x_mean).to(given)
        if self.spread is None:
            raise ValueError("This model has no latent z: call inverse(y).")
        body, split, tail = self._around(nn.Split)
        deviation, latent = self.spread(kept := tail.inverse(centred)), as_tensor(z).to(kept)
        if latent.shape != deviation.shape:
            raise ValueError(f"For this y, z must have shape {tuple(deviation.shape)}, not {tuple(latent.shape)}.")
        return (body.inverse(split.join(kept, deviation * latent)) + self.x_mean).to(given)

    def sample(self, y: TensorLike, temperature: float = 1.0, generator: torch.Generator | int | None = None) -> Tensor:
        """Draw one of the images that could have given y: `inverse(y, z)` for z from N(0, temperature² I).

        Args:
            y: Measurements.
            temperature: The standard deviation of z. At 0 the result is `inverse(y)`.
            generator: A seed or a generator, for a draw that can be repeated.

        Returns:
            One image for each measurement.

        Raises:
            ValueError: If the model has no latent z.
        """
        if self.spread is None:
            raise ValueError("This model has no latent z, so each y has one decoding: call inverse(y).")
        if not 0 <= temperature < math.inf:
            raise ValueError(f"temperature must be at least 0, not {temperature}.")
        with torch.no_grad():
            shape = self.spread(self._around(nn.Split)[2].inverse(as_tensor(y).to(self.y_mean))).shape
        return self.inverse(y, temperature * torch.randn(shape, generator=as_generator(generator)))

    def moments(self, x: TensorLike) -> tuple[Tensor, Tensor]:
        """Give the normal distribution from which a variational model draws its code.

        Args:
            x: Images.

        Returns:
            The code's mean, and the logarithm of its variance.

        Raises:
            ValueError: Unless `config.stochastic` is set.
        """
        if not self.config.stochastic:
            raise ValueError("This model is not variational, so its code has no variance.")
        body, last, tail = self._around(nn.Stochastic)
        mean, log_variance = last.moments(body(as_tensor(x).to(self.y_mean) - self.x_mean))
        return tail(mean), tail(log_variance)

    def halves_of_draw(self, code: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Give what the loss needs from a layout whose head gives y and whose style gives z.

        Args:
            code: The output of both branches, as `draw` gives it.
            y: The true measurements.

        Returns:
            The code's estimate of y, and the image that the true y and the code's z decode to.
        """
        place = next(index for index, layer in enumerate(self.network) if isinstance(layer, Heads)) + 1
        body, tail = nn.Sequential(*list(self.network)[:place]), nn.Sequential(*list(self.network)[place:])
        given, size = tail.inverse(y - self.y_mean), self.plan.exit[-1]
        return tail(code) + self.y_mean, body.inverse(
            torch.cat([given[..., :size], code[..., size:]], -1)
        ) + self.x_mean

    def draw(self, x: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Encode images with the random noise that a variational model is trained with.

        Args:
            x: A batch of images.
            generator: The source of the noise.

        Returns:
            The output of the variational layer, or of a layout's branches, and for each value that was drawn its
            Kullback-Leibler divergence from a standard normal.
        """
        body, last, _ = self._around(Heads) if self.has_heads else self._around(nn.Stochastic)
        return last.sample(body(x - self.x_mean), generator)

    @property
    def has_heads(self) -> bool:
        """Whether it has a layout that ends in branches: a `head`, and perhaps a `style`."""
        return self.config.layout is not None and bool(self.config.layout.head)

    def log_det(self, x: TensorLike) -> Tensor:
        """Give ln |det J| for the Jacobian J of `encode`: how much the model expands volume round each image.

        It needs as many outputs as inputs. A latent model has that under down-sampling, but not under a blur.

        Args:
            x: A batch of images.

        Returns:
            One number for each image.

        Raises:
            ValueError: If the model changes the number of values.
        """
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
        """Copy the model as it is now.

        Returns:
            A copy on the CPU, which takes no gradients and does not follow further training.
        """
        clone = copy.deepcopy(self).cpu().requires_grad_(False)
        clone.zero_grad()
        return clone

    def set_terms(self, terms: int) -> None:
        """Change how every resolvent and residual block is inverted from now on, without training again.

        Args:
            terms: The number K of terms of the Neumann series, or 0 to invert exactly.
        """
        self.config = self.config.replace(terms=terms)
        if self.run is not None:
            self.run = self.run.replace(model=self.config)
        for weight in self.modules():
            if isinstance(weight, nn.ResolventWeight | nn.Residual):
                weight.terms = terms or None
