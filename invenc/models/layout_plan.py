"""The sizes of an architecture that is given layer by layer."""

import math
from dataclasses import dataclass
from itertools import pairwise

from invenc._tensors import Shape
from invenc.config import Layout, ModelConfig
from invenc.models.plan import Plan, checked_factor, uniform_plan


@dataclass(frozen=True)
class LayoutPlan(Plan):
    """`shapes` are the trunk's, and `head` and `style` those of the branches that follow it."""

    head: tuple[Shape, ...] = ()
    style: tuple[Shape, ...] = ()

    @property
    def layout(self) -> Layout:
        assert self.config.layout is not None
        return self.config.layout

    @property
    def gain(self) -> int:
        return 1

    @property
    def weight_count(self) -> int:
        pairs = [pair for shapes in (self.shapes, self.head, self.style) for pair in pairwise(shapes)]
        count = 0
        for index, (before, after) in enumerate(pairs):
            if len(before) == 3:
                count += before[0] * after[0] * self.layout.kernels[index] ** 2
            else:
                count += sum(a * b for a, b in zip(before, after, strict=True))
                count += math.prod(after) * (self.config.bias and len(after) == 2)
        count += math.prod(self.shapes[-2]) * (self.config.diagonal == "full")
        return count * (2 if self.config.family == "untied" else 1)


def _trunk(config: ModelConfig, layout: Layout, x_shape: Shape) -> list[Shape]:
    if config.layer == "dense":
        return [(size,) for size in (math.prod(x_shape), *layout.sizes)]
    if not (layout.patches if config.layer == "patch" else layout.kernels):
        raise ValueError("A layout needs `patches` for patch layers, and `kernels` for convolutions.")
    if config.layer == "patch":
        cell = layout.patch_size**2
        return [(math.prod(x_shape[1:]) // cell, x_shape[0] * cell), *zip(layout.patches, layout.sizes, strict=True)]
    shapes = [x_shape]
    for size, stride in zip(layout.sizes, layout.strides or [1] * len(layout.sizes), strict=True):
        if any(side % stride for side in shapes[-1][1:]):
            raise ValueError(f"The layout's strides do not divide images of shape {x_shape}.")
        shapes.append((size, *(side // stride for side in shapes[-1][1:])))
    return shapes


def _layout_plan(config: ModelConfig, layout: Layout, x_shape: Shape, y_shape: Shape | None, classes: int) -> Plan:
    factor, shapes = checked_factor(config, x_shape, y_shape or x_shape), _trunk(config, layout, x_shape)
    *rows, taken = (math.prod(shapes[-1]),) if classes else shapes[-1]
    if layout.style and taken != layout.head[-1] + layout.style[-1]:
        raise ValueError(f"The last sizes of the layout's head and style must add up to the trunk's {taken} values.")
    head, style = (
        tuple((*rows, size) for size in (sizes[-1] if layout.style else taken, *sizes)) if sizes else ()
        for sizes in (layout.head, layout.style)
    )
    leaving = wanted = head[-1] if head else shapes[-1]
    if classes:
        leaving, wanted = (*leaving[:-1], leaving[-1] + sum(layout.style[-1:])), (classes + config.bottleneck,)
    elif y_shape is not None:
        cell = (layout.patch_size // factor) ** 2
        patches = math.prod(y_shape[1:]) // max(cell, 1), y_shape[0] * cell
        wanted = {"dense": (math.prod(y_shape),), "patch": patches, "conv": y_shape}[config.layer]
    if leaving != wanted:
        raise ValueError(f"The layout ends in shape {leaving}, but this data and objective need {wanted}.")
    families = [config.family] * len(layout.sizes)
    if config.family == "hybrid":
        families = ["tied", *["resolvent"] * (len(families) - 2), "tied"]
    square = {"resolvent"} | ({"orthogonal"} if config.layer == "conv" else set())
    branches = [(config.family, *pair) for branch in (head, style) for pair in pairwise(branch)]
    for family, before, after in [*zip(families, shapes, shapes[1:], strict=False), *branches]:
        if family in square and before != after:
            raise ValueError(f"A layer of the family {family!r} is square, so it cannot map {before} to {after}.")
    if layout.padding == "zeros" and config.family not in ("tied", "untied"):
        raise ValueError("Zero padding needs tied or untied weights.")
    return LayoutPlan(
        config, x_shape, y_shape, tuple(shapes), tuple(families), factor, shapes[0], leaving, 1, classes, head, style
    )


def make_plan(config: ModelConfig, x_shape: Shape, y_shape: Shape | None, classes: int = 0) -> Plan:
    if config.layout is None:
        return uniform_plan(config, x_shape, y_shape, classes)
    return _layout_plan(config, config.layout, x_shape, y_shape, classes)
