"""Point-spread functions from files."""

import csv
import re
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from invenc._tensors import require_finite
from invenc.config import limits
from invenc.data.reading import SUFFIXES, read_image

TABLE_BYTES = 32 * 2**20


def _cells(lines: list[str]) -> list[list[str]]:
    """Commas part the cells, unless something else does: then they are decimal commas."""
    text = "\n".join(lines)
    for delimiter in ";\t":
        if delimiter in text:
            return [[cell.replace(",", ".") for cell in row] for row in csv.reader(lines, delimiter=delimiter)]
    if "," not in text or re.search(r"\d +[-+]?\d", text):
        return [line.replace(",", ".").split() for line in lines]
    return list(csv.reader(lines, skipinitialspace=True))


def _read_table(path: Path) -> Tensor:
    if path.stat().st_size > TABLE_BYTES:
        raise ValueError(f"{path} is past the limit of {TABLE_BYTES // 2**20} MB for a table.")
    try:
        # A comment's mark is followed by a space, unlike a spreadsheet's #DIV/0!.
        lines = [re.sub(r"#+(\s.*|$)", "", line) for line in path.read_text(encoding="utf-8-sig").splitlines()]
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is neither an image ({', '.join(SUFFIXES)}) nor UTF-8 text.") from error
    rows = {number: row for number, row in enumerate(_cells(lines), 1) if any(map(str.strip, row))}
    used = sorted({place for row in rows.values() for place, cell in enumerate(row) if cell.strip()})
    if not used:
        raise ValueError(f"{path} holds no numbers.")
    values = []
    for number, row in rows.items():
        cells = (row + [""] * (used[-1] + 1))[used[0] : used[-1] + 1]
        try:
            values.append([float(cell.replace("−", "-")) for cell in cells])
        except ValueError as error:
            raise ValueError(
                f"{path}, line {number}: expected {len(cells)} numbers, not {' | '.join(cells)[:60]!r}. "
                "A kernel's table has only numbers, and no headings."
            ) from error
    if len(values) > 1 and len(used) > 2 and values[0] == list(range(len(used))):
        raise ValueError(f"{path} starts with column numbers. Save it without its header and index.")
    return torch.tensor(values, dtype=torch.float64)


def _isolated(bead: Tensor) -> Tensor:
    """Remove the background that the border shows, and crop round the bead's centroid."""
    border = torch.cat([bead[0], bead[-1], bead[1:-1, 0], bead[1:-1, -1]])
    signal = bead - border.median()
    noise = 1.4826 * (border - border.median()).abs().median()
    around = functional.avg_pool2d(signal[None], 3, 1, 1)[0]
    # A mean of nine has a third of the noise; five of its deviations leave no stray pixel in a large frame.
    signal = torch.where(around > 5 * noise / 3, signal.clamp(min=0), 0.0)
    if not signal.any():
        raise ValueError("No bead stands out from the background. Crop the image round one bright bead.")
    for axis in (0, 1):
        profile = signal.sum(1 - axis)
        centre = round(float(profile @ torch.arange(len(profile)).to(profile) / profile.sum()))
        reach = int((profile.nonzero() - centre).abs().max())
        signal = functional.pad(signal, (reach,) * 4).narrow(axis, centre, 2 * reach + 1)
        signal = signal.narrow(1 - axis, reach, signal.shape[1 - axis] - 2 * reach)
    return signal


def read_kernel(path: str | Path, bead: bool = False) -> Tensor:
    """A float64 kernel that sums to 1, from an image, a `.npy` file or a text table.

    With `bead`, the file shows one bead on a background, which is removed, and the bead is centred.
    """
    path = Path(path)
    if path.suffix.lower() in SUFFIXES:
        image = read_image(path).double()
        if image.ndim > 3:
            raise ValueError(f"{path} has {len(image)} planes, but a kernel is one. Save the plane in focus.")
        kernel = image.mean(0)
    else:
        kernel = require_finite(_read_table(path), str(path))
    kernel = _isolated(kernel) if bead else kernel
    limits.require_kernel(max(kernel.shape))
    if not kernel.sum() > 1e-9 * kernel.abs().sum():
        raise ValueError(f"The values in {path} sum to {kernel.sum():.3g}, but a blur's sum is positive.")
    return kernel / kernel.sum()
