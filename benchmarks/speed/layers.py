"""BiCELU and the convolutions of experiment 8.R, beside plain PyTorch."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.speed.timing import Rows, Setting, Step, against, race
from invenc import nn
from invenc.config import ProblemConfig
from invenc.problems import Problem
from invenc.training.losses import log_cosh

K, BETA = 2.0, 0.5
LAYERS = (1, 3, 3), (3, 6, 5), (6, 3, 5), (3, 1, 3)
Map = Callable[[Tensor], Tensor]


def plain_bicelu(x: Tensor) -> Tensor:
    knot = BETA * math.log(K)
    middle = torch.where(x > knot, K * (x - knot) + BETA * (K - 1), BETA * torch.expm1(x.clamp(-knot, knot) / BETA))
    return torch.where(x < -knot, (x + knot) / K + BETA * (1 / K - 1), middle)


def plain_inverse(y: Tensor) -> Tensor:
    knot, low, high = BETA * math.log(K), BETA * (1 / K - 1), BETA * (K - 1)
    middle = torch.where(y > high, (y - high) / K + knot, BETA * torch.log1p(y.clamp(low, high) / BETA))
    return torch.where(y < low, K * (y - low) - knot, middle)


def plain(network: nn.Sequential) -> tuple[Map, Map]:
    """The same network, on the same parameters."""
    arrays = list(network.parameters())
    layers = list(enumerate(zip(arrays[::2], arrays[1::2], strict=True)))

    def convolve(x: Tensor, kernel: Tensor, bias: Tensor | None = None) -> Tensor:
        return functional.conv2d(functional.pad(x, 4 * [kernel.shape[-1] // 2], "circular"), kernel, bias)

    def encode(x: Tensor) -> Tensor:
        for index, (kernel, bias) in layers:
            x = convolve(plain_bicelu(x) if index else x, kernel, bias.flatten())
        return x

    def decode(y: Tensor) -> Tensor:
        for index, (kernel, bias) in reversed(layers):
            y = convolve(y - bias, kernel.flip(2, 3).transpose(0, 1))
            y = plain_inverse(y) if index else y
        return y

    return encode, decode


def network_of_8r() -> nn.Sequential:
    generator, layers = torch.Generator().manual_seed(0), []
    for before, after, side in LAYERS:
        weight = nn.TiedWeight(before, after, side, "orthogonal", generator)
        layers += [nn.Conv2d(weight), nn.Bias((after, 1, 1)), nn.BiCELU(K, BETA)]
    return nn.Sequential(*layers[:-1])


def training_step(tuned: bool, x: Tensor, y: Tensor) -> Step:
    network = network_of_8r().to(x.device)
    torch.testing.assert_close(
        [network(x), network.inverse(y)], [plain(network)[0](x), plain(network)[1](y)], atol=1e-2, rtol=1e-2
    )
    encode, decode = (network, network.inverse) if tuned else plain(network)
    optimiser = torch.optim.Adam(network.parameters(), 5e-4, fused=True)

    def step() -> None:
        optimiser.zero_grad()
        with nn.cached():
            loss = log_cosh(encode(x) - y, 6).mean() + log_cosh(decode(y) - x, 6).mean()
        loss.backward()
        optimiser.step()

    return step


def rows(setting: Setting) -> Rows:
    generator = torch.Generator().manual_seed(0)
    values, gradient = torch.randn(2, 32, 6, 32, 32, generator=generator).to(setting.device)

    def both_ways(layer: Map) -> None:
        torch.autograd.grad(layer(values.requires_grad_()), values, gradient)

    steps = {"ours": partial(both_ways, nn.BiCELU()), "torch.nn.CELU": partial(both_ways, torch.nn.CELU(BETA))}
    yield against("BiCELU, forward and backward", race(steps), 1 / 1.5)
    x, y, _ = (part.to(setting.device) for part in Problem(ProblemConfig(noise=0)).batch(32, generator))
    steps = {"ours": training_step(True, x, y), "conv2d and torch.where": training_step(False, x, y)}
    yield against("Training step of 8.R", race(steps), 2.5)
