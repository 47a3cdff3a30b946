"""Operators that keep, drop or average pixels."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from invenc._tensors import Constant, TensorLike, as_generator, as_tensor, require_finite
from invenc.config import limits
from invenc.operators.base import Operator, image_shape
from invenc.operators.singular import SingularSystem
from invenc.operators.structured import CosineSystem, DiagonalSystem, KroneckerSystem, PoolingSystem


class Identity(Operator):
    """The operator that changes nothing, y = x, for denoising. Its singular vectors are cosines, smoothest first.

    Args:
        shape: The shape of x.
    """

    def __init__(self, shape: Sequence[int]) -> None:
        super().__init__(shape)

    def _forward(self, x: Tensor) -> Tensor:
        return x.clone()

    def _adjoint(self, y: Tensor) -> Tensor:
        return y.clone()

    def _factor(self) -> SingularSystem:
        ones = torch.ones(self.domain_shape, dtype=torch.float64)
        return CosineSystem(ones) if ones.ndim == 2 else DiagonalSystem(ones)


class Mask(Operator):
    """The operator that loses pixels: they read as 0.

    Args:
        mask: 1 or True where a pixel is seen, and 0 where it is lost. It has the shape of x.
    """

    def __init__(self, mask: TensorLike) -> None:
        self.mask = require_finite(as_tensor(mask).detach().to("cpu", torch.float64), "The mask")
        if (self.mask < 0).any():
            raise ValueError("A mask cannot be negative: use 1 for seen pixels and 0 for lost ones.")
        super().__init__(self.mask.shape)
        self._weights = Constant(self.mask)

    @classmethod
    def random(cls, shape: Sequence[int], keep: float, generator: torch.Generator | int | None = 0) -> "Mask":
        """Make a mask that loses pixels at random.

        Args:
            shape: The shape of x.
            keep: The share of the pixels that is seen, from 0 to 1.
            generator: A `torch.Generator`, or a seed.
        """
        if not 0 <= keep <= 1:
            raise ValueError(f"keep is a share of the pixels, from 0 to 1, not {keep}.")
        # Thresholding uniform draws would tie the mask to any noise that is drawn from the same seed.
        order = torch.randperm(torch.Size(shape).numel(), generator=as_generator(generator))
        return cls(order.view(*shape) < round(keep * len(order)))

    def _forward(self, x: Tensor) -> Tensor:
        return x * self._weights.like(x)

    def _adjoint(self, y: Tensor) -> Tensor:
        return self._forward(y)

    def _factor(self) -> SingularSystem:
        return DiagonalSystem(self.mask)


class Downsample(Operator):
    """A coarser sensor: each pixel of y is the mean of a square cell of x.

    Args:
        factor: The cell's side. Cells that the edge cuts short average what they hold.
        shape: The (height, width) of x.

    Example:
        >>> Downsample(2, (2, 2))([[1.0, 2.0], [3.0, 6.0]]).tolist()
        [[3.0]]
    """

    y_is_image = True

    def __init__(self, factor: int, shape: Sequence[int]) -> None:
        if factor < 1 or factor != int(factor):
            raise ValueError(f"factor must be a whole number of at least 1, not {factor}.")
        self.factor = int(factor)
        shape = image_shape(shape)
        super().__init__(shape, [-(-side // self.factor) for side in shape])
        self._cells = [torch.arange(side) // self.factor for side in shape]
        self._areas = Constant(torch.outer(*(cells.bincount() for cells in self._cells)).double())

    def _forward(self, x: Tensor) -> Tensor:
        pooled = functional.avg_pool2d(x.reshape(-1, *self.domain_shape), self.factor, ceil_mode=True)
        return pooled.view(*x.shape[:-2], *self.range_shape)

    def _adjoint(self, y: Tensor) -> Tensor:
        shares = y / self._areas.like(y)
        spread = shares.repeat_interleave(self.factor, -2).repeat_interleave(self.factor, -1)
        return spread[..., : self.domain_shape[0], : self.domain_shape[1]]

    def _factor(self) -> SingularSystem | None:
        if not any(side % self.factor for side in self.domain_shape):
            return PoolingSystem(self.factor, self.range_shape)
        if max(self.domain_shape) > limits.DENSE_SIDE:
            return None
        members = (functional.one_hot(cells).T.double() for cells in self._cells)
        return KroneckerSystem(*(member / member.sum(1, keepdim=True) for member in members))
