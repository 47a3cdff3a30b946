"""A weight that is yet to be read, and what can be told of a tensor from its name and shape alone."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from torch import Tensor

from invenc._tensors import Shape

Kind = Literal["matrix", "convolution", "diagonal", "head"]
LONGEST_KERNEL = 64
"""A tensor with a longer axis after its first two is taken for something other than a convolution's kernel."""
VECTOR = "It is a vector or a number, such as a bias or a scale, and so has no Gramian."
BIAS = "It is a bias or a mask: it is added to the signal, or picks from it."
INGREDIENT = "The weight is computed from it by code, such as a parametrisation. Inspect the module to see that weight."
ASSUMED = (
    "A bare kernel does not say how it is applied. It is taken as (outputs, inputs, taps) of a convolution with stride "
    "1, no dilation and one group, which is wrong for a strided or a depthwise one. A torch layer would tell its own."
)
ONE_SIZE = "A file does not say how large each layer's input is, so all are taken at the size that was given."
TURNED = "A matrix is taken as stored (inputs, outputs), as in GPT-2, because the lengths of the biases show that."
INGREDIENTS = {"_orig": ("_orig", "_mask", "_u", "_v"), "_g": ("_g", "_v")}
"""If a name has the first ending, those with the others are ingredients too: of pruning, or of a normalisation."""
PARAMETRISED = re.compile(r"(^|\.)(parametrizations\.|weight\.(turns\.\d\.)?(free|tangent|base|log_gain|phase)$)")
"""Under torch's parametrisations, and in invenc's constrained weights."""


@dataclass(frozen=True)
class Geometry:
    """How a kernel is applied.

    Attributes:
        stride: Along each axis.
        dilation: Along each axis.
        groups: The number of groups of channels that do not mix.
        size: That of the input along each axis, or None if it is not known.
    """

    stride: Shape
    dilation: Shape
    groups: int = 1
    size: Shape | None = None


@dataclass(frozen=True)
class Source:
    """`read` gives a matrix (outputs, inputs), a kernel (outputs, inputs, *taps) or a diagonal's entries."""

    name: str
    shape: Shape
    read: Callable[[], Tensor]
    kind: Kind = "matrix"
    geometry: Geometry | None = None
    notes: tuple[str, ...] = ()
    transposed: bool = False
    """Whether it is a transposed convolution's kernel, (inputs, outputs, *taps)."""


@dataclass(frozen=True)
class Skipped:
    name: str
    reason: str


Found = Source | Skipped


def _is_ingredient(name: str, names: Mapping[str, Shape]) -> bool:
    stems = ((name.removesuffix(end), key) for key, ends in INGREDIENTS.items() for end in ends if name.endswith(end))
    paired = any(
        sum(stem + end in names for end in INGREDIENTS[key]) > 1 and stem + key in names for stem, key in stems
    )
    return paired or bool(PARAMETRISED.search(name))


def turned(shapes: Mapping[str, Shape]) -> set[str]:
    """The matrices that are stored as (inputs, outputs). A square one follows the majority of the others."""
    fits = {}
    for name, shape in shapes.items():
        if len(shape) == 2 and name.endswith("weight") and (bias := shapes.get(name.removesuffix("weight") + "bias")):
            fits[name] = (bias == shape[1:]) - (bias == shape[:1]), bias == shape[1:]
    mostly = sum(vote for vote, _ in fits.values()) > 0
    return {name for name, (vote, possible) in fits.items() if vote > 0 or (mostly and possible)}


def bare(name: str, shape: Shape, read: Callable[[], Tensor], is_turned: bool = False) -> Found:
    """Say what a tensor is, with no layer to ask."""
    leaf, long = name.rpartition(".")[2], tuple(side for side in shape if side > 1)
    is_kernel = 3 <= len(shape) <= 5 and max(shape[2:]) <= LONGEST_KERNEL
    if len(shape) < 2 or (len(shape) > 2 and len(long) < 2 and not (is_kernel and "weight" in leaf)):
        return Skipped(name, VECTOR)
    if leaf == "bias" or re.search(r"(^|_)mask$", leaf):
        return Skipped(name, BIAS)
    if not math.prod(shape):
        return Skipped(name, "It is empty.")
    if is_turned:
        return Source(name, shape, lambda: read().T, notes=(TURNED,))
    if len(shape) == 2:
        return Source(name, shape, read)
    if is_kernel and (shape[0] > 1 or "weight" in leaf or len(shape) > 3):
        ones = (1,) * (len(shape) - 2)
        return Source(name, shape, read, "convolution", Geometry(ones, ones), (ASSUMED,))
    if len(long) == 2:
        return Source(name, shape, lambda: read().reshape(long))
    return Skipped(name, f"It has {len(shape)} axes, and is neither a matrix nor a convolution's kernel.")


def bare_tensors(shapes: Mapping[str, Shape], reader: Callable[[str], Callable[[], Tensor]]) -> Iterator[Found]:
    """The same for all of a checkpoint's, which can tell something about each other."""
    stored_turned = turned(shapes)
    for name, shape in shapes.items():
        if len(shape) > 1 and _is_ingredient(name, shapes):
            yield Skipped(name, INGREDIENT)
        else:
            yield bare(name, shape, reader(name), name in stored_turned)


def held_tensors(tensors: Mapping[str, Tensor]) -> Iterator[Found]:
    """The same for tensors that are in memory."""
    return bare_tensors({name: tuple(each.shape) for name, each in tensors.items()}, lambda name: tensors[name].detach)


def sized(found: Iterator[Found], input_shape: Sequence[int] | None) -> Iterator[Found]:
    """Take every convolution whose input's size is not known at that of the last axes of `input_shape`."""
    for each in found:
        geometry = each.geometry if isinstance(each, Source) else None
        if (
            isinstance(each, Source)
            and geometry
            and not geometry.size
            and len(input_shape or ()) >= len(geometry.stride)
        ):
            size = tuple(input_shape or ())[-len(geometry.stride) :]
            each = replace(each, geometry=replace(geometry, size=size), notes=(*each.notes, ONE_SIZE))
        yield each
