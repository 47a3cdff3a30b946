"""A refit at 50 points, beside CVXPY on the same problem. Each time is the median over ten data sets.

CVXPY's time includes stating the problem, and its solver's own is in brackets. It cannot move centres, so it gets a
grid of 500. The last column is the largest excess of our objective over its, relatively.
"""

import time
import warnings
from collections.abc import Callable

import cvxpy as cp
import numpy as np
from threadpoolctl import threadpool_limits

from invenc import representer as rep
from invenc.representer.base import Array

M, LAM, WIDTH = 50, 0.01, 0.08
MATRIX = np.random.default_rng(0).normal(size=(M, 200))
AVERAGES = [rep.average(low, low + 0.05) for low in np.linspace(0, 0.95, M)]
Peer = Callable[[Array, Array], cp.Expression]


def hilbert(gram: Callable[[Array], Array], loss: Callable[[cp.Expression], cp.Expression] = cp.square) -> Peer:
    def objective(x: Array, y: Array) -> cp.Expression:
        values, vectors = np.linalg.eigh(gram(x))
        w = cp.Variable(M)
        return cp.sum(loss(y - (vectors * values.clip(min=0) ** 0.5) @ w)) + LAM * cp.sum_squares(w)

    return objective


def lp(matrix: Callable[[Array], Array], p: float) -> Peer:
    def objective(x: Array, y: Array) -> cp.Expression:
        a = cp.Variable((columns := matrix(x)).shape[1])
        return cp.sum_squares(y - columns @ a) + LAM * cp.sum(cp.abs(a) ** p)

    return objective


def spline(sparse: bool) -> Peer:
    def objective(x: Array, y: Array) -> cp.Expression:
        slopes = cp.diff(z := cp.Variable(M)) / np.diff(x)
        return cp.sum_squares(y - z) + LAM * (cp.norm1(cp.diff(slopes)) if sparse else np.diff(x) @ slopes**2)

    return objective


def gaussians(x: Array, centres: Array | None = None) -> Array:
    return rep.Kernel("gaussian", WIDTH)(x[:, None], (x if centres is None else centres)[:, None])


averaged = rep.Tikhonov(width=WIDTH).fit(AVERAGES, np.zeros(M)).gram_
huber = hilbert(gaussians, lambda error: cp.huber(error, 0.1))
CASES = {
    "RKHS, squared": (rep.KernelRegression(width=WIDTH, lam=LAM), None, hilbert(gaussians)),
    "RKHS, Huber": (rep.KernelRegression(width=WIDTH, lam=LAM, loss="huber", delta=0.1), None, huber),
    "Tikhonov, averages": (rep.Tikhonov(width=WIDTH, lam=LAM), AVERAGES, hilbert(lambda x: averaged)),
    **{f"ℓ{p}, 200 unknowns": (rep.LpRegression(p, LAM), MATRIX, lp(lambda x: MATRIX, p)) for p in (1, 1.5, 4)},
    "H¹ spline": (rep.SmoothSpline(LAM), None, spline(False)),
    "TV⁽²⁾ spline": (rep.SparseSpline(LAM), None, spline(True)),
    "Sparse kernels": (
        rep.SparseKernels(width=WIDTH, lam=LAM),
        None,
        lp(lambda x: gaussians(x, np.linspace(-0.3, 1.3, 500)), 1),
    ),
}

warnings.filterwarnings("ignore", module="cvxpy")
threadpool_limits(1)
for name, (estimator, design, peer) in CASES.items():
    rows = []
    for seed in range(10):
        draws = np.random.default_rng(seed)
        x = np.sort(draws.random(M))
        y = np.sin(7 * x) + 0.2 * draws.normal(size=M)
        began = time.perf_counter()
        estimator.fit(x if design is None else design, y)
        fitted = time.perf_counter()
        (problem := cp.Problem(cp.Minimize(peer(x, y)))).solve("CLARABEL")
        rows.append(
            [
                fitted - began,
                time.perf_counter() - fitted,
                problem.solver_stats.solve_time,
                estimator.objective_ / problem.value - 1,
            ]
        )
    ours, theirs, solver, _ = 1000 * np.median(rows, 0)
    slowest, *_, excess = np.max(rows, 0)
    print(f"{name}: {ours:.1f} ms (at most {1000 * slowest:.1f}); CVXPY {theirs:.1f} ms ({solver:.1f}); {excess:.0e}")
