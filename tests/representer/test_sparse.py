from itertools import pairwise

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import interpolate
from scipy.spatial.distance import cdist

from invenc.representer import DeepSpline, LpRegression, SmoothSpline, SparseKernels, SparseSpline

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
SEEDS, T = st.integers(0, 999), np.linspace(-0.5, 1.5, 801)


def sample(seed, count=20, dimensions=1):
    draws = np.random.default_rng(seed)
    x = draws.random((count, dimensions))
    return x, np.sin(7 * x.sum(1)) + 0.2 * draws.normal(size=count)


def test_smooth_splines_are_scipys():
    x, y = sample(0)
    x, y, inside = x[order := x[:, 0].argsort(), 0], y[order], np.linspace(x.min(), x.max(), 50)
    assert_allclose(SmoothSpline().fit(x, y).predict(inside), interpolate.make_interp_spline(x, y, 1)(inside))
    for lam in (0, 1e-4):
        theirs = interpolate.make_smoothing_spline(x, y, lam=lam)(inside)
        assert_allclose(SmoothSpline(lam, order=2).fit(x, y).predict(inside), theirs, atol=1e-7)


@pytest.mark.parametrize("lam", [1e-4, 0.03, 5])
def test_h1_and_tv2_agree_with_cvxpy_where_x_repeats(lam):
    x, y = sample(1, 40)
    nodes, places = np.unique(x := x[:, 0].round(2), return_inverse=True)
    z = cp.Variable(len(nodes))
    slopes = cp.diff(z) / np.diff(nodes)
    for ours, norm in ((SmoothSpline(lam), np.diff(nodes) @ slopes**2), (SparseSpline(lam), cp.norm1(cp.diff(slopes)))):
        theirs = cp.Problem(cp.Minimize(cp.sum_squares(y - z[places]) + lam * norm)).solve("CLARABEL")
        assert ours.fit(x, y).objective_ == pytest.approx(theirs, rel=1e-6)
        assert_allclose(ours.predict(nodes), z.value, atol=1e-4)


@given(SEEDS, st.integers(2, 30), st.sampled_from([0, 1e-5, 0.01, 1]))
def test_a_sparse_spline_has_its_form_and_its_certificate(seed, count, lam):
    fit = SparseSpline(lam).fit(*sample(seed, count))
    assert len(fit.knots_) <= count - 2
    formula = fit.intercept_ + fit.slope_ * T + (T[:, None] - fit.knots_).clip(min=0) @ fit.coef_
    assert_allclose(fit.predict(T), formula, atol=1e-7)
    assert abs(fit.certificate(T)).max() <= 1 + 1e-6
    assert_allclose(fit.certificate([*fit.knots_, 9])[:-1], np.sign(fit.coef_), atol=1e-6)


@given(SEEDS)
def test_a_large_weight_gives_the_regression_line(seed):
    x, y = sample(seed)
    fit = SparseSpline(100).fit(x, y)
    assert (len(fit.knots_), fit.slope_, fit.intercept_) == pytest.approx((0, *np.polyfit(x[:, 0], y, 1)))


@given(st.lists(st.integers(-2, 2), min_size=1, max_size=5))
def test_no_interpolant_has_fewer_knots(bends):
    x = np.arange(len(bends) + 2) / 10
    y = np.r_[0, np.r_[0.3, bends].cumsum().cumsum()] / 10
    fit = SparseSpline().fit(x, y)
    assert_allclose(fit.predict(x), y, atol=1e-12)
    assert fit.objective_ == pytest.approx(np.abs(bends).sum())
    # A knot changes the bends at the two points beside it, both in its own direction. Cover them with the fewest.
    fewest = [0, 0]
    for before, bend in pairwise([0, *bends]):
        fewest.append(min(fewest[-1] + (bend != 0), fewest[-2] + 1 if before * bend > 0 else 99))
    assert len(fit.knots_) == fewest[-1]


@pytest.mark.parametrize("dimensions", [1, 2])
@pytest.mark.parametrize("seed", range(3))
def test_three_spikes_are_recovered_off_the_grid(seed, dimensions):
    draws = np.random.default_rng(seed)
    x = draws.random((50 * dimensions**2, dimensions))
    centres = (np.array([[0.2, 0.7], [0.5, 0.2], [0.8, 0.6]]) + draws.uniform(-0.03, 0.03, (3, 2)))[:, :dimensions]
    fit = SparseKernels(width=0.08, lam=0).fit(x, np.exp(-(cdist(x, centres) ** 2) / 0.0128) @ [1, -0.7, 0.5])
    large = abs(fit.coef_) > 1e-5
    assert_allclose(fit.centres_[large], centres, atol=1e-6, rtol=0)
    assert_allclose(fit.coef_[large], [1, -0.7, 0.5], atol=1e-5)


def test_each_kernel_finds_its_own_width():
    x = np.linspace(0, 1, 80)
    y = np.exp(-((x - 0.27) ** 2) / (2 * 0.1**2)) + np.exp(-((x - 0.83) ** 2) / (2 * 0.02**2))
    fit = SparseKernels(width=[0.02, 0.1], lam=1e-4).fit(x, y)
    assert_allclose(np.c_[fit.centres_, fit.widths_][abs(fit.coef_) > 0.01], [[0.27, 0.1], [0.83, 0.02]], atol=1e-4)


@given(
    SEEDS,
    st.sampled_from(["gaussian", "laplacian", "exponential", "matern"]),
    st.sampled_from([1e-3, 0.3]),
    st.integers(1, 2),
)
def test_sparse_kernels_are_few_and_beat_a_fine_grid(seed, kernel, lam, dimensions):
    x, y = sample(seed, 12, dimensions)
    fit = SparseKernels(kernel, 0.15, lam).fit(x, y)
    grid = T[:, None] if dimensions == 1 else np.dstack(np.meshgrid(T[::14], T[::14])).reshape(-1, 2)
    assert len(fit.coef_) <= 12
    assert fit.objective_ == pytest.approx(np.square(y - fit.predict(x)).sum() + lam * abs(fit.coef_).sum())
    assert fit.objective_ <= LpRegression(1, lam).fit(fit.kernel_.profile(cdist(x, grid) / 0.15), y).objective_ * (
        1 + 1e-6
    )
    assert abs(fit.certificate(grid)).max() <= 1 + 1e-4
    assert_allclose(fit.certificate(fit.centres_), np.sign(fit.coef_), atol=1e-4)


def test_a_deep_spline_learns_with_few_knots_and_ends_affine():
    x, new = np.random.default_rng(0).uniform(-1, 1, (2, 120, 2))

    def ridge(points):
        return abs(points @ [1, -0.5]) + 0.5 * points[:, 1]

    fit = DeepSpline((4,), lam=0.3, steps=600).fit(x, ridge(x))
    assert fit.score(new, ridge(new)) > 0.99
    assert sum(len(spline.knots_) for layer in fit.activations_ for spline in layer) <= 12
    assert_allclose(np.concatenate([np.linalg.norm(weight, axis=1) for weight in fit.weights_]), 1)
    flat = DeepSpline((4,), lam=1e4, steps=600).fit(x, ridge(x))
    plane = np.linalg.lstsq(np.c_[x, np.ones(120)], ridge(x))[0]
    assert_allclose(flat.predict(new), np.c_[new, np.ones(120)] @ plane, atol=1e-3)
    assert flat.kkt_residual_ < 0.01


@pytest.mark.parametrize("spline", [SparseSpline(0.008), SmoothSpline(0.008), SmoothSpline(1e-4, order=2)])
def test_x_that_differ_by_rounding_are_one(spline):
    x, y = np.array([0, 0.1, 0.2, 0.3, 0.1 + 0.2, 0.4, 0.5, 0.6]), [0, 1, 0.5, 2, 2.2, 1, 0, 1]
    assert_allclose(spline.fit(x, y).predict(T), spline.fit(x.round(3), y).predict(T), atol=1e-9)
