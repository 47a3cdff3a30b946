"""A small U-Net that denoises."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from invenc._turns import give_way
from invenc.nn.denoisers.base import Denoiser, mirrored
from invenc.nn.numerics.convolution import conv2d
from invenc.nn.weights.initialisation import initial

BLOCKS = 2
CELL = 8
"""The side of the square of pixels that one place of the coarsest level stands for."""


class _Convolution(nn.Module):
    def __init__(self, shape: tuple[int, int, int, int], gain: float, generator: torch.Generator | None) -> None:
        super().__init__()
        self.weight = nn.Parameter(gain * initial(shape, "uniform", generator))
        self.bias = nn.Parameter(torch.zeros(shape[0]))

    def forward(self, x: Tensor) -> Tensor:
        halves = self.weight.shape[-1] == 2
        return conv2d(x, self.weight, self.bias, 1 + halves, self.weight.shape[-1] // 3)


class _Blocks(nn.Module):
    """Residual blocks: each adds two convolutions, with a rectifier between them, to its input."""

    def __init__(self, width: int, generator: torch.Generator | None) -> None:
        super().__init__()
        shape = width, width, 3, 3
        self.first, self.second = (
            nn.ModuleList(_Convolution(shape, gain, generator) for _ in range(BLOCKS)) for gain in (1.5, 0.3)
        )

    def forward(self, x: Tensor) -> Tensor:
        for first, second in zip(self.first, self.second, strict=True):
            give_way()
            x = second(first(x).relu_()).add_(x)
        return x


class UNet(Denoiser):
    """A deep denoiser that looks at an image on three ever coarser grids, and then works its way back to the finest.

    Its first filters have mean 0, and it is given y / σ, so one network serves every level of noise and of light.

    Args:
        width: The channels on the finest grid, whose cells are 2×2 pixels. The others have 4/3 and 2 times as many.
        bfloat16: Compute in that half-size type while training. It is about twice as quick on a processor that has it.
        generator: The source of the random start. By default, torch's global one.
    """

    reach, _piece = 12 * CELL, 80 * CELL

    def __init__(self, width: int = 48, bfloat16: bool = False, generator: torch.Generator | None = None) -> None:
        super().__init__()
        self.trains_in_bfloat16, widths = bfloat16, (width, 4 * width // 3, 2 * width)
        self.entry, self.exit = (
            _Convolution((width, 1, 6, 6), 1, generator),
            _Convolution((4, width, 3, 3), 0.1, generator),
        )
        self.falling = nn.ModuleList(_Blocks(each, generator) for each in widths[:-1])
        self.rising = nn.ModuleList(_Blocks(each, generator) for each in widths[:-1])
        self.coarsest = _Blocks(widths[-1], generator)
        self.down = nn.ModuleList(_Convolution((b, a, 2, 2), 1.5, generator) for a, b in pairwise(widths))
        self.up = nn.ModuleList(_Convolution((4 * a, b, 1, 1), 0.5, generator) for a, b in pairwise(widths))

    def _noise_in(self, images: Tensor) -> Tensor:
        height, width = images.shape[-2:]
        padded, filters = mirrored(images, 2, (2 + -height % CELL, 2 + -width % CELL)), self.entry.weight
        x = conv2d(padded, filters - filters.mean((-2, -1), keepdim=True), self.entry.bias, stride=2)
        halved, skipped = self.trains_in_bfloat16 and filters.requires_grad and torch.is_grad_enabled(), []
        with torch.autocast("cuda" if x.is_cuda else "cpu", torch.bfloat16, halved):
            x = x.to(torch.bfloat16 if halved else x.dtype).contiguous(memory_format=torch.channels_last)
            for blocks, down in zip(self.falling, self.down, strict=True):
                skipped.append(blocks(x))
                x = down(skipped[-1])
            x = self.coarsest(x)
            for blocks, up in reversed(list(zip(self.rising, self.up, strict=True))):
                x = blocks(functional.pixel_shuffle(up(x), 2) + skipped.pop())
            x = self.exit(x)
        return functional.pixel_shuffle(x.to(images), 2)[..., :height, :width]
