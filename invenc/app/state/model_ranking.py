"""A tab's models and the classical solvers, scored on one problem."""

from functools import lru_cache

from invenc import analysis, solvers
from invenc.analysis import Assessment, TradeOff
from invenc.analysis.maps import Map
from invenc.analysis.stability import NOISE_LEVELS, VARIATION_STEPS
from invenc.app.state import datasets
from invenc.app.state.kept_runs import KeptRun
from invenc.config import ProblemConfig, explain
from invenc.models import Encoder
from invenc.problems import Baselines, baselines
from invenc.training.trainer import WATCHED_IMAGES


@lru_cache(maxsize=64)
def reference(config: ProblemConfig, count: int = WATCHED_IMAGES) -> Baselines:
    """The classical methods' scores, by default on the images that a run's curves are scored on."""
    problem = datasets.problem_for(config)
    return baselines(problem, problem.held_out(count))


@lru_cache(maxsize=32)
def variation_path(config: ProblemConfig) -> list[TradeOff]:
    """The quality and condition number of total variation, round its best weight."""
    problem, lam = datasets.problem_for(config), reference(config).tv_lam
    if problem.operator is None or lam is None:
        return []
    pairs = problem.held_out(WATCHED_IMAGES)
    return [point.trade_off for point in analysis.variation_path(problem.operator, pairs.y, pairs.x, lam)]


@lru_cache(maxsize=32)
def classical_paths(config: ProblemConfig) -> dict[str, list[TradeOff]]:
    """The quality and condition number of each classical filter, from much regularisation to little."""
    problem = datasets.problem_for(config)
    assert problem.operator is not None
    pairs = problem.held_out(WATCHED_IMAGES)
    paths = analysis.classical_paths(problem.operator, pairs.y, pairs.x)
    return {name: [point.trade_off for point in points] for name, points in paths.items()}


@lru_cache(maxsize=32)
def reference_curves(config: ProblemConfig) -> dict[str, list[float]]:
    """The PSNR against noise of the measurement, and of the classical methods that suit the training images."""
    problem = datasets.problem_for(config)
    op, pairs = problem.operator, problem.held_out(WATCHED_IMAGES)
    maps: dict[str, Map] = {"input": problem.input_image}
    _, _, lam, penalty = tuned = reference(config)
    if op is not None and lam is not None and penalty is not None and (tv_lam := tuned.tv_lam):
        maps["TV"] = lambda y: solvers.total_variation(op, y, tv_lam, steps=VARIATION_STEPS).x
        maps["Tikhonov"] = lambda y: solvers.tikhonov(op, y, lam, penalty).x
    return {
        name: analysis.noise_curve(function, pairs.clean, pairs.x, NOISE_LEVELS, config.noise_kind)
        for name, function in maps.items()
    }


class Ranking:
    """Scores each earlier model once for each problem."""

    def __init__(self) -> None:
        self._known: dict[object, TradeOff | str] = {}

    def scores(self, runs: list[KeptRun], judged: Assessment) -> dict[KeptRun, TradeOff | str]:
        """Each run's score on the problem and at the job of `judged`, or else the reason why it has none."""
        keys = {run: (run.model, judged.problem.config, judged.main) for run in runs}
        self._known = {key: self._known.get(key) or _scored(run.model, judged) for run, key in keys.items()}
        return {run: self._known[key] for run, key in keys.items()}


def _scored(model: Encoder, judged: Assessment) -> TradeOff | str:
    # Where y is no picture, one model may read it as it is, and another its back-projection.
    y_shape = judged.model.y_shape and judged.problem.seen_by(model.config).y_shape
    if (model.x_shape, model.y_shape, model.classes) != (judged.model.x_shape, y_shape, judged.model.classes):
        return "it has another job or image size"
    try:
        return Assessment(model, judged.problem, WATCHED_IMAGES).trade_off
    except ValueError as error:
        return explain(error)
