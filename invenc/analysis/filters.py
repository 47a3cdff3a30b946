"""A decoder seen as a spectral filter."""

from typing import NamedTuple

import torch
from torch import Tensor

from invenc import solvers
from invenc._tensors import TensorLike, require_trailing
from invenc.analysis.maps import Linearised, Map, as_batch, chunk_size, require_count
from invenc.operators import Operator
from invenc.solvers.parameter_choice import weight_grid
from invenc.solvers.penalties import Penalty

PENALTIES: dict[str, Penalty] = {"Tikhonov": "identity", "Tikhonov, gradient": "gradient"}


class LearnedFilter(NamedTuple):
    """A decoder's filter factors, as `learned_filter` gives them.

    Attributes:
        indices: Which singular values they are for, as places in the operator's descending order, from 0.
        factors: ςᵢ vᵢᵀ J uᵢ for each, averaged over the measurements. 1 is a component recovered, and 0 one dropped.
    """

    indices: Tensor
    factors: Tensor


class NearestFilter(NamedTuple):
    """The classical filter of one kind that is closest to a learned one, as `nearest_filters` gives it.

    Attributes:
        parameter: Its rank K if it is a truncated SVD, or its weight λ if it is Tikhonov's.
        factors: Its filter factors, at the learned filter's `indices`.
        distance: The root mean square of their difference from the learned factors.
    """

    parameter: float
    factors: Tensor
    distance: float


def learned_filter(decoder: Map, op: Operator, y: TensorLike, count: int | None = None) -> LearnedFilter:
    """Measure the share of each singular component of x that a decoder recovers.

    For the operator's singular triple (ςᵢ, uᵢ, vᵢ) and the decoder's Jacobian J, that share is ςᵢ vᵢᵀ J uᵢ. For
    truncated SVD or Tikhonov's method it is the usual filter factor, so any decoder can be set beside those. A vector
    is laid on every channel alike.

    Args:
        decoder: Any differentiable function from a batch of measurements to a batch of images.
        op: The forward operator, which must have a singular system.
        y: The batch of measurements at which J is taken.
        count: How many singular vectors to take, spread evenly over the spectrum. By default all, at one backward pass
            each.

    Returns:
        The factors, and which singular values they are for.

    Example:
        >>> from invenc.operators import Identity
        >>> learned = learned_filter(lambda y: y / 2, Identity((2, 2)), torch.ones(1, 1, 2, 2))
        >>> learned.factors.round(decimals=4).tolist()
        [0.5, 0.5, 0.5, 0.5]
    """
    system, batch = op.singular_system(), as_batch(y)
    require_trailing(batch[0], op.range_shape, "Each measurement")
    total = len(system.values)
    require_count(total if count is None else count, "count")
    indices = torch.linspace(0, total - 1, min(count or total, total), dtype=torch.float64).round().long()
    sums = torch.zeros(len(indices), dtype=torch.float64)
    for part in batch.split(chunk_size(batch)):
        at = Linearised(decoder, part)
        require_trailing(at.outputs, op.domain_shape, "The decoder's output")
        for place, index in enumerate(indices.tolist()):
            pulled = at.pull(system.right_vector(index).to(at.outputs).expand_as(at.outputs))
            sums[place] += (pulled.cpu() * system.left_vector(index)).sum()
    copies = batch.numel() // system.left_vector(0).numel()
    return LearnedFilter(indices, system.values[indices] * sums / copies)


def nearest_filters(learned: LearnedFilter, op: Operator) -> dict[str, NearestFilter]:
    """Find the classical filters that are closest to a learned one, by a search over K and λ.

    Args:
        learned: What `learned_filter` gave.
        op: The operator that it was given.

    Returns:
        The closest filter of each kind, by its name: "TSVD" (truncated SVD), "Tikhonov", and "Tikhonov, gradient" if
        the operator's singular system supports that penalty.
    """
    spectral = solvers.spectral(op, torch.zeros(op.range_shape, dtype=torch.float64))

    def nearest(options: dict[float, Tensor]) -> NearestFilter:
        distances = {key: float((each - learned.factors).square().mean().sqrt()) for key, each in options.items()}
        best = min(distances, key=distances.__getitem__)
        return NearestFilter(best, options[best], distances[best])

    ranks, weights = [0, *(learned.indices + 1).tolist()], weight_grid(op.norm(), 241, (3, -9)).tolist()
    found = {"TSVD": nearest({rank: spectral.tsvd_factors(rank)[learned.indices] for rank in ranks})}
    for name, penalty in PENALTIES.items():
        if spectral.supports(penalty):
            found[name] = nearest({lam: spectral.tikhonov_factors(lam, penalty)[learned.indices] for lam in weights})
    return found
