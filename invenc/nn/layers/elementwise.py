"""Learned shifts and scalings."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from invenc.nn.base import Bounds, InputShape, Isometry, Reversible, Structure, follows_input, reciprocal


def _uniform(shape: int | Sequence[int], spread: float, generator: torch.Generator | None) -> Tensor:
    values = torch.zeros(shape if isinstance(shape, int) else tuple(shape))
    return values.uniform_(-spread, spread, generator=generator) if spread else values


class Bias(Isometry):
    """A learned shift: y = x + b.

    Args:
        shape: The shape of b, which broadcasts against the input: (C, 1, 1) is one value for each channel.
        spread: b starts uniform on ±spread.
        generator: The source of the random start. By default, torch's global one.

    Attributes:
        bias: The parameter b.
    """

    _structure = Structure.ELEMENTWISE

    def __init__(
        self, shape: int | Sequence[int], spread: float = 0.0, generator: torch.Generator | None = None
    ) -> None:
        super().__init__()
        self.bias = nn.Parameter(_uniform(shape, spread, generator))

    @follows_input
    def forward(self, x: Tensor) -> Tensor:
        return x + self.bias

    @follows_input
    def inverse(self, y: Tensor) -> Tensor:
        return y + -self.bias  # A difference would negate the whole batch's gradient.


class Scaling(Reversible):
    """d ⊙ x. The parameters are ln d, so no step of an optimiser can make d zero."""

    _structure = Structure.AFFINE | Structure.ELEMENTWISE

    def log_scale(self) -> Tensor:
        """Compute the logarithm of the factors.

        Returns:
            ln d, in a shape that broadcasts against the input.
        """
        raise NotImplementedError

    @property
    def scale(self) -> Tensor:
        """The factors d, all positive, in a shape that broadcasts against the input."""
        return self.log_scale().exp()

    @follows_input
    def forward(self, x: Tensor) -> Tensor:
        return x * self.scale

    @follows_input
    def inverse(self, y: Tensor) -> Tensor:
        return y * (-self.log_scale()).exp()

    def _log_det(self, batch: Tensor) -> Tensor:
        return self.log_scale().expand(batch.shape[1:]).sum()

    def lipschitz_bounds(self, shape: InputShape = None) -> Bounds:
        scale = self.scale.detach()
        return float(scale.min()), float(scale.max())

    def inverse_lipschitz_bounds(self, shape: InputShape = None) -> Bounds:
        return reciprocal(self.lipschitz_bounds())


class Diagonal(Scaling):
    """A learned scaling of each entry by its own positive factor: y = d ⊙ x.

    The parameter is ln d, so no step of an optimiser can make a factor zero.

    Args:
        shape: The shape of d, which broadcasts against the input: (C, 1, 1) is one factor for each channel.
        spread: d starts uniform on 1 ± spread. Keep it under 1.
        generator: The source of the random start. By default, torch's global one.
    """

    def __init__(
        self, shape: int | Sequence[int], spread: float = 0.0, generator: torch.Generator | None = None
    ) -> None:
        super().__init__()
        self.logs = nn.Parameter(_uniform(shape, spread, generator).log1p())

    def log_scale(self) -> Tensor:
        return self.logs


class SeparableDiagonal(Scaling):
    """A learned scaling of a matrix by one positive factor for each row and each column: yᵢⱼ = rᵢ cⱼ xᵢⱼ.

    Args:
        rows: The length of the input's last axis but one. Any axes before it share the factors.
        columns: The length of its last axis.
        spread: r and c start uniform on 1 ± spread. Keep it under 1.
        generator: The source of the random start. By default, torch's global one.
    """

    def __init__(self, rows: int, columns: int, spread: float = 0.0, generator: torch.Generator | None = None) -> None:
        super().__init__()
        self.row_logs = nn.Parameter(_uniform((rows, 1), spread, generator).log1p())
        self.column_logs = nn.Parameter(_uniform(columns, spread, generator).log1p())

    def log_scale(self) -> Tensor:
        return self.row_logs + self.column_logs
