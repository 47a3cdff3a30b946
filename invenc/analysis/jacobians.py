"""The singular values of a map's Jacobian, from products with it."""

from typing import NamedTuple

import torch
from torch import Tensor

from invenc._tensors import TensorLike, as_tensor
from invenc.analysis.maps import Linearised, Map, as_batch, chunk_size, evaluate, norms, require_count, seeded_normal

SMALL = 2048
"""With at most this many values in and out, the Jacobian is formed."""
LEADING = 8
TOLERANCE = 1e-6


class Spectrum(NamedTuple):
    """The singular values of a Jacobian, as `jacobian_spectrum` gives them.

    Attributes:
        values: The singular values, descending, in float64.
        complete: Whether these are all of them. If not, they are the leading ones, each estimated from below.
    """

    values: Tensor
    complete: bool


def _block_lanczos(gram: Map, start: Tensor, steps: int, seed: int) -> tuple[Tensor, Tensor]:
    """Block Lanczos on JᵀJ, for many problems at once: k singular values of each, and two right vectors.

    `start` is (problems, k, n). A block finds repeated values, which every convolution has. The vectors are the
    least and the most stretched of those that the search met.
    """
    problems, count, size = start.shape
    total = min(size, steps * count)
    basis = start.new_empty(problems, total, size)
    projected = torch.zeros(problems, total, total, dtype=torch.float64)
    block, values = start, torch.zeros(problems, count, dtype=torch.float64)
    for first in range(0, total, count):
        last, known = min(first + count, total), basis[:, :first]
        block = block[:, : last - first]
        # Once the basis spans all that J reaches, this trace of noise is what supplies new directions.
        block = block / block.abs().amax(2, keepdim=True).clamp(min=1e-30)
        block = block + 8 * torch.finfo(block.dtype).eps * seeded_normal(block, seed + last)
        for _ in range(2):
            block = torch.linalg.qr((block - block @ known.mT @ known).mT).Q.mT
        basis[:, first:last] = block
        block = gram(block)
        projected[:, first:last, :last] = block @ basis[:, :last].mT
        squares, mixtures = torch.linalg.eigh(projected[:, :last, :last])
        before, values = values, squares.flip(1)[:, :count].clamp(min=0).sqrt()
        if first and (values - before <= TOLERANCE * values[:, :1]).all():
            break
    return values, mixtures[..., [0, -1]].mT.to(basis) @ basis[:, :last]


def extreme_gains(function: Map, batch: Tensor, steps: int, seed: int) -> tuple[Tensor, Tensor, Tensor]:
    """‖J‖₂ at each image, the unit change v that attains it, and the least ‖Jv‖ that was met on the way."""

    def search(images: Tensor, start: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        at = Linearised(function, images)

        def gram(block: Tensor) -> Tensor:
            return at.pull(at.push(block.reshape(images.shape))).reshape(block.shape)

        values, vectors = _block_lanczos(gram, start.flatten(1)[:, None], steps, seed)
        weakest, strongest = (vector.reshape(images.shape) for vector in vectors.unbind(1))
        # A small eigenvalue of JᵀJ has lost twice the digits that the product with J loses.
        return values[:, 0].to(images), strongest, norms(at.push(weakest))

    size = chunk_size(batch)
    parts = map(search, batch.split(size), seeded_normal(batch, seed).split(size))
    gains, vectors, least = map(torch.cat, zip(*parts, strict=True))
    return gains, vectors, least


def _apply_to_rows(product: Map, rows: Tensor, like: Tensor) -> Tensor:
    """Apply a product that takes batches shaped `like` to any number of flat rows."""
    padded = torch.cat([rows, rows[:1].expand(-len(rows) % len(like), -1)])
    return torch.cat([product(part.reshape(like.shape)).flatten(1) for part in padded.split(len(like))])[: len(rows)]


def jacobian_spectrum(
    function: Map, image: TensorLike, count: int | None = None, steps: int = 20, seed: int = 0
) -> Spectrum:
    """Compute the singular values of a function's Jacobian at one image: how it stretches small changes there.

    Args:
        function: Any differentiable torch function from a batch to a batch that treats each image by itself, such as
            `model.inverse` or `lambda y: solvers.tikhonov(op, y, 0.01).x`.
        image: One input, without a batch axis.
        count: How many leading values to find, by block Lanczos and without forming the Jacobian. By default all are
            found if at most 2,048 values go in and come out, and otherwise the leading 8.
        steps: The most Lanczos steps.
        seed: The seed of the search's random start.

    Returns:
        The values, and whether they are all of them.

    Example:
        >>> jacobian_spectrum(lambda x: x**2, [1.0, 3.0]).values.tolist()
        [6.0, 2.0]
    """
    batch = as_batch(as_tensor(image)[None])
    require_count(steps, "steps")
    require_count(LEADING if count is None else count, "count")
    inputs, outputs = batch.numel(), evaluate(function, batch).numel()
    whole = count is None and max(inputs, outputs) <= SMALL
    rows = outputs if whole else min(count or LEADING, inputs, outputs)
    copies = batch.expand(min(rows, chunk_size(batch)), *batch.shape[1:])
    at = Linearised(function, copies)
    if whole:
        jacobian = _apply_to_rows(at.pull, torch.eye(outputs).to(at.outputs), at.outputs)
        return Spectrum(torch.linalg.svdvals(jacobian.cpu().double()), True)

    def gram(block: Tensor) -> Tensor:
        return _apply_to_rows(lambda changes: at.pull(at.push(changes)), block[0], copies)[None]

    start = seeded_normal(batch.new_empty(1, rows, inputs), seed)
    return Spectrum(_block_lanczos(gram, start, steps, seed)[0][0], False)
