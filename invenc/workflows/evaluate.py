"""Scoring a saved model on held-out images."""

from collections.abc import Sequence

from invenc.analysis.scores import Report, score_model
from invenc.config import ProblemConfig
from invenc.data.sources import load_for_scoring
from invenc.models import Encoder
from invenc.problems import Problem
from invenc.problems.pairs import scene_side


def evaluate(model: Encoder, data: Sequence[str] = (), measured: Sequence[str] = ()) -> Report:
    """Score a model beside its baselines, as `invenc evaluate` does.

    Args:
        model: A model that was saved with its run's settings.
        data: Files or folders of images to score on. By default, the held-out images of the model's own data.
        measured: The measurements of `data`. Without them, they are simulated by the model's operator and noise.

    Returns:
        The scores of `analysis.score_model`.

    Raises:
        ValueError: If the model cannot take images of this size.
    """
    config = ProblemConfig() if model.run is None else model.run.problem
    if measured and not data:
        raise ValueError("--measured needs --data: the images that were measured.")
    if not data:
        return score_model(model, Problem(config), baselines=True)
    problem = Problem(config, load_for_scoring(data, scene_side(config), measured, model.x_shape[0] == 1))
    try:
        score_model(model, problem, 1, ssim=False)
    except (ValueError, RuntimeError) as error:
        raise ValueError(
            f"This model takes images of shape {model.x_shape}, but the data gives {problem.x_shape}. "
            "Score it on images of its own size, or train one on these."
        ) from error
    return score_model(model, problem, baselines=True)
