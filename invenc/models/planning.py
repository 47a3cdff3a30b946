"""From a config and the data's shapes to the list of layers: the first half of building a model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from invenc._tensors import Shape
from invenc.config import Layout, ModelConfig
from invenc.config.parts.families import FAMILIES
from invenc.models.plan import LayerPlan, Plan, features, suggested_width
from invenc.nn.weights.initialisation import Init


def _checked_factor(config: ModelConfig, x_shape: Shape, out_shape: Shape) -> int:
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


def _resized(shape: Shape, size: int) -> Shape:
    return (size, *shape[1:]) if len(shape) == 3 else (*shape[:-1], size)


@dataclass
class _Planner:
    config: ModelConfig
    x_shape: Shape
    y_shape: Shape | None
    classes: int

    def __post_init__(self) -> None:
        self.factor = _checked_factor(self.config, self.x_shape, self.y_shape or self.x_shape)

    def seen(self, image: Shape, shrunk: int = 1) -> Shape:
        """The shape in which the layers see an image whose sides are `shrunk` times smaller than x's."""
        if self.config.layer == "patch":
            cell = ((self.config.layout or self.config).patch_size // shrunk) ** 2
            return math.prod(image[1:]) // cell, image[0] * cell
        return image if self.config.layer == "conv" else (math.prod(image),)

    def chain(
        self, shapes: Sequence[Shape], end: Shape, stochastic: bool, trunk: bool = True, conditional: bool = False
    ) -> tuple[LayerPlan, ...]:
        """Describe the layers that lead through `shapes`. `end` is the shape in which the trunk ends."""
        config, traits, layout, layers = self.config, self.config.traits, self.config.layout, []
        for index, (source, after) in enumerate(pairwise(shapes)):
            last = index == len(shapes) - 2
            mixed_in = traits.middle if trunk and index and not last else traits.ends
            family = FAMILIES[mixed_in] if mixed_in else traits
            if last and self.classes and config.square and not layout:
                family = FAMILIES[traits.label_layer]
            if layout and config.layer in family.square and source != after:
                raise ValueError(
                    f"A layer of the family {family.name!r} is square, so it cannot map {source} to {after}."
                )
            init: Init = "identity" if config.start == "fitted" else config.start
            if init == "identity" and self.classes and after == end[:1] and not family.blocks:
                init = "orthogonal"  # Labels are not a resampling of the image, so their layer starts at random.
            kernel = None if len(after) < 3 else layout.kernels[index] if layout else config.kernel_size
            layers.append(LayerPlan(family, index, source, after, kernel, init, last, last and stochastic, conditional))
        return tuple(layers)

    def from_settings(self) -> Plan:
        """Lay the layers out from the depth, the width and the bottleneck."""
        config, x_shape, y_shape, factor = self.config, self.x_shape, self.y_shape, self.factor
        if config.diagonal == "separable" and config.layer == "dense":
            raise ValueError("A separable diagonal needs convolution or patch layers.")
        if config.latent and y_shape is None:
            raise ValueError("A latent z completes a y, so the model needs a y_shape.")
        out_shape = y_shape or x_shape
        squeeze = factor if config.square and x_shape[1:] == (factor * out_shape[1], factor * out_shape[2]) else 1
        entry = self.seen((x_shape[0] * squeeze**2, x_shape[1] // squeeze, x_shape[2] // squeeze), squeeze)
        leaving = self.seen(out_shape, factor)
        if y_shape is None and config.bottleneck and not config.square:
            leaving = _resized(leaving, config.bottleneck)
        # z takes the values that y lacks. If y lacks none, then it is noise that hides them, and z is as large as x.
        x_size, y_size = math.prod(entry) * features(leaving) // math.prod(leaving), features(leaving)
        whole = y_size if not config.latent else x_size if x_size > y_size else x_size + y_size
        width = config.width or suggested_width(config, x_shape)
        if config.square:
            widens = "width" in config.traits.uses and not config.has_blocks
            shapes = [_resized(entry, max(features(entry), whole, width * widens))] * (config.layer_count + 1)
        else:
            hidden = [width] * (config.depth - 1)
            if y_shape is not None and config.bottleneck and hidden:
                hidden[len(hidden) // 2] = config.bottleneck
            shapes = [entry, *(_resized(entry, size) for size in hidden), _resized(leaving, whole)]
        if self.classes:
            shapes[-1] = leaving = (self.classes + config.bottleneck,)
        layers, rest = self.chain(shapes, shapes[-1], config.stochastic), features(shapes[-1]) - features(leaving)
        return Plan(config, x_shape, y_shape, self.classes, factor, entry, leaving, rest, layers, squeeze=squeeze)

    def trunk_of(self, layout: Layout) -> list[Shape]:
        shapes, layer = [self.seen(self.x_shape)], self.config.layer
        if layer == "dense":
            return shapes + [(size,) for size in layout.sizes]
        if not (layout.patches if layer == "patch" else layout.kernels):
            raise ValueError("A layout needs `patches` for patch layers, and `kernels` for convolutions.")
        if layer == "patch":
            return [*shapes, *zip(layout.patches, layout.sizes, strict=True)]
        for size, stride in zip(layout.sizes, layout.strides or [1] * len(layout.sizes), strict=True):
            if any(side % stride for side in shapes[-1][1:]):
                raise ValueError(f"The layout's strides do not divide images of shape {self.x_shape}.")
            shapes.append((size, *(side // stride for side in shapes[-1][1:])))
        return shapes

    def from_layout(self, layout: Layout) -> Plan:
        """Take the layers as the layout lists them, and check that they fit the data."""
        config, classes, shapes = self.config, self.classes, self.trunk_of(layout)
        *rows, taken = (math.prod(shapes[-1]),) if classes else shapes[-1]
        if layout.style and taken != layout.head[-1] + layout.style[-1]:
            raise ValueError(
                f"The last sizes of the layout's head and style must add up to the trunk's {taken} values."
            )
        head, style = (
            [(*rows, size) for size in (sizes[-1] if layout.style else taken, *sizes)] if sizes else []
            for sizes in (layout.head, layout.style)
        )
        leaving, rest = (head or shapes)[-1], sum(layout.style[-1:])
        if classes:  # The style then stays in the code.
            leaving, rest = (*leaving[:-1], leaving[-1] + rest), 0
        wanted = (classes + config.bottleneck,) if classes else self.y_shape and self.seen(self.y_shape, self.factor)
        if wanted and leaving != wanted:
            raise ValueError(f"The layout ends in shape {leaving}, but this data and objective need {wanted}.")
        branches = (
            self.chain(shapes, shapes[-1], config.stochastic and not head),
            self.chain(head, shapes[-1], config.stochastic and classes > 0, trunk=False),
            self.chain(style, shapes[-1], config.stochastic, trunk=False, conditional=classes > 0),
        )
        if layout.padding == "zeros" and not config.traits.free:
            raise ValueError("Zero padding needs tied or untied weights.")
        return Plan(config, self.x_shape, self.y_shape, classes, self.factor, shapes[0], leaving, rest, *branches)


def make_plan(config: ModelConfig, x_shape: Shape, y_shape: Shape | None, classes: int = 0) -> Plan:
    """Describe every layer of a model, or raise `ValueError` if the config cannot map these shapes."""
    planner = _Planner(config, x_shape, y_shape, classes)
    return planner.from_layout(config.layout) if config.layout else planner.from_settings()
