"""What the estimators share."""

import math
import warnings
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor

from invenc._tensors import NOT_REAL

Array = NDArray[Any]
EPS = float(np.finfo(float).eps)


def to_numpy(values: Any) -> Any:
    """Turn a tensor into an array, pass anything else through, and refuse complex values."""
    values = values.detach().cpu().numpy() if isinstance(values, Tensor) else values
    if np.iscomplexobj(values):
        raise ValueError(NOT_REAL)
    return values


def non_negative(value: Any, name: str, positive: bool = False) -> float:
    """Return a setting as a float, if it is finite and not negative; with `positive`, not zero either."""
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf or (positive and value == 0):
        raise ValueError(f"{name} must be a positive number{'' if positive else ' or zero'}, not {value!r}.")
    return float(value)


def _columns(values: ArrayLike) -> Any:
    given = to_numpy(values)
    return np.asarray(given)[:, None] if np.asarray(given).ndim == 1 else given


class Estimator(BaseEstimator):
    """The base of the estimators: it checks their input, and records how near the optimum a fit came."""

    objective_: float
    duality_gap_: float

    def _data(self, X: ArrayLike, y: ArrayLike, numeric: bool = True) -> tuple[Array, Array]:
        points, values = validate_data(self, _columns(X), to_numpy(y), dtype=np.float64, y_numeric=numeric, copy=True)
        return points, values.astype(float) if numeric else values

    def _points(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return validate_data(self, _columns(X), dtype=np.float64, reset=False)

    def _certify(
        self, objective: float | Array, dual: float | Array, scale: float | Array = 0.0, tolerance: float = 1e-5
    ) -> None:
        """Record the objective and its gap to the dual value, and warn if the gap is over `tolerance` of it.

        A gap within the rounding of `scale` is no cause for a warning.
        """
        self.objective_, self.duality_gap_ = float(objective), abs(float(objective) - float(dual))
        if not self.duality_gap_ <= tolerance * objective + 1e-13 * scale:
            warnings.warn(
                f"{type(self).__name__} stopped with a duality gap of {self.duality_gap_:.2g} on an objective of "
                f"{objective:.4g}. A larger lam makes the problem easier.",
                ConvergenceWarning,
                stacklevel=3,
            )


class Regressor(RegressorMixin, Estimator):
    """An estimator of real values, with scikit-learn's `score`."""
