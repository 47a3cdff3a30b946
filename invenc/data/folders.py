"""A folder of image files as training data, alone or with a folder of their measurements."""

from pathlib import Path

from torch import Tensor

from invenc.data.reading import image_files, read_picture
from invenc.data.stacks import CROP_PIXELS, Stack, crops, fitting_size, hold_out, spread, tiles


def paired_folders(folder: Path) -> tuple[Path, Path] | None:
    """The subfolders x and y, if there are both."""
    inner = {path.name.lower(): path for path in folder.iterdir() if path.is_dir()}
    return (inner["x"], inner["y"]) if inner.keys() >= {"x", "y"} else None


def _measurement_files(files: list[Path], measured: Path) -> list[Path]:
    """Each file's measurement: the one with the same name, whatever its extension."""
    others = image_files(measured)
    for own, folder in ((files, files[0].parent), (others, measured)):
        if len({path.stem for path in own}) < len(own):
            raise ValueError(f"Two images in {folder} differ only in their extension, so they cannot be paired.")
    by_stem = {path.stem: path for path in others}
    for stem in sorted(by_stem.keys() ^ {path.stem for path in files}):
        lone = by_stem.get(stem) or next(path for path in files if path.stem == stem)
        raise ValueError(f"{lone} has no partner. An image and its measurement must have the same name.")
    return [by_stem[path.stem] for path in files]


def _as_greys(planes: Tensor, low: float, high: float) -> Tensor:
    return planes.sub_(low).div_(high - low).flatten(0, 1)[:, None]


def _read(path: Path, partner: Path | None) -> Stack:
    picture = read_picture(path).mended()
    if partner is None:
        return Stack(_as_greys(picture.planes(), *picture.window()))
    measurement = read_picture(partner).mended()
    x, y = picture.planes(), measurement.planes()
    # Restoring sees only y, so x is scaled as y is, unless it is of quite another exposure or bit depth.
    alike = 0.5 * y.abs().mean() <= x.abs().mean() <= 2 * y.abs().mean()
    try:
        return Stack(
            _as_greys(x, *(measurement if alike else picture).window()),
            _as_greys(y, *measurement.window()),
        )
    except ValueError as error:
        raise ValueError(f"{path} and {partner}: {error}") from error


def read_folder(
    folder: Path, patch: int, all_held_out: bool, measured: Path | None = None
) -> tuple[list[Stack], list[Stack]]:
    """Stacks of grey training crops and of held-out tiles. Each colour channel counts as a grey image.

    Files are cut as they are read, so the memory used does not grow with the folder.
    """
    files = image_files(folder)
    partners = _measurement_files(files, measured) if measured else [None] * len(files)
    held = set(range(len(files)) if all_held_out else hold_out(len(files))[1].tolist())
    stacks, small = [], []
    for index, (path, partner) in enumerate(zip(files, partners, strict=True)):
        stack = _read(path, partner)
        size = fitting_size([stack], patch)
        if min(stack.x.shape[-2:]) < patch:
            small.append(path)
        if index in held:
            stack = tiles([stack], size)
            stack = stack[spread(len(stack), max(1, CROP_PIXELS // (4 * patch**2 * len(held))))]
        else:
            stack = crops([stack], size, CROP_PIXELS // len(files))
        stacks.append(stack)
    if 0 < len(small) < len(files):
        raise ValueError(f"{small[0]} is smaller than a {patch}×{patch} patch. Remove it, or lower problem.patch.")
    return [s for i, s in enumerate(stacks) if i not in held], [s for i, s in enumerate(stacks) if i in held]
