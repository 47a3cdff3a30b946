"""Solutions along a grid of λ, for problems that no transform diagonalises."""

import torch
from torch import Tensor

from invenc.operators import Operator
from invenc.solvers.iterative import damped_least_squares
from invenc.solvers.parameter_choice import Curve
from invenc.solvers.penalties import Penalty, penalty_norm, variation_norm
from invenc.solvers.total_variation import contrast_of, total_variation


def tikhonov_path(
    op: Operator,
    y: Tensor,
    lams: Tensor,
    penalty: Penalty,
    truth: Tensor | None = None,
    steps: int = 200,
) -> tuple[Curve, list[Tensor]]:
    """Solve for each descending λ from the solution before, in at most `steps` iterations.

    GCV's trace is Hutchinson's estimate, from random signs that are solved along with `y`.
    """
    images = y.reshape(-1, *op.range_shape)
    probes = max(1, min(32, 4096 // images[0].numel()))
    signs = torch.randint(2, (probes, *op.range_shape), generator=torch.Generator().manual_seed(0)).to(y) * 2 - 1
    data = torch.cat([images, signs])
    rows, solutions, both = [], [], None
    for lam in lams.tolist():
        both = damped_least_squares(op, data, lam, penalty, both, steps, tolerance=1e-4 * min(lam, 1) ** 0.5).x
        fitted = op(both)
        x = both[:-probes].reshape(y.shape[: y.ndim - len(op.range_shape)] + op.domain_shape)
        solutions.append(x)
        rows.append(
            [
                float((fitted[:-probes] - images).norm()),
                penalty_norm(op, x, penalty),
                float((fitted[-probes:] * signs).sum()) * len(images) / probes,
                0.0 if truth is None else float((x - truth).norm()),
            ]
        )
    residuals, norms, freedom, errors = torch.tensor(rows, dtype=torch.float64).T
    return Curve(lams, residuals, norms, freedom, y.numel(), None if truth is None else errors), solutions


def variation_path(op: Operator, y: Tensor, lams: Tensor, steps: int = 30) -> tuple[Curve, list[Tensor]]:
    """Total variation for each λ. Its degrees of freedom are the fit's response to a small random change of y."""
    contrast = contrast_of(y)
    nudge = 1e-3 * contrast * (torch.randint(2, y.shape, generator=torch.Generator().manual_seed(0)).to(y) * 2 - 1)
    rows, solutions = [], []
    for lam in lams.tolist():
        x, nudged = total_variation(op, torch.stack([y, y + nudge]), lam, steps=steps, contrast=contrast).x
        freedom = (op(nudged - x) * nudge).sum() / nudge.square().mean()
        rows.append([float((op(x) - y).norm()), variation_norm(op, x), float(freedom)])
        solutions.append(x)
    residuals, norms, freedoms = torch.tensor(rows, dtype=torch.float64).T
    return Curve(lams, residuals, norms, freedoms, y.numel()), solutions
