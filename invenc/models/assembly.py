"""The layers that a plan calls for."""

from collections.abc import Iterator
from itertools import pairwise

import torch

from invenc import nn
from invenc._tensors import Shape
from invenc.config import ModelConfig
from invenc.models.plan import Plan


def activation(config: ModelConfig) -> nn.Reversible | None:
    match config.activation:
        case "bicelu":
            return nn.BiCELU(config.k, config.beta, config.learnable)
        case "bielu":
            return nn.BiELU(config.k, config.learnable)
        case "birelu":
            return nn.BiReLU(config.k, config.learnable)
    return None


def _weight(
    config: ModelConfig, family: str, in_size: int, out_size: int, generator: torch.Generator | None
) -> nn.Weight:
    kernel_size = config.kernel_size if config.layer == "conv" else None
    if family == "orthogonal":
        return nn.OrthogonalWeight(in_size, out_size, config.retraction, config.start, generator)
    if family == "resolvent":
        return nn.ResolventWeight(in_size, kernel_size, config.lam, config.terms or None, config.start, generator)
    free = nn.TiedWeight if family == "tied" else nn.UntiedWeight
    return free(in_size, out_size, kernel_size, config.start, generator)


def _linear(plan: Plan, family: str, before: Shape, after: Shape, generator: torch.Generator | None) -> nn.Linear:
    config = plan.config
    weight = _weight(config, family, plan.features(before), plan.features(after), generator)
    if config.layer == "conv":
        return nn.Conv2d(weight, stride=before[1] // after[1])
    if config.layer == "patch":
        return nn.Patch(_weight(config, family, before[0], after[0], generator), weight)
    return nn.Dense(weight)


def layers(plan: Plan, generator: torch.Generator | None) -> Iterator[nn.Reversible]:
    """Weight, bias, activation, …, an optional diagonal, and a last weight and bias."""
    config = plan.config
    spread = 0.1 if config.start == "uniform" else 0.0

    def own(layer: nn.Reversible) -> nn.Reversible:
        return nn.Untied(layer) if config.family == "untied" and list(layer.parameters()) else layer

    if config.layer == "dense":
        yield nn.Reshape(plan.x_shape, plan.shapes[0])
    elif config.layer == "patch":
        yield nn.PatchSplit(plan.x_shape, config.patch_size)
    for index, (before, after) in enumerate(pairwise(plan.shapes)):
        last = index == config.depth - 1
        if last and config.diagonal == "full":
            yield own(nn.Diagonal(before, spread, generator))
        elif last and config.diagonal == "separable":
            yield own(nn.SeparableDiagonal(before[-2], before[-1], spread, generator))
        yield _linear(plan, plan.families[index], before, after, generator)
        if config.bias:
            # Tied channels that all sit at the same slope make the decoder mirror the encoder: a saddle.
            scatter = config.start == "identity" and config.layer == "conv" and index == 0 and after[0] > before[0]
            shape = (after[0], 1, 1) if config.layer == "conv" else after
            yield own(nn.Bias(shape, 0.5 if scatter else spread, generator))
        if not last and (bend := activation(config)) is not None:
            yield own(bend)
    if plan.y_shape is not None and config.layer == "dense":
        yield nn.Reshape(plan.shapes[-1], plan.y_shape)
    elif plan.y_shape is not None and config.layer == "patch":
        yield nn.PatchMerge(plan.y_shape, config.patch_size // plan.factor)
