"""The layers that a plan calls for."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import torch

from invenc import nn
from invenc._tensors import Shape
from invenc.config import ModelConfig
from invenc.config.parts.activations import ACTIVATIONS
from invenc.config.parts.families import FAMILIES
from invenc.config.registry import Part
from invenc.models.plan import Plan
from invenc.nn.activations.softmax import Form
from invenc.nn.weights.initialisation import Init


def _own(part: Part, config: ModelConfig, *arguments: object) -> nn.Reversible:
    layer = part.build(*arguments, config.settings_for(part))
    if not isinstance(layer, nn.Reversible):
        raise ValueError(f"{part.name!r} must give an invenc.nn.Reversible, not {type(layer).__name__}.")
    return layer


def activation(config: ModelConfig) -> nn.Reversible | None:
    match "identity" if config.has_blocks else config.activation:
        case "bicelu":
            return nn.BiCELU(config.k, config.beta, config.learnable)
        case "bielu":
            return nn.BiELU(config.k, config.learnable)
        case "birelu":
            return nn.BiReLU(config.k, config.learnable)
        case "spline":
            return nn.BiSpline(config.k)
        case "identity":
            return None
    return _own(ACTIVATIONS[config.activation], config, config.k)


def simplex(config: ModelConfig, classes: int) -> nn.Reversible:
    """The map from scores to log-probabilities."""
    if config.head == "softmax":
        return nn.Softmax(classes, log=True)
    form: Form = "exact" if config.head == "dirichlet" else "printed"
    return nn.DirichletSoftmax(classes, config.alpha, form, log=True, learnable=config.learn_alpha)


def _bound_of_a_layer(plan: Plan) -> float:
    """An equal share of what the activations and the gain for down-sampling leave of the network's bound."""
    config, bend = plan.config, activation(plan.config)
    slope = 1.0 if bend is None else max(bend.lipschitz_bounds()[1], bend.inverse_lipschitz_bounds()[1])
    spent = plan.factor * slope ** (config.depth - 1)
    if spent > config.bound:
        raise ValueError(
            f"The activations{' and the down-sampling' * (plan.factor > 1)} alone can stretch a distance by "
            f"{spent:.3g}, past the network's bound of {config.bound:g}. Lower k or the depth, or raise the bound."
        )
    return (config.bound / spent) ** (1 / plan.families.count("bounded"))


@dataclass
class Builder:
    plan: Plan
    generator: torch.Generator | None

    def __post_init__(self) -> None:
        self.config = config = self.plan.config
        self.init: Init = "identity" if config.start == "fitted" else config.start
        self.spread = 0.1 if self.init == "uniform" else 0.0

    def weight(self, family: str, sizes: tuple[int, int], before: Shape, side: int) -> nn.Weight:
        config, size, conv = self.config, sizes[0], len(before) == 3
        kernel = side if conv else None
        # Labels are not a resampling of the image, so their layer starts at random.
        labels = self.plan.classes and sizes[1] == self.plan.shapes[-1][0] and len(before) == 1
        start = "orthogonal" if labels and self.init == "identity" else self.init, self.generator
        if family == "orthogonal" and conv:
            return nn.OrthogonalKernel(size, side, config.retraction, *start)
        if family == "orthogonal":
            return nn.OrthogonalWeight(*sizes, config.retraction, *start)
        if family == "resolvent":
            return nn.ResolventWeight(size, kernel, config.lam, config.terms or None, *start)
        if family == "bounded" and conv:
            return nn.BoundedResponse(size, before[1:], _bound_of_a_layer(self.plan), side, *start)
        if family == "bounded":  # A patch layer has two factors.
            return nn.BoundedWeight(size, _bound_of_a_layer(self.plan) ** (1 / len(before)), "cayley", *start)
        return (nn.TiedWeight if family == "tied" else nn.UntiedWeight)(*sizes, kernel, *start)

    def layer(self, index: int, family: str, before: Shape, after: Shape) -> nn.Reversible:
        plan, config = self.plan, self.config
        size, kernel = plan.features(before), config.kernel_size if len(before) == 3 else None
        if not FAMILIES[family].built_in:
            layer = _own(FAMILIES[family], config, before, after, self.generator)
            if (given := tuple(layer.output_shape(before))) != after:
                raise ValueError(f"The layer {family!r} must map {before} to {after}, but its output_shape is {given}.")
            return layer
        if family == "residual":
            return nn.Residual(size, plan.hidden, kernel, config.lam, config.terms or None, self.init, self.generator)
        if family == "flow":  # The last coupling, which decodes first, finds z from y.
            split = plan.features(plan.exit) if size > plan.features(plan.exit) and not plan.classes else None
            swap, padding = (config.depth - index) % 2 == 0, "replicate" if plan.squeeze > 1 else "circular"
            options = kernel, split, swap, config.inner_depth, padding, self.generator
            return nn.AffineCoupling(size, plan.hidden, *options)  # type: ignore[arg-type]
        weight = self.weight(family, (size, plan.features(after)), before, config.kernel_size)
        return self.applied(family, weight, before, after)

    def applied(self, family: str, weight: nn.Weight, before: Shape, after: Shape) -> nn.Reversible:
        if len(before) == 3:
            return nn.Conv2d(weight, stride=before[1] // after[1])
        if len(before) == 2:
            return nn.Patch(self.weight(family, (before[0], after[0]), before, 0), weight)
        return nn.Dense(weight)

    def own_copy(self, layer: nn.Reversible) -> nn.Reversible:
        return nn.Untied(layer) if self.config.family == "untied" and list(layer.parameters()) else layer

    def bias(self, index: int, before: Shape, after: Shape) -> nn.Reversible:
        # Tied channels that all sit at the same slope make the decoder mirror the encoder: a saddle.
        scatter = self.init == "identity" and len(after) == 3 and index == 0 and after[0] > before[0]
        shape = (after[0], 1, 1) if len(after) == 3 else after
        return self.own_copy(nn.Bias(shape, 0.5 if scatter else self.spread, self.generator))

    def log_variance(self, before: Shape, after: Shape) -> nn.Reversible:
        """It starts small, so that the code is of use from the first step."""
        slope, level = self.layer(0, "tied", before, after), nn.Bias((after[0], 1, 1) if len(after) == 3 else after)
        with torch.no_grad():
            next(slope.parameters()).mul_(0.1)
            level.bias.fill_(-4)
        return nn.Sequential(slope, level)

    def stage(self, index: int, before: Shape, after: Shape) -> Iterator[nn.Reversible]:
        config, family, last = self.config, self.plan.families[index], index == self.config.depth - 1
        if last and config.diagonal == "full":
            yield self.own_copy(nn.Diagonal(before, self.spread, self.generator))
        elif last and config.diagonal == "separable":
            yield self.own_copy(nn.SeparableDiagonal(before[-2], before[-1], self.spread, self.generator))
        if len(after) < len(before):
            yield nn.Reshape(before, before := (math.prod(before),))
        parts = [self.layer(index, family, before, after)]
        if config.bias and family not in ("residual", "flow"):
            parts.append(self.bias(index, before, after))
        if last and config.stochastic:
            parts = [nn.Stochastic(nn.Sequential(*parts), self.log_variance(before, after))]
        yield from parts
        if not last and (bend := activation(config)) is not None:
            yield self.own_copy(bend)


def layers(plan: Plan, generator: torch.Generator | None) -> Iterator[nn.Reversible]:
    """Weight, bias, activation, …, an optional diagonal, and a last weight and bias."""
    config, builder, image = plan.config, Builder(plan, generator), plan.x_shape
    axis = -3 if config.layer == "conv" else -1
    if plan.squeeze > 1:
        yield (squeeze := nn.Squeeze(plan.squeeze))
        image = squeeze.output_shape(image)
    if config.layer == "dense":
        yield nn.Reshape(image, plan.entry)
    elif config.layer == "patch":
        yield nn.PatchSplit(image, config.patch_size // plan.squeeze)
    if spare := plan.features(plan.shapes[0]) - plan.features(plan.entry):
        yield nn.Concatenate(plan.features(plan.entry), spare, axis)
    for index, (before, after) in enumerate(pairwise(plan.shapes)):
        yield from builder.stage(index, before, after)
    if rest := plan.features(plan.shapes[-1]) - plan.features(plan.exit):
        yield nn.Split(plan.features(plan.exit), rest, axis)
    if plan.y_shape is not None and config.layer == "dense":
        yield nn.Reshape(plan.exit, plan.y_shape)
    elif plan.y_shape is not None and config.layer == "patch":
        yield nn.PatchMerge(plan.y_shape, config.patch_size // plan.factor)
