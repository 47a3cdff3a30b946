"""Weight families: the rule that pairs an encoder's map with its decoder's."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from invenc._tensors import Shape
from invenc.nn.base import Bounds
from invenc.nn.weights.initialisation import Init, initial
from invenc.nn.weights.matrix_or_kernel import Action


class Weight(nn.Module, ABC):
    """A map from `in_size` to `out_size` values or channels, and its way back.

    With a `kernel_size` it is for `Conv2d`; without, for `Dense` or `Patch`.
    """

    exact = False
    transposable = False
    """Whether `decode` is the transpose of `encode`."""

    def __init__(self, in_size: int, out_size: int, kernel_size: int | None = None) -> None:
        super().__init__()
        self.shape: Shape = (out_size, in_size, *(() if kernel_size is None else (kernel_size, kernel_size)))
        if min(self.shape) < 1:
            raise ValueError(f"A weight needs sizes of at least 1, not {self.shape}.")

    @abstractmethod
    def encode(self, x: Tensor, action: Action) -> Tensor: ...

    @abstractmethod
    def decode(self, y: Tensor, action: Action) -> Tensor: ...

    @abstractmethod
    def bounds(self, action: Action) -> tuple[Bounds, Bounds]:
        """Lipschitz bounds for `encode` and `decode` that hold at every image size."""

    def free_arrays(self) -> list[Tensor]:
        """The unconstrained weights, which a Parseval penalty can pull towards orthogonality."""
        return []

    def extra_repr(self) -> str:
        return "×".join(map(str, self.shape))


def _unconstrained(weight: Tensor, action: Action) -> Bounds:
    values = weight.detach()
    return 0.0, float((action.norm_direction(values) * values).sum())


class _FreeWeight(Weight):
    def __init__(
        self,
        in_size: int,
        out_size: int,
        kernel_size: int | None = None,
        init: Init | Tensor = "orthogonal",
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(in_size, out_size, kernel_size)
        self.weight = nn.Parameter(initial(self.shape, init, generator))
        if not self.transposable:
            self.decoder_weight = nn.Parameter(initial(self.shape, init, generator))

    def encode(self, x: Tensor, action: Action) -> Tensor:
        return action.apply(self.weight, x)

    def decode(self, y: Tensor, action: Action) -> Tensor:
        return action.adjoint(self.free_arrays()[-1], y)

    def bounds(self, action: Action) -> tuple[Bounds, Bounds]:
        return _unconstrained(self.weight, action), _unconstrained(self.free_arrays()[-1], action)

    def free_arrays(self) -> list[Tensor]:
        return [self.weight] if self.transposable else [self.weight, self.decoder_weight]


class TiedWeight(_FreeWeight):
    """The PIE's weight: encode with W and decode with Wᵀ."""

    transposable = True


class UntiedWeight(_FreeWeight):
    """The AE's weight: encode with W and decode with Vᵀ, for an independent V of the same shape."""
