"""Reading stacks of images from NumPy archives."""

import zipfile
import zlib
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from invenc._tensors import as_tensor, require_finite
from invenc.config import limits
from invenc.data.stacks import Stack

KNOWN_ARRAYS = ("images", "x", "y", "labels", "class_names")


def _images(array: np.ndarray, path: Path, limit: int) -> Tensor:
    """(N, C, H, W) on the 0-1 scale."""
    if array.ndim == 3:
        array = array[:, None]
    elif array.ndim == 4 and array.shape[1] not in (1, 3):
        array = array.transpose(0, 3, 1, 2)
    if array.ndim != 4 or array.shape[1] not in (1, 3) or not array.size or array.dtype.kind not in "biuf":
        raise ValueError(f"{path} must hold numbers of shape (N, H, W), (N, C, H, W) or (N, H, W, C), C 1 or 3.")
    limits.require_data(array.size, limit)
    images = require_finite(as_tensor(array).float(), str(path))
    if array.dtype.kind == "u" and array.dtype.itemsize <= 2:
        return images.div_(np.iinfo(array.dtype).max)
    if images.abs().max() > 4:
        raise ValueError(
            f"{path} holds {array.dtype} values up to {images.abs().max():g}, so their scale is unknown. "
            "Save them as uint8 or uint16, or divide them to lie in 0-1."
        )
    return images


def _arrays(path: Path, limit: int) -> tuple[list[str], dict[str, np.ndarray]]:
    """The names of all arrays, and those that are of use."""
    try:
        with zipfile.ZipFile(path) as packed, np.load(path, allow_pickle=False) as archive:
            limits.require_data(sum(member.file_size for member in packed.infolist()) // 8, limit)
            names = archive.files
            if len(names) == 1:
                return names, {"images": np.asarray(archive[names[0]])}
            return names, {name.lower(): np.asarray(archive[name]) for name in names if name.lower() in KNOWN_ARRAYS}
    except limits.LimitError:
        raise
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, MemoryError) as error:
        raise ValueError(f"{path} is not a readable .npz file ({error}). Save it again with numpy.savez.") from error


def read_npz(path: Path, limit: int = limits.DATA_VALUES) -> Stack:
    """The array `images` or `x` (or the only array), with `y`, `labels` and `class_names` if present."""
    names, arrays = _arrays(path, limit)
    if not arrays.keys() & {"images", "x"}:
        raise ValueError(f"{path} has the arrays {names[:10]}: name the one to use 'images', or a pair 'x' and 'y'.")
    if "y" in arrays and arrays["y"].ndim < 3:  # In machine learning, y is often the label.
        arrays.setdefault("labels", arrays.pop("y"))
    x = _images(arrays["images" if "images" in arrays else "x"], path, limit)
    y = _images(arrays["y"], path, limit) if "y" in arrays else None
    given, labels = arrays.get("labels", np.zeros(0)).ravel(), None
    if len(given) == len(x) and given.dtype.kind in "iu" and given.min() >= 0 and given.max() < limits.CLASSES:
        labels = torch.tensor(given.astype(np.int64))
    try:
        return Stack(x, y, labels, tuple(map(str, arrays.get("class_names", np.zeros(0)).ravel()[: limits.CLASSES])))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
