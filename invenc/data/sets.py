"""Training and held-out images of one size, cut from whole images of any size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from torch import Tensor

from invenc._tensors import Shape
from invenc.data.stacks import Stack, crops, fitting_size, tiles


class Labels(NamedTuple):
    """Each image's class, as an index into `names`."""

    train: Tensor
    test: Tensor
    names: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class ImageSet:
    """Float32 tensors of shape (N, C, H, W). `measured` holds each image's y, if the data came as pairs."""

    train: Tensor
    test: Tensor
    measured: "ImageSet | None" = None
    labels: Labels | None = None

    @property
    def shape(self) -> Shape:
        return tuple(self.train.shape[1:])

    @classmethod
    def of(cls, train: Stack, test: Stack) -> Self:
        measured = None if train.y is None or test.y is None else ImageSet(train.y, test.y)
        labels = None
        if train.labels is not None and test.labels is not None:
            names = max(train.class_names, test.class_names, key=len)
            count = 1 + int(max(train.labels.max(), test.labels.max()))
            labels = Labels(train.labels, test.labels, names + tuple(map(str, range(len(names), count))))
        return cls(train.x, test.x, measured, labels)

    @classmethod
    def cut(cls, train: Sequence[Tensor | Stack], test: Sequence[Tensor | Stack], patch: int) -> Self:
        """Random crops of the training images and tiles of the held-out ones, `patch` pixels a side.

        Each entry is a stack (N, C, H, W). If all images are smaller than `patch`, they are not enlarged.
        """
        kept, held = ([each if isinstance(each, Stack) else Stack(each) for each in part] for part in (train, test))
        size = fitting_size(kept + held, patch)
        return cls.of(crops(kept, size), tiles(held, size))
