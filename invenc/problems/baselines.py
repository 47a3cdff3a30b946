"""The scores that a learned inverse should beat."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from invenc import metrics, solvers
from invenc._tensors import Shape
from invenc.problems.pairs import Pairs, Problem
from invenc.solvers.iterative import damped_least_squares
from invenc.solvers.parameter_choice import weight_grid
from invenc.solvers.path import tikhonov_path
from invenc.solvers.penalties import Penalty


class Baselines(NamedTuple):
    """Without an operator there is no Tikhonov filter."""

    psnr_input: float
    psnr_tikhonov: float | None = None
    lam: float | None = None
    penalty: Penalty | None = None


def enlarged(y: Tensor, size: Shape) -> Tensor:
    """The measurement as an estimate of x: itself, or its bicubic enlargement."""
    if y.shape[-2:] == size:
        return y
    return functional.interpolate(y.reshape(-1, 1, *y.shape[-2:]), size, mode="bicubic").view(*y.shape[:-2], *size)


def baselines(problem: Problem, pairs: Pairs) -> Baselines:
    """PSNR on `pairs` of the input, and of Tikhonov with the λ and penalty that do best on training images."""
    op, as_is = problem.operator, metrics.psnr(enlarged(pairs.y, problem.x_shape[1:]), pairs.x)
    if op is None:
        return Baselines(as_is)
    count = max(2, min(128, 2**16 // problem.images.train[0].numel()))
    x, y, _ = problem.batch(count, torch.Generator().manual_seed(0))
    transformed = solvers.spectral(op, y) if op.has_singular_system else None
    candidates = []
    penalty: Penalty
    for penalty in ("identity", "gradient"):
        if transformed is not None and transformed.supports(penalty):
            curve, direct = transformed.tikhonov_curve(weight_grid(op.norm(), 73), penalty, x), True
        else:
            lams = weight_grid(op.norm(), 11, (0.5, -4.5))
            curve, direct = tikhonov_path(op, y, lams, penalty, x, steps=30)[0], False
        assert curve.errors is not None
        best = curve.errors.argmin()
        candidates.append((float(curve.errors[best]), float(curve.parameters[best]), penalty, direct))
    _, lam, penalty, direct = min(candidates)
    if direct:
        restored = solvers.tikhonov(op, pairs.y, lam, penalty)
    else:
        restored = damped_least_squares(op, pairs.y, lam, penalty, steps=300)
    return Baselines(as_is, metrics.psnr(restored.x, pairs.x), lam, penalty)
