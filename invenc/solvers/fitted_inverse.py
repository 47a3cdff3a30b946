"""The thesis's data-driven form: an inverse fitted to pairs, with the operator unknown."""

import torch
from torch import Tensor

from invenc._tensors import Constant, TensorLike, as_tensor, require_finite, require_trailing
from invenc.config import limits
from invenc.solvers.solution import count, non_negative


class FittedInverse:
    """A linear inverse that is fitted to pairs, where the operator is unknown. `fit_inverse` makes one.

    With the training images as the rows of X, and their measurements as the rows of Y = UΣVᵀ, it estimates
    x̂ᵀ = yᵀ V f(Σ) Uᵀ X. It is Y's singular values that are truncated or damped, not the operator's, so a good λ
    grows with the number of pairs.

    Args:
        x: The clean images, along the first axis.
        y: Their measurements, in the same order.
    """

    def __init__(self, x: TensorLike, y: TensorLike) -> None:
        targets, inputs = require_finite(as_tensor(x), "x"), require_finite(as_tensor(y), "y")
        if min(targets.ndim, inputs.ndim) < 2 or len(targets) != len(inputs) or not len(inputs):
            raise ValueError(
                f"x and y must list the same number of pairs along their first axis, not shapes "
                f"{tuple(targets.shape)} and {tuple(inputs.shape)}."
            )
        self._x_shape, self._y_shape = tuple(targets.shape[1:]), tuple(inputs.shape[1:])
        limits.require_dense(min(len(inputs), inputs[0].numel()), max(inputs[0].numel(), targets[0].numel()))
        left, values, right = torch.linalg.svd(inputs.flatten(1).double(), full_matrices=False)
        self.values: Tensor = values
        self._reciprocals = torch.where(values > torch.finfo(inputs.dtype).eps * values[0], 1 / values, 0.0)
        self._right, self._images = Constant(right.T), Constant(left.T @ targets.flatten(1).to(left))

    def _estimate(self, y: TensorLike, gains: Tensor) -> Tensor:
        data = require_trailing(as_tensor(y), self._y_shape, "y")
        coefficients = data.flatten(-len(self._y_shape)) @ self._right.like(data) * gains.to(data)
        return (coefficients @ self._images.like(data)).unflatten(-1, self._x_shape)

    def pseudo_inverse(self, y: TensorLike) -> Tensor:
        """Return the estimate of x with nothing damped: f = 1/ς.

        Args:
            y: New measurements.
        """
        return self._estimate(y, self._reciprocals)

    def tsvd(self, y: TensorLike, rank: int) -> Tensor:
        """Return the estimate of x with f = 1/ς for the K largest singular values, and 0 for the rest.

        Args:
            y: New measurements.
            rank: K.
        """
        gains = self._reciprocals.clone()
        gains[count(rank, "rank") :] = 0
        return self._estimate(y, gains)

    def tikhonov(self, y: TensorLike, lam: float) -> Tensor:
        """Return the estimate of x with f = ς / (ς² + λ), which is ridge regression.

        Args:
            y: New measurements.
            lam: λ. The thesis's α is its square root.
        """
        return self._estimate(y, self._reciprocals / (1 + non_negative(lam, "lam") * self._reciprocals**2))


def fit_inverse(x: TensorLike, y: TensorLike) -> FittedInverse:
    """Fit the linear map from measurements to images, to be truncated or damped afterwards.

    Args:
        x: The clean images, along the first axis.
        y: Their measurements, in the same order.

    Returns:
        The `FittedInverse`, whose `tsvd`, `tikhonov` and `pseudo_inverse` take new measurements.
    """
    return FittedInverse(x, y)
