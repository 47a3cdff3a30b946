"""Biases under which a deep network starts out linear.

An activation bends near 0 and is straight further out, with slope 1/k on the left and k on the right. A bias before it
can move the whole signal onto one side. The sides take turns, so that their slopes cancel.
"""

import math
from collections.abc import Mapping
from itertools import pairwise

import torch
from torch import Tensor

from invenc import nn
from invenc.nn.activations.bi_lipschitz import Activation

LEVEL = 2.0
"""How far from 0 the signal is put. Images on the 0-1 scale then stay clear of the usual bends."""
Levels = Mapping[nn.Bias, tuple[Activation, float]]


def straight_levels(network: nn.Sequential) -> Levels:
    """Each bias that an activation bends after, with that activation and the mean that its input should have."""
    pairs = [(a, b) for a, b in pairwise(network) if isinstance(a, nn.Bias) and isinstance(b, Activation) and b.k > 1]
    return {bias: (bend, LEVEL if place % 2 else -LEVEL) for place, (bias, bend) in enumerate(pairs)}


def slope_at(levels: Levels) -> float:
    """The product of the activations' slopes there."""
    return math.prod(float(bend(torch.tensor([at - 0.5, at + 0.5])).diff()) for bend, at in levels.values())


def set_biases(network: nn.Sequential, levels: Levels, x: Tensor, y: Tensor) -> None:
    """Put each signal at its level, and have the last bias bring the output's mean back to that of y."""
    if not levels:
        return
    last = [layer for layer in network if isinstance(layer, nn.Bias)][-1]
    for layer in network:
        if isinstance(layer, nn.Bias) and (layer in levels or layer is last):
            layer.bias.copy_(-x.mean((0, 2, 3))[:, None, None])
            if layer is last:
                layer.bias[: y.shape[1]] += y.mean((0, 2, 3))[:, None, None]
            else:
                layer.bias.add_(levels[layer][1])
        x = layer(x)
