"""From the list of layers to the network: the second half of building a model.

The order in which things are made here is the order of the random draws, so a seed's weights depend on it.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import torch

from invenc import nn
from invenc.config import ModelConfig
from invenc.config.parts.families import FAMILIES
from invenc.config.registry import Part
from invenc.models.heads import Heads
from invenc.models.plan import LayerPlan, Plan, features
from invenc.nn.activations.softmax import Form
from invenc.nn.layers.non_invertible import PaddedConv2d, Rectifier
from invenc.nn.weights.initialisation import random_orthogonal


def _built(part: Part, config: ModelConfig, *arguments: object) -> nn.Reversible:
    layer = part.build(*arguments, config.settings_for(part))
    if not isinstance(layer, nn.Reversible):
        raise ValueError(f"{part.name!r} must give an invenc.nn.Reversible, not {type(layer).__name__}.")
    return layer


def activation(config: ModelConfig) -> nn.Reversible | None:
    """Make a fresh copy of the nonlinearity between a model's layers, if it has one."""
    part = config.activation_traits
    return None if part.linear or config.has_blocks else _built(part, config, config)


def simplex(config: ModelConfig, classes: int) -> nn.Reversible:
    """Make the map from scores to log-probabilities."""
    if config.head == "softmax":
        return nn.Softmax(classes, log=True)
    form: Form = "exact" if config.head == "dirichlet" else "printed"
    return nn.DirichletSoftmax(classes, config.alpha, form, log=True, learnable=config.learn_alpha)


def bound_of_a_layer(plan: Plan) -> float:
    """Return an equal share of what the activations and the gain for down-sampling leave of the network's bound."""
    config, bend = plan.config, activation(plan.config)
    slope = 1.0 if bend is None else max(bend.lipschitz_bounds()[1], bend.inverse_lipschitz_bounds()[1])
    spent = plan.factor * slope ** (config.depth - 1)
    if spent > config.bound:
        raise ValueError(
            f"The activations{' and the down-sampling' * (plan.factor > 1)} alone can stretch a distance by "
            f"{spent:.3g}, past the network's bound of {config.bound:g}. Lower k or the depth, or raise the bound."
        )
    return (config.bound / spent) ** (1 / sum("bound" in layer.family.uses for layer in plan.layers))


def linear(
    make_weight: Callable[..., nn.Weight], plan: Plan, layer: LayerPlan, generator: torch.Generator | None, _: object
) -> nn.Reversible:
    """Make a layer that applies `make_weight(plan, layer, generator)` as a convolution, to patches or as a matrix."""
    weight, before, after = make_weight(plan, layer, generator), layer.before, layer.after
    if len(before) == 1:
        return nn.Dense(weight)
    if len(before) == 2:  # The second weight acts on the transpose: across the patches.
        return nn.Patch(make_weight(plan, replace(layer, source=before[::-1], after=after[::-1]), generator), weight)
    if plan.config.layout and plan.config.layout.padding == "zeros":
        assert isinstance(weight, nn.TiedWeight | nn.UntiedWeight)
        return PaddedConv2d(weight, before[1] // after[1])
    return nn.Conv2d(weight, stride=before[1] // after[1])


@dataclass
class _Builder:
    """Makes the modules. A layout's biases, diagonals and variances start as the thesis's did."""

    plan: Plan
    generator: torch.Generator | None

    def __post_init__(self) -> None:
        self.config, self.layout = self.plan.config, self.plan.config.layout
        self.spread = 0.1 if self.layout or self.config.start == "uniform" else 0.0

    def own_copy(self, module: nn.Reversible) -> nn.Reversible:
        return nn.Untied(module) if self.config.traits.own_decoder and list(module.parameters()) else module

    def weights(self, layer: LayerPlan) -> nn.Reversible:
        module = _built(layer.family, self.config, self.plan, layer, self.generator)
        if (given := tuple(module.output_shape(layer.before))) != layer.after:
            raise ValueError(
                f"The layer {layer.family.name!r} must map {layer.before} to {layer.after}, "
                f"but its output_shape is {given}."
            )
        return module

    def bias(self, layer: LayerPlan, spread: float) -> nn.Bias:
        return nn.Bias((layer.out_size, 1, 1) if layer.kernel_size else layer.after, spread, self.generator)

    def offset(self, layer: LayerPlan) -> Iterator[nn.Reversible]:
        if layer.conditional:
            yield nn.ConditionalCoupling(layer.out_size, self.plan.classes, self.generator)
        elif self.config.bias and not layer.family.blocks:
            # Tied channels that all sit at the same slope make the decoder mirror the encoder: a saddle.
            widens = layer.index == 0 and layer.kernel_size and layer.out_size > layer.in_size
            bias = self.bias(layer, 0.5 if widens and layer.init == "identity" and not self.layout else self.spread)
            if self.layout and len(layer.after) == 2 and layer.init == "orthogonal":
                bias.bias.data = random_orthogonal(layer.after[0], layer.after[1], self.generator)
            yield bias

    def log_variance(self, layer: LayerPlan) -> nn.Reversible:
        slope = self.weights(replace(layer, family=FAMILIES["tied"]))
        if self.layout:
            return nn.Sequential(slope, *self.offset(layer))
        level = self.bias(layer, 0.0)
        with torch.no_grad():  # It starts small, so that the code is of use from the first step.
            next(slope.parameters()).mul_(0.1)
            level.bias.fill_(-4)
        return nn.Sequential(slope, level)

    def branch(self, layers: Iterable[LayerPlan]) -> Iterator[nn.Reversible]:
        """Weight, bias, activation, and so on, then an optional diagonal and a last weight and bias."""
        config, rectifier = self.config, self.layout and self.layout.rectifier
        for layer in layers:
            if layer.last and config.diagonal == "separable" and len(layer.source) > 1:
                yield self.own_copy(
                    nn.SeparableDiagonal(layer.source[-2], layer.source[-1], self.spread, self.generator)
                )
            elif layer.last and config.diagonal != "none":
                yield self.own_copy(nn.Diagonal(layer.source, self.spread, self.generator))
            if layer.before != layer.source:
                yield nn.Reshape(layer.source, layer.before)
            parts = [self.weights(layer), *map(self.own_copy, self.offset(layer))]
            yield from [nn.Stochastic(nn.Sequential(*parts), self.log_variance(layer))] if layer.stochastic else parts
            if not layer.last:
                bend = Rectifier(rectifier, config.beta) if rectifier else activation(config)
                yield from [] if bend is None else [self.own_copy(bend)]

    def heads(self) -> Iterator[nn.Reversible]:
        plan, end, channels = self.plan, self.plan.layers[-1].after, self.plan.x_shape[0]
        if plan.classes and len(end) > 1:  # Patches that make up a whole image are put back in place, then flattened.
            side = math.isqrt(end[-1] // channels)
            whole = math.prod(end) == math.prod(plan.x_shape) and channels * side**2 == end[-1]
            if len(end) == 2 and whole and not any(length % side for length in plan.x_shape[1:]):
                yield nn.PatchMerge(end := plan.x_shape, side)
            yield nn.Reshape(end, (math.prod(end),))
        head = nn.Sequential(*self.branch(plan.head))
        style = nn.Sequential(*self.branch(plan.style)) if plan.style else None
        condition = simplex(self.config, plan.classes) if plan.style and plan.classes else None
        yield Heads(head, style, plan.head[0].source[-1], condition)


def layers(plan: Plan, generator: torch.Generator | None) -> Iterator[nn.Reversible]:
    """Make the modules of a plan's network, from x onwards."""
    config, builder, image = plan.config, _Builder(plan, generator), plan.x_shape
    axis, patch_size = -3 if config.layer == "conv" else -1, (config.layout or config).patch_size
    if plan.squeeze > 1:
        yield (squeeze := nn.Squeeze(plan.squeeze))
        image = squeeze.output_shape(image)
    if config.layer == "dense":
        yield nn.Reshape(image, plan.entry)
    elif config.layer == "patch":
        yield nn.PatchSplit(image, patch_size // plan.squeeze)
    if spare := features(plan.layers[0].source) - features(plan.entry):
        yield nn.Concatenate(features(plan.entry), spare, axis)
    yield from builder.branch(plan.layers)
    if plan.head:
        yield from builder.heads()
    if plan.rest:
        yield nn.Split(features(plan.exit), plan.rest, axis)
    if plan.y_shape is not None and config.layer == "dense":
        yield nn.Reshape(plan.exit, plan.y_shape)
    elif plan.y_shape is not None and config.layer == "patch":
        yield nn.PatchMerge(plan.y_shape, patch_size // plan.factor)
