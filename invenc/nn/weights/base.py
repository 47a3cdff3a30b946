"""The base class of weights, and the two kinds that have no constraint."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from invenc._tensors import Shape
from invenc.nn.base import Bounds
from invenc.nn.weights.initialisation import Init, initial
from invenc.nn.weights.matrix_or_kernel import Action


class Weight(nn.Module, ABC):
    """The base class of weights: a linear map W, paired with the map that the decoder uses to undo it.

    A weight is not a layer. Put it in a `Dense`, a `Patch` or a `Conv2d`.

    Args:
        in_size: The number of values, or channels, that go in.
        out_size: The number that come out.
        kernel_size: The kernel's side, for a `Conv2d`. None gives a matrix, for `Dense` or `Patch`.

    Attributes:
        shape: (out_size, in_size) for a matrix, and (out_size, in_size, kernel_size, kernel_size) for a kernel.
        exact: Whether `decode` undoes `encode`, up to rounding, whatever the parameters.
        transposable: Whether `decode` is the transpose of `encode`.
    """

    exact = False
    transposable = False

    def __init__(self, in_size: int, out_size: int, kernel_size: int | None = None) -> None:
        super().__init__()
        self.shape: Shape = (out_size, in_size, *(() if kernel_size is None else (kernel_size, kernel_size)))
        if min(self.shape) < 1:
            raise ValueError(f"A weight needs sizes of at least 1, not {self.shape}.")

    @abstractmethod
    def encode(self, x: Tensor, action: Action) -> Tensor:
        """Apply W.

        Args:
            x: Vectors along the last axis for a matrix, or images (N, C, H, W) for a kernel.
            action: How an array acts on the signal, as a matrix or as a kernel. The layer supplies it.

        Returns:
            Wx.
        """

    @abstractmethod
    def decode(self, y: Tensor, action: Action) -> Tensor:
        """Apply the map that undoes W, exactly or approximately.

        Args:
            y: Outputs of `encode`, or anything of their shape.
            action: How an array acts on the signal, as a matrix or as a kernel. The layer supplies it.

        Returns:
            The decoder's x.
        """

    @abstractmethod
    def bounds(self, action: Action) -> tuple[Bounds, Bounds]:
        """Give Lipschitz bounds that hold at every image size.

        Args:
            action: How an array acts on the signal, as a matrix or as a kernel. The layer supplies it.

        Returns:
            (lower, upper) for `encode`, and the same for `decode`.
        """

    def free_arrays(self) -> list[Tensor]:
        """List the unconstrained arrays, which a Parseval penalty can pull towards orthogonality.

        Returns:
            [W] for a tied weight, [W, V] for an untied one, and nothing for a constrained one.
        """
        return []

    def extra_repr(self) -> str:
        return "×".join(map(str, self.shape))


def unconstrained_bounds(weight: Tensor, action: Action) -> Bounds:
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
        return unconstrained_bounds(self.weight, action), unconstrained_bounds(self.free_arrays()[-1], action)

    def free_arrays(self) -> list[Tensor]:
        return [self.weight] if self.transposable else [self.weight, self.decoder_weight]


class TiedWeight(_FreeWeight):
    """The weight of a pseudo-invertible encoder (PIE): it encodes with a free W, and decodes with Wᵀ.

    Wᵀ undoes W only as far as training makes W orthogonal.

    Args:
        in_size: The number of values, or channels, that go in.
        out_size: The number that come out.
        kernel_size: The kernel's side, for a `Conv2d`. None gives a matrix, for `Dense` or `Patch`.
        init: The start: "orthogonal" (random), "uniform" (on ±1/√fan-in), "identity" (nearly), or a tensor of the
            weight's shape.
        generator: The source of the random start. By default, torch's global one.

    Attributes:
        weight: The parameter W.

    Example:
        >>> from invenc.nn import Dense
        >>> layer = Dense(TiedWeight(2, 1, init=torch.tensor([[1.0, 2.0]])))
        >>> layer([1.0, 1.0]).tolist(), layer.inverse([3.0]).tolist()
        ([3.0], [3.0, 6.0])
    """

    transposable = True


class UntiedWeight(_FreeWeight):
    """The weight of an autoencoder (AE): it encodes with W, and decodes with Vᵀ for an independent V.

    Args:
        in_size: The number of values, or channels, that go in.
        out_size: The number that come out.
        kernel_size: The kernel's side, for a `Conv2d`. None gives a matrix, for `Dense` or `Patch`.
        init: The start: "orthogonal" (random), "uniform" (on ±1/√fan-in), "identity" (nearly), or a tensor of the
            weight's shape.
        generator: The source of the random start. By default, torch's global one.

    Attributes:
        weight: The parameter W.
        decoder_weight: The parameter V, which has the shape of W.
    """
