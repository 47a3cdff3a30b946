"""Training and held-out images of one size, cut from whole images of any size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from torch import Tensor

from invenc._tensors import Shape
from invenc.data.stacks import Stack, crops, fitting_size, tiles


class Labels(NamedTuple):
    """The class of each image in an `ImageSet`.

    Attributes:
        train: Each training image's class, as an index into `names`.
        test: The same for each held-out image.
        names: The name of each class.
    """

    train: Tensor
    test: Tensor
    names: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class ImageSet:
    """A data set: training images and held-out ones, all of one size.

    Attributes:
        train: The images to train on: float32, (N, C, H, W), on the 0-1 scale.
        test: The held-out images, which are only scored.
        measured: Each image's measurement y, in the same order, if the data came as pairs.
        labels: Each image's class, if the data has classes.

    Example:
        >>> import torch
        >>> images = ImageSet.cut([torch.zeros(1, 1, 6, 6)], [torch.zeros(1, 1, 8, 8)], patch=4)
        >>> images.shape, len(images.test)
        ((1, 4, 4), 4)
    """

    train: Tensor
    test: Tensor
    measured: "ImageSet | None" = None
    labels: Labels | None = None

    @property
    def shape(self) -> Shape:
        """The (C, H, W) of one image."""
        return tuple(self.train.shape[1:])

    @classmethod
    def of(cls, train: Stack, test: Stack) -> Self:
        """Make a data set from two stacks of images, as they are.

        Args:
            train: The training images, with any measurements and labels.
            test: The held-out ones.

        Returns:
            The data set. It has measurements, or labels, only if both stacks have them.
        """
        measured = None if train.y is None or test.y is None else ImageSet(train.y, test.y)
        labels = None
        if train.labels is not None and test.labels is not None:
            names = max(train.class_names, test.class_names, key=len)
            count = 1 + int(max(train.labels.max(), test.labels.max()))
            labels = Labels(train.labels, test.labels, names + tuple(map(str, range(len(names), count))))
        return cls(train.x, test.x, measured, labels)

    @classmethod
    def cut(cls, train: Sequence[Tensor | Stack], test: Sequence[Tensor | Stack], patch: int) -> Self:
        """Make a data set from larger images: seeded random crops for training, and whole tiles for scoring.

        Args:
            train: The training images, as batches (N, C, H, W) that may differ in size.
            test: The held-out images, in the same form.
            patch: The side of a crop or a tile. It shrinks to fit the smallest image, since none is enlarged.

        Returns:
            The data set.
        """
        kept, held = ([each if isinstance(each, Stack) else Stack(each) for each in part] for part in (train, test))
        size = fitting_size(kept + held, patch)
        return cls.of(crops(kept, size), tiles(held, size))
