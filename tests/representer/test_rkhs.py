import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, linalg, special
from sklearn.gaussian_process.kernels import RBF, Matern
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV, LeaveOneOut, cross_val_predict

from invenc import representer as rep

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.normal(size=(30, 2)), RANDOM.normal(size=(5, 2))
Y = np.sin(2 * X[:, 0]) + X[:, 1] + 0.2 * RANDOM.normal(size=30)


@pytest.mark.parametrize(
    ("settings", "peer"),
    [
        ({"kernel": "gaussian"}, RBF(0.7)),
        ({"kernel": "laplacian"}, Matern(0.7, nu=0.5)),
        ({"kernel": "matern"}, Matern(0.7 * 3**0.5, nu=1.5)),
        ({"kernel": "exponential", "alpha": 0.6}, lambda a, b: np.exp(-((np.linalg.norm(a - b) / 0.7) ** 0.6))),
    ],
)
def test_the_squared_loss_is_kernel_ridge(settings, peer):
    ours, theirs = (
        rep.KernelRegression(width=0.7, lam=0.1, **settings).fit(X, Y),
        KernelRidge(0.1, kernel=peer).fit(X, Y),
    )
    assert_allclose(ours.coef_, theirs.dual_coef_, atol=1e-9)
    assert_allclose(ours.predict(NEW), theirs.predict(NEW), atol=1e-9)
    assert_allclose(ours.set_params(lam=0).fit(X, Y).predict(X), Y, atol=1e-6)


def test_leave_one_out_is_exact_and_its_choice_beats_a_grid():
    best = rep.KernelRegression(lam="loo").fit(X, Y)
    refitted = cross_val_predict(KernelRidge(best.lam_, kernel=RBF(1.0)), X, Y, cv=LeaveOneOut())
    assert_allclose(best.loo_residuals_, Y - refitted, atol=1e-8)
    grid = {"lam": np.logspace(-4, 1, 6)}
    search = GridSearchCV(rep.KernelRegression(), grid, cv=LeaveOneOut(), scoring="neg_mean_squared_error").fit(X, Y)
    assert np.mean(best.loo_residuals_**2) <= -search.best_score_


@pytest.mark.parametrize("lam", [1e-3, 1])
@pytest.mark.parametrize("loss", ["huber", "logistic"])
def test_convex_losses_agree_with_cvxpy(loss, lam):
    w = cp.Variable(30)
    f = linalg.cholesky(Matern(1.0, nu=0.5)(X), lower=True) @ w
    if loss == "huber":
        ours, cost = rep.KernelRegression("laplacian", lam=lam, loss=loss, delta=0.05).fit(X, Y), cp.huber(f - Y, 0.05)
    else:
        ours = rep.KernelClassifier("laplacian", lam=lam).fit(X, np.where(Y > 0, "up", "down"))
        cost = cp.logistic(-cp.multiply(np.sign(Y), f))
        assert (ours.predict(X) == np.where(ours.decision_function(X) > 0, "up", "down")).all()
    assert ours.objective_ == pytest.approx(
        cp.Problem(cp.Minimize(cp.sum(cost) + lam * cp.sum_squares(w))).solve("CLARABEL"), 1e-6
    )


def test_the_gram_matrix_of_mixed_measurements_is_its_integrals():
    def kernel(s, t):
        return np.exp(-((s - t) ** 2) / (2 * 0.2**2))

    real, imaginary = rep.fourier(3, 0, 1)
    fit = rep.Tikhonov(width=0.2, lam=0.01).fit([rep.point(0.3), rep.average(0, 0.5), real, imaginary], y := Y[:4])
    mean = 0.2 * np.sqrt(2 * np.pi) * (special.ndtr(1) - special.ndtr(-1.5)) / 0.5
    crossed = integrate.dblquad(lambda s, t: -2 * np.sin(6 * np.pi * s) * kernel(s, t), 0, 0.5, 0, 1)[0]
    assert_allclose([fit.gram_[0, 1], fit.gram_[1, 3]], [mean, crossed], atol=1e-10)
    assert_allclose((fit.gram_ + 0.01 * np.eye(4)) @ fit.coef_, y, atol=1e-10)
    assert real(fit.predict) == pytest.approx((fit.gram_ @ fit.coef_)[2])
    assert_allclose(fit.basis([0.1, 0.9]) @ fit.coef_, fit.predict([0.1, 0.9]))


def test_averages_over_boxes_are_interpolated():
    boxes = [rep.average(corner, corner + 0.5) for corner in X[:6]]
    fit = rep.Tikhonov("matern", lam=0).fit(boxes, Y[:6])
    assert_allclose([box(fit.predict) for box in boxes], Y[:6], atol=1e-8)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (rep.KernelRegression(lam=0), "cannot interpolate"),
        (rep.KernelRegression(lam=-1), "lam"),
        (rep.KernelRegression("exponential", alpha=3), "positive definite"),
        (rep.KernelRegression(loss="huber", lam="loo"), "With this loss"),
        (rep.SparseSpline(0), "several y"),
        (rep.SparseKernels(width=[1, 0]), "width"),
        (rep.LpRegression(0.5), "at least 1"),
    ],
)
def test_refusals_name_the_cause(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit([0, 1, 1], [0, 1, 2])
