"""The scores that a learned inverse should beat."""

from itertools import product
from typing import Any, NamedTuple

import torch

from invenc import metrics, solvers
from invenc.config.base import is_whole, names_of
from invenc.problems.pairs import Pairs, Problem
from invenc.solvers.methods import method_named, why_unfit
from invenc.solvers.penalties import Penalty

SOLVED_VALUES = 2**20
"""Held-out images are restored so many values at a time."""


class Baseline(NamedTuple):
    """What one classical method reaches at its best.

    Attributes:
        psnr: Its peak signal-to-noise ratio (PSNR), in decibels.
        settings: Its settings, as `solvers.solve` takes them.
    """

    psnr: float
    settings: dict[str, Any]


class _FourScores(NamedTuple):
    psnr_input: float
    psnr_tikhonov: float | None = None
    lam: float | None = None
    penalty: Penalty | None = None


class Baselines(_FourScores):
    """The scores to set beside a model's. Without a known operator, all but the first are None.

    As a tuple it holds the first four.

    Attributes:
        psnr_input: The peak signal-to-noise ratio (PSNR) of the measurement itself, or of its back-projection.
        psnr_tikhonov: That of the best Tikhonov filter.
        lam: That filter's weight λ.
        penalty: Its penalty, "identity" or "gradient".
        psnr_tv: The PSNR of total variation at its best weight. On images it is usually the one to beat.
        tv_lam: That weight.
    """

    psnr_tv: float | None = None
    tv_lam: float | None = None


def baseline(problem: Problem, pairs: Pairs, method: str) -> Baseline:
    """Tune a classical method on training images, and score it on `pairs`.

    Its parameter is tuned together with each of its lists of options, such as Tikhonov's penalty.

    Args:
        problem: The problem, whose operator must be known.
        pairs: Held-out pairs, from `problem.held_out`.
        method: One of `solvers.methods()`. A spec can fix its other numbers; the parameter is tuned regardless.

    Returns:
        The score, and the settings that gave it.

    Example:
        >>> from invenc.config import ProblemConfig
        >>> problem = Problem(ProblemConfig(data="digits"))
        >>> best = baseline(problem, problem.held_out(16), "cgls")
        >>> best.psnr > baselines(problem, problem.held_out(16)).psnr_input, list(best.settings)
        (True, ['steps'])
    """
    (part, settings), (problem, pairs) = method_named(method, {}), problem.as_measured(pairs)
    if (op := problem.operator) is None or (reason := why_unfit(part, op)):
        raise ValueError("A classical method needs the operator, and these data are pairs." if op is None else reason)
    count = max(2, min(128, 2**16 // problem.images.train[0].numel()))
    x, y, _ = problem.batch(count, torch.Generator().manual_seed(0))
    spectral = solvers.spectral(op, y) if op.has_singular_system else None
    lists = {name: names_of(field) for name, field in settings.declared().items() if names_of(field)}
    tried: list[tuple[Any, Any, Any]] = []
    for options in product(*lists.values()):
        path = part.path(part, settings.with_values(dict(zip(lists, options, strict=True))), op, y, spectral)
        if part.parameter:
            error, value = path.tuned(x)
            tried.append((error, round(value) if is_whole(part.slider[1]) else value, path))
        else:
            tried.append(((path.solved(None).x - x).norm(), None, path))
    _, value, path = min(tried, key=lambda each: each[0])
    tuned = dict(path.settings) | ({part.parameter: value} if part.parameter else {})
    chunks = pairs.y.split(max(1, SOLVED_VALUES // pairs.x[0].numel()))
    return Baseline(metrics.psnr(torch.cat([path.solved(value, each).x for each in chunks]), pairs.x), tuned)


def baselines(problem: Problem, pairs: Pairs) -> Baselines:
    """Score the input as it is, Tikhonov's method and total variation. Both are tuned on training images.

    Args:
        problem: The problem.
        pairs: Held-out pairs, from `problem.held_out`.

    Returns:
        The three scores, with the methods' settings.
    """
    as_is = metrics.psnr(problem.input_image(pairs.y), pairs.x)
    if problem.operator is None:
        return Baselines(as_is)
    psnr, settings = baseline(problem, pairs, "tikhonov")
    scores, variation = Baselines(as_is, psnr, **settings), baseline(problem, pairs, "tv")
    scores.psnr_tv, scores.tv_lam = variation.psnr, variation.settings["lam"]
    return scores
