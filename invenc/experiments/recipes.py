"""The published experiments, read from `recipes.toml`. Nothing here imports torch."""

import math
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib import resources
from typing import Any, NamedTuple

from invenc.config import RunConfig


class Corpus(NamedTuple):
    """A data set, with the numbers of images that the thesis had."""

    key: str
    title: str
    train: int
    test: int


class Recipe(NamedTuple):
    """One model of one of the thesis's experiments.

    Attributes:
        experiment: Such as "8.R".
        name: The model's name in the thesis, such as "PIE" for a pseudo-invertible encoder.
        title: What the experiment is about.
        corpus: Its data set.
        config: The whole published protocol, except for where the data lies.
        parameters: The published number of weights, if there is one.
        notes: Where the recipe departs from the thesis's text, and why.
    """

    experiment: str
    name: str
    title: str
    corpus: Corpus
    config: RunConfig
    parameters: int | None
    notes: tuple[str, ...]

    def steps(self, fraction: float) -> int:
        """The number of steps in this share of the published budget."""
        return max(1, round(fraction * self.config.train.steps))


class Example(NamedTuple):
    """A worked example: a linear inverse fitted to pairs, truncated to each rank and damped by each α."""

    experiment: str
    title: str
    table: str
    corpus: Corpus
    config: RunConfig
    fitted_on: int
    image: int
    noise: float
    ranks: Sequence[int]
    alphas: Sequence[float]
    note: str


@cache
def packaged(name: str) -> dict[str, Any]:
    """The tables of one of this package's TOML files."""
    return tomllib.loads((resources.files(__package__) / name).read_text(encoding="utf-8"))


def _corpus(key: str) -> tuple[Corpus, dict[str, Any]]:
    book = packaged("recipes.toml")
    entry = book["corpora"][key]
    settings = book["common"] | entry["set"] | {"problem.data": key}
    return Corpus(key, entry["title"], entry["train"], entry["test"]), settings


def _inherited(experiment: str) -> tuple[Corpus, int, dict[str, Any]]:
    entry = packaged("recipes.toml")["experiments"][experiment]
    if "like" in entry:
        corpus, epochs, settings = _inherited(entry["like"])
    else:
        (corpus, settings), epochs = _corpus(entry["corpus"]), entry["epochs"]
    return corpus, epochs, settings | entry["set"]


def _recipe(experiment: str, name: str, model: Mapping[str, Any]) -> Recipe:
    book = packaged("recipes.toml")
    entry, (corpus, epochs, settings) = book["experiments"][experiment], _inherited(experiment)
    for changes in (*(book["variants"][each] for each in model.get("variants", ())), model.get("set", {})):
        settings = settings | changes
    settings["train.rate"] *= model.get("rate", 1)
    settings["train.steps"] = epochs * math.ceil(corpus.train / settings["train.batch"])
    notes = tuple(book["notes"][key] for key in entry.get("notes", ()))
    config = RunConfig().with_values(settings)
    return Recipe(experiment, name, entry["title"], corpus, config, model.get("parameters"), notes)


@cache
def recipes() -> dict[str, dict[str, Recipe]]:
    """Every model, by experiment and name.

    >>> recipes()["8.R"]["PIE"].config.train.steps
    39075
    """
    return {
        experiment: {name: _recipe(experiment, name, model) for name, model in entry["models"].items()}
        for experiment, entry in packaged("recipes.toml")["experiments"].items()
    }


@cache
def examples() -> dict[str, Example]:
    """Every worked example, by its section of the thesis."""
    found = {}
    for key, entry in packaged("recipes.toml")["examples"].items():
        corpus, settings = _corpus(entry["corpus"])
        found[key] = Example(key, **entry | {"corpus": corpus, "config": RunConfig().with_values(settings)})
    return found


def choose(identifiers: Iterable[str]) -> list[Recipe | Example]:
    """Look up experiments of the thesis by name.

    Args:
        identifiers: Each is an experiment, as "8.R"; some of its models, as "8.R:PIE,AE"; a worked example or its
            table, as "2.1"; or "all". `invenc reproduce --list` prints them.

    Returns:
        A recipe for each model, and each worked example, once. Each has its `experiment`, `title` and `config`.

    Raises:
        ValueError: If there is no such experiment or model.

    Example:
        >>> [(recipe.name, recipe.config.model.family) for recipe in choose(["8.R:PIE,AE"])]
        [('PIE', 'tied'), ('AE', 'untied')]
    """
    tables = {example.table: key for key, example in examples().items()} | {"8.3": "8.A"}
    chosen: dict[tuple[str, str], Recipe | Example] = {}
    for identifier in identifiers:
        text, _, names = identifier.upper().partition(":")
        for key in [*examples(), *recipes()] if text == "ALL" else [tables.get(text, text)]:
            if key in examples():
                if names:
                    raise ValueError(f"{text} is a worked example, with no models to choose from. Leave out :{names}.")
                chosen[key, ""] = examples()[key]
                continue
            if key not in recipes():
                raise ValueError(
                    f"There is no experiment {identifier!r}. Choose from 7.A-7.C, 8.A-8.T, 9.A-9.I, the tables "
                    f"{', '.join(tables)}, or all."
                )
            models = {name.upper(): recipe for name, recipe in recipes()[key].items()}
            for name in names.split(",") if names else models:
                if not name:
                    raise ValueError(f"{identifier!r} has a stray comma. Write the models with no spaces: 8.R:PIE,AE.")
                if name not in models:
                    raise ValueError(f"{key} has no model {name!r}. Its models are {', '.join(recipes()[key])}.")
                chosen[key, name] = models[name]
    return list(chosen.values())
