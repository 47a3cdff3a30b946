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
    indices: Tensor
    """Places in the descending order of the operator's singular values, from 0."""
    factors: Tensor
    """ςᵢ vᵢᵀ J uᵢ, averaged over the measurements."""


class NearestFilter(NamedTuple):
    parameter: float
    """K or λ."""
    factors: Tensor
    distance: float
    """The root mean square of its difference from the learned factors."""


def learned_filter(decoder: Map, op: Operator, y: TensorLike, count: int | None = None) -> LearnedFilter:
    """The share of each singular component of x that `decoder` recovers, near the measurements `y`.

    `count` singular vectors are spread evenly over the spectrum; by default all are taken, at one backward pass
    each. A vector is laid on every channel alike.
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
    """The TSVD and Tikhonov filters that are closest to a learned one, by name."""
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
