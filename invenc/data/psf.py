"""Point-spread functions from files."""

from pathlib import Path

import torch
from torch import Tensor

from invenc.config import limits
from invenc.data.bead import isolated
from invenc.data.reading import SUFFIXES, read_image
from invenc.data.tables import read_table


def read_kernel(path: str | Path, bead: bool = False) -> Tensor:
    """A float64 kernel that sums to 1, from an image, a `.npy` file or a text table.

    With `bead`, the file shows beads on a background. The brightest is cut out and centred.
    """
    path = Path(path)
    if path.suffix.lower() in SUFFIXES:
        image = read_image(path).double()
        if image.ndim > 3:
            raise ValueError(f"{path} has {len(image)} planes, but a kernel is one. Save the plane in focus.")
        kernel = image.mean(0)
    else:
        kernel = torch.from_numpy(read_table(path))
    kernel = torch.tensor(isolated(kernel.numpy())) if bead else kernel
    limits.require_kernel(max(kernel.shape))
    if not kernel.sum() > 1e-9 * kernel.abs().sum():
        raise ValueError(f"The values in {path} sum to {kernel.sum():.3g}, but a blur's sum is positive.")
    return kernel / kernel.sum()
