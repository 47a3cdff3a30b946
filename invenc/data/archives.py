"""Reading stacks of images from NumPy archives."""

import zipfile
import zlib
from pathlib import Path

import numpy as np
from torch import Tensor

from invenc._tensors import as_tensor, require_finite


def read_npz(path: Path) -> Tensor:
    """The array `images` (or the only array) as (N, C, H, W) on the 0-1 scale."""
    try:
        with zipfile.ZipFile(path), np.load(path, allow_pickle=False) as archive:
            names = archive.files
            array = (
                archive["images" if "images" in names else names[0]] if "images" in names or len(names) == 1 else None
            )
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError) as error:
        raise ValueError(f"{path} is not a readable .npz file ({error}). Save it again with numpy.savez.") from error
    if array is None:
        raise ValueError(f"{path} has the arrays {names}: name the one to use 'images'.")
    if array.ndim == 3:
        array = array[:, None]
    elif array.ndim == 4 and array.shape[1] not in (1, 3):
        array = array.transpose(0, 3, 1, 2)
    if array.ndim != 4 or array.shape[1] not in (1, 3) or not array.size or array.dtype.kind not in "biuf":
        raise ValueError(f"{path} must hold numbers of shape (N, H, W), (N, C, H, W) or (N, H, W, C), C 1 or 3.")
    images = require_finite(as_tensor(array).float(), str(path))
    if array.dtype.kind == "u" and array.dtype.itemsize <= 2:
        return images / np.iinfo(array.dtype).max
    if images.abs().max() > 4:
        raise ValueError(
            f"{path} holds {array.dtype} values up to {images.abs().max():g}, so their scale is unknown. "
            "Save them as uint8 or uint16, or divide them to lie in 0-1."
        )
    return images
