"""Scoring a saved model on held-out images."""

from collections.abc import Sequence

from invenc.analysis.scores import accuracy, score
from invenc.config import ProblemConfig
from invenc.data.sources import load_for_scoring
from invenc.models import Classifier, Encoder
from invenc.problems import Problem, baselines
from invenc.problems.pairs import scene_side

Report = dict[str, float | int | None]


def own_scores(model: Encoder, problem: Problem, count: int | None = None) -> Report:
    pairs = problem.held_out(count)
    scores: Report = score(model, pairs)._asdict()
    if isinstance(model, Classifier):
        scores["accuracy"] = accuracy(model, *problem.held_out_labelled(count))
        if model.run is not None and model.run.train.objective == "classify":  # Its decoder was never trained.
            scores |= dict.fromkeys(("psnr_x", "ssim_x", "round_trip_error"))
    return scores | {"images": len(pairs.x), "parameters": model.parameter_count}


def report(model: Encoder, problem: Problem) -> Report:
    """The model's scores on all held-out images, with the input's and Tikhonov's beside them."""
    if model.y_shape is None:
        return own_scores(model, problem)
    reference = baselines(problem, problem.held_out())
    return own_scores(model, problem) | {"psnr_input": reference.psnr_input, "psnr_tikhonov": reference.psnr_tikhonov}


def evaluate(model: Encoder, data: Sequence[str] = (), measured: Sequence[str] = ()) -> Report:
    """Score on the model's own data or on `data`: as pairs if it has them, else under the model's operator."""
    config = ProblemConfig() if model.run is None else model.run.problem
    if measured and not data:
        raise ValueError("--measured needs --data: the images that were measured.")
    if not data:
        return report(model, Problem(config))
    problem = Problem(config, load_for_scoring(data, scene_side(config), measured, model.x_shape[0] == 1))
    try:
        score(model, problem.held_out(1))
    except (ValueError, RuntimeError) as error:
        raise ValueError(
            f"This model takes images of shape {model.x_shape}, but the data gives {problem.x_shape}. "
            "Score it on images of its own size, or train one on these."
        ) from error
    return report(model, problem)
