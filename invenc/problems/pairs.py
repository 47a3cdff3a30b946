"""Images with their measurements, simulated or given."""

import copy
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from invenc import operators
from invenc._tape import fresh
from invenc._tensors import Constant, Shape, sent
from invenc.config import ModelConfig, ProblemConfig
from invenc.data import ImageSet, Labels, load_set
from invenc.data.stacks import spread
from invenc.operators import Blur, Operator
from invenc.operators.base import enlarged, has_own_back_projection
from invenc.operators.build import kernel_of
from invenc.operators.noise import with_noise

HELD_OUT_NOISE_SEED = 2021


class Pairs(NamedTuple):
    """Images with their measurements. Each is (N, C, H, W).

    Attributes:
        x: The clean images.
        y: Their noisy measurements.
        clean: y before the noise; or y itself, if it was measured and not simulated.
    """

    x: Tensor
    y: Tensor
    clean: Tensor


def measure(config: ProblemConfig, op: Operator, x: Tensor, generator: torch.Generator | int) -> Pairs:
    """Simulate measurements: apply an operator, and add noise.

    Args:
        config: Gives the kind and the level of the noise.
        op: The operator.
        x: The clean images.
        generator: A `torch.Generator`, or a seed.

    Returns:
        The `Pairs`.
    """
    clean = op(x)
    return Pairs(x, with_noise(clean, config.noise_kind, config.noise, generator), clean)


def scene_side(config: ProblemConfig) -> int:
    """The side to cut images to. Real edges need a margin round the patch."""
    return config.patch + (max(kernel_of(config.operator).shape) - 1 if config.real_edges else 0)


def needs_back_projection(op: Operator | None, model: ModelConfig) -> bool:
    """Convolutions and patches need a picture. Dense layers can read any y, and do unless the operator knows better."""
    return op is not None and not op.y_is_image and (model.layer != "dense" or has_own_back_projection(op))


class Problem:
    """The pairs of images and measurements that a config describes, split into training and held-out ones.

    Args:
        config: The data, the operator and the noise.
        images: Images to use in place of the config's data. If they come with measurements, nothing is simulated.

    Attributes:
        config: The config. If nothing is simulated, its operator is "unknown".
        images: The `ImageSet`.
        operator: The operator, or None if the measurements were given.
        x_shape: The (C, H, W) of one image.
        y_shape: That of one measurement.
        back_projected: Whether its pairs hold the back-projection in place of y. See `seen_by`.

    Example:
        >>> problem = Problem(ProblemConfig(data="digits", operator="downsample:2"))
        >>> problem.held_out(5).y.shape
        torch.Size([5, 1, 4, 4])
    """

    def __init__(self, config: ProblemConfig, images: ImageSet | None = None) -> None:
        images = images or load_set(config.data, scene_side(config), config.measured, config.grey)
        self.config, self.images = config, images
        self.operator: Operator | None = None
        self._camera: Blur | None = None
        self._scenes, self.back_projected = images, False
        if images.measured is not None:
            self.config = config.replace(operator="unknown", noise=0, edges="assumed")
            self.y_shape: Shape = images.measured.shape
            self._measured = Constant(images.measured.train)
        else:
            self._frame()
            self.operator = operators.from_config(config.operator, self.images.shape[1:])
            self.y_shape = (images.shape[0], *self.operator.range_shape)
        self.x_shape: Shape = self.images.shape
        self._train = Constant(self._scenes.train)
        self._labels = images.labels and Constant(images.labels.train)

    def _frame(self) -> None:
        config, (_, height, width) = self.config, self.images.shape

        def trimmed(height: int, width: int) -> ImageSet:
            whole = self.images
            return ImageSet(whole.train[..., :height, :width], whole.test[..., :height, :width], labels=whole.labels)

        if (cell := config.operator.cell) > 1:  # Whole cells only, so that a strided layer fits.
            self.images = self._scenes = trimmed(*(side - side % cell for side in (height, width)))
        elif config.real_edges:
            kernel = kernel_of(config.operator)
            scenes = self._scenes = trimmed(*(config.patch + taps - 1 for taps in kernel.shape))
            camera = self._camera = Blur(kernel, scenes.shape[1:], "valid")
            self.images = ImageSet(camera.observed(scenes.train), camera.observed(scenes.test), labels=scenes.labels)

    def _simulated(self, scenes: Tensor, generator: torch.Generator | int) -> Pairs:
        assert self.operator is not None
        pairs = measure(self.config, self._camera or self.operator, scenes, generator)
        return Pairs(self._seen(scenes), *map(self._as_input, pairs[1:]))

    def _as_input(self, y: Tensor) -> Tensor:
        return self.operator.back_project(y) if self.operator and self.back_projected else y

    def seen_by(self, model: ModelConfig) -> "Problem":
        """Return the problem as a model meets it.

        Args:
            model: The model's architecture.

        Returns:
            The problem itself, if the model can read its y. If y is no picture, a copy whose pairs hold
            `operator.back_project(y)` in place of y. Dense layers read y itself unless the operator has a
            back-projection of its own, as those of tomography and magnetic resonance do.
        """
        return self._with_back_projection(needs_back_projection(self.operator, model))

    def _with_back_projection(self, wanted: bool) -> "Problem":
        if wanted == self.back_projected or self.operator is None:
            return self
        other = copy.copy(self)
        other.back_projected = wanted
        other.y_shape = self.x_shape if wanted else (self.x_shape[0], *self.operator.range_shape)
        return other

    def as_measured(self, pairs: Pairs) -> tuple["Problem", Pairs]:
        """Undo `seen_by`, for a classical method, which needs y as it was measured.

        Args:
            pairs: Pairs from this problem's `held_out`.

        Returns:
            The problem, and the same held-out pairs, both without back-projection.
        """
        plain = self._with_back_projection(False)
        return plain, pairs if plain is self else plain.held_out(len(pairs.x))

    def input_image(self, y: Tensor) -> Tensor:
        """Return the naive image that a result is set against.

        Args:
            y: The y of this problem's pairs.

        Returns:
            Its back-projection; or, if the operator is unknown, y at the size of x.
        """
        if self.operator is None or self.back_projected:
            return enlarged(y, self.x_shape[1:])
        return self.operator.back_project(y)

    def _seen(self, scenes: Tensor) -> Tensor:
        return scenes if self._camera is None else self._camera.observed(scenes)

    def _draw(self, size: int | Tensor, generator: torch.Generator, like: Tensor | None) -> tuple[Tensor, Tensor]:
        scenes = self._train.value if like is None else self._train.like(like)
        if isinstance(size, Tensor):
            chosen = sent(size, scenes)
        else:
            chosen = fresh(partial(torch.randint, len(scenes), (size,), generator=generator), scenes)
        drawn = scenes.index_select(0, chosen)
        if self.config.flips and self.operator is not None:
            across, down, turned = fresh(lambda: torch.rand(3, generator=generator) < 0.5, scenes)
            drawn = torch.where(across, drawn.flip(-1), drawn)
            drawn = torch.where(down, drawn.flip(-2), drawn)
            drawn = torch.where(turned, drawn.mT, drawn).contiguous() if drawn.shape[-1] == drawn.shape[-2] else drawn
        return drawn, chosen

    def sample(self, size: int | Tensor, generator: torch.Generator, like: Tensor | None = None) -> Tensor:
        """Return some training images.

        Args:
            size: How many to draw at random, or the indices of those to take.
            generator: The source of the random draws.
            like: A tensor whose device and dtype the result takes.
        """
        return self._seen(self._draw(size, generator, like)[0])

    def batch(self, size: int | Tensor, generator: torch.Generator, like: Tensor | None = None) -> Pairs:
        """Return some training `Pairs`, with fresh noise if they are simulated.

        Args:
            size: How many to draw at random, or the indices of those to take.
            generator: The source of the random draws.
            like: A tensor whose device and dtype the result takes.
        """
        scenes, chosen = self._draw(size, generator, like)
        if self.operator is not None:
            return self._simulated(scenes, generator)
        y = self._measured.like(scenes).index_select(0, chosen)
        return Pairs(scenes, y, y)

    def held_out(self, count: int | None = None) -> Pairs:
        """Return the held-out `Pairs`, with the same noise every time.

        Args:
            count: How many to take, spread evenly. The default is all.
        """
        chosen = spread(len(self.images.test), count)
        if self.images.measured is None:
            return self._simulated(self._scenes.test[chosen], HELD_OUT_NOISE_SEED)
        y = self.images.measured.test[chosen]
        return Pairs(self.images.test[chosen], y, y)

    @property
    def labels(self) -> Labels:
        """The images' `Labels`. It raises `ValueError` if they have none."""
        if self.images.labels is None:
            raise ValueError("These images have no labels. Choose the digits, or a set with an array `labels`.")
        return self.images.labels

    def labelled(
        self, size: int | Tensor, generator: torch.Generator, like: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return some training images, and their labels.

        Args:
            size: How many to draw at random, or the indices of those to take.
            generator: The source of the random draws.
            like: A tensor whose device and dtype the result takes.
        """
        scenes, chosen = self._draw(size, generator, like)
        return self._seen(scenes), (self._labels or Constant(self.labels.train)).like(scenes).index_select(0, chosen)

    def held_out_labelled(self, count: int | None = None) -> tuple[Tensor, Tensor]:
        """Return the images of `held_out`, and their labels.

        Args:
            count: How many to take. The default is all.
        """
        chosen = spread(len(self.images.test), count)
        return self.images.test[chosen], self.labels.test[chosen]

    def mean_measurement(self) -> Tensor:
        """Return the mean of the training measurements, without noise."""
        if self.operator is None:
            return self._measured.value.mean(0)
        return self._as_input(self.operator(self.images.train.mean(0)))
