"""Fits in a reproducing kernel Hilbert space (RKHS), whose norm gives one kernel for each measurement."""

from collections.abc import Sequence
from functools import partial
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, optimize, sparse
from scipy.special import expit
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_array

from invenc.config import limits
from invenc.representer import losses
from invenc.representer.base import EPS, Array, Estimator, Regressor, non_negative, to_numpy
from invenc.representer.functionals import Functional
from invenc.representer.kernels import Kernel

Weight = float | Literal["loo"]


def _leave_one_out(values: Array, vectors: Array, y: Array, lam: float) -> Array:
    """Each y less its prediction from the others: aᵢ over the i-th diagonal entry of (H + λI)⁻¹."""
    return vectors @ (vectors.T @ y / (values + lam)) / (vectors**2 @ (1 / (values + lam)))


def _best_weight(values: Array, vectors: Array, y: Array) -> float:
    def error(power: float) -> float:
        return float(np.square(_leave_one_out(values, vectors, y, 10**power)).sum())

    powers = np.log10(values[-1] or 1.0) + np.linspace(-11, 3, 57)
    best = powers[np.argmin([error(power) for power in powers])]
    return 10 ** optimize.minimize_scalar(error, bounds=(best - 0.25, best + 0.25), method="bounded").x


def _newton(gram: Array, y: Array, lam: float, loss: losses.Loss) -> tuple[Array, float, float]:
    """The coefficients, the objective, and its gap to the dual point that the loss's slopes give."""

    def objective(a: Array) -> float:
        return loss(y, gram @ a)[0].sum() + lam * a @ gram @ a

    a = np.zeros(len(y))
    for left in range(200, -1, -1):
        _, slopes, curvatures = loss(y, gram @ a)
        miss, value = slopes + 2 * lam * a, objective(a)
        if (gap := miss @ gram @ miss / (4 * lam)) <= 1e-14 * value or not left:
            break
        step = np.linalg.solve(curvatures[:, None] * gram + 2 * lam * np.eye(len(y)), -miss)
        # The slope along the step only rises, so its root is the best length.
        along = gram @ step

        def slope(length: float, a: Array = a, step: Array = step, along: Array = along) -> float:
            return float(along @ (loss(y, gram @ a + length * along)[1] + 2 * lam * (a + length * step)))

        if not slope(0) < 0:
            break
        a = a + step * (1 if slope(1) <= 0 else optimize.brentq(slope, 0, 1, xtol=1e-15))
    return a, value, float(gap)


class _Hilbert(Estimator):
    centres_: Array
    coef_: Array

    def __init__(self, kernel: str = "gaussian", width: float = 1.0, lam: Weight = 0.01, alpha: float = 1.5) -> None:
        self.kernel, self.width, self.lam, self.alpha = kernel, width, lam, alpha

    def _fit_kernel(self) -> Kernel:
        self.kernel_ = Kernel(self.kernel, self.width, self.alpha)
        return self.kernel_

    def _solve_squared(self, gram: Array, y: Array) -> None:
        values, vectors = linalg.eigh(gram, driver="evd")
        values = values.clip(min=0)
        lam = _best_weight(values, vectors, y) if self.lam == "loo" else non_negative(self.lam, 'lam, if not "loo",')
        self.lam_ = lam
        usable = values + lam > len(y) * EPS * values[-1]
        a = self.coef_ = vectors[:, usable] @ (y @ vectors[:, usable] / (values + lam)[usable])
        self.loo_residuals_ = _leave_one_out(values, vectors, y, lam) if usable.all() else None
        fitted = gram @ a
        if lam:
            self._certify(np.square(y - fitted).sum() + lam * a @ fitted, lam * a @ (2 * y - fitted - lam * a), y @ y)
        elif np.linalg.norm(y - fitted) > 1e-5 * np.linalg.norm(y):
            raise ValueError(
                "This kernel cannot interpolate the data: some points coincide, or are too close for its width. "
                'Lower the width, or give lam > 0 or "loo".'
            )
        else:
            self._certify(a @ fitted, a @ (2 * y - fitted), tolerance=1e-2)

    def _solve_convex(self, gram: Array, y: Array, loss: losses.Loss) -> None:
        self.lam_ = non_negative(self.lam, "With this loss, lam", positive=True)
        self.coef_, value, gap = _newton(gram, y, self.lam_, loss)
        self._certify(value, value - gap, y @ y)

    def _values(self, X: ArrayLike) -> Array:
        points = self._points(X)
        return self.kernel_.expansion(points, self.centres_, self.coef_)


class KernelRegression(Regressor, _Hilbert):
    """Fits a smooth function to points, as a sum of one kernel at each: f = Σ coef_[m] kernel_(·, centres_[m]).

    It minimises Σ E(yₘ, f(xₘ)) + lam ‖f‖², for a loss E and the norm of the kernel's Hilbert space. Under the squared
    loss this is kernel ridge regression. It takes up to 8,192 points.

    Args:
        kernel: The kernel's name: "gaussian", "laplacian", "exponential" or "matern". `Kernel` has the formulas.
        width: The kernel's width, in the units of X.
        lam: The regularisation weight λ. Under the squared loss, 0 interpolates, and "loo" chooses the λ with the least
            leave-one-out error.
        alpha: The power of the "exponential" kernel, above 0 and up to 2. The others do not use it.
        loss: E: "squared", "huber", or a `Loss`, which takes y and f and gives the value, slope and curvature at each
            point.
        delta: The size of error at which the "huber" loss turns from quadratic to straight.

    Attributes:
        coef_: The weight of each kernel, (M,).
        centres_: The kernels' centres, which are the points, (M, d).
        kernel_: The `Kernel`.
        lam_: The λ that was used.
        loo_residuals_: Under the squared loss, each y less its prediction from the other points. It is None if the
            system is singular to rounding.
        objective_: The value that the minimised objective reached.
        duality_gap_: The most by which that can be above the true minimum.

    Example:
        >>> KernelRegression(lam=1.0).fit([0.0], [4.0]).coef_
        array([2.])
    """

    def __init__(
        self,
        kernel: str = "gaussian",
        width: float = 1.0,
        lam: Weight = 0.01,
        alpha: float = 1.5,
        loss: str | losses.Loss = "squared",
        delta: float = 1.0,
    ) -> None:
        super().__init__(kernel, width, lam, alpha)
        self.loss, self.delta = loss, delta

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the function to points and their values.

        Args:
            X: M points, (M, d). A vector is M points on a line.
            y: The value at each point, (M,).

        Returns:
            The estimator itself, fitted.

        Raises:
            ValueError: If a setting is out of range, or if lam is 0 and the points are too close to interpolate.
        """
        self.centres_, values = self._data(X, y)
        gram = self._fit_kernel()(self.centres_, self.centres_)
        if self.loss == "squared":
            self._solve_squared(gram, values)
        elif self.loss == "huber":
            delta = non_negative(self.delta, "delta", positive=True)
            self._solve_convex(gram, values, partial(losses.huber, delta=delta))
        elif callable(self.loss):
            self._solve_convex(gram, values, self.loss)
        else:
            raise ValueError(
                f'loss must be "squared", "huber" or a function, not {self.loss!r}. KernelClassifier has the logistic.'
            )
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Evaluate the fitted function.

        Args:
            X: N points, (N, d). A vector is N points on a line.

        Returns:
            f at each point, (N,).
        """
        return self._values(X)


class KernelClassifier(ClassifierMixin, _Hilbert):
    """Tells two classes apart by kernel logistic regression, with one kernel at each point.

    It minimises Σ ln(1 + exp(−yₘ f(xₘ))) + lam ‖f‖² for labels yₘ = ±1. f is the log-odds of `classes_[1]`.

    Args:
        kernel: The kernel's name: "gaussian", "laplacian", "exponential" or "matern". `Kernel` has the formulas.
        width: The kernel's width, in the units of X.
        lam: The regularisation weight λ, above 0.
        alpha: The power of the "exponential" kernel, above 0 and up to 2. The others do not use it.

    Attributes:
        classes_: The two labels, sorted.
        coef_: The weight of each kernel, (M,).
        centres_: The kernels' centres, which are the points, (M, d).
        kernel_: The `Kernel`.
        objective_: The value that the minimised objective reached.
        duality_gap_: The most by which that can be above the true minimum.

    Example:
        >>> KernelClassifier().fit([0.0, 3.0], ["cat", "dog"]).predict([0.5, 2.0]).tolist()
        ['cat', 'dog']
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the log-odds to points and their labels.

        Args:
            X: M points, (M, d). A vector is M points on a line.
            y: The label of each point, (M,).

        Returns:
            The estimator itself, fitted.

        Raises:
            ValueError: Unless there are exactly two classes.
        """
        self.centres_, labels = self._data(X, y, numeric=False)
        self.classes_, which = np.unique(labels, return_inverse=True)
        if len(self.classes_) != 2:
            raise ValueError(f"Give two classes, not {len(self.classes_)}. For more, use OneVsRestClassifier.")
        self._solve_convex(self._fit_kernel()(self.centres_, self.centres_), 2.0 * which - 1, losses.logistic)
        return self

    def decision_function(self, X: ArrayLike) -> Array:
        """Evaluate the fitted log-odds f.

        Args:
            X: N points, (N, d). A vector is N points on a line.

        Returns:
            f at each point, (N,). It is positive where `classes_[1]` is the likelier.
        """
        return self._values(X)

    def predict_proba(self, X: ArrayLike) -> Array:
        """Give each class's probability.

        Args:
            X: N points, (N, d). A vector is N points on a line.

        Returns:
            (N, 2), in the order of `classes_`.
        """
        return expit(np.outer(self._values(X), [-1, 1]))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Give the likelier class.

        Args:
            X: N points, (N, d). A vector is N points on a line.

        Returns:
            A label for each point, (N,).
        """
        which = self.predict_proba(X).argmax(1)
        return self.classes_[which]


class Tikhonov(_Hilbert):
    """Recovers a smooth function from any linear measurements νₘ of it, such as averages or Fourier samples.

    It minimises Σ (yₘ − νₘ(f))² + lam ‖f‖², with the norm of the kernel's Hilbert space. The solution is f = Σ coef_[m]
    φₘ, where φₘ(x) is what νₘ measures of a kernel centred at x.

    Args:
        kernel: The kernel's name: "gaussian", "laplacian", "exponential" or "matern". `Kernel` has the formulas.
        width: The kernel's width, in the units of X.
        lam: The regularisation weight λ. With 0 the measurements are met exactly, and "loo" chooses the λ with the
            least leave-one-out error.
        alpha: The power of the "exponential" kernel, above 0 and up to 2. The others do not use it.

    Attributes:
        coef_: (`gram_` + λI)⁻¹y, (M,).
        gram_: The (M, M) matrix of νₘ(φₙ).
        kernel_: The `Kernel`.
        lam_: The λ that was used.
        loo_residuals_: Each y less its prediction from the other measurements, or None if the system is singular.
        objective_: The value that the minimised objective reached.
        duality_gap_: The most by which that can be above the true minimum.

    Example:
        >>> from invenc.representer import average, point
        >>> fitted = Tikhonov(lam=0.0).fit([point(0.0), average(1, 2)], [1.0, 3.0])
        >>> round(average(1, 2)(fitted.predict), 6)
        3.0
    """

    def fit(self, X: Sequence[Functional], y: ArrayLike) -> Self:
        """Fit the function to measurements.

        Args:
            X: The M measurements νₘ, as `point`, `average` and `fourier` make them.
            y: The value that each gave, (M,).

        Returns:
            The estimator itself, fitted.
        """
        values = check_array(to_numpy(y), ensure_2d=False, dtype=np.float64, input_name="y")
        if not all(isinstance(each, Functional) for each in X) or values.shape != (len(X),):
            raise ValueError("Give a list of measurements, such as point(x) or average(low, high), and one y for each.")
        if len({np.shape(each.nodes)[1:] for each in X}) > 1:
            raise ValueError("The measurements differ in their number of coordinates.")
        limits.require_dense(len(X), len(X))
        nodes, places = np.unique(check_array(np.vstack([each.nodes for each in X])), axis=0, return_inverse=True)
        owners = np.repeat(np.arange(len(X)), [len(each.nodes) for each in X])
        self._nodes, self.n_features_in_ = nodes, nodes.shape[1]
        self._weights = sparse.csr_array((np.concatenate([each.weights for each in X]), (places.ravel(), owners)))
        self.gram_ = self._weights.T @ self._fit_kernel().expansion(nodes, nodes, self._weights)
        self._solve_squared(self.gram_, values)
        return self

    def basis(self, X: ArrayLike) -> Array:
        """Evaluate the functions φₘ of which the solution is a sum.

        Args:
            X: N points, (N, d). A vector is N points on a line.

        Returns:
            φₘ at each point, (N, M).
        """
        points = self._points(X)
        return self.kernel_.expansion(points, self._nodes, self._weights)

    def predict(self, X: ArrayLike) -> Array:
        """Evaluate the fitted function.

        Args:
            X: N points, (N, d). A vector is N points on a line.

        Returns:
            f at each point, (N,).
        """
        points = self._points(X)
        return self.kernel_.expansion(points, self._nodes, self._weights @ self.coef_)
