"""A convolution as an operator on whole signals, with a circular boundary.

Under a stride s, the input is dealt into s sub-signals, on which the convolution has no stride. The Fourier transform
then turns it into one small matrix for each frequency and each group of channels. Their singular values, all taken
together, are the operator's.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional

from invenc._devices import CPU
from invenc._tensors import Shape
from invenc._turns import give_way
from invenc.analysis import gramian
from invenc.inspection.measures import Measures, draws_for, typical
from invenc.inspection.sources import Geometry

CHUNK = 2**21
"""The entries that are held at once."""
MOST_VALUES = 2**22
SHOWN_CHANNELS = 16


def _spans(shape: Shape, geometry: Geometry) -> list[int]:
    """How many outputs along each axis one input can reach, or one more than the furthest lag."""
    axes = zip(shape[2:], geometry.dilation, geometry.stride, strict=True)
    return [(taps - 1) * dilation // stride + 1 for taps, dilation, stride in axes]


def _outputs(geometry: Geometry) -> list[int]:
    assert geometry.size is not None
    return [side // stride for side, stride in zip(geometry.size, geometry.stride, strict=True)]


def _grid(shape: Shape, geometry: Geometry) -> list[int]:
    """The frequencies along each axis. Where the outputs' windows do not overlap, all give the same singular values."""
    return [count if span > 1 else 1 for count, span in zip(_outputs(geometry), _spans(shape, geometry), strict=True)]


def _block(shape: Shape, geometry: Geometry) -> tuple[int, int]:
    return shape[0] // geometry.groups, shape[1] * math.prod(geometry.stride)


def at_size(geometry: Geometry, size: Shape) -> Geometry:
    """With each side rounded up to a multiple of the stride, as wrapping round needs."""
    return replace(
        geometry, size=tuple(-(-side // step) * step for side, step in zip(size, geometry.stride, strict=True))
    )


def with_outputs(shape: Shape, geometry: Geometry, count: int) -> Geometry:
    """At the size that gives `count` outputs along each axis, or more if the kernel is longer."""
    sides = zip(_spans(shape, geometry), geometry.stride, strict=True)
    return at_size(geometry, tuple(max(count, span) * stride for span, stride in sides))


def work(shape: Shape, geometry: Geometry) -> float:
    """About the multiplications that the singular values take. It is ∞ if there are too many to hold."""
    few, many = sorted(_block(shape, geometry))
    if geometry.groups * few * math.prod(_outputs(geometry)) > MOST_VALUES:
        return math.inf
    taps = math.prod(shape[2:])
    return math.prod(_grid(shape, geometry)) / 2 * (geometry.groups * few * many * (few + taps) + 50 * taps)


def _gramians(kernel: Tensor, geometry: Geometry, device: torch.device) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Yield some frequencies in turns a sample, how many each stands for, and their Gramians (F, groups, n, n)."""

    def places(sides: Shape | list[int]) -> Tensor:
        return torch.cartesian_prod(*map(torch.arange, sides)).view(-1, len(sides))

    def numbered(indices: Tensor, sides: Shape | list[int]) -> Tensor:
        return indices @ torch.tensor([math.prod(sides[axis + 1 :]) for axis in range(len(sides))])

    grid, stride, block = _grid(kernel.shape, geometry), torch.tensor(geometry.stride), _block(kernel.shape, geometry)
    offsets = places(kernel.shape[2:]) * torch.tensor(geometry.dilation)
    phases = functional.one_hot(numbered(offsets % stride, geometry.stride), math.prod(geometry.stride))
    # A real kernel has the same singular values at opposite frequencies.
    own, opposite = numbered(indices := places(grid), grid), numbered(-indices % torch.tensor(grid), grid)
    turns, counts = (indices.double() / torch.tensor(grid))[own <= opposite], (1 + (own < opposite))[own <= opposite]
    taps, step = (
        kernel.to(device).double().flatten(2).flatten(0, 1),
        max(1, CHUNK // max(len(kernel) * block[1], phases.numel())),
    )
    for some, their_counts in zip(turns.split(step), counts.split(step), strict=True):
        give_way()
        waves = torch.exp(2j * math.pi * (some @ (offsets // stride).double().T))[..., None] * phases
        waves = waves.to(device)
        responses = torch.complex(taps @ waves.real, taps @ waves.imag).view(len(some), geometry.groups, *block)
        yield some, their_counts, gramian(responses)


def decomposed(kernel: Tensor, geometry: Geometry, device: torch.device = CPU) -> tuple[Tensor, Tensor]:
    """The eigenvalues of the operator's Gramian, and its kernels (rows, columns, *lags) for a few channels."""
    grid, parts, taps = _grid(kernel.shape, geometry), [], torch.zeros(())
    reach = [min(2 * span - 1, count) for span, count in zip(_spans(kernel.shape, geometry), grid, strict=True)]
    lags = torch.cartesian_prod(*(torch.arange(count) - count // 2 for count in reach)).view(-1, len(reach)).double()
    for turns, counts, grams in _gramians(kernel, geometry, device):
        parts.append(torch.linalg.eigvalsh(grams).cpu().repeat_interleave(counts, 0).flatten())
        shown = grams[:, : math.ceil(SHOWN_CHANNELS / grams.shape[-1]), :SHOWN_CHANNELS, :SHOWN_CHANNELS].cpu()
        taps = taps + (shown.movedim(0, -1) @ (counts[:, None] * torch.exp(-2j * math.pi * (turns @ lags.T)))).real
    whole = torch.einsum("gh,gijl->gihjl", torch.eye(len(taps)).to(taps), taps).flatten(2, 3).flatten(0, 1)
    repeats = math.prod(_outputs(geometry)) // math.prod(grid)
    return torch.cat(parts).repeat(repeats), whole.unflatten(-1, reach) / math.prod(grid)


@lru_cache(maxsize=32)
def random_operator(shape: Shape, geometry: Geometry, device: torch.device = CPU) -> Measures:
    """Of a kernel with independent normal entries."""
    generator = torch.Generator().manual_seed(0)
    kernels = (torch.randn(shape, generator=generator, dtype=torch.float64) for _ in range(draws_for(math.prod(shape))))
    return typical([decomposed(kernel, geometry, device)[0] for kernel in kernels])
