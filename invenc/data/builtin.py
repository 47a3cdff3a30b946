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
"""The names of the nine scikit-image photographs that `photos` trains on."""


@lru_cache
def _grey(name: str) -> Tensor:
    if name not in TRAINING_PHOTOS + HELD_OUT_PHOTOS:
        raise ValueError(f"There is no photograph {name!r}. Choose from {HELD_OUT_PHOTOS + TRAINING_PHOTOS}.")
    pixels = getattr(skimage.data, name)()
    image = as_tensor(pixels[0] if isinstance(pixels, tuple) else pixels).float() / 255
    return (image @ LUMA if image.ndim == 3 else image)[None]


def photograph(name: str = "camera", size: int | None = None) -> Tensor:
    """Load one of scikit-image's photographs, in grey.

    Args:
        name: One of `HELD_OUT_PHOTOS` ("camera", "astronaut" or "coins") or of `TRAINING_PHOTOS`.
        size: If given, take the central square, and resample it to this many pixels a side.

    Returns:
        A float32 image on the 0-1 scale, (1, H, W).

    Example:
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
    """Make the built-in data set of grey patches: seeded crops of `TRAINING_PHOTOS`, and tiles of held-out ones.

    Args:
        patch: The side of each patch, in pixels.
        held_out: The photographs to score on, which are never trained on. To tune a setting, name some of
            `TRAINING_PHOTOS`; the usual held-out ones are then not used at all.

    Returns:
        The data set, with images of shape (1, patch, patch).
    """
    train = [_grey(name)[None] for name in TRAINING_PHOTOS if name not in held_out]
    return ImageSet.cut(train, [_grey(name)[None] for name in held_out], patch)


def digits() -> ImageSet:
    """Load scikit-learn's 1,797 handwritten digits, of 8×8 pixels.

    Returns:
        The data set, with labels. A seeded fifth of it is held out.

    Example:
        >>> digits().test.shape
        torch.Size([359, 1, 8, 8])
    """
    from sklearn.datasets import load_digits  # scikit-learn takes a second to import.

    found = load_digits()
    stack = Stack(as_tensor(found.images).float()[:, None] / 16, labels=torch.tensor(found.target))
    train, test = hold_out(len(stack), 0.2)
    return ImageSet.of(stack[train], stack[test])


def digit_sheet() -> Tensor:
    """Lay 64 held-out digits out in an 8×8 grid.

    Returns:
        One image, (1, 64, 64).
    """
    return digits().test[:64].view(8, 8, 8, 8).transpose(1, 2).reshape(1, 64, 64)
