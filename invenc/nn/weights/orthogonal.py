"""The IE's weights."""

from collections.abc import Callable
from typing import Any, Self, get_args

import torch
from torch import Tensor, nn

from invenc._tensors import is_remote
from invenc.nn.base import Bounds
from invenc.nn.numerics.caching import Memo, is_cached, once
from invenc.nn.numerics.custom_gradients import transforming
from invenc.nn.numerics.fourier import mix, symbol
from invenc.nn.numerics.rotation import Retraction, Turn, formed, rotation_of, skew_of, small_cayley
from invenc.nn.numerics.skew import MAX_SERIES_NORM, Skew
from invenc.nn.weights.base import Weight
from invenc.nn.weights.initialisation import Init, initial, resampling, small_if_identity
from invenc.nn.weights.matrix_or_kernel import Action, times

SMALL_SIZE = 128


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
        self._small = retraction == "cayley" and tall[0] <= SMALL_SIZE
        self._derived: Memo[Skew] = Memo()

    def _skew(self) -> Skew:
        key = self.tangent if self.shape[0] == self.shape[1] or is_cached() else torch.cat([self.tangent, self.base])
        return self._derived(key, lambda: skew_of(self.tangent, self.base))

    def _can_turn(self) -> bool:
        if transforming():
            return False
        return self.retraction == "cayley" or (not is_remote(self.base) and self._skew().norm_bound <= MAX_SERIES_NORM)

    def _rotate(self, rows: Tensor, sign: int) -> Tensor:
        turn = Turn(self._skew(), self.base, self.retraction, sign)
        return turn(self.tangent, rows.reshape(-1, rows.shape[-1])).reshape(rows.shape)

    def _tall_matrix(self) -> Tensor:
        if self._small:
            return small_cayley(self.tangent, self.base)
        square = self.shape[0] == self.shape[1]
        rows, sign = (self.base, -1) if square else (self.base.T, +1)
        turned = (
            self._rotate(rows, sign)
            if self._can_turn()
            else formed(self.tangent, self.base, self.retraction, rows, sign)
        )
        return turned if square else turned.T

    def _multiply(self, rows: Tensor, transposed: bool) -> Tensor:
        if self._small or rows.numel() // rows.shape[-1] > self.base.shape[1] or not self._can_turn():
            matrix = once(self, "matrix", self._tall_matrix)
            return times(rows, matrix if transposed else matrix.T)
        if self.shape[0] == self.shape[1]:
            return self._rotate(rows @ self.base, -1) if transposed else self._rotate(rows, +1) @ self.base.T
        return self._rotate(rows, -1) @ self.base if transposed else self._rotate(rows @ self.base.T, +1)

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
        if self._skew().norm_bound <= threshold:
            return False
        self.base.copy_(_polished(self._tall_matrix()))
        self.tangent.zero_()
        return True

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        before = self.base.dtype
        super()._apply(fn, recurse)
        self._keep_orthogonal(before)
        return self

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *arguments: Any) -> None:
        super()._load_from_state_dict(state_dict, prefix, *arguments)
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

    def _response(self, x: Tensor) -> Tensor:
        def derive() -> Tensor:
            response = symbol(self.free.double(), x.shape[-2:]).permute(2, 3, 0, 1)
            return rotation_of(response - response.mH, self.retraction).permute(2, 3, 0, 1).to(x.dtype.to_complex())

        return once(self, x.shape[-2:], derive)

    def encode(self, x: Tensor, action: Action) -> Tensor:
        return mix(self._response(x), x)

    def decode(self, y: Tensor, action: Action) -> Tensor:
        return mix(self._response(y).conj().transpose(0, 1), y)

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
