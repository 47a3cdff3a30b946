"""A folder of image files as training data."""

from pathlib import Path

from torch import Tensor

from invenc.data.picture import window
from invenc.data.reading import image_files, read_picture
from invenc.data.sets import CROP_PIXELS, crops, hold_out, spread, tiles


def read_folder(folder: Path, patch: int, all_held_out: bool) -> tuple[list[Tensor], list[Tensor]]:
    """Stacks of grey training crops and of held-out tiles. Each colour channel counts as a grey image.

    Files are cut as they are read, so the memory used does not grow with the folder.
    """
    files = image_files(folder)
    held = set(range(len(files)) if all_held_out else hold_out(len(files))[1].tolist())
    stacks = []
    for index, path in enumerate(files):
        planes = read_picture(path).planes()
        low, high = window(planes)
        stack = planes.sub_(low).div_(high - low).flatten(0, 1)[:, None]
        if min(stack.shape[-2:]) >= patch and index in held:
            stack = spread(tiles([stack], (patch, patch)), max(1, CROP_PIXELS // (4 * patch**2 * len(held))))
        elif min(stack.shape[-2:]) >= patch:
            stack = crops([stack], (patch, patch), CROP_PIXELS // len(files))
        stacks.append(stack)
    small = [path for path, stack in zip(files, stacks, strict=True) if min(stack.shape[-2:]) < patch]
    if 0 < len(small) < len(files):
        raise ValueError(f"{small[0]} is smaller than a {patch}×{patch} patch. Remove it, or lower problem.patch.")
    return [s for i, s in enumerate(stacks) if i not in held], [s for i, s in enumerate(stacks) if i in held]
