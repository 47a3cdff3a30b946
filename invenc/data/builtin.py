"""Images that arrive with scikit-image and scikit-learn, so nothing is downloaded."""

from collections.abc import Sequence
from functools import lru_cache

import skimage.data
import torch
from torch import Tensor

from invenc._tensors import as_tensor
from invenc.config.problem import HELD_OUT_PHOTOS
from invenc.data.sets import ImageSet
from invenc.data.stacks import LUMA, Stack, hold_out

TRAINING_PHOTOS = (
    "chelsea",
    "coffee",
    "rocket",
    "stereo_motorcycle",
    "immunohistochemistry",
    "hubble_deep_field",
    "brick",
    "gravel",
    "grass",
)


@lru_cache
def _grey(name: str) -> Tensor:
    if name not in TRAINING_PHOTOS + HELD_OUT_PHOTOS:
        raise ValueError(f"There is no photograph {name!r}. Choose from {HELD_OUT_PHOTOS + TRAINING_PHOTOS}.")
    pixels = getattr(skimage.data, name)()
    image = as_tensor(pixels[0] if isinstance(pixels, tuple) else pixels).float() / 255
    return (image @ LUMA if image.ndim == 3 else image)[None]


def photograph(name: str = "camera", size: int | None = None) -> Tensor:
    """A grey photograph, (1, H, W). With `size`, its central square resampled to that side.

    >>> photograph("coins", 64).shape
    torch.Size([1, 64, 64])
    """
    image = _grey(name)
    if size is None:
        return image.clone()
    if size < 1:
        raise ValueError(f"size must be at least 1, not {size}.")
    return resampled(image, size)


def resampled(image: Tensor, size: int) -> Tensor:
    """The central square of (C, H, W), at `size` pixels a side."""
    side = min(image.shape[1:])
    top, left = ((extent - side) // 2 for extent in image.shape[1:])
    square = image[None, :, top : top + side, left : left + side]
    return torch.nn.functional.interpolate(square, (size, size), mode="bicubic", antialias=True)[0].clamp(0, 1)


def photos(patch: int = 32, held_out: Sequence[str] = HELD_OUT_PHOTOS) -> ImageSet:
    """Patches of the training photographs, with whole photographs held out.

    To tune a setting, hold out some of `TRAINING_PHOTOS`; the usual held-out ones are then not used at all.
    """
    train = [_grey(name)[None] for name in TRAINING_PHOTOS if name not in held_out]
    return ImageSet.cut(train, [_grey(name)[None] for name in held_out], patch)


def digits() -> ImageSet:
    """1,797 handwritten digits of 8×8 pixels, a fifth of them held out."""
    from sklearn.datasets import load_digits  # scikit-learn takes a second to import.

    found = load_digits()
    stack = Stack(as_tensor(found.images).float()[:, None] / 16, labels=torch.tensor(found.target))
    train, test = hold_out(len(stack), 0.2)
    return ImageSet.of(stack[train], stack[test])


def digit_sheet() -> Tensor:
    """64 held-out digits laid out as one image, (1, 64, 64)."""
    return digits().test[:64].view(8, 8, 8, 8).transpose(1, 2).reshape(1, 64, 64)
