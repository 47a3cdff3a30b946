"""Named runs, and runs described in TOML."""

import tomllib
from collections.abc import Collection, Mapping
from operator import attrgetter
from pathlib import Path
from typing import Any

from invenc.config.base import explain
from invenc.config.parts.families import FAMILIES
from invenc.config.problem import ProblemConfig, absolute_sources
from invenc.config.run import RunConfig

TOML_VERSION = 1
LAYER_STARTS: dict[str, dict[str, float]] = {
    "conv": {},
    "patch": {"model.k": 1.2, "train.batch": 16},
    "dense": {"model.depth": 2, "model.k": 1.1, "train.batch": 32},
}


def starting_point(family: str, layer: str) -> dict[str, float]:
    """Return settings, by dotted path, under which an architecture learns to deblur within a live run.

    A start near the identity is only near it if k is, so the architectures that start there take a small k.
    """
    defaults = RunConfig().model_dump()
    paths = ("model.depth", "model.k", "model.lam", "model.kernel_size", "train.batch")
    settings = {path: defaults[path.split(".")[0]][path.split(".")[1]] for path in paths}
    return settings | LAYER_STARTS[layer] | dict(FAMILIES[family].starts.get(layer, {}))


def with_starting_point(config: RunConfig, keep: Collection[str] = ()) -> RunConfig:
    """Give a run the depth, k, λ, kernel and batch that suit its family and layer type, as the dashboard does.

    The defaults suit a pseudo-invertible encoder with convolutions. Under them, some other architectures end below
    their own input. Only settings that are still at their default are changed.

    Args:
        config: The run.
        keep: The dotted paths of settings to leave alone, such as "model.k".

    Returns:
        A copy of the run.

    Example:
        >>> with_starting_point(RunConfig().with_values({"model.family": "resolvent", "model.depth": 2})).model.k
        1.0
    """
    if config.model.prior is not None:
        return config
    usual, suited = RunConfig(), starting_point(config.model.family, config.model.layer)
    free = (path for path in suited if path not in keep and attrgetter(path)(config) == attrgetter(path)(usual))
    return config.with_values({path: suited[path] for path in free})


def wants_starting_point(tables: dict[str, Any]) -> bool:
    """Take the key `starting_point` out of a TOML file's tables."""
    if not isinstance(wanted := tables.pop("starting_point", False), bool):
        raise ValueError(f"starting_point is true or false, without quotes, not {wanted!r}.")
    return wanted


def principal_run(problem: ProblemConfig, count: int, family: str, ordering: str, seed: int = 0) -> RunConfig:
    """Return the run that learns principal components: one linear layer to `count` values, from a random start."""
    model = {"layer": "dense", "depth": 1, "bottleneck": count, "family": family, "bias": False, "init": "uniform"}
    train = {"objective": "reconstruct", "ordering": ordering, "batch": 128, "steps": 5000, "rate": 0.01, "seed": seed}
    if ordering == "masked":  # The last rows are trained last, so the rate must not have decayed by then.
        train |= {"rate": 0.002, "schedule": "constant"}
    if FAMILIES[family].own_decoder:  # Nothing else removes the start from directions in which the data hardly varies.
        train |= {"weight_penalty": 1e-4}
    return RunConfig.model_validate({"problem": problem, "model": model, "train": train})


def _run(problem: dict[str, object], model: dict[str, object], train: dict[str, object]) -> RunConfig:
    return RunConfig.model_validate({"problem": problem, "model": model, "train": train})


_LABELLED: dict[str, object] = {"layer": "dense", "init": "orthogonal"}
PRESETS: dict[str, RunConfig] = {
    "deblur": _run({}, {"depth": 4, "kernel_size": 7, "beta": 0.2}, {"steps": 2400, "rate": 0.02}),
    "deblur-exact": _run({}, {"family": "bounded", "depth": 1, "bound": 1000}, {}),
    "deblur-latent": _run({}, {"family": "flow", "latent": True, "inner_depth": 3}, {"steps": 2000}),
    "deblur-best": _run(
        {"flips": True},
        {"family": "flow", "latent": True, "width": 24, "inner_depth": 5},
        {"steps": 2400, "batch": 4, "rate": 0.007, "loss": "logcosh", "loss_beta": 30},
    ),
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
    "autoencode": _run(
        {},
        {"layer": "dense", "depth": 2, "width": 256, "bottleneck": 48},
        {"objective": "reconstruct", "batch": 64, "steps": 2000},
    ),
    "prior": _run(
        {"operator": "identity", "noise": 0.1, "patch": 40, "flips": True},
        {"prior": {}},
        {"steps": 1500, "optimiser": "adam"},
    ),
}
"""Ready-made runs, by name. Change one with `with_values`, and give it to a `Trainer`.

- "deblur": a convolutional pseudo-invertible encoder (PIE) that undoes a 3×3 box blur of photographs.
- "deblur-exact": one bounded convolution for the same blur, which starts from the least-squares fit.
- "deblur-latent": a flow for the same blur, with a latent z that holds what the noise hid.
- "deblur-best": a flow like that, with larger networks in its layers. It passes total variation.
- "upscale": a flow with a latent z that undoes down-sampling by 4.
- "classify": a dense classifier of the 8×8 digits.
- "generate": a variational model that classifies the digits and draws new ones.
- "autoencode": a dense model that squeezes a crop of a photograph into 48 values, and rebuilds it.
- "prior": a ridge prior for `solvers.with_prior`, which learns by denoising photographs.
"""


def generator_run(data: str, head: str) -> RunConfig:
    """Return the preset `generate`, cut down to a live run."""
    size = {"model.width": 64, "train.steps": 1000, "train.rate": 0.01} if data == "digits" else {}
    return PRESETS["generate"].with_values({"problem.data": data, "model.head": head, "train.steps": 2000} | size)


def upscaler_run(data: str, factor: int) -> RunConfig:
    """Return the preset `upscale`, cut down to a live run."""
    size = {"problem.patch": 64, "model.width": 24, "model.inner_depth": 4, "train.steps": 1000}
    return PRESETS["upscale"].with_values({"problem.data": data, "problem.operator.factor": factor} | size)


def read_tables(path: Path) -> dict[str, Any]:
    """Read a TOML file, and check its format version."""
    tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    if str(tables.pop("format_version", TOML_VERSION)).removesuffix(".0") != str(TOML_VERSION):
        raise ValueError(f"this release reads format_version {TOML_VERSION}. Upgrade invenc.")
    return tables


def preset_named(name: object) -> RunConfig:
    """Return the preset of this name, or the defaults for None."""
    if name is not None and str(name) not in PRESETS:
        raise ValueError(f"there is no preset {name!r}. Choose from {', '.join(PRESETS)}.")
    return RunConfig() if name is None else PRESETS[str(name)]


def changes_in(tables: Mapping[str, Any]) -> dict[str, Any]:
    """Turn a TOML file's tables into values by dotted path, such as "model.depth"."""
    changes: dict[str, Any] = {}
    for section, table in tables.items():
        if not isinstance(table, dict):
            raise ValueError(f"{section!r} belongs under [problem], [model] or [train].")
        changes |= {f"{section}.{name}": value for name, value in table.items()}
    return changes


def anchored(config: RunConfig, folder: Path) -> RunConfig:
    """Return the config with its relative data paths taken to start in `folder`."""
    sources = {"problem.data": config.problem.data, "problem.measured": config.problem.measured}
    return config.with_values({name: absolute_sources(paths, folder) for name, paths in sources.items()})


def read_config(source: str | Path) -> RunConfig:
    """Read a run's config from a preset's name or a TOML file.

    The file's tables `[problem]`, `[model]` and `[train]` change the defaults, or the preset that it names with
    `preset = "deblur"`. With `starting_point = true`, the rest is filled in by `with_starting_point`. Data paths in a
    file are relative to that file.

    Args:
        source: A key of `PRESETS`, or the path of a `.toml` file.

    Returns:
        The validated config.

    Raises:
        ValueError: If the file has a setting that is unknown, out of range, or impossible beside the others.

    Example:
        >>> read_config("deblur").model.depth
        4
    """
    if str(source) in PRESETS:
        return PRESETS[str(source)]
    path = Path(source)
    if path.suffix.lower() != ".toml":
        raise ValueError(f"{str(source)!r} is neither a preset ({', '.join(PRESETS)}) nor a .toml file.")
    try:
        tables = read_tables(path)
        suited, preset = wants_starting_point(tables), preset_named(tables.pop("preset", None))
        config = preset.with_values(named := changes_in(tables))
        config = with_starting_point(config, named) if suited else config
    except ValueError as error:
        raise ValueError(f"{path}: {explain(error)}") from error
    return anchored(config, path.parent)
