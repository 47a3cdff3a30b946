"""The sizes of an architecture, worked out before anything is allocated."""

import math
from dataclasses import dataclass
from itertools import pairwise

from invenc._tensors import Shape
from invenc.config import ModelConfig, limits


def suggested_width(config: ModelConfig, x_shape: Shape) -> int:
    """The hidden size used when none is given."""
    channels = x_shape[0]
    if config.layer == "conv":
        return channels if config.family == "resolvent" else 4 if config.family == "hybrid" else 8
    if config.layer == "patch":
        return channels * config.patch_size**2 * (1 if config.family in ("resolvent", "orthogonal") else 3)
    return math.prod(x_shape)


def suggested_rate(config: ModelConfig, x_shape: Shape) -> float:
    """The learning rate used when none is given, chosen on validation photographs."""
    if config.layer == "conv":
        return 0.04
    large = config.layer == "dense" and max(math.prod(x_shape), config.width or 0) > 256
    return 0.001 if large else 0.02


@dataclass(frozen=True)
class Plan:
    """`shapes` are those of the signal before the first weight layer and after each one."""

    config: ModelConfig
    x_shape: Shape
    y_shape: Shape | None
    shapes: tuple[Shape, ...]
    families: tuple[str, ...]
    factor: int

    def features(self, shape: Shape) -> int:
        return shape[0] if self.config.layer == "conv" else shape[-1]

    @property
    def weight_count(self) -> int:
        """Entries in all weight matrices, kernels and diagonals."""
        taps = self.config.kernel_size**2 if self.config.layer == "conv" else 1
        count = sum(taps * self.features(a) * self.features(b) for a, b in pairwise(self.shapes))
        if self.config.layer == "patch":
            count += self.config.depth * self.shapes[0][0] ** 2
        scaled = self.shapes[-2]
        count += {"none": 0, "full": math.prod(scaled), "separable": sum(scaled[-2:])}[self.config.diagonal]
        return count * (2 if self.config.family == "untied" else 1)

    def require_within(
        self, batch: int = 1, weights: int = limits.MODEL_WEIGHTS, values: int = limits.BATCH_VALUES
    ) -> None:
        if self.weight_count > weights:
            raise ValueError(
                f"This model has {self.weight_count:,} weights, past the limit of {weights:,}. "
                "Lower the width or the depth."
            )
        passes = 1 + self.config.terms // 4 if self.config.has_resolvent else 1
        held = batch * passes * sum(map(math.prod, self.shapes))
        if held > values:
            raise ValueError(
                f"A batch through this model holds {held:,} values, past the limit of {values:,}. "
                f"Lower the batch size, the width{', the Neumann terms' if passes > 1 else ''} or the depth."
            )


def make_plan(config: ModelConfig, x_shape: Shape, y_shape: Shape | None) -> Plan:
    for shape in (x_shape, y_shape or x_shape):
        if len(shape) != 3 or min(shape) < 1:
            raise ValueError(f"An image shape is (channels, height, width), not {shape}.")
    _, height, width = x_shape
    out_shape = y_shape or x_shape
    factor = max(1, height // out_shape[1])
    if config.layer != "dense" and (height, width) != (factor * out_shape[1], factor * out_shape[2]):
        raise ValueError(f"Only dense layers can map {x_shape} to {out_shape}: the sides are not in a whole ratio.")
    side = config.patch_size
    if config.layer == "patch" and (height % side or width % side or side % factor):
        also = f" and be a multiple of the down-sampling factor {factor}" if factor > 1 else ""
        raise ValueError(f"The patch side {side} must divide the {height}×{width} image{also}. Choose another.")

    def internal(image: Shape, patch: int, features: int | None = None) -> Shape:
        if config.layer == "conv":
            return (features or image[0], *image[1:])
        if config.layer == "patch":
            return (height * width // side**2, features or image[0] * patch**2)
        return (features or math.prod(image),)

    hidden = [config.width or suggested_width(config, x_shape)] * (config.depth - 1)
    if y_shape is not None and config.bottleneck and hidden:
        hidden[len(hidden) // 2] = config.bottleneck
    shapes = (
        internal(x_shape, side),
        *(internal(x_shape, side, size) for size in hidden),
        internal(out_shape, side // factor, config.bottleneck if y_shape is None else None),
    )
    families: tuple[str, ...] = (config.family,) * config.depth
    if config.family == "hybrid":
        families = tuple("resolvent" if 0 < i < config.depth - 1 else "tied" for i in range(config.depth))
    for family, (before, after) in zip(families, pairwise(shapes), strict=True):
        if family == "resolvent" and before != after:
            raise ValueError(f"A resolvent is square, so it cannot map {before} to {after}.")
    if config.family == "orthogonal" and config.layer == "conv":
        raise ValueError("Orthogonal weights come as dense or patch layers, not as convolutions.")
    if config.diagonal == "separable" and config.layer == "dense":
        raise ValueError("A separable diagonal needs convolution or patch layers.")
    return Plan(config, x_shape, y_shape, shapes, families, factor)
