"""From the names and paths in a config to a data set."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from torch import Tensor

from invenc.config.problem import BUILT_IN_DATA
from invenc.data import builtin
from invenc.data.archives import read_npz
from invenc.data.folders import read_folder
from invenc.data.sets import ImageSet, fitting_size, hold_out, tiles


@lru_cache(maxsize=2)
def _built_in(name: str, patch: int) -> ImageSet:
    return builtin.photos(patch) if name == "photos" else builtin.digits()


def _is_built_in(sources: Sequence[str]) -> bool:
    if len(sources) > 1 and any(source in BUILT_IN_DATA for source in sources):
        raise ValueError("A built-in data set cannot be combined with other data.")
    return sources[0] in BUILT_IN_DATA


def _read(sources: Sequence[str], patch: int, scoring: bool = False) -> tuple[list[Tensor], list[Tensor]]:
    """The stacks of the files that are not named as test files, and of those that are."""
    train: list[Tensor] = []
    test: list[Tensor] = []
    for path in map(Path, sources):
        if not path.exists():
            raise ValueError(
                f"There is no file {path}. Data is folders, .npz files, or one of: {', '.join(BUILT_IN_DATA)}."
            )
        named_test = "test" in re.split(r"[^a-z]+", path.stem.lower())
        if path.is_dir():
            kept, held = read_folder(path, patch, scoring or (named_test and len(sources) > 1))
            train, test = train + kept, test + held
        else:
            (test if named_test else train).append(read_npz(path))
    return train, test


def load_set(sources: str | Sequence[str], patch: int = 32) -> ImageSet:
    """A built-in set by name, folders of images, or `.npz` files.

    Files with the word "test" in their name are held out. If all or none have it, a tenth of the images are.
    """
    sources = [sources] if isinstance(sources, str) else sources
    if _is_built_in(sources):
        return _built_in(sources[0], patch)
    train, test = _read(sources, patch)
    if not (train and test):
        splits = [(stack, *hold_out(len(stack))) for stack in train + test]
        train, test = [stack[kept] for stack, kept, _ in splits], [stack[held] for stack, _, held in splits]
    return ImageSet.cut(train, test, patch)


def load_for_scoring(sources: Sequence[str], patch: int) -> Tensor:
    """Tiles of the held-out images; of every image, if no file is named as a test file."""
    if _is_built_in(sources):
        return _built_in(sources[0], patch).test
    train, test = _read(sources, patch, scoring=True)
    return tiles(test or train, fitting_size(test or train, patch))
