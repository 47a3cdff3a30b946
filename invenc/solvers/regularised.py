"""One-call solvers that take the fastest route the operator allows."""

from dataclasses import replace

from invenc._tensors import TensorLike
from invenc.operators import Operator
from invenc.solvers.iterative import check_adjoint, damped_least_squares
from invenc.solvers.parameter_choice import Rule, weight_grid
from invenc.solvers.path import tikhonov_path
from invenc.solvers.penalties import Penalty
from invenc.solvers.solution import Solution, measurement
from invenc.solvers.spectral_filters import spectral


def pseudo_inverse(op: Operator, y: TensorLike) -> Solution:
    """The least-squares solution of least norm. Singular values below the rounding of `y` count as zero."""
    if op.has_singular_system:
        return spectral(op, y).pseudo_inverse()
    return replace(tikhonov(op, y, 0.0), method="pseudo-inverse")


def tsvd(op: Operator, y: TensorLike, rank: int | Rule = "gcv", noise: float | None = None) -> Solution:
    """Invert the `rank` largest singular values. `rank` may be "gcv", "lcurve" or "discrepancy"."""
    return spectral(op, y).tsvd(rank, noise)


def tikhonov(
    op: Operator,
    y: TensorLike,
    lam: float | Rule = "gcv",
    penalty: Penalty = "identity",
    noise: float | None = None,
) -> Solution:
    """Minimise ‖Ax − y‖² + lam ‖Lx‖². `lam` may be "gcv", "lcurve" or "discrepancy" (with `noise`).

    >>> from invenc.operators import Matrix
    >>> tikhonov(Matrix([[2.0]]), [3.0], lam=2.0).x.tolist()
    [1.0]
    """
    if op.has_singular_system and (transformed := spectral(op, y)).supports(penalty):
        return transformed.tikhonov(lam, penalty, noise)
    data, start = measurement(op, y), None
    check_adjoint(op, data)
    if isinstance(lam, str):
        curve, solutions = tikhonov_path(op, data, weight_grid(op.norm(), 33, (2, -6)), penalty)
        best = curve.choose(lam, noise)
        lam, start = float(curve.parameters[best]), solutions[best]
    return damped_least_squares(op, data, lam, penalty, start)
