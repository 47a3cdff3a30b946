"""Point-spread functions from files."""

from pathlib import Path

import torch
from torch import Tensor

from invenc.config import limits
from invenc.data.bead import isolate_bead
from invenc.data.reading import SUFFIXES, read_image
from invenc.data.tables import read_table


def read_kernel(path: str | Path, bead: bool = False) -> Tensor:
    """Read a blur's kernel, or point-spread function (PSF), from a file.

    A table is UTF-8 text of up to 32 MB, with numbers parted by commas, semicolons, tabs or spaces. Decimal commas,
    thousands separators, a title, `sep=;`, a pandas index and comments after `# ` are understood. A table that could be
    read in two ways is refused, and the message names the line.

    Args:
        path: An image, a `.npy` file or a table. Colour channels are averaged.
        bead: Whether the file shows beads on a background. The brightest is then cut out, cleared of the background and
            centred.

    Returns:
        A float64 matrix that sums to 1. Its centre is at index size // 2 along each axis.

    Raises:
        ValueError: If the file cannot be read, has several planes, is over 1,025 pixels a side, or does not have a
            positive sum; or if no bead stands alone.
    """
    path = Path(path)
    if path.suffix.lower() in SUFFIXES:
        image = read_image(path).double()
        if image.ndim > 3:
            raise ValueError(f"{path} has {len(image)} planes, but a kernel is one. Save the plane in focus.")
        kernel = image.mean(0)
    else:
        kernel = torch.from_numpy(read_table(path))
    kernel = torch.tensor(isolate_bead(kernel.numpy())) if bead else kernel
    limits.require_kernel(max(kernel.shape))
    if not kernel.sum() > 1e-9 * kernel.abs().sum():
        raise ValueError(f"The values in {path} sum to {kernel.sum():.3g}, but a blur's sum is positive.")
    return kernel / kernel.sum()
