"""The IE's weights."""

from collections.abc import Callable
from typing import Any, Literal, Self, get_args

import torch
from torch import Tensor, nn

from invenc.nn.actions import Action, mix, symbol
from invenc.nn.base import Bounds
from invenc.nn.initial import Init, initial, resampling, small_if_identity
from invenc.nn.skew import Factors, FullSkew, LowRankSkew, Skew
from invenc.nn.solve import Memo
from invenc.nn.weights import Weight

Retraction = Literal["cayley", "exp"]


def _checked(retraction: Retraction) -> Retraction:
    if retraction not in get_args(Retraction):
        raise ValueError(f"retraction must be one of {get_args(Retraction)}, not {retraction!r}.")
    return retraction


class OrthogonalWeight(Weight):
    """A weight with orthonormal columns, or rows if it narrows: a fixed base B turned by a rotation.

    Square, W = B R(A) with A = P − Pᵀ for the strict lower triangle P of the parameter. Tall, W = R(A) B with
    A = P Bᵀ − B Pᵀ. R is the Cayley map or the exponential, so no optimiser can break the constraint.
    A uniform start is not orthogonal, so "uniform" gives the random orthogonal one.
    """

    base: Tensor
    transposable = True

    def __init__(
        self,
        in_size: int,
        out_size: int,
        retraction: Retraction = "cayley",
        init: Init = "orthogonal",
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(in_size, out_size)
        self.retraction, self.exact = _checked(retraction), out_size >= in_size
        tall = max(self.shape), min(self.shape)
        if init == "identity":
            base = resampling(*tall)
        else:
            base = initial(tall, "orthogonal" if init == "uniform" else init, generator)
        self.register_buffer("base", base)
        self.tangent = nn.Parameter(torch.zeros(tall))
        self._factors: Factors = Memo()
        self._norm: Memo[float] = Memo()

    def _skew(self) -> Skew:
        rows, columns = self.base.shape
        if rows == columns:
            lower = self.tangent.tril(-1)
            return FullSkew(lower - lower.T)
        if rows > 4 * columns:
            return LowRankSkew(self.tangent, self.base)
        product = self.tangent @ self.base.T
        return FullSkew(product - product.T)

    def _rotate(self, rows: Tensor, sign: int) -> Tensor:
        skew = self._skew()
        if self.retraction == "cayley":
            return skew.cayley(rows, sign, self._factors)
        if skew.size <= 32:
            return skew.formed_exp(rows, sign)
        return skew.exp(rows, sign, self._norm(self.tangent, lambda: skew.norm_bound(self.base)))

    def _tall_times(self, rows: Tensor) -> Tensor:
        if self.shape[0] == self.shape[1]:
            return self._rotate(rows, +1) @ self.base.T
        return self._rotate(rows @ self.base.T, +1)

    def _tall_matrix(self) -> Tensor:
        if self.shape[0] == self.shape[1]:
            return self._rotate(self.base, -1)
        return self._rotate(self.base.T, +1).T

    def _multiply(self, rows: Tensor, transposed: bool) -> Tensor:
        if rows.numel() // rows.shape[-1] > self.base.shape[1]:  # More vectors than the matrix has columns.
            matrix = self._tall_matrix()
            return rows @ (matrix if transposed else matrix.T)
        if not transposed:
            return self._tall_times(rows)
        if self.shape[0] == self.shape[1]:
            return self._rotate(rows @ self.base, -1)
        return self._rotate(rows, -1) @ self.base

    def encode(self, x: Tensor, action: Action) -> Tensor:
        return self._multiply(x, transposed=not self.exact)

    def decode(self, y: Tensor, action: Action) -> Tensor:
        return self._multiply(y, transposed=self.exact)

    def bounds(self, action: Action) -> tuple[Bounds, Bounds]:
        out_size, in_size = self.shape
        return (float(out_size >= in_size), 1.0), (float(out_size <= in_size), 1.0)

    @torch.no_grad()
    def rebase(self, threshold: float = 0.0) -> bool:
        """Fold the rotation into the base and restart from A = 0, if ‖A‖ may exceed `threshold`."""
        if self._skew().norm_bound(self.base) <= threshold:
            return False
        self.base = _polished(self._tall_matrix())
        self.tangent.zero_()
        return True

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        before = self.base.dtype
        super()._apply(fn, recurse)
        self._keep_orthogonal(before)
        return self

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *arguments: Any) -> None:
        super()._load_from_state_dict(state_dict, prefix, *arguments)
        self._norm = Memo()
        self._keep_orthogonal(state_dict.get(f"{prefix}base", self.base).dtype)

    def _keep_orthogonal(self, source: torch.dtype) -> None:
        # A base that came from a coarser dtype is orthogonal only to that dtype's rounding.
        if torch.finfo(source).eps > torch.finfo(self.base.dtype).eps:
            self.base = _polished(_polished(self.base))

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, retraction={self.retraction!r}"


class OrthogonalKernel(Weight):
    """The convolution R(A), for the skew convolution A = K − Kᵀ of a free kernel K.

    A's response is skew-Hermitian at each frequency, so R of it is unitary. R(A) reaches further than K does.
    """

    exact = transposable = True

    def __init__(
        self,
        channels: int,
        kernel_size: int = 3,
        retraction: Retraction = "cayley",
        init: Init = "uniform",
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(channels, channels, kernel_size)
        self.retraction = _checked(retraction)
        self.free = nn.Parameter(small_if_identity(self.shape, init, generator))

    def _rotate(self, x: Tensor, sign: int) -> Tensor:
        response = symbol(self.free.double(), x.shape[-2:]).permute(2, 3, 0, 1)
        skew = sign * (response - response.mH)
        if self.retraction == "exp":
            rotation = torch.linalg.matrix_exp(skew.contiguous()) if self.shape[0] > 1 else skew.exp()
        else:
            identity = torch.eye(self.shape[0], device=x.device)
            rotation = 2 * torch.linalg.inv_ex(identity - skew / 2).inverse - identity
        return mix(rotation.permute(2, 3, 0, 1).to(x.dtype.to_complex()), x)

    def encode(self, x: Tensor, action: Action) -> Tensor:
        return self._rotate(x, +1)

    def decode(self, y: Tensor, action: Action) -> Tensor:
        return self._rotate(y, -1)

    def bounds(self, action: Action) -> tuple[Bounds, Bounds]:
        return (1.0, 1.0), (1.0, 1.0)


def _polished(tall: Tensor) -> Tensor:
    """One Newton-Schulz step, which squares a small error in BᵀB = I."""
    return torch.addmm(tall, tall, tall.T @ tall, beta=1.5, alpha=-0.5).contiguous()


def rebase(module: nn.Module, threshold: float = 0.0) -> None:
    """Rebase every orthogonal weight in `module` whose ‖A‖ may exceed `threshold`. No output changes."""
    for weight in module.modules():
        if isinstance(weight, OrthogonalWeight):
            weight.rebase(threshold)
