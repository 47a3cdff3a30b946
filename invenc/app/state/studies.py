"""The simulated measurements that pages restore. Visitors with the same settings share one."""

from functools import lru_cache
from typing import Any

from invenc._devices import working_device
from invenc.app.state import datasets
from invenc.config import ProblemConfig, limits
from invenc.data.builtin import TRAINING_PHOTOS
from invenc.models import Prior
from invenc.solvers.path import least_by_octaves
from invenc.workflows.inversion import Trial
from invenc.workflows.study import Study


@lru_cache(maxsize=6)
def study_of(problem: ProblemConfig, photo: str, signal: Any, size: int, unobserved: bool) -> Study:
    if problem.operator.part.signal and signal != "rows":
        return Study.on_signal(problem, size, signal)
    scene = datasets.example(problem.data[0], photo, size)
    if (cost := problem.operator.part.cost(scene.shape[-2:], problem.operator.settings)) > limits.LIVE_SHADOWS:
        raise ValueError(
            f"The pixels times the views come to {cost / 1e6:.1f} million, past this page's limit of "
            f"{limits.LIVE_SHADOWS / 1e6:g} million. Lower the image's side, or the views."
        )
    return Study(
        problem, scene, unobserved=unobserved, device=str(working_device()) if problem.operator.part.built_in else None
    )


@lru_cache(maxsize=6)
def best_variation(study: Study) -> Trial:
    """Total variation at the weight that comes nearest to the truth, which no real user could choose."""
    start = max(study.noise * study.operator.norm() / 4, 1e-6)
    return study.with_variation(least_by_octaves(lambda lam: -study.with_variation(lam).psnr, start, (-6, 6)))


def trained_on(prior: Prior, data: str, photo: str) -> str:
    """A warning if the prior has seen the picture of a study, and else nothing."""
    if prior.run is None or data not in prior.run.problem.data or data == "digits":  # Their sheet is held out.
        return ""
    if data != "photos":
        return "The prior may have been trained on this picture, the first of your data. That would flatter it."
    seen = "The prior was trained on this photograph, which flatters it. Camera, Astronaut and Coins are held out."
    return seen * (photo in TRAINING_PHOTOS)
