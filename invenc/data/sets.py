"""Training and held-out images of one size, cut from whole images of any size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from invenc._tensors import Shape

CROP_PIXELS = 2**24
"""How many pixels of random crops stand in for a set of large images."""


@dataclass(frozen=True, eq=False)
class ImageSet:
    """Float32 tensors of shape (N, C, H, W)."""

    train: Tensor
    test: Tensor

    @property
    def shape(self) -> Shape:
        return tuple(self.train.shape[1:])

    @classmethod
    def cut(cls, train: Sequence[Tensor], test: Sequence[Tensor], patch: int) -> Self:
        """Random crops of the training images and tiles of the held-out ones, `patch` pixels a side.

        Each entry is a stack (N, C, H, W). If all images are smaller than `patch`, they are not enlarged.
        """
        if len(channels := {stack.shape[1] for stack in (*train, *test)}) > 1:
            raise ValueError(f"The images mix {sorted(channels)} channels: use all grey or all colour.")
        size = fitting_size([*train, *test], patch)
        return cls(crops(train, size), tiles(test, size))


def fitting_size(stacks: Sequence[Tensor], patch: int) -> tuple[int, int]:
    return min(patch, *(stack.shape[-2] for stack in stacks)), min(patch, *(stack.shape[-1] for stack in stacks))


def crops(stacks: Sequence[Tensor], size: tuple[int, int], pixels: int = CROP_PIXELS) -> Tensor:
    """The same number of seeded crops from every image, or the image itself if it is that size."""
    generator = torch.Generator().manual_seed(0)
    each = max(1, pixels // (size[0] * size[1] * sum(map(len, stacks))))
    pieces = []
    for stack in stacks:
        windows = stack.unfold(2, size[0], 1).unfold(3, size[1], 1)
        count = min(each, windows.shape[2] * windows.shape[3])
        images = torch.arange(len(stack)).repeat(count)
        top, left = (torch.randint(places, images.shape, generator=generator) for places in windows.shape[2:4])
        pieces.append(windows[images, :, top, left])
    return torch.cat(pieces)


def tiles(stacks: Sequence[Tensor], size: tuple[int, int]) -> Tensor:
    """Every whole tile of every image."""
    grids = (stack.unfold(2, size[0], size[0]).unfold(3, size[1], size[1]) for stack in stacks)
    return torch.cat([grid.permute(0, 2, 3, 1, 4, 5).flatten(0, 2) for grid in grids])


def spread(images: Tensor, count: int | None) -> Tensor:
    """A seeded sample of `count` images, or all of them."""
    if count is None or count >= len(images):
        return images
    return images[torch.randperm(len(images), generator=torch.Generator().manual_seed(0))[:count]]


def hold_out(count: int, share: float = 0.1) -> tuple[Tensor, Tensor]:
    """Seeded indices of the training and the held-out items."""
    if count < 2:
        raise ValueError("Training needs at least two images, because one is held out for scoring.")
    order = torch.randperm(count, generator=torch.Generator().manual_seed(0))
    held = max(1, round(share * count))
    return order[held:], order[:held]
