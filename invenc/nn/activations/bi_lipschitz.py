"""Bi-Lipschitz activations: bijections whose slope stays in [1/k, k]."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from invenc._tensors import TensorLike, as_tensor
from invenc.nn.base import Bounds, InputShape, Reversible, Structure
from invenc.nn.numerics.custom_gradients import with_known_slope

Scalar = Any  # A float when fixed and a tensor when learned; the formulas serve both.
Curve = Callable[[Tensor, Scalar, Scalar, Scalar], tuple[Tensor, Tensor]]


def _log(value: Scalar) -> Scalar:
    return value.log() if isinstance(value, Tensor) else math.log(value)


def _like(value: Scalar, other: Tensor) -> Tensor:
    return value if isinstance(value, Tensor) else other.new_full((), value)


def _exponential(x: Tensor, k: Scalar, beta: Scalar, gain: Scalar) -> tuple[Tensor, Tensor]:
    """Value and slope of gain β (exp(x/β) − 1), continued straight where its slope leaves [1/k, k]."""
    bent = x.clamp(-beta * _log(k * gain), beta * _log(k / gain))
    past = x - bent
    slope = bent.mul_(1 / beta).exp_()
    value = torch.addcmul(_like(-beta, x), past.add_(beta), slope)
    return (value * gain, slope * gain) if isinstance(gain, Tensor) or gain != 1 else (value, slope)


def _logarithmic(y: Tensor, k: Scalar, beta: Scalar, gain: Scalar) -> tuple[Tensor, Tensor]:
    """Value and slope of the inverse of `_exponential`."""
    level = y.mul(1 / beta).add_(gain) if isinstance(beta, Tensor) else torch.add(_like(gain, y), y, alpha=1 / beta)
    bent = level.clamp(1 / k, k)
    slope, offset = bent.reciprocal(), _like(-beta * (1 + _log(gain)), y)
    total = torch.addcmul(bent.log(), level, slope)
    return total * beta + offset if isinstance(beta, Tensor) else torch.add(offset, total, alpha=beta), slope


class Activation(Reversible):
    """The base of activations whose slope stays in [1/k, k]. A learned k is exp|t| ≥ 1, for a free t."""

    _structure = Structure.ELEMENTWISE

    def __init__(self, k: float = 2.0, learnable: bool = False, generator: torch.Generator | None = None) -> None:
        super().__init__()
        if not 1 <= k < math.inf:
            raise ValueError(f"k must be at least 1 (1 is the identity), not {k}.")
        self._k = float(k)
        # |t| has no gradient at 0, so a learned k starts just off 1.
        self.log_k = nn.Parameter(torch.tensor(max(math.log(k), 1e-6))) if learnable else None

    def _current_k(self) -> Scalar:
        return self._k if self.log_k is None else self.log_k.abs().exp()

    @property
    def k(self) -> float:
        """The Lipschitz constant as it is now: the slope stays between 1/k and k."""
        with torch.no_grad():
            return float(self._current_k())

    def _log_det(self, batch: Tensor) -> Tensor:
        slopes = torch.func.grad(lambda x: self(x).sum())(batch)
        return slopes.log().flatten(1).sum(1)

    def lipschitz_bounds(self, shape: InputShape = None) -> Bounds:
        return 1 / self.k, self.k

    def inverse_lipschitz_bounds(self, shape: InputShape = None) -> Bounds:
        return 1 / self.k, self.k

    def extra_repr(self) -> str:
        return f"k={self.k:.4g}"


class BiReLU(Activation):
    """The bi-Lipschitz rectified linear unit: kx for x ≥ 0, and x/k below. Unlike ReLU, it can be undone.

    Args:
        k: The Lipschitz constant, at least 1. The slope stays between 1/k and k, so k = 1 gives the identity.
        learnable: Whether k is trained.
        generator: Not used, since nothing here is random. It is accepted so that layers can be built alike.

    Example:
        >>> BiReLU(k=2.0)([-1.0, 3.0]).tolist()
        [-0.5, 6.0]
    """

    def _bend(self, x: Tensor, slope: Scalar) -> Tensor:
        if isinstance(slope, Tensor):
            slope = slope.to(x)
            return x.relu() * slope - (-x).relu() / slope
        return functional.leaky_relu(x, slope**-2) * slope

    def forward(self, x: TensorLike) -> Tensor:
        return self._bend(as_tensor(x), self._current_k())

    def inverse(self, y: TensorLike) -> Tensor:
        return self._bend(as_tensor(y), 1 / self._current_k())


class _Smooth(Activation):
    """An activation that is an exponential in the middle and straight at both ends."""

    def _constants(self, k: Scalar) -> tuple[Scalar, Scalar]:
        """β and the slope at 0."""
        raise NotImplementedError

    def _evaluate(self, curve: Curve, x: Tensor) -> Tensor:
        k = self._current_k()
        if isinstance(k, Tensor):
            k = k.to(x)
            return curve(x, k, *self._constants(k))[0]
        return with_known_slope(lambda at: curve(at, k, *self._constants(k)), x)

    def forward(self, x: TensorLike) -> Tensor:
        return self._evaluate(_exponential, as_tensor(x))

    def inverse(self, y: TensorLike) -> Tensor:
        return self._evaluate(_logarithmic, as_tensor(y))


class BiELU(_Smooth):
    """The bi-Lipschitz exponential linear unit: a smooth activation that can be undone.

    It is k(eˣ − 1) on [−2 ln k, 0], continued with slope 1/k to the left and k to the right.

    Args:
        k: The Lipschitz constant, at least 1. The slope stays between 1/k and k, so k = 1 gives the identity.
        learnable: Whether k is trained.
        generator: Not used, since nothing here is random. It is accepted so that layers can be built alike.
    """

    def _constants(self, k: Scalar) -> tuple[Scalar, Scalar]:
        return 1.0, k


class BiCELU(_Smooth):
    """The bi-Lipschitz continuously differentiable exponential linear unit: smooth, with slope 1 at 0.

    It is β(exp(x/β) − 1) on [−β ln k, β ln k], continued with slope 1/k to the left and k to the right.

    Args:
        k: The Lipschitz constant, at least 1. The slope stays between 1/k and k, so k = 1 gives the identity.
        beta: β, positive. A larger one makes the bend wider.
        learnable: Whether k and β are trained.
        generator: Not used, since nothing here is random. It is accepted so that layers can be built alike.

    Example:
        >>> layer = BiCELU(k=2.0)
        >>> layer.inverse(layer([-1.0, 0.25])).round(decimals=6).tolist()
        [-1.0, 0.25]
    """

    def __init__(
        self,
        k: float = 2.0,
        beta: float = 0.5,
        learnable: bool = False,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(k, learnable, generator)
        if not 0 < beta < math.inf:
            raise ValueError(f"beta must be positive, not {beta}.")
        self._beta = float(beta)
        self.log_beta = nn.Parameter(torch.tensor(math.log(beta))) if learnable else None

    @property
    def beta(self) -> float:
        """β as it is now, which sets the width of the bend."""
        return self._beta if self.log_beta is None else float(self.log_beta.detach().exp())

    def _constants(self, k: Scalar) -> tuple[Scalar, Scalar]:
        return self._beta if self.log_beta is None else self.log_beta.exp().to(k), 1.0

    def extra_repr(self) -> str:
        return f"k={self.k:.4g}, beta={self.beta:.4g}"
