"""All that is measured of one weight."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from invenc._devices import CPU
from invenc._tensors import Shape
from invenc._tiles import each_to_its_peak, largest_of_blocks, mosaic, square_layout
from invenc.config import limits
from invenc.inspection import convolutions, matrices
from invenc.inspection.matrices import Pair
from invenc.inspection.measures import Measures, measures_of, random_matrix
from invenc.inspection.sources import Geometry, Kind, Source

MOST_UNITS = 16_384
"""Among more, the pairs are too many to compare."""
VECTORS, FILTERS, SHOWN_KERNELS = 8, 64, 16
SUMMARY = "largest", "smallest", "condition", "stable_rank", "reid"
_MEASURED = (*SUMMARY, *(f"{name}_random" for name in SUMMARY))
COLUMN_NAMES = (
    *("name", "kind", "shape", *_MEASURED, "pair", "cosine", "cosine_random", "dead"),
    *(*(f"operator_{name}" for name in _MEASURED), "stride", "input_size"),
)
CIRCULAR = (
    "A convolution is measured twice. As a bank of filters, it is a matrix with a row for each output channel. As an "
    "operator, it has its true singular values on inputs of the stated size, with a circular boundary."
)
NO_SIZE = "Where the size of a convolution's input is not known, a small one is assumed."
LARGE_INPUT = "Where a convolution's real input would take too long, a smaller one stands in."
NO_OPERATOR = "A convolution that is not measured as an operator is too large for that."
COLUMNS = (
    f"A weight of over {MOST_UNITS:,} rows, such as an embedding, has its most parallel pairs sought among its columns."
)


class Effort(NamedTuple):
    """How much may be spent on one weight, and kept of it."""

    side: int | None = 256
    """The most entries along a side of a picture. None keeps them all."""
    longest: int = limits.DENSE_SIDE
    """The largest side of a Gramian."""
    entries: int = 2**31
    """The most in a weight."""
    known: float = 3e10
    """The most multiplications for a convolution as an operator. 0 leaves operators out."""
    assumed: float = 1.5e8
    """What those may come to before a smaller input is assumed."""
    device: torch.device = CPU

    def device_for(self, multiplications: float) -> torch.device:
        """Small work is done before a GPU would have begun."""
        return self.device if multiplications > 1e7 else CPU


class Picture(NamedTuple):
    """An array that is ready to be drawn.

    Attributes:
        values: A matrix, or tiles (rows, columns, height, width). NaN is a gap.
        shape: The rows and columns that it stands for. There are more than it has, if it was shrunk.
        across: What the columns are.
        down: What the rows are.
    """

    values: Tensor
    shape: Shape
    across: str = "column"
    down: str = "row"


class Reading(NamedTuple):
    """A weight taken as one linear map.

    Attributes:
        own: Its measures.
        random: The typical ones if its entries were independent and normal, at the same Frobenius norm.
        gramian: Its smaller Gramian G. That of an operator is a kernel for each pair of its first 16 channels.
        excess: G over its mean diagonal entry, minus the identity.
    """

    own: Measures
    random: Measures
    gramian: Picture
    excess: Picture


@dataclass(frozen=True, eq=False)
class WeightReport:
    """All that `inspect` has measured of one weight. A *unit* is one row of a matrix, or one filter of a convolution.

    Attributes:
        name: The weight's name in the network.
        kind: "matrix", "convolution", "head" or "diagonal".
        shape: Its shape, as it is stored.
        matrix: The weight as a matrix. A convolution is a bank of filters here, with a row for each.
        operator: A convolution as an operator on whole inputs, with a circular boundary. Otherwise None.
        geometry: The `stride`, `dilation`, `groups` and input `size` at which `operator` was found, or None.
        pairs: The five most nearly parallel pairs of live units, the closest first.
        random_cosine: How large the first pair's cosine would typically be if the units were random.
        dead: The indices of the units whose norm is under a thousandth of the layer's root mean square.
        picture: The weight itself.
        patterns: A convolution's first 64 filters, each on its strongest input channel, or else the 8 leading principal
            vectors: the inputs that the matrix stretches most.
        notes: What was assumed.
    """

    name: str
    kind: Kind
    shape: Shape
    matrix: Reading = field(repr=False)
    operator: Reading | None = field(repr=False)
    geometry: Geometry | None = field(repr=False)
    pairs: tuple[Pair, ...] = field(repr=False)
    random_cosine: float = field(repr=False)
    dead: tuple[int, ...] = field(repr=False)
    picture: Picture = field(repr=False)
    patterns: Picture = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)

    def reading(self, operator: bool) -> Reading:
        """Choose between the two ways to take a convolution.

        Args:
            operator: Whether to prefer `operator` to `matrix`, if the weight has one.

        Returns:
            The one or the other.
        """
        return self.operator if operator and self.operator else self.matrix

    @property
    def row(self) -> dict[str, Any]:
        """Its row of the report's table."""

        def columns(reading: Reading | None, prefix: str) -> dict[str, float]:
            own, random = (reading.own, reading.random) if reading else (None, None)
            named = {prefix + name: getattr(own, name, math.nan) for name in SUMMARY}
            return named | {f"{prefix}{name}_random": getattr(random, name, math.nan) for name in SUMMARY}

        nearest = self.pairs[0] if self.pairs else None
        units = {"pair": nearest and nearest[:2], "cosine": abs(nearest.cosine) if nearest else math.nan}
        units |= {"cosine_random": self.random_cosine, "dead": len(self.dead)}
        applied = {"stride": self.geometry and self.geometry.stride, "input_size": self.geometry and self.geometry.size}
        first = {"name": self.name, "kind": self.kind, "shape": self.shape}
        return first | columns(self.matrix, "") | units | columns(self.operator, "operator_") | applied


def _picture(values: Tensor, side: int | None, across: str = "column", down: str = "row") -> Picture:
    """A matrix is shrunk. Of kernels the first few are kept, and of a 3-D one the middle slice."""
    values = (
        values[:, :, values.shape[2] // 2] if values.ndim == 5 else values[:, :, None] if values.ndim == 3 else values
    )
    if values.ndim == 4 and side is not None:
        count = max(1, min(side // (max(values.shape[2:]) + 1), SHOWN_KERNELS))
        values = values[:count, :count]
    small = values if values.ndim == 4 or side is None else largest_of_blocks(values, side)
    return Picture(small.to(torch.float32, copy=True), tuple(values.shape[:2]), across, down)


def _reading(squares: Tensor, random: Measures, gram: Tensor, side: int | None, label: str = "") -> Reading:
    own, excess = measures_of(squares), gram / (float(squares.mean()) or 1)
    centre: tuple[int, ...] = tuple(count // 2 for count in gram.shape[2:])
    excess.movedim((0, 1), (-2, -1))[centre].diagonal().sub_(1)
    names = (label, label) if label else ("column", "row")
    return Reading(own, random.sized_like(own), _picture(gram, side, *names), _picture(excess, side, *names))


def _sheet(patterns: Tensor, across: int, name: str) -> Picture:
    """Lay (N, height, width) out in rows, each to its own peak."""
    tiles = functional.pad(each_to_its_peak(patterns.float()), (0, 0, 0, 0, 0, -len(patterns) % across), value=math.nan)
    return Picture(whole := mosaic(tiles.unflatten(0, (-1, across))), tuple(whole.shape), name, "")


def _filters(kernel: Tensor, alive: Tensor) -> Picture:
    first = kernel[:FILTERS].double() * alive[:FILTERS].view(-1, *[1] * (kernel.ndim - 1))
    strongest = first[torch.arange(len(first)), first.flatten(2).norm(dim=2).argmax(1)]
    flat = (
        strongest[:, strongest.shape[1] // 2]
        if kernel.ndim == 5
        else strongest.reshape(len(first), -1, kernel.shape[-1])
    )
    return _sheet(flat, math.isqrt(len(first) - 1) + 1, "filters")


def _principal_vectors(matrix: Tensor, leading: Tensor, side: int | None) -> Picture:
    """`leading` holds the Gramian's eigenvectors as rows. Inputs that could be square images are drawn as such."""
    if len(matrix) < matrix.shape[1]:
        leading = torch.cat(
            [leading @ piece.double() for piece in matrix.split(matrices.CHUNK // len(matrix) + 1, 1)], 1
        )
    leading = leading * leading.gather(1, leading.abs().argmax(1, keepdim=True)).sign()
    if 16 <= (length := leading.shape[1]) == math.isqrt(length) ** 2 <= 64**2:
        return _sheet(square_layout(leading), min(len(leading), 4), "principal vectors")
    return _picture(each_to_its_peak(leading), side, "input", "principal vector")


def _operator(kernel: Tensor, geometry: Geometry, effort: Effort) -> tuple[Reading | None, Geometry, tuple[str, ...]]:
    shape, size_note = tuple(kernel.shape), [NO_SIZE if geometry.size is None else LARGE_INPUT]
    tried = [convolutions.with_outputs(shape, geometry, count) for count in (32, 16, 8, 4)]
    chosen = next((each for each in tried if convolutions.work(shape, each) <= effort.assumed), tried[-1])
    if (
        geometry.size
        and convolutions.work(shape, real := convolutions.at_size(geometry, geometry.size)) <= effort.known
    ):
        chosen, size_note = real, []
    if convolutions.work(shape, chosen) > effort.known:
        return None, replace(geometry, size=None), (CIRCULAR, NO_OPERATOR) if effort.known else ()
    squares, gram = convolutions.decomposed(
        kernel, chosen, device := effort.device_for(convolutions.work(shape, chosen))
    )
    reading = _reading(squares, convolutions.random_operator(shape, chosen, device), gram, effort.side, "channel")
    return reading, chosen, (CIRCULAR, *size_note)


def _diagonal(source: Source, entries: Tensor, side: int | None) -> WeightReport:
    squares = entries.double().flatten().square()
    own, random = measures_of(squares), random_matrix(len(squares), 1, 1)
    drawn = entries.flatten(), squares, squares / squares.mean() - 1
    weight, *grams = (_picture(square_layout(each), side, "diagonal entries, folded") for each in drawn)
    reading = Reading(own, random.sized_like(own), *grams)
    return WeightReport(
        source.name, "diagonal", source.shape, reading, None, None, (), math.nan, (), weight, weight, ()
    )


def measured(source: Source, weight: Tensor, effort: Effort) -> WeightReport:
    """Measure a finite, real weight that is on the processor, where the results are too."""
    if source.kind == "diagonal":
        return _diagonal(source, weight, effort.side)
    geometry, notes, is_tiled = source.geometry, source.notes, math.prod(weight.shape[2:]) > 1
    kernel, groups = weight, geometry.groups if geometry else 1
    if source.transposed:
        weight = kernel.unflatten(0, (groups, -1)).transpose(1, 2).flatten(0, 1)
    # Filters of different groups meet different inputs, so their bank is block-diagonal.
    blocks = weight.flatten(1).unflatten(0, (groups, -1))
    placed = blocks.to(effort.device_for(blocks.numel() * min(blocks.shape[1:])))
    gram, norms, operator = matrices.gramians(placed), matrices.row_norms(placed), None
    alive = matrices.are_alive(norms).flatten().cpu()
    if is_tiled or len(blocks) > 1:
        squares, patterns = torch.linalg.eigvalsh(gram).cpu(), _filters(weight, alive)
    else:
        squares, leading = matrices.leading_eigenvectors(gram[0], VECTORS)
        patterns = _principal_vectors(blocks[0], leading, effort.side)
    if geometry is not None:
        operator, geometry, more = _operator(kernel, geometry, effort)
        notes += more
    whole = torch.block_diag(*gram[: max(1, 1024 // gram.shape[1])].cpu())
    matrix = _reading(squares, random_matrix(*blocks.shape), whole, effort.side)
    by_columns = blocks.shape[1] > MOST_UNITS
    pairs, chance = (
        matrices.column_pairs(gram, blocks.shape[1]) if by_columns else matrices.row_pairs(placed, gram, norms)
    )
    labels = ("input channel", "output channel") if geometry else ("input", "output")
    return WeightReport(
        *(source.name, source.kind, source.shape, matrix, operator, geometry, pairs, chance),
        dead=tuple((~alive).nonzero()[:, 0].tolist()),
        picture=_picture(weight if is_tiled else weight.flatten(1), effort.side, *labels),
        patterns=patterns,
        notes=(*notes, *[COLUMNS] * by_columns),
    )
