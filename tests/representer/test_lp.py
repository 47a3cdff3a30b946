import math

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from sklearn.linear_model import Lasso

from invenc import operators
from invenc.representer import LpRegression, duality_map, l1_path
from invenc.representer.duality import conjugate_exponent

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
RANDOM = np.random.default_rng(0)
H, Y = RANDOM.normal(size=(12, 30)), RANDOM.normal(size=12)
SMALL = st.integers(-3, 3).map(float)


def l1_objective(matrix, y, x, lam):
    return np.square(y - matrix @ x).sum() + lam * abs(x).sum()


@given(arrays(float, 6, elements=st.integers(-999, 999).map(float)), st.sampled_from([1, 1.1, 2, 3, 20, math.inf]))
def test_the_duality_map_preserves_the_norm_and_attains_the_bound(v, p):
    conjugate, q = duality_map(v, p), conjugate_exponent(p)
    assert np.linalg.norm(conjugate, q) == pytest.approx(np.linalg.norm(v, p))
    assert conjugate @ v == pytest.approx(np.linalg.norm(v, p) ** 2)
    if 1 < p < math.inf:
        assert_allclose(duality_map(conjugate, q), v, rtol=1e-9)


@pytest.mark.parametrize("lam", [0, 0.01, 3])
@pytest.mark.parametrize("p", [1, 1.05, 1.5, 2, 3, 8])
def test_lp_agrees_with_cvxpy_and_has_the_theorems_form(p, lam):
    ours, x = LpRegression(p, lam).fit(H, Y), cp.Variable(30)
    if lam:
        best = cp.Problem(cp.Minimize(cp.sum_squares(Y - H @ x) + lam * cp.sum(cp.abs(x) ** p)))
        theirs = best.solve("CLARABEL", tol_gap_abs=1e-13, tol_gap_rel=1e-10)
    else:
        theirs = cp.Problem(cp.Minimize(cp.pnorm(x, p)), [H @ x == Y]).solve("CLARABEL") ** p
        assert_allclose(ours.predict(H), Y, atol=1e-9)
    assert ours.objective_ == pytest.approx(theirs, rel=1e-6)
    assert ours.duality_gap_ < 1e-9 * ours.objective_ + 1e-13
    if p > 1:
        assert_allclose(duality_map(ours.dual_coef_ @ H, conjugate_exponent(p)), ours.coef_, atol=1e-5)


@given(st.integers(0, 999), st.sampled_from([1.005, 1.3, 5, 50]), st.sampled_from([0, 1e-4, 1, 100]))
def test_far_exponents_and_tall_matrices_are_certified(seed, p, lam):
    draws = np.random.default_rng(seed)
    matrix = draws.normal(size=draws.integers(1, 20, 2))
    fit = LpRegression(p, lam).fit(matrix, draws.normal(size=len(matrix)))
    assert fit.duality_gap_ <= 1e-6 * fit.objective_ + 1e-12 * (lam > 0)


def test_l1_and_its_path_agree_with_lasso():
    path = l1_path(H, Y)
    assert (path.lams[-1], np.count_nonzero(path.coefs[0])) == (0, 0)
    assert_allclose(path.coefs[-1], LpRegression(1, 0).fit(H, Y).coef_, atol=1e-9)
    for lam in (0.05, 0.7, 4):
        theirs = Lasso(lam / 24, fit_intercept=False, tol=1e-14, max_iter=10**6).fit(H, Y).coef_
        assert_allclose(LpRegression(1, lam).fit(H, Y).coef_, theirs, atol=1e-8)
        assert_allclose(path.at(lam), theirs, atol=1e-8)


@given(arrays(float, (3, 5), elements=SMALL), arrays(float, 3, elements=SMALL), st.sampled_from([0, 0.5, 2]))
def test_with_ties_the_answer_is_still_an_extreme_point(half, y, lam):
    matrix = np.hstack([half, half, (half + np.roll(half, 1, 1)) / 2])
    x = LpRegression(1, lam).fit(matrix, y).coef_
    assert not x.any() or np.linalg.matrix_rank(matrix[:, x != 0]) == np.count_nonzero(x) <= 3
    on_path = l1_path(matrix, y).at(lam)
    assert l1_objective(matrix, y, on_path, 1) == pytest.approx(l1_objective(matrix, y, x, 1), abs=1e-6)


@pytest.mark.parametrize("side", [12, 36])
@pytest.mark.parametrize("spec", ["gaussian:0.8", "downsample:2", "mask:0.5"])
def test_image_operators_agree_with_lasso(spec, side):
    op, draws = operators.from_config(spec, (side, side)), np.random.default_rng(0)
    y = op((draws.random((1, side, side)) < 0.03).astype(float)).numpy() + 0.02 * draws.normal(size=op.range_shape)
    ours, matrix = LpRegression(1, 0.004, tolerance=1e-8).fit(op, y), op.matrix().numpy()
    theirs = Lasso(0.004 / (2 * y.size), fit_intercept=False, tol=1e-10, max_iter=10**5).fit(matrix, y.ravel()).coef_
    assert ours.objective_ == pytest.approx(l1_objective(matrix, y.ravel(), theirs, 0.004), rel=1e-6)
    assert (ours.coef_.shape, np.count_nonzero(ours.coef_) <= y.size) == ((1, side, side), True)
