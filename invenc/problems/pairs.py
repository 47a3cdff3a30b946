"""Simulated measurements."""

from typing import NamedTuple

import torch
from torch import Tensor

from invenc import operators
from invenc._tensors import Constant, Shape
from invenc.config import ProblemConfig
from invenc.data import ImageSet, load_set
from invenc.data.sets import spread
from invenc.operators import Operator

HELD_OUT_NOISE_SEED = 2021


class Pairs(NamedTuple):
    x: Tensor
    y: Tensor
    clean: Tensor
    """y before the noise."""


def measure(config: ProblemConfig, op: Operator, x: Tensor, generator: torch.Generator | int) -> Pairs:
    """Apply the operator and the config's noise."""
    clean = op(x)
    if config.noise_kind == "poisson" and config.noise > 1e-7:
        return Pairs(x, operators.poisson_noise(clean, config.noise**-2, generator), clean)
    return Pairs(x, operators.gaussian_noise(clean, config.noise, generator), clean)


class Problem:
    """The pairs that a config describes. Pass `images` to use them in place of the config's data."""

    def __init__(self, config: ProblemConfig, images: ImageSet | None = None) -> None:
        self.config = config
        images = images or load_set(config.data, config.patch)
        channels, height, width = images.shape
        if config.operator.kind == "downsample":  # Whole cells only, so that a strided layer fits.
            height, width = (side - side % config.operator.factor for side in (height, width))
            images = ImageSet(images.train[..., :height, :width], images.test[..., :height, :width])
        self.images = images
        self.operator = operators.from_config(config.operator, (height, width))
        self.x_shape: Shape = images.shape
        self.y_shape: Shape = (channels, *self.operator.range_shape)
        self._train = Constant(images.train)

    def sample(self, size: int, generator: torch.Generator, like: Tensor | None = None) -> Tensor:
        """Random training images, on the device and in the dtype of `like`."""
        images = self._train.value if like is None else self._train.like(like)
        return images.index_select(0, torch.randint(len(images), (size,), generator=generator).to(images.device))

    def batch(self, size: int, generator: torch.Generator, like: Tensor | None = None) -> Pairs:
        """A `sample` and its measurements, with fresh noise."""
        return measure(self.config, self.operator, self.sample(size, generator, like), generator)

    def held_out(self, count: int | None = None) -> Pairs:
        """The held-out images, or a fixed sample of `count`, with the same noise every time."""
        return measure(self.config, self.operator, spread(self.images.test, count), HELD_OUT_NOISE_SEED)
