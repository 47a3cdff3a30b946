"""Finding the thesis's three data sets."""

import re
from collections.abc import Sequence
from pathlib import Path

from invenc.config import ProblemConfig
from invenc.data import downloads
from invenc.data.sources import find_sets
from invenc.experiments.recipes import Corpus
from invenc.problems import Problem

NAMES = {"emnist": "emnist", "cifar": "cifar.?100", "coco": "coco"}
DOWNLOADS = {"emnist": "emnist", "cifar": "cifar100"}


def locate(corpus: Corpus, folder: Path | None) -> Sequence[str]:
    """The set in `folder` that bears the corpus's name, or else the downloaded one."""
    if folder is not None and not folder.is_dir():
        raise ValueError(f"There is no folder {folder}.")
    sets = {} if folder is None else find_sets(folder.resolve())
    found = {name: paths for name, paths in sets.items() if re.search(NAMES[corpus.key], name, re.I)}
    found = {name: paths for name, paths in found.items() if "balanced" in name.lower()} or found
    if len(found) > 1:
        raise ValueError(f"{folder} holds several versions of {corpus.title} ({', '.join(found)}). Keep one there.")
    if found:
        return [str(path) for paths in found.values() for path in paths]
    if (name := DOWNLOADS.get(corpus.key)) and downloads.is_downloaded(name):
        return [name]
    remedy = f"run `invenc data get {name}`, or " if name else ""
    raise ValueError(
        f"{corpus.title} was not found{f' in {folder}' if folder else ''}: {remedy}give a --data-dir "
        f"that holds files or a folder with {name or corpus.key!r} in the name."
    )


def load(corpus: Corpus, config: ProblemConfig) -> Problem:
    """Load a corpus, and check that its images are of the kind that the recipes need."""
    problem = Problem(config)
    if problem.x_shape != (1, config.patch, config.patch) or problem.operator is None:
        raise ValueError(
            f"The recipes for {corpus.title} need single images of {config.patch}×{config.patch} pixels, "
            f"but {config.data[0]} gives {'pairs' if problem.operator is None else problem.x_shape}."
        )
    return problem
