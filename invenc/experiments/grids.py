"""A grid over settings, as the runs that it stands for. Nothing here imports torch."""

import hashlib
import json
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import reduce
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from invenc.config import Config, RunConfig, explain, limits
from invenc.config.presets import (
    anchored,
    changes_in,
    preset_named,
    read_tables,
    wants_starting_point,
    with_starting_point,
)
from invenc.experiments.recipes import Recipe, choose


class Point(NamedTuple):
    """One run of a grid.

    Attributes:
        values: The value of each axis, by the setting's dotted path.
        config: The run's settings. If there is a conflict, only the grid's base.
        conflict: Why these values cannot hold together. It is empty if they can.
    """

    values: dict[str, Any]
    config: RunConfig
    conflict: str = ""

    @property
    def key(self) -> str:
        """The name of the run's folder. It is the same for the same settings, in any grid and on any device."""
        settings = self.config.model_dump(mode="json", exclude_defaults=True, exclude={"train": {"device"}})
        text = json.dumps([{name: part for name, part in settings.items() if part}, self.conflict and self.values])
        return hashlib.sha256(text.encode()).hexdigest()[:12]

    @property
    def label(self) -> str:
        """The axes' values in words, such as `k=3, seed=0`."""
        return ", ".join(f"{path.partition('.')[2]}={value}" for path, value in self.values.items())


def _point(base: RunConfig, values: dict[str, Any], folder: Path, keep: Collection[str] | None) -> Point:
    steps_decide = {"train.seconds": None} if "train.steps" in values else {}
    try:
        config = base.with_values(steps_decide | values)
        config = config if keep is None else with_starting_point(config, [*keep, *values])
        return Point(values, anchored(config, folder))
    except ValidationError as error:
        if any(detail["loc"] for detail in error.errors()):  # A value that is wrong by itself is a slip, not a result.
            raise
        return Point(values, anchored(base, folder), explain(error))


def grid(
    base: RunConfig, axes: Mapping[str, Sequence[Any]], folder: str | Path = ".", starting_point: bool = False
) -> list[Point]:
    """List the runs for every combination of some settings' values. A combination that repeats is listed once.

    Args:
        base: The settings that the runs share.
        axes: The values to try, by each setting's dotted path. A plugin's settings may be axes too.
        folder: What relative paths to data start from.
        starting_point: Whether each run takes the depth, k, λ, kernel and batch that suit its architecture, unless
            those are axes: see `config.with_starting_point`. Otherwise all runs share the base's.

    Returns:
        The points for a `Sweep`, each with its `values`, `config` and `label`. Where the values cannot hold together,
        the point's `conflict` says why, and a sweep records it as failed.

    Raises:
        ValueError: If an axis is no setting, a value is out of range, or there are over 10,000 runs.

    Example:
        >>> [point.label for point in grid(RunConfig(), {"model.k": [1.5, 3], "train.seed": [0]})]
        ['k=1.5, seed=0', 'k=3, seed=0']
    """
    return _points(base, axes, Path(folder), () if starting_point else None)


def _points(
    base: RunConfig, axes: Mapping[str, Sequence[Any]], folder: Path, keep: Collection[str] | None
) -> list[Point]:
    """`keep` holds the settings that a starting point leaves alone, and is None if runs take none."""
    if not axes:
        raise ValueError("there is no grid. Add a table [grid] with lines such as model.k = [1.5, 2, 4].")
    for path, values in axes.items():
        if isinstance(values, str) or not isinstance(values, Sequence) or not values:
            raise ValueError(f"the grid's {path} must be a list of at least one value, such as [1, 2].")
        if "." not in path:
            known = [known for known, _ in flattened(base.model_dump()) if known.endswith(f".{path}")]
            raise ValueError(f"the grid's {path} needs its table's name, as in {(known or ['model.k'])[0]}.")
    if (count := math.prod(map(len, axes.values()))) > limits.SWEEP_RUNS:
        raise ValueError(f"the grid has {count:,} runs, past the limit of {limits.SWEEP_RUNS:,}.")
    points = (_point(base, dict(zip(axes, values, strict=True)), folder, keep) for values in product(*axes.values()))
    return list({point.key: point for point in points}.values())


def _why_idle(config: RunConfig, path: str) -> str:
    *parents, name = path.split(".")
    if path.startswith(("problem.operator", "problem.noise", "problem.edges")) and not config.train.uses_operator:
        return "These runs learn from clean images."
    section = reduce(getattr, parents, config)
    return section.unused().get(name, "") if isinstance(section, Config) else ""


def idle_axes(points: Sequence[Point]) -> dict[str, str]:
    """The axes that have no effect on any run, each with the reason."""
    runnable = [point for point in points if not point.conflict]
    reasons = {path: [_why_idle(point.config, path) for point in runnable] for path in points[0].values}
    return {path: own[0] for path, own in reasons.items() if own and all(own)}


def flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the values of nested dicts, each with its dotted path."""
    for name, value in table.items():
        yield from flattened(value, f"{prefix}{name}.") if isinstance(value, dict) else [(prefix + name, value)]


def _base(tables: dict[str, Any]) -> RunConfig:
    if "recipe" not in tables:
        return preset_named(tables.pop("preset", None))
    first, *others = choose([str(tables.pop("recipe"))])
    if others or "preset" in tables or not isinstance(first, Recipe):
        raise ValueError('give a preset, or a recipe that is one model, such as "8.R:PIE".')
    return first.config.with_values({"problem.data": first.corpus.key.replace("cifar", "cifar100")})


def read_grid(path: str | Path) -> list[Point]:
    """Read a sweep's TOML file.

    It is a run's file with one more table, `[grid]`, that holds lines such as `model.k = [1.5, 2, 4]`. It may start
    from one of the thesis's models, as `recipe = "8.R:PIE"`, in place of a `preset`.

    Args:
        path: The file. Paths to data in it are relative to its folder.

    Returns:
        The points, as `grid` gives them.

    Raises:
        ValueError: If the file describes no grid, or a wrong one.
    """
    try:
        tables = read_tables(path := Path(path))
        if not isinstance(axes := tables.pop("grid", {}), dict):
            raise ValueError("grid is a table: write [grid], and under it lines such as model.k = [1.5, 2, 4].")
        suited, base = wants_starting_point(tables), _base(tables)
        named = changes_in(tables)
        return _points(base.with_values(named), dict(flattened(axes)), path.parent, named if suited else None)
    except ValueError as error:
        raise ValueError(f"{path}: {explain(error)}") from error
