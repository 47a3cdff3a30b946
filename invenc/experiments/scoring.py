"""The scores by which runs are compared."""

from invenc import analysis
from invenc.models import Encoder
from invenc.problems import Problem
from invenc.workflows.evaluate import Report, own_scores


def scores_of(model: Encoder, problem: Problem, count: int | None = None) -> Report:
    """Quality on `count` held-out images, or all, and the stability of the model's main direction at 16 of them."""
    judged = analysis.Assessment(model, problem, 2 if problem.images.test[0].numel() > 2**16 else 64)
    stability = {"cnj": judged.cnj().mean, "largest_gain": judged.measured()[1]}
    return own_scores(model, problem, count) | stability
