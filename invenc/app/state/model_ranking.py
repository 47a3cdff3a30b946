"""A tab's models and the classical solvers, scored on one problem."""

from functools import lru_cache
from typing import NamedTuple

from invenc import analysis, solvers
from invenc.analysis import Assessment, TradeOff
from invenc.analysis.stability import NOISE_LEVELS
from invenc.app.state.archive import Trained
from invenc.app.state.datasets import problem_for
from invenc.app.state.settings import FIELDS, value_at
from invenc.config import ProblemConfig, explain
from invenc.config.parts.families import FAMILIES
from invenc.operators.base import enlarged
from invenc.problems import baselines
from invenc.training.trainer import WATCHED_IMAGES

NAMED_SETTINGS = 3


@lru_cache(maxsize=32)
def classical_paths(config: ProblemConfig) -> dict[str, list[TradeOff]]:
    problem = problem_for(config)
    assert problem.operator is not None
    pairs = problem.held_out(WATCHED_IMAGES)
    paths = analysis.classical_paths(problem.operator, pairs.y, pairs.x)
    return {name: [point.trade_off for point in points] for name, points in paths.items()}


@lru_cache(maxsize=32)
def reference_curves(config: ProblemConfig) -> dict[str, list[float]]:
    """The PSNR against noise of the measurement, and of the Tikhonov filter that suits the training images."""
    problem = problem_for(config)
    op, pairs = problem.operator, problem.held_out(WATCHED_IMAGES)
    maps = {"input": lambda y: enlarged(y, problem.x_shape[1:])}
    _, _, lam, penalty = baselines(problem, pairs)
    if op is not None and lam is not None and penalty is not None:
        maps["Tikhonov"] = lambda y: solvers.tikhonov(op, y, lam, penalty).x
    return {
        name: analysis.noise_curve(function, pairs.clean, pairs.x, NOISE_LEVELS, config.noise_kind)
        for name, function in maps.items()
    }


class Entrant(NamedTuple):
    name: str
    score: TradeOff | None
    absence: str = ""
    """Why it has no score."""


def describe(trained: Trained, present: Trained) -> str:
    """A model's family and age, and what else sets it apart from the present one."""
    config, family = trained.config, trained.config.model.family
    paths = [path for path in FIELDS if path.startswith(("problem.", "model.", "train."))]
    changed = [
        f"{path.rpartition('.')[2].replace('_', ' ')} {'automatic' if value is None else str(value).split(':')[0]}"
        for path in paths
        if (value := value_at(config, path)) != value_at(present.config, path)
        and path not in ("model.family", "train.steps")
    ]
    listed = [*changed[:NAMED_SETTINGS], *["…"] * (len(changed) > NAMED_SETTINGS)]
    return ", ".join([FAMILIES[family].label, trained.opened or f"step {trained.step:,}", *listed])


class Ranking:
    """Scores each earlier model once for each problem."""

    def __init__(self) -> None:
        self._known: dict[object, tuple[TradeOff | None, str]] = {}

    def earlier(self, archived: tuple[Trained, ...], present: list[Trained], judged: Assessment) -> list[Entrant]:
        """The archived models that are not also present, on the problem and at the job of `judged`."""
        others = [each for each in archived if not any(map(each.repeats, present))]
        keys = [(each.model, judged.problem.config, judged.main) for each in others]
        self._known = {
            key: self._known.get(key) or _scored(each, judged) for key, each in zip(keys, others, strict=True)
        }
        return [Entrant(describe(each, present[0]), *self._known[key]) for key, each in zip(keys, others, strict=True)]


def _scored(trained: Trained, judged: Assessment) -> tuple[TradeOff | None, str]:
    ours, theirs = ((model.x_shape, model.y_shape, model.classes) for model in (judged.model, trained.model))
    if ours != theirs:
        return None, "it has another job or image size"
    try:
        return Assessment(trained.model, judged.problem, WATCHED_IMAGES).trade_off, ""
    except ValueError as error:
        return None, explain(error)
