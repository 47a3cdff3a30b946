"""A network as a chain of linear maps and activations, which is the form that `lipsdp` can bound."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import torch
from torch import Tensor
from torch.nn import functional

from invenc._tensors import Shape
from invenc._turns import give_way
from invenc.analysis import lipsdp
from invenc.nn import Dense, Sequential
from invenc.nn.base import Bounds, Reversible, Structure, Wrapper, multiply

MOST_ENTRIES = 2**22
"""In the matrices of one linear map, over all frequencies."""


def is_as_built(layer: Reversible) -> bool:
    """Whether what invenc knows of a layer's class still holds. A user's subclass or hook may do anything."""
    methods = (getattr(layer, name) for name in ("forward", "inverse", "lipschitz_bounds", "inverse_lipschitz_bounds"))
    hooked = layer._forward_hooks or layer._forward_pre_hooks
    return not hooked and all(getattr(method, "__module__", "").startswith("invenc.") for method in methods)


@dataclass(frozen=True, eq=False)
class Step:
    """One direction of one layer. `shape` is that of the layer's input on the way forward."""

    layer: Reversible
    shape: Shape | None
    inverse: bool

    def has(self, structure: Structure) -> bool:
        return structure in self.layer._structure and is_as_built(self.layer)

    @cached_property
    def bounds(self) -> Bounds:
        return (self.layer.inverse_lipschitz_bounds if self.inverse else self.layer.lipschitz_bounds)(self.shape)

    @cached_property
    def ends(self) -> tuple[Shape, Shape]:
        """The shapes that go in and come out."""
        assert self.shape is not None
        after = tuple(self.layer.output_shape(self.shape))
        return (after, self.shape) if self.inverse else (self.shape, after)


def _steps(layer: Reversible, shape: Shape | None, inverse: bool) -> Iterator[Step]:
    if isinstance(layer, Sequential) and is_as_built(layer):
        for part, size in list(layer.with_shapes(shape))[:: -1 if inverse else 1]:
            yield from _steps(part, size, inverse)
    elif isinstance(layer, Wrapper) and is_as_built(layer):
        yield from _steps(layer._inner(inverse), shape, inverse)
    else:
        yield Step(layer, shape, inverse)


def _vector_shape(network: Reversible) -> Shape | None:
    """Layers that all treat each vector along the last axis alike have the same bounds however many there are."""
    layers = [step.layer for step in _steps(network, None, False)]
    dense = [layer for layer in layers if isinstance(layer, Dense)]
    others = (layer for layer in layers if not isinstance(layer, Dense))
    alike = all(
        Structure.ELEMENTWISE in layer._structure and all(array.ndim < 2 for array in layer.parameters())
        for layer in others
    )
    return (dense[0].in_features,) if dense and alike and all(map(is_as_built, layers)) else None


def steps_of(network: Reversible, shape: Shape | None, inverse: bool) -> list[Step]:
    """The layers of a network in the order in which one direction meets them."""
    return list(_steps(network, shape or _vector_shape(network), inverse))


@dataclass(frozen=True)
class _Form:
    """How a chain's linear maps are written as matrices.

    Without a `grid`, each is one matrix. With one, each image is dealt into sub-images of that (height, width), which a
    convolution of any stride maps frequency by frequency.
    """

    grid: Shape | None

    def is_linear(self, step: Step) -> bool:
        return step.has(Structure.CONVOLUTIONAL if self.grid else Structure.AFFINE)

    def bends(self, step: Step) -> bool:
        """A bias has a single slope, and so is linear as far as differences go."""
        return not self.is_linear(step) and step.bounds[0] < step.bounds[1]

    def width(self, shape: Shape) -> int:
        return math.prod(shape) // math.prod(self.grid or ())

    @property
    def count(self) -> int:
        """The number of frequencies, less those that mirror others."""
        return self.grid[0] * (self.grid[1] // 2 + 1) if self.grid else 1

    def matrices(self, steps: Sequence[Step], shape: Shape) -> Tensor:
        """What linear steps do to inputs of `shape`, as (frequencies, out, in)."""
        values = torch.eye(width := self.width(shape), dtype=torch.float64)
        if self.grid:
            impulses = functional.pad(values[..., None, None], (0, self.grid[1] - 1, 0, self.grid[0] - 1))
            values = functional.pixel_shuffle(impulses, shape[-1] // self.grid[1])
        values = values.reshape(width, *shape)
        for step in steps:
            give_way()
            linear = self.is_linear(step)
            values = step.layer._linear_part(values, step.inverse) if linear else values * step.bounds[1]
        if not self.grid:
            return values.flatten(1).T[None]
        responses = functional.pixel_unshuffle(values, values.shape[-1] // self.grid[1])
        return torch.fft.rfft2(responses).flatten(2).permute(2, 1, 0).contiguous()


def _grid(steps: Sequence[Step]) -> Shape | None:
    """The size of the smallest image, if every signal is an image that is a whole multiple of it."""
    shapes = [shape for step in steps for shape in step.ends]
    if any(len(shape) != 3 for shape in shapes):
        return None
    height, width = min(shape[1:] for shape in shapes)
    fits = all(shape[1] % height == 0 and shape[1] * width == shape[2] * height for shape in shapes)
    return (height, width) if fits else None


def _suits(steps: Sequence[Step], form: _Form, effort: float) -> bool:
    if not all(form.is_linear(step) or step.has(Structure.ELEMENTWISE) for step in steps):
        return False
    widths = [form.width(steps[0].ends[0]), *(form.width(step.ends[1]) for step in steps if form.is_linear(step))]
    small = form.count * max(widths) ** 2 <= MOST_ENTRIES * max(effort, 1)
    bends = [step.ends[0] for step in steps if form.bends(step)]
    work = lipsdp.work([widths[0], *map(form.width, bends)], bool(form.grid))
    return small and form.count * work <= effort * lipsdp.FIRST_PASS


def _chain_bound(steps: Sequence[Step], form: _Form, effort: float) -> float:
    matrices, slopes, shape = list[Tensor](), list[Bounds](), steps[0].ends[0]
    for bends, group in groupby(steps, form.bends):
        part = list(group)
        if bends:
            matrices += [] if matrices else [form.matrices([], shape)]
            slopes.append(multiply(step.bounds for step in part))
        else:
            matrices.append(form.matrices(part, shape))
        shape = part[-1].ends[1]
    if len(matrices) == len(slopes):
        matrices.append(form.matrices([], shape))
    return lipsdp.bound(matrices, slopes, effort)


def _chains(steps: Sequence[Step], effort: float, split: bool = False) -> Iterator[tuple[list[Step], _Form | None]]:
    """Cut steps into unbroken chains, each with the most exact form that can be afforded, and what lies between."""
    wanted = Structure.CONVOLUTIONAL if split else Structure.AFFINE
    for known, group in groupby(steps, lambda step: step.has(wanted) or step.has(Structure.ELEMENTWISE)):
        run = list(group)
        linear = [step for step in run if step.has(Structure.AFFINE)]
        if not known or run[0].shape is None or len(linear) < 2:
            yield run, None
            continue
        by_frequency = _Form(_grid(run))
        forms = [by_frequency] if all(map(by_frequency.is_linear, linear)) else [_Form(None), by_frequency]
        form = next((each for each in forms if _suits(run, each, effort)), None)
        # Convolutions that end in a large dense layer, say, can still be bounded up to that layer.
        yield from [(run, form)] if form or split else _chains(run, effort, split=True)


def upper_bound(steps: Sequence[Step], effort: float) -> float:
    """An upper Lipschitz bound of float64 steps. It is ∞ if they hold no chain that can be bounded as a whole."""
    chains = list(_chains(steps, effort))
    if not any(form for _, form in chains):
        return math.inf
    return math.prod(
        _chain_bound(run, form, effort) if form else multiply(step.bounds for step in run)[1] for run, form in chains
    )
