"""One set of points under each norm, and the small ℓp problems that show why the norms differ."""

import math
from typing import NamedTuple

import numpy as np

from invenc.config.representer import RepresenterConfig, points_of
from invenc.representer import KernelRegression, LpRegression, SmoothSpline, SparseKernels, SparseSpline
from invenc.representer.base import Array
from invenc.representer.splines import distinct
from invenc.solvers.path import power_of_ten

SIGNAL_LENGTH = 128
LEAST_LAM = 1e-7


def _decade(span: float) -> float:
    return power_of_ten(span) if span > 1e-100 else 1.0


class Fits(NamedTuple):
    x: Array
    y: Array
    level: float
    """Kernels fade to zero, so they are fitted to y less this."""
    width: float
    rkhs: KernelRegression
    sparse: SparseKernels
    smooth: SmoothSpline
    spline: SparseSpline


def fit_all(config: RepresenterConfig) -> Fits:
    """Fit one set of points under four norms, as the Representers page does.

    The kernel's width and λ are scaled to the data in powers of ten, so that moving a point seldom changes them.

    Args:
        config: The points, the kernel and λ.

    Returns:
        The points `x` and `y`, and the fitted estimators `rkhs`, `sparse`, `smooth` and `spline`. The first two
        are fitted to y less `level`, with kernels of this `width`.
    """
    x, y = map(np.array, points_of(config.points))
    if not len(x):
        raise ValueError("There are no points. Click in a plot to add one, or upload a table.")
    width, height = config.width * _decade(np.ptp(x)), _decade(np.ptp(y))
    level = height * round(y.mean() / height)
    # Kernels cannot interpolate close points to rounding, nor can anything two y at one x.
    lam = max(config.lam, LEAST_LAM)
    spline_lam = config.lam if len(distinct(x)[0]) == len(x) else lam
    # h∗h is a wider Gaussian, or a Matérn kernel. Its peak divides λ.
    if config.kernel == "gaussian":
        rkhs = KernelRegression("gaussian", math.sqrt(2) * width, lam / math.sqrt(math.pi))
    else:
        rkhs = KernelRegression("matern", width, lam)
    order = 2 if config.order == "cubic" else 1
    return Fits(
        x,
        y,
        level,
        width,
        rkhs.fit(x, y - level),
        SparseKernels(config.kernel, width, lam * height, steps=15, tolerance=1e-6).fit(x, y - level),
        SmoothSpline(spline_lam * width ** (2 * order - 1), order).fit(x, y),
        SparseSpline(spline_lam * width * height).fit(x, y),
    )


class Recovery(NamedTuple):
    truth: Array
    estimates: dict[float, Array]
    """By p."""

    def error(self, p: float) -> float:
        return float(np.linalg.norm(self.estimates[p] - self.truth) / np.linalg.norm(self.truth))


def compressed_sensing(config: RepresenterConfig) -> Recovery:
    """Recover a sparse signal from a few random projections, by the least ℓp norm, for p = 1, 2 and the config's.

    More measurements or spikes add to the same ones, so a slider moves through one experiment.

    Args:
        config: The numbers of `measurements` and `spikes`, and `p`.

    Returns:
        The `truth`, the `estimates` by p, and `error(p)`, each one's relative error.
    """
    draws = np.random.default_rng(0)
    matrix, places = draws.normal(size=(SIGNAL_LENGTH,) * 2)[: config.measurements], draws.permutation(SIGNAL_LENGTH)
    heights = draws.uniform(0.4, 1, SIGNAL_LENGTH) * draws.choice([-1, 1], SIGNAL_LENGTH)
    truth = heights * (places < config.spikes)
    return Recovery(truth, {p: LpRegression(p, 0).fit(matrix, matrix @ truth).coef_ for p in {1.0, 2.0, config.p}})
