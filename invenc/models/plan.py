"""The sizes of an architecture, worked out before anything is allocated."""

import math
from dataclasses import dataclass
from itertools import pairwise

from invenc._tensors import Shape
from invenc.config import ModelConfig, limits


def suggested_width(config: ModelConfig, x_shape: Shape) -> int:
    """The hidden size used when none is given."""
    channels = x_shape[0]
    if config.has_blocks:
        return {"conv": 16, "patch": 64, "dense": 128}[config.layer]
    if config.layer == "conv":
        return 4 if config.family in ("hybrid", "orthogonal") else channels if config.square else 8
    if config.layer == "patch":
        return channels * config.patch_size**2 * (1 if config.square or config.family == "orthogonal" else 3)
    return math.prod(x_shape)


def suggested_rate(config: ModelConfig, x_shape: Shape, labels: bool = False) -> float:
    """The learning rate used when none is given, chosen on validation photographs."""
    if config.start == "fitted" and not labels:
        return 0.001
    if config.family == "flow" or (labels and config.layer != "dense"):
        return 0.004
    if config.layer == "conv":
        return 0.04
    large = config.layer == "dense" and max(math.prod(x_shape), config.width or 0) > 256
    return 0.001 if large else 0.02


@dataclass(frozen=True)
class Plan:
    """`shapes` are those of the signal before the first weight layer and after each one.

    The image enters as `entry`, which zeros fill up to the first of those. The last is split into `exit` and z.
    """

    config: ModelConfig
    x_shape: Shape
    y_shape: Shape | None
    shapes: tuple[Shape, ...]
    families: tuple[str, ...]
    factor: int
    entry: Shape
    exit: Shape
    squeeze: int = 1
    """The side of the cells that become channels first, so that square layers can down-sample."""
    classes: int = 0

    @property
    def gain(self) -> int:
        """What the encoder's output is divided by."""
        return self.factor

    def features(self, shape: Shape) -> int:
        return shape[0] if len(shape) == 3 else shape[-1]

    @property
    def hidden(self) -> int:
        return self.config.width or suggested_width(self.config, self.x_shape)

    def _layer_weights(self, family: str, before: Shape, after: Shape) -> int:
        if len(after) == 1:
            before = (math.prod(before),)
        size, taps = self.features(before), self.config.kernel_size**2 if len(before) == 3 else 1
        if family == "residual":
            return 2 * taps * size * self.hidden
        if family == "flow":
            first, *rest = map(math.prod, pairwise([size, *[self.hidden] * (self.config.inner_depth - 1), 2 * size]))
            return taps * first + min(taps, 9) * sum(rest)
        if family == "bounded" and len(before) == 3:
            return 2 * (size > 1) * taps * size**2 + 2 * size * before[1] * (before[2] // 2 + 1)
        count = taps * size * self.features(after) + (before[0] ** 2 if len(before) == 2 else 0)
        return 2 * count + sum(before) if family == "bounded" else 2 * count if family == "untied" else count

    @property
    def weight_count(self) -> int:
        """Entries in the reversible layers' matrices, kernels and diagonals."""
        count = sum(map(self._layer_weights, self.families, self.shapes, self.shapes[1:]))
        scaled = self.shapes[-2]
        diagonal = {"none": 0, "full": math.prod(scaled), "separable": sum(scaled[-2:])}[self.config.diagonal]
        return count + diagonal * (2 if self.config.family == "untied" else 1)

    def require_within(
        self, batch: int = 1, weights: int = limits.MODEL_WEIGHTS, values: int = limits.BATCH_VALUES
    ) -> None:
        config = self.config
        if self.weight_count > weights:
            raise ValueError(
                f"This model has {self.weight_count:,} weights, past the limit of {weights:,}. "
                "Lower the width or the depth."
            )
        passes = 1 + config.terms // 4 if config.has_resolvent else 1
        held = sum(map(math.prod, self.shapes))
        if config.has_blocks:
            inner = config.inner_depth - 1 if config.family == "flow" else 1 if config.terms else 4
            held += held // self.features(self.shapes[0]) * self.hidden * inner
        if (held := batch * passes * held) > values:
            raise ValueError(
                f"A batch through this model holds {held:,} values, past the limit of {values:,}. "
                f"Lower the batch size, the width{', the Neumann terms' if passes > 1 else ''} or the depth."
            )


def checked_factor(config: ModelConfig, x_shape: Shape, out_shape: Shape) -> int:
    for shape in (x_shape, out_shape):
        if len(shape) != 3 or min(shape) < 1:
            raise ValueError(f"An image shape is (channels, height, width), not {shape}.")
    _, height, width = x_shape
    factor, side = max(1, height // out_shape[1]), (config.layout or config).patch_size
    if config.layer != "dense" and (height, width) != (factor * out_shape[1], factor * out_shape[2]):
        raise ValueError(f"Only dense layers can map {x_shape} to {out_shape}: the sides are not in a whole ratio.")
    if config.layer == "patch" and (height % side or width % side or side % factor):
        also = f" and be a multiple of the down-sampling factor {factor}" if factor > 1 else ""
        raise ValueError(f"The patch side {side} must divide the {height}×{width} image{also}. Choose another.")
    return factor


def _families(config: ModelConfig, classes: int) -> tuple[str, ...]:
    families = [config.family] * config.depth
    if config.family == "hybrid":
        families = ["resolvent" if 0 < i < config.depth - 1 else "tied" for i in range(config.depth)]
    if classes and config.square:  # The layer that gives the labels has to narrow.
        families[-1] = "orthogonal" if config.family in ("orthogonal", "bounded") else "tied"
    return tuple(families)


def uniform_plan(config: ModelConfig, x_shape: Shape, y_shape: Shape | None, classes: int) -> Plan:
    out_shape, side = y_shape or x_shape, config.patch_size
    factor = checked_factor(config, x_shape, out_shape)
    squeeze = factor if config.square and x_shape[1:] == (factor * out_shape[1], factor * out_shape[2]) else 1
    if config.diagonal == "separable" and config.layer == "dense":
        raise ValueError("A separable diagonal needs convolution or patch layers.")
    if config.latent and y_shape is None:
        raise ValueError("A latent z completes a y, so the model needs a y_shape.")

    def internal(image: Shape, patch: int) -> Shape:
        if config.layer == "patch":
            return (math.prod(image[1:]) // patch**2, image[0] * patch**2)
        return image if config.layer == "conv" else (math.prod(image),)

    def sized(shape: Shape, size: int) -> Shape:
        return (size, *shape[1:]) if config.layer == "conv" else (*shape[:-1], size)

    axis = 0 if config.layer == "conv" else -1
    entry = internal((x_shape[0] * squeeze**2, x_shape[1] // squeeze, x_shape[2] // squeeze), side // squeeze)
    leaving = internal(out_shape, side // factor)
    if y_shape is None and config.bottleneck and not config.square:
        leaving = sized(leaving, config.bottleneck)
    # z takes the values that y lacks. If y lacks none, then it is noise that hides them, and z is as large as x.
    x_size, y_size = math.prod(entry) * leaving[axis] // math.prod(leaving), leaving[axis]
    whole = y_size if not config.latent else x_size if x_size > y_size else x_size + y_size
    width = config.width or suggested_width(config, x_shape)
    if config.square:
        spare = config.family in ("orthogonal", "bounded")
        shapes = [sized(entry, max(entry[axis], whole, width * spare))] * (config.depth + 1)
    else:
        hidden = [width] * (config.depth - 1)
        if y_shape is not None and config.bottleneck and hidden:
            hidden[len(hidden) // 2] = config.bottleneck
        shapes = [entry, *(sized(entry, size) for size in hidden), sized(leaving, whole)]
    if classes:
        shapes[-1] = leaving = (classes + config.bottleneck,)
    families = _families(config, classes)
    return Plan(config, x_shape, y_shape, tuple(shapes), families, factor, entry, leaving, squeeze, classes)
