"""Finished runs as rows to compare. Importing this loads no torch."""

import json
import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError
from scipy import stats

from invenc._csv import csv_bytes
from invenc.config import OperatorConfig, RunConfig, explain
from invenc.experiments.grids import flattened

FORMAT_VERSION = 1
SEED, OPERATOR = "train.seed", "problem.operator"
BASELINES = {"psnr_tv": "Total variation (dB)", "psnr_tikhonov": "Tikhonov (dB)", "psnr_input": "Input (dB)"}
"""The scores of a run's problem, which its PSNR of x̂ is set against."""
SCORES = {
    "psnr_x": "PSNR of x̂ (dB)",
    **BASELINES,
    "ssim_x": "SSIM of x̂",
    "psnr_y": "PSNR of ŷ (dB)",
    "accuracy": "Accuracy",
    "cnj": "CNJ",
    "largest_gain": "Largest gain",
    "round_trip_error": "Round-trip error",
    "parameters": "Parameters",
    "seconds": "Training time (s)",
}


class Result(NamedTuple):
    """One run, as a row of a table.

    Attributes:
        group: The sweep, experiment or folder that it belongs to.
        name: The name of its own folder.
        settings: By dotted path. Each is a number, a string or None.
        scores: Those of `SCORES` that it has.
        status: "finished", "unfinished", "diverged", "failed" or "unreadable".
        message: What went wrong, if anything did.
        folder: Where it lies. `invenc.load` takes it.
    """

    group: str
    name: str
    settings: dict[str, Any]
    scores: dict[str, float]
    status: str = "finished"
    message: str = ""
    folder: Path | None = None


class Mean(NamedTuple):
    """Over seeds, with Student's 95% interval. One seed has no interval."""

    value: float
    low: float
    high: float
    seeds: int


def _plain(path: str, value: Any) -> Any:
    if path in ("problem.data", "problem.measured"):
        value = [Path(source).name for source in ([value] if isinstance(value, str) else value)]
    if isinstance(value, list | tuple):
        return (", " if path.startswith("problem.") else "-").join(map(str, value)) or None
    return str(value).lower() if isinstance(value, bool) else value


def settings_of(config: RunConfig, changes: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """A run's settings as a row, by dotted path, with `changes` laid over them.

    Settings that the operator does not use, and depth and width under a layout, are None. A kernel is left out.
    """
    idle = {f"problem.operator.{name}": None for name in config.problem.operator.unused()}
    if config.model.layout is not None:
        idle |= {"model.depth": None, "model.width": None}
    settings = dict(flattened(config.model_dump(exclude={"train": {"device", "graphs", "seconds"}}))) | idle
    settings[OPERATOR] = config.problem.operator.spec
    for path, value in (changes or {}).items():
        if path == OPERATOR and isinstance(value, str):
            settings[OPERATOR], value = value, OperatorConfig.parse(value).model_dump()
        settings |= dict(flattened({path: value}))
    dropped = "problem.operator.kernel", "model.layout", "model.prior"
    return {path: _plain(path, value) for path, value in settings.items() if path not in dropped}


def compared(scores: Mapping[str, Any]) -> dict[str, float]:
    """Those of `SCORES` that a run has."""
    return {name: float(value) for name in SCORES if (value := scores.get(name)) is not None}


def read_result(folder: Path, group: str = "") -> Result:
    """Read a run folder's `run.json`."""
    try:
        run = json.loads((folder / "run.json").read_bytes())
        if (run["format"], run["format_version"]) != ("invenc-run", FORMAT_VERSION):
            raise ValueError("it has another format")
        scores = (run["scores"] or {}) | {"seconds": run["history"][-1]["seconds"] if run["history"] else None}
        settings = settings_of(RunConfig.model_validate(run["config"]), run.get("refused"))
        status = "unfinished" if run["status"] == "ready" else str(run["status"])
        return Result(group, folder.name, settings, compared(scores), status, str(run["message"]), folder)
    except (KeyError, TypeError, IndexError) as error:
        raise ValueError("it lacks a part") from error


def read_results(root: str | Path) -> list[Result]:
    """Read every run in a folder, or up to three folders below it.

    Args:
        root: A run's folder, a sweep's, a reproduction's, or one that holds several.

    Returns:
        A named tuple for each run: its `group` (the folders above it), `name`, `settings` by dotted path, `scores` by
        name, `status`, `message` and `folder`. A damaged run is listed too, with the status "unreadable".
    """
    root, results = Path(root), []
    for path in sorted(path for depth in range(4) for path in root.glob("*/" * depth + "run.json")):
        *above, _ = parts = path.parent.relative_to(root).parts or (root.name,)
        group = " / ".join(part for part in above if part != "runs") or root.resolve().name
        try:
            results.append(read_result(path.parent, group))
        except (ValueError, OSError) as error:
            damaged = "Its run.json is damaged, or is from a later release."
            message = explain(error) if isinstance(error, ValidationError) else damaged
            results.append(Result(group, parts[-1], {}, {}, "unreadable", message))
    return results


def varying(results: Iterable[Result]) -> list[str]:
    """The settings in which these runs differ."""
    readable = [result.settings for result in results if result.settings]
    paths = dict.fromkeys(path for settings in readable for path in settings)
    return [path for path in paths if len({settings.get(path) for settings in readable}) > 1]


def telling(results: Iterable[Result]) -> list[str]:
    """The settings that tell these runs apart for a reader: operators of several kinds go by their specs."""
    paths = varying(results)
    if f"{OPERATOR}.kind" in paths:
        return [path for path in paths if not path.startswith(f"{OPERATOR}.")]
    return [path for path in paths if path != OPERATOR]


def mean_of(values: Sequence[float]) -> Mean:
    """The mean of some seeds' scores, with its interval.

    Example:
        >>> [round(each, 2) for each in mean_of([1.0, 2.0, 3.0])]
        [2.0, -0.48, 4.48, 3]
    """
    mean, count = statistics.fmean(values), len(values)
    reach = (
        float(stats.t.ppf(0.975, count - 1)) * statistics.stdev(values) / math.sqrt(count) if count > 1 else math.nan
    )
    return Mean(mean, mean - reach, mean + reach, count)


def over_seeds(results: Sequence[Result], score: str, paths: Sequence[str]) -> dict[tuple[Any, ...], Mean]:
    """Average a score over seeds, for each combination of some settings.

    Only finished runs count, and the same seed counts once.

    Args:
        results: From `read_results` or `Sweep.results`.
        score: Such as "psnr_x", "accuracy" or "cnj": see `analysis.score_model`. "seconds" is the training time.
        paths: The settings to group by, such as `["model.k"]`.

    Returns:
        For each tuple of those settings' values, a named tuple: the mean `value`, the `low` and `high` ends of
        Student's 95% interval, and the number of `seeds`. With one seed, the ends are NaN.

    Example:
        >>> runs = [Result("", "", {"model.k": 2, "train.seed": n}, {"psnr_x": 28.0 + n}) for n in range(3)]
        >>> over_seeds(runs, "psnr_x", ["model.k"])[2,].value
        29.0
    """
    found: dict[tuple[Any, ...], dict[int, float]] = {}
    for result in results:
        if result.status == "finished" and math.isfinite(result.scores.get(score, math.nan)):
            seeds = found.setdefault(tuple(map(result.settings.get, paths)), {})
            seeds[result.settings[SEED]] = result.scores[score]
    return {values: mean_of(list(seeds.values())) for values, seeds in found.items()}


def dataset(runs: Sequence[Result] | str | Path) -> Any:
    """Gather finished runs into a HoloViews dataset, to select from, aggregate and draw.

    Args:
        runs: From `read_results` or `Sweep.results`, or a folder for `read_results`.

    Returns:
        An `hv.Dataset` with a row for each finished run. Its keys are the settings in which the runs differ, by their
        dotted paths, and its values are their scores. A score that a run lacks is NaN. `dframe()` gives a pandas table.

    Example:
        >>> runs = [Result("", "", {"model.k": k}, {"psnr_x": 30.0 - k}) for k in (2, 3)]
        >>> dataset(runs).dframe().to_dict("list")
        {'model.k': [2, 3], 'psnr_x': [28.0, 27.0]}
    """
    import holoviews as hv

    import_module("invenc.views")  # So that whatever is made of the dataset can be shown and given options.
    every = read_results(runs) if isinstance(runs, str | Path) else runs
    if not (finished := [result for result in every if result.status == "finished"]):
        raise ValueError("No run has finished there, so there is nothing to gather.")
    paths, columns = telling(finished), dict[str, list[Any]]()
    for path in paths:  # A column holds numbers or names, so a setting that has both is given as names.
        values = [result.settings.get(path) for result in finished]
        numeric = all(isinstance(value, int | float) for value in values)
        columns[path] = values if numeric else ["unset" if value is None else str(value) for value in values]
    titles = SCORES | {"certificate": "Certified gain"}  # Only the cells of a live map have that.
    scores = [name for name in titles if any(name in result.scores for result in finished)]
    columns |= {name: [result.scores.get(name, math.nan) for result in finished] for name in scores}
    return hv.Dataset(columns, paths, [(name, titles[name]) for name in scores], datatype=["dataframe"])


def results_csv(results: Sequence[Result], paths: Sequence[str], more: Sequence[str] = ()) -> bytes:
    """A table of comma-separated values with a row for each run: the settings at `paths`, the scores, and `more`."""
    own = [*(name for name in SCORES if name not in BASELINES), *more]
    rows = (
        (group, name, *map(settings.get, paths), *map(scores.get, own), status, message, *map(scores.get, BASELINES))
        for group, name, settings, scores, status, message, _ in results
    )
    return csv_bytes(("group", "run", *paths, *own, "status", "message", *BASELINES), rows)
