"""Named runs, and runs described in TOML."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from invenc.config.base import explain
from invenc.config.problem import ProblemConfig, absolute_sources
from invenc.config.run import RunConfig

TOML_VERSION = 1
CONVOLUTIONS: dict[str, dict[str, float]] = {
    "resolvent": {"model.depth": 4, "model.kernel_size": 7},
    "orthogonal": {"model.k": 1.2},
    "bounded": {"model.depth": 1, "model.k": 1.1},
    "residual": {"model.depth": 2, "model.kernel_size": 3},
    "flow": {"model.depth": 4},
}


def starting_point(family: str, layer: str) -> dict[str, float]:
    """Settings under which an architecture learns to deblur within a live run.

    A start near the identity is only near it if k is, so the architectures that start there take a small k.
    """
    defaults = RunConfig().model_dump()
    paths = ("model.depth", "model.k", "model.kernel_size", "train.batch")
    settings = {path: defaults[path.split(".")[0]][path.split(".")[1]] for path in paths}
    if layer == "dense":
        settings |= {"model.depth": 3 if family == "hybrid" else 2, "model.k": 1.1, "train.batch": 32}
    elif layer == "patch":
        settings |= {"model.k": 1.2, "train.batch": 16}
    else:
        settings |= CONVOLUTIONS.get(family, {})
    # Resolvents cannot widen, and without spare units a bend only adds local minima.
    return settings | ({"model.k": 1.0} if family == "resolvent" else {})


def principal_run(problem: ProblemConfig, count: int, family: str, ordering: str, seed: int = 0) -> RunConfig:
    """One linear layer to `count` values, from a random start, on centred data."""
    model = {
        "layer": "dense",
        "depth": 1,
        "bottleneck": count,
        "family": family,
        "bias": False,
        "init": "uniform",
    }
    train = {
        "objective": "reconstruct",
        "ordering": ordering,
        "batch": 128,
        "steps": 5000,
        "rate": 0.01,
        "seed": seed,
    }
    if ordering == "masked":  # The last rows are trained last, so the rate must not have decayed by then.
        train |= {"rate": 0.002, "schedule": "constant"}
    if family == "untied":  # Nothing else removes the start from directions in which the data hardly varies.
        train |= {"weight_penalty": 1e-4}
    return RunConfig.model_validate({"problem": problem, "model": model, "train": train})


def _run(problem: dict[str, object], model: dict[str, object], train: dict[str, object]) -> RunConfig:
    return RunConfig.model_validate({"problem": problem, "model": model, "train": train})


_LABELLED: dict[str, object] = {"layer": "dense", "init": "orthogonal"}
PRESETS: dict[str, RunConfig] = {
    "deblur": _run({}, {"depth": 4, "kernel_size": 7, "beta": 0.2}, {"steps": 2400, "rate": 0.02}),
    "deblur-exact": _run({}, {"family": "bounded", "depth": 1, "bound": 1000}, {}),
    "deblur-latent": _run({}, {"family": "flow", "latent": True, "inner_depth": 3}, {"steps": 2000}),
    "upscale": _run(
        {"operator": "downsample:4", "noise": 0, "patch": 96, "flips": True},
        {"family": "flow", "latent": True, "depth": 1, "width": 48, "inner_depth": 7, "kernel_size": 3},
        {"steps": 4000, "rate": 0.003},
    ),
    "classify": _run(
        {"data": "digits"},
        _LABELLED | {"width": 128, "k": 4},
        {"objective": "classify", "batch": 64, "steps": 1500, "rate": 0.003},
    ),
    "generate": _run(
        {"data": "digits"},
        _LABELLED | {"width": 192, "bottleneck": 8, "stochastic": True},
        {"objective": "generate", "batch": 64, "steps": 4000, "rate": 0.004},
    ),
    "autoencode": RunConfig().with_values(
        {
            "model.layer": "dense",
            "model.depth": 2,
            "model.width": 256,
            "model.bottleneck": 48,
            "train.objective": "reconstruct",
            "train.batch": 64,
            "train.steps": 2000,
        }
    ),
}


def generator_run(data: str, head: str) -> RunConfig:
    """The preset `generate`, cut down to a live run."""
    size = {"model.width": 64, "train.steps": 1000, "train.rate": 0.01} if data == "digits" else {}
    return PRESETS["generate"].with_values({"problem.data": data, "model.head": head, "train.steps": 2000} | size)


def upscaler_run(data: str, factor: int) -> RunConfig:
    """The preset `upscale`, cut down to a live run."""
    size = {"problem.patch": 64, "model.width": 24, "model.inner_depth": 4, "train.steps": 1000}
    return PRESETS["upscale"].with_values({"problem.data": data, "problem.operator.factor": factor} | size)


def read_tables(path: Path) -> dict[str, Any]:
    tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    if str(tables.pop("format_version", TOML_VERSION)).removesuffix(".0") != str(TOML_VERSION):
        raise ValueError(f"this release reads format_version {TOML_VERSION}. Upgrade invenc.")
    return tables


def preset_named(name: object) -> RunConfig:
    if name is not None and str(name) not in PRESETS:
        raise ValueError(f"there is no preset {name!r}. Choose from {', '.join(PRESETS)}.")
    return RunConfig() if name is None else PRESETS[str(name)]


def changes_in(tables: Mapping[str, Any]) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    for section, table in tables.items():
        if not isinstance(table, dict):
            raise ValueError(f"{section!r} belongs under [problem], [model] or [train].")
        changes |= {f"{section}.{name}": value for name, value in table.items()}
    return changes


def anchored(config: RunConfig, folder: Path) -> RunConfig:
    """With its data paths resolved against `folder`."""
    sources = {"problem.data": config.problem.data, "problem.measured": config.problem.measured}
    return config.with_values({name: absolute_sources(paths, folder) for name, paths in sources.items()})


def read_config(source: str | Path) -> RunConfig:
    """A preset by name, or a TOML file whose tables change the defaults or the `preset` it names.

    Data paths in a file are relative to that file.
    """
    if str(source) in PRESETS:
        return PRESETS[str(source)]
    path = Path(source)
    if path.suffix.lower() != ".toml":
        raise ValueError(f"{str(source)!r} is neither a preset ({', '.join(PRESETS)}) nor a .toml file.")
    try:
        tables = read_tables(path)
        config = preset_named(tables.pop("preset", None)).with_values(changes_in(tables))
    except ValueError as error:
        raise ValueError(f"{path}: {explain(error)}") from error
    return anchored(config, path.parent)
