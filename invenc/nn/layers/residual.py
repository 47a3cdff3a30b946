"""Invertible residual blocks: the nonlinear form of the resolvent."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from invenc._tensors import is_remote
from invenc._turns import give_way
from invenc.nn.base import Bounds, InputShape, Reversible, follows_input, reciprocal
from invenc.nn.numerics.caching import Memo, cached, compute_once, is_cached
from invenc.nn.numerics.custom_gradients import in_func_transform
from invenc.nn.weights.initialisation import Init, initial, small_if_identity
from invenc.nn.weights.matrix_or_kernel import Action, ConvAction, MatrixAction
from invenc.nn.weights.resolvent import require_contraction

GRADIENT_DIGITS = 0.7
"""The share of the precision's digits to which a gradient is solved for."""


class _Inverse(torch.autograd.Function):
    """Differentiates the equation that x solves, and not each of the repeats that found it."""

    @staticmethod
    def forward(ctx: Any, block: "Residual", y: Tensor, *weights: Tensor) -> Tensor:
        ctx.block, x = block, block._repeated(y.detach(), *(each.detach() for each in weights))
        ctx.save_for_backward(x, y, *weights)
        return x

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, *inputs = ctx.saved_tensors
        if not torch.is_grad_enabled():
            return None, *ctx.block._pulled_back(gradient, x, *inputs[1:])
        # A second derivative goes through the repeats.
        inputs = [each.view_as(each) if each.requires_grad else each.detach().requires_grad_() for each in inputs]
        return None, *torch.autograd.grad(ctx.block._repeated(*inputs), inputs, gradient, create_graph=True)


class Residual(Reversible):
    """An invertible residual block: y = x − g(x)/λ, where g(x) = V elu(Ux + b).

    U and V are scaled to a norm of at most 1, so g/λ is a contraction. The inverse repeats x ← y + g(x)/λ until x
    stands still, and raises `torch.linalg.LinAlgError` if that takes more steps than λ guarantees. Inside `cached`, as
    in training, its gradient comes from that equation itself, so the repeats take no memory. A GPU then takes all the
    guaranteed steps without checking, because a check would wait for the device.

    Args:
        size: The number of features: the last axis, or with a `kernel_size` the channels of (..., size, H, W).
        hidden: The number of features between U and V.
        kernel_size: The side of both kernels, which are circular. None gives matrices.
        lam: λ, above 1. The nearer it is to 1, the more the layer can do, and the harder it is to invert.
        terms: None to invert exactly, or K to stop after K − 1 repeats, as K terms of a resolvent's series do.
        init: How V starts: "uniform" (on ±1/√fan-in), "orthogonal", or "identity" for a V near 0, and so y near x.
        generator: The source of the random start. By default, torch's global one.
    """

    def __init__(
        self,
        size: int,
        hidden: int,
        kernel_size: int | None = None,
        lam: float = 2.0,
        terms: int | None = None,
        init: Init = "uniform",
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        require_contraction(lam, terms)
        self.lam, self.terms = float(lam), terms
        taps = () if kernel_size is None else (kernel_size, kernel_size)
        self._action: Action = ConvAction() if taps else MatrixAction()
        self.inward = nn.Parameter(initial((hidden, size, *taps), "uniform", generator))
        self.outward = nn.Parameter(small_if_identity((size, hidden, *taps), init, generator))
        self.bias = nn.Parameter(torch.zeros(hidden, *(1 for _ in taps)))
        self._directions: list[Memo[Tensor]] = [Memo(), Memo()]

    @property
    def exact(self) -> bool:
        return self.terms is None

    def _norm(self, weight: Tensor, memo: Memo[Tensor]) -> Tensor:
        return (memo(weight, lambda: self._action.norm_direction(weight.detach())) * weight).sum()

    def weights(self) -> list[Tensor]:
        """Compute the weights as they are used: scaled to a norm of at most 1.

        Returns:
            [U, V].
        """
        pairs = zip((self.inward, self.outward), self._directions, strict=True)
        return compute_once(self, "weights", lambda: [w / self._norm(w, memo).clamp(min=1) for w, memo in pairs])

    def _inner(self, x: Tensor, inward: Tensor, bias: Tensor) -> Tensor:
        return self._action.apply(inward, x.reshape(-1, *x.shape[1 - inward.ndim :])) + bias

    def _step(self, x: Tensor, inward: Tensor, outward: Tensor, bias: Tensor) -> Tensor:
        return self._action.apply(outward, functional.elu(self._inner(x, inward, bias))).reshape(x.shape) / self.lam

    @follows_input
    def forward(self, x: Tensor) -> Tensor:
        inward, outward = self.weights()
        return x - self._step(x, inward, outward, self.bias)

    @follows_input
    def inverse(self, y: Tensor) -> Tensor:
        if self.terms is None and is_cached() and torch.is_grad_enabled() and not in_func_transform():
            return _Inverse.apply(self, y, *self.weights(), self.bias)
        return self._repeated(y, *self.weights(), self.bias)

    def _repeated(self, y: Tensor, *weights: Tensor) -> Tensor:
        return self._fixed_point(lambda x: self._step(x, *weights), y, torch.finfo(y.dtype).eps)

    def _fixed_point(self, step: Callable[[Tensor], Tensor], y: Tensor, tolerance: float) -> Tensor:
        """The x = y + step(x), for a step whose Lipschitz constant is at most 1/λ."""
        x, enough = y, self.terms - 1 if self.terms else math.ceil(math.log(tolerance, 1 / self.lam))
        if self.terms is not None or y.is_meta or (is_remote(y) and is_cached()):
            for _ in range(enough):
                x = y + step(x)
            return x
        for taken in range(8 + enough):
            give_way()
            before, x = x, y + step(x)
            moved, size = float((x - before).detach().norm()), float(x.detach().norm() + (x - y).detach().norm())
            if not math.isfinite(moved):
                break
            # A gradient converges along with x, but x may start at its answer; hence a few steps at least.
            if (taken >= 3 or not x.requires_grad) and moved <= 4 * tolerance * size:
                return x
        if not moved <= math.sqrt(tolerance) * (1 + size):
            raise torch.linalg.LinAlgError("A residual block's inverse did not settle: is its input finite?")
        return x

    @cached()
    def _pulled_back(self, gradient: Tensor, x: Tensor, *weights: Tensor) -> tuple[Tensor, ...]:
        """The gradients of y and of the weights, from that of the x which solves x = y + g(x)/λ.

        That of y is the v with v = gradient + Jᵀv/λ, where J is the Jacobian of g at x.
        """
        inward, outward, bias = (each.detach().requires_grad_() for each in weights)
        with torch.enable_grad():
            inner = self._inner(x.detach(), inward, bias)
            image = self._action.apply(outward, functional.elu(inner))
        slopes = inner.clamp(max=0).exp_().div_(self.lam)

        def step(v: Tensor) -> Tensor:
            return self._action.adjoint(inward, self._action.adjoint(outward, v) * slopes)

        pulled = self._fixed_point(step, gradient.reshape(image.shape), torch.finfo(x.dtype).eps ** GRADIENT_DIGITS)
        return pulled.reshape(x.shape), *torch.autograd.grad(image, (inward, outward, bias), pulled / self.lam)

    def _ratio(self) -> float:
        """A bound on the Lipschitz constant of g/λ."""
        with torch.no_grad():
            norms = map(self._norm, (self.inward, self.outward), self._directions)
            return math.prod(min(float(norm), 1) for norm in norms) / self.lam

    def lipschitz_bounds(self, shape: InputShape = None) -> Bounds:
        return 1 - self._ratio(), 1 + self._ratio()

    def inverse_lipschitz_bounds(self, shape: InputShape = None) -> Bounds:
        if self.terms is None:
            return reciprocal(self.lipschitz_bounds())
        most = sum(self._ratio() ** power for power in range(self.terms))
        return max(0.0, 2 - most), most

    def extra_repr(self) -> str:
        return f"{self.inward.shape[1]}, hidden={len(self.inward)}, lam={self.lam:.4g}, terms={self.terms}"
