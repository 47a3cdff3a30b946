"""Layers that only rearrange values, or change their basis."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from invenc._linalg import dct2
from invenc._tensors import Constant, Shape, TensorLike, as_tensor, require_trailing
from invenc.nn.base import Isometry, Structure


class Reshape(Isometry):
    """A layer that gives the same values another shape, for instance to flatten an image for a `Dense` layer.

    Args:
        in_shape: The shape of one input. Any axes before it are kept.
        out_shape: The shape of one output, with as many values.
    """

    _structure = Structure.AFFINE

    def __init__(self, in_shape: Sequence[int], out_shape: Sequence[int]) -> None:
        super().__init__()
        self.in_shape, self.out_shape = tuple(in_shape), tuple(out_shape)
        if math.prod(in_shape) != math.prod(out_shape):
            raise ValueError(f"Shapes {self.in_shape} and {self.out_shape} hold different numbers of values.")

    def forward(self, x: TensorLike) -> Tensor:
        flat = require_trailing(as_tensor(x), self.in_shape, "The input").flatten(-len(self.in_shape))
        return flat.unflatten(-1, self.out_shape)

    def inverse(self, y: TensorLike) -> Tensor:
        flat = require_trailing(as_tensor(y), self.out_shape, "The input").flatten(-len(self.out_shape))
        return flat.unflatten(-1, self.in_shape)

    def output_shape(self, shape: Shape) -> Shape:
        return self.out_shape

    def extra_repr(self) -> str:
        return f"{self.in_shape} → {self.out_shape}"


class _Patches(Isometry):
    _structure = Structure.AFFINE

    def __init__(self, image_shape: Sequence[int], patch_size: int) -> None:
        super().__init__()
        channels, height, width = self.image_shape = tuple(image_shape)
        if patch_size < 1 or height % patch_size or width % patch_size:
            raise ValueError(f"Patches of side {patch_size} do not tile a {height}×{width} image.")
        self._grid = height // patch_size, width // patch_size
        self._patch = channels, patch_size, patch_size
        self.matrix_shape = (math.prod(self._grid), math.prod(self._patch))

    def _split(self, images: TensorLike) -> Tensor:
        x = require_trailing(as_tensor(images), self.image_shape, "The image")
        (rows, columns), (channels, side, _) = self._grid, self._patch
        cells = x.reshape(-1, channels, rows, side, columns, side).permute(0, 2, 4, 1, 3, 5)
        return cells.reshape(x.shape[:-3] + self.matrix_shape)

    def _merge(self, matrices: TensorLike) -> Tensor:
        x = require_trailing(as_tensor(matrices), self.matrix_shape, "The patch matrix")
        cells = x.reshape(-1, *self._grid, *self._patch).permute(0, 3, 1, 4, 2, 5)
        return cells.reshape(x.shape[:-2] + self.image_shape)


class PatchSplit(_Patches):
    """A layer that cuts a (C, H, W) image into square patches, and lays each out as one row of a matrix.

    The patches, and the values in each, are in row-major order.

    Args:
        image_shape: (C, H, W).
        patch_size: The side of a patch, which must divide H and W.

    Attributes:
        matrix_shape: The shape of an output: (patches, C · patch_size²).

    Example:
        >>> PatchSplit((1, 2, 4), 2)(torch.arange(8.0).view(1, 2, 4)).tolist()
        [[0.0, 1.0, 4.0, 5.0], [2.0, 3.0, 6.0, 7.0]]
    """

    def forward(self, x: TensorLike) -> Tensor:
        return self._split(x)

    def inverse(self, y: TensorLike) -> Tensor:
        return self._merge(y)

    def output_shape(self, shape: Shape) -> Shape:
        return self.matrix_shape


class PatchMerge(_Patches):
    """A layer that puts a matrix with one patch in each row together as an image: `PatchSplit` reversed.

    Args:
        image_shape: The (C, H, W) of an output.
        patch_size: The side of a patch, which must divide H and W.

    Attributes:
        matrix_shape: The shape of an input: (patches, C · patch_size²).
    """

    def forward(self, x: TensorLike) -> Tensor:
        return self._merge(x)

    def inverse(self, y: TensorLike) -> Tensor:
        return self._split(y)

    def output_shape(self, shape: Shape) -> Shape:
        return self.image_shape


class Squeeze(Isometry):
    """A layer that trades pixels for channels and loses nothing: (C, H, W) becomes (C f², H/f, W/f).

    It takes the orthonormal cosine transform of each f×f cell. The first C channels are f times the cells' means, as
    average pooling gives them. The others hold all that pooling loses.

    Args:
        factor: f, which must divide H and W.
    """

    _structure = Structure.AFFINE | Structure.CONVOLUTIONAL

    def __init__(self, factor: int) -> None:
        super().__init__()
        if factor < 1:
            raise ValueError(f"factor must be at least 1, not {factor}.")
        self.factor = factor
        self._basis = Constant(dct2(torch.eye(factor**2, dtype=torch.float64).view(-1, factor, factor)).flatten(1))

    def forward(self, x: TensorLike) -> Tensor:
        self.output_shape(tuple((given := as_tensor(x)).shape))
        cells = functional.pixel_unshuffle(given, self.factor).unflatten(-3, (-1, self.factor**2))
        return torch.einsum("...cphw,pk->...kchw", cells, self._basis.like(given)).flatten(-4, -3)

    def inverse(self, y: TensorLike) -> Tensor:
        cosines = as_tensor(y).unflatten(-3, (self.factor**2, -1))
        cells = torch.einsum("...kchw,pk->...cphw", cosines, self._basis.like(cosines))
        return functional.pixel_shuffle(cells.flatten(-4, -3), self.factor)

    def output_shape(self, shape: Shape) -> Shape:
        *leading, channels, height, width = shape
        if height % self.factor or width % self.factor:
            raise ValueError(f"Cells of side {self.factor} do not tile a {height}×{width} image: crop it.")
        return (*leading, channels * self.factor**2, height // self.factor, width // self.factor)
