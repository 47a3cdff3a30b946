"""The ℓ1 problem for an operator that is too large to be a matrix."""

import math

import numpy as np
import torch
from torch.nn import functional

from invenc.operators import Operator
from invenc.representer.base import Array
from invenc.representer.lasso import dual_value

CHECK_EVERY = 20


def _distinct_pixels(op: Operator) -> torch.Tensor:
    """Marks one pixel among any that the operator cannot tell apart, such as a cell under down-sampling."""
    probes = torch.randn(2, *op.range_shape, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    seen = op.adjoint(probes).flatten(1)
    _, first = np.unique((seen / (seen.abs().max() or 1)).numpy().round(12), axis=1, return_index=True)
    return torch.zeros(seen.shape[1]).index_fill(0, torch.from_numpy(first), 1).view(op.domain_shape)


def solve_by_shrinkage(op: Operator, y: Array, lam: float, steps: int, tolerance: float) -> Array:
    """Accelerated soft thresholding with restarts, until the duality gap is `tolerance` of the objective."""
    data, allowed = torch.tensor(y), _distinct_pixels(op)
    x = ahead = torch.zeros_like(op.adjoint(data))
    rate, momentum = 1 / ((1.01 * op.norm()) ** 2 or 1), 1.0
    for step in range(steps):
        if step % CHECK_EVERY == 0:
            residual = data - op(x)
            value = float(residual.square().sum() + lam * x.abs().sum())
            dual = dual_value(y, residual.numpy(), float(op.adjoint(residual).abs().max()), lam)
            if value - dual <= tolerance * value:
                break
        before, x = x, functional.softshrink(ahead + rate * allowed * op.adjoint(data - op(ahead)), rate * lam / 2)
        momentum = 1.0 if ((ahead - x) * (x - before)).sum() > 0 else momentum
        last, momentum = momentum, (1 + math.sqrt(1 + 4 * momentum**2)) / 2
        ahead = x + (last - 1) / momentum * (x - before)
    return x.numpy()
