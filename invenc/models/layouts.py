"""The layers that a layout calls for, with the starts that the thesis gave them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch

from invenc import nn
from invenc._tensors import Shape
from invenc.models.assembly import Builder, activation, simplex
from invenc.models.heads import Heads
from invenc.models.layout_plan import LayoutPlan
from invenc.nn.layers.non_invertible import PaddedConv2d, Rectifier
from invenc.nn.weights.initialisation import random_orthogonal

SPREAD = 0.1


@dataclass
class _LayoutBuilder(Builder):
    plan: LayoutPlan

    def linear(self, family: str, before: Shape, after: Shape, kernel: int) -> nn.Reversible:
        weight = self.weight(family, (self.plan.features(before), self.plan.features(after)), before, kernel)
        if self.plan.layout.padding == "zeros" and len(before) == 3:
            assert isinstance(weight, nn.TiedWeight | nn.UntiedWeight)
            return PaddedConv2d(weight, before[1] // after[1])
        return self.applied(family, weight, before, after)

    def offset(self, after: Shape, conditional: bool) -> Iterator[nn.Reversible]:
        if conditional:
            yield nn.ConditionalCoupling(after[0], self.plan.classes, self.generator)
        elif self.config.bias:
            bias = nn.Bias((after[0], 1, 1) if len(after) == 3 else after, SPREAD, self.generator)
            if len(after) == 2 and self.init == "orthogonal":
                bias.bias.data = random_orthogonal(after[0], after[1], self.generator)
            yield bias

    def diagonal(self, shape: Shape) -> nn.Reversible:
        if self.config.diagonal == "separable" and len(shape) > 1:
            return nn.SeparableDiagonal(shape[-2], shape[-1], SPREAD, self.generator)
        return nn.Diagonal(shape, SPREAD, self.generator)

    def stack(
        self, shapes: Sequence[Shape], families: Sequence[str], stochastic: bool, conditional: bool = False
    ) -> Iterator[nn.Reversible]:
        config, layout = self.config, self.plan.layout
        for index, (before, after) in enumerate(pairwise(shapes)):
            last, kernel = index == len(shapes) - 2, layout.kernels[index] if len(before) == 3 else 0
            if last and config.diagonal != "none":
                yield self.own_copy(self.diagonal(before))
            parts = [self.linear(families[index], before, after, kernel)]
            parts += map(self.own_copy, self.offset(after, conditional))
            if last and stochastic:
                variance = self.linear("tied", before, after, kernel), *self.offset(after, conditional)
                parts = [nn.Stochastic(nn.Sequential(*parts), nn.Sequential(*variance))]
            yield from parts
            bend = Rectifier(layout.rectifier, config.beta) if layout.rectifier else activation(config)
            if not last and bend is not None:
                yield self.own_copy(bend)

    def heads(self) -> Heads:
        plan, config, labelled = self.plan, self.config, bool(self.plan.classes)
        families = ["tied" if config.family == "hybrid" else config.family] * max(len(plan.head), len(plan.style))
        head = nn.Sequential(*self.stack(plan.head, families, config.stochastic and labelled))
        if not plan.style:
            return Heads(head, None, plan.head[0][-1], None)
        style = nn.Sequential(*self.stack(plan.style, families, config.stochastic, labelled))
        return Heads(head, style, plan.head[0][-1], simplex(config, plan.classes) if labelled else None)


def layers(plan: LayoutPlan, generator: torch.Generator | None) -> Iterator[nn.Reversible]:
    config, builder, end, channels = plan.config, _LayoutBuilder(plan, generator), plan.shapes[-1], plan.x_shape[0]
    if config.layer == "dense":
        yield nn.Reshape(plan.x_shape, plan.entry)
    elif config.layer == "patch":
        yield nn.PatchSplit(plan.x_shape, plan.layout.patch_size)
    yield from builder.stack(plan.shapes, plan.families, config.stochastic and not plan.head)
    if plan.head and plan.classes and len(end) > 1:
        side = math.isqrt(end[-1] // channels)
        whole = math.prod(end) == math.prod(plan.x_shape) and channels * side**2 == end[-1]
        if len(end) == 2 and whole and not any(length % side for length in plan.x_shape[1:]):
            yield nn.PatchMerge(end := plan.x_shape, side)
        yield nn.Reshape(end, (math.prod(end),))
    if plan.head:
        yield builder.heads()
    if plan.style and not plan.classes:
        yield nn.Split(plan.exit[-1], plan.style[-1][-1])
    if plan.y_shape is not None and config.layer == "dense":
        yield nn.Reshape(plan.exit, plan.y_shape)
    elif plan.y_shape is not None and config.layer == "patch":
        yield nn.PatchMerge(plan.y_shape, plan.layout.patch_size // plan.factor)
