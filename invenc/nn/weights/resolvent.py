"""The IRE's weight."""

import math

import torch
from torch import Tensor, nn

from invenc.nn.base import Bounds, reciprocal
from invenc.nn.numerics.caching import Memo, once
from invenc.nn.weights.base import Weight
from invenc.nn.weights.initialisation import Init, small_if_identity
from invenc.nn.weights.matrix_or_kernel import Action


def require_contraction(lam: float, terms: int | None) -> None:
    if not 1 < lam < math.inf:
        raise ValueError(f"lam must be above 1, the bound on ‖U‖, not {lam}.")
    if terms is not None and terms < 1:
        raise ValueError(f"terms must be at least 1, or None for the exact inverse, not {terms}.")


class ResolventWeight(Weight):
    """W = I − U/λ, where U = R / max(1, ‖R‖₂) for a free R. With λ > 1, W is always invertible.

    Decoding solves with W. With `terms=K` it sums (U/λ)ᵏ y for k < K instead, and a round trip then has a
    relative error of at most `error_bound`. `init` is that of U, except that "identity" means W ≈ I.
    """

    def __init__(
        self,
        size: int,
        kernel_size: int | None = None,
        lam: float = 2.0,
        terms: int | None = None,
        init: Init | Tensor = "uniform",
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(size, size, kernel_size)
        require_contraction(lam, terms)
        self.lam, self.terms = float(lam), terms
        self.free = nn.Parameter(small_if_identity(self.shape, init, generator))
        self._direction: Memo[Tensor] = Memo()

    @property
    def exact(self) -> bool:  # type: ignore[override]
        return self.terms is None

    @property
    def error_bound(self) -> float:
        """λ⁻ᴷ: the most that ‖decode(encode(x)) − x‖ / ‖x‖ can be."""
        return 0.0 if self.terms is None else self.lam**-self.terms

    def _free_norm(self, action: Action) -> Tensor:
        return (self._direction(self.free, lambda: action.norm_direction(self.free.detach())) * self.free).sum()

    def contraction(self, action: Action) -> Tensor:
        """U/λ."""
        return once(self, "contraction", lambda: self.free / (self.lam * self._free_norm(action).clamp(min=1)))

    def encode(self, x: Tensor, action: Action) -> Tensor:
        return x - action.apply(self.contraction(action), x)

    def decode(self, y: Tensor, action: Action) -> Tensor:
        contraction = self.contraction(action)
        if self.terms is None:
            return action.resolve(contraction, y)
        x = y
        for _ in range(self.terms - 1):
            x = y + action.apply(contraction, x)
        return x

    def bounds(self, action: Action) -> tuple[Bounds, Bounds]:
        ratio = min(float(self._free_norm(action).detach()), 1) / self.lam
        forward = (1 - ratio, 1 + ratio)
        if self.terms is None:
            return forward, reciprocal(forward)
        reach = 1 - ratio**self.terms
        return forward, (reach / (1 + ratio), reach / (1 - ratio))

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, lam={self.lam:.4g}, terms={self.terms}"
