"""The runs that a tab's settings describe. A run is known by the settings that it really uses."""

from typing import Any

from invenc.app.state import datasets
from invenc.config import Config, ModelConfig, ProblemConfig, RunConfig, TrainConfig, limits
from invenc.config.dashboard import DashboardConfig
from invenc.config.presets import PRESETS, generator_run, principal_run, upscaler_run
from invenc.models.arithmetic import largest_matrix, multiplications
from invenc.models.plan import suggested_width
from invenc.problems import Problem
from invenc.training.background import Frame
from invenc.training.trainer import plan_for

SIMULATION = ("operator", "edges", "noise", "noise_kind")
LEAST_BATCH = 8
"""A smaller batch counts as this one, since every frame is scored on 64 images whatever the batch."""


def _without(config: Any, unused: list[str]) -> Any:
    """With the defaults in place of these settings."""
    declared = config.declared()
    changes = {name: declared[name].default for name in unused if name in declared}
    return config.replace(**changes) if any(getattr(config, name) != changes[name] for name in changes) else config


def _plain(config: Config, more: dict[tuple[str, ...], bool]) -> Any:
    return _without(config, [*config.unused(), *(name for names, unused in more.items() if unused for name in names)])


def used(problem: ProblemConfig, model: ModelConfig, train: TrainConfig) -> RunConfig:
    """The run with every setting that has no effect on it at its default."""
    paired = datasets.is_paired(problem.data[0])
    idle = {SIMULATION: paired or not train.uses_operator, ("flips",): paired, ("patch",): problem.data == ("digits",)}
    problem = _plain(problem.replace(operator=_plain(problem.operator, {})), idle)
    model = _plain(model, {("head", "alpha", "learn_alpha"): not train.uses_labels})
    drawn = train.objective == "generate" or model.stochastic
    train = _plain(train, {("tv2",): not model.activation_traits.has_knots, ("kl",): not drawn})
    return RunConfig(problem=problem, model=model, train=train)


def identity(run: RunConfig) -> RunConfig:
    """What tells one run from another. K is left out, since it only changes how the same weights are inverted."""
    return used(run.problem, run.model.replace(terms=0), run.train)


def twin_model(config: DashboardConfig) -> ModelConfig:
    """The first model in another family, less the settings that mean something else there."""
    model = config.model.replace(family=config.twin.family)
    if model.square or config.model.square:
        model = model.replace(width=None, init=None if model.init == "fitted" else model.init)
    elif model.width is None and model.layer != "dense":  # Families differ in the width that they suggest for these.
        first, own = (suggested_width(each, datasets.expected_shape(config.problem)) for each in (config.model, model))
        model = model.replace(width=first if first != own else None)
    return model if model.can_narrow or config.train.uses_labels else model.replace(bottleneck=0)


def encoder_configs(config: DashboardConfig) -> list[RunConfig]:
    """The Train page's run, and its twin if there is one."""
    models = [config.model, twin_model(config)] if config.twin.on else [config.model]
    return [used(config.problem, model, config.train) for model in models]


def principal_configs(config: DashboardConfig) -> list[RunConfig]:
    """The Principal vectors page's run."""
    principal = config.principal
    problem = ProblemConfig(data=config.problem.data, patch=config.problem.patch)
    return [principal_run(problem, principal.count, principal.family, principal.ordering)]


def prior_configs(config: DashboardConfig) -> list[RunConfig]:
    """The Prior page's run. A convex prior has a free twin, which shows what convexity costs."""
    if datasets.is_paired(config.problem.data[0]):
        raise ValueError("A prior learns from clean images alone, but these data are pairs. Choose other data.")
    chosen = config.prior
    own = {f"model.prior.{name}": getattr(chosen, name) for name in ("k", "width", "kernel_size", "start")}
    free = PRESETS["prior"].with_values(own | {"problem.data": config.problem.data, "train.steps": chosen.steps})
    runs = [free.with_values({"model.prior.convex": True}), free] if chosen.convex else [free]
    return [used(run.problem, run.model, run.train) for run in runs]


def generator_configs(config: DashboardConfig) -> list[RunConfig]:
    """The Generate page's run that draws from labels."""
    data = config.problem.data[0]
    return [generator_run("digits" if data == "photos" else data, config.generate.head)]


def upscaler_configs(config: DashboardConfig) -> list[RunConfig]:
    """The Generate page's run that upscales."""
    return [upscaler_run(config.problem.data[0], config.generate.factor)]


def require_examinable(frame: Frame) -> None:
    """Raise `ValueError` if the singular values of a model's weights take too long to find on a shared server."""
    for snapshot in frame.snapshots:
        limits.require_live_decomposition(
            *largest_matrix(snapshot.model.plan), "Lower the width or the training patch."
        )


def require_small(run: RunConfig, problem: Problem) -> None:
    """Raise `ValueError` if a run takes too much memory or arithmetic for a shared server."""
    plan, batch = plan_for(run, problem), run.train.batch
    plan.require_within(batch, limits.LIVE_MODEL_WEIGHTS, limits.LIVE_BATCH_VALUES)
    if (count := multiplications(plan, max(batch, LEAST_BATCH))) > limits.LIVE_MULTIPLICATIONS:
        raise ValueError(
            f"A batch through this model takes about {count / 1e9:,.1f} billion multiplications, past the limit of "
            f"{limits.LIVE_MULTIPLICATIONS / 1e9:g} billion on a shared server. Lower the width, the depth, the kernel "
            f"side or the training patch{', or the batch size' * (batch > LEAST_BATCH)}. "
            "`invenc train` has no such limit."
        )
