"""What accuracy costs in stability, and how it holds up under noise."""

import math
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from torch import Tensor

from invenc import metrics, solvers
from invenc._tensors import TensorLike
from invenc.analysis.conditioning import cnj
from invenc.analysis.filters import PENALTIES
from invenc.analysis.maps import Map, as_batch, evaluate, require_count
from invenc.operators import Operator
from invenc.operators.noise import with_noise
from invenc.solvers.parameter_choice import weight_grid
from invenc.solvers.path import contrast_of

PROBED_IMAGES = 16
VARIATION_STEPS, VARIATION_PROBES = 30, 10
"""The steps of total variation's solver, and of the search for its largest gain. Each of these runs all of those."""
NOISE_LEVELS = (0.001, 0.002, 0.003, 0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.3, 0.5)
Score = Callable[[Tensor, TensorLike], float]
"""Takes the outputs and the truth, as `metrics.psnr` and `metrics.accuracy` do."""


class TradeOff(NamedTuple):
    """How good a map is, and how sensitive.

    Attributes:
        quality: Its score, such as the peak signal-to-noise ratio.
        cnj: Its mean condition number by the Jacobian (CNJ). Lower is more stable.
    """

    quality: float
    cnj: float


class PathPoint(NamedTuple):
    """One classical filter on a path from `classical_paths`.

    Attributes:
        parameter: Its K or λ.
        solver: The filter, as a map of a batch of measurements.
        trade_off: Its quality and stability.
    """

    parameter: float
    solver: Map
    trade_off: TradeOff


def probed(images: Tensor, count: int = PROBED_IMAGES) -> Tensor:
    """At most `count` of the images, evenly spaced."""
    require_count(count, "count")
    return images[:: math.ceil(len(images) / count)]


def trade_off(
    function: Map, inputs: TensorLike, truth: TensorLike, count: int = PROBED_IMAGES, score: Score = metrics.psnr
) -> TradeOff:
    """Measure a map's quality and its stability together.

    Args:
        function: A map of a batch, such as `model.inverse`.
        inputs: The batch.
        truth: What it should give.
        count: On how many of the inputs the condition number is measured.
        score: Compares the outputs with the truth. The default is the peak signal-to-noise ratio.

    Returns:
        The `TradeOff`.
    """
    batch = as_batch(inputs)
    return TradeOff(score(evaluate(function, batch), truth), cnj(function, probed(batch, count)).mean)


def classical_paths(
    op: Operator, y: TensorLike, truth: TensorLike, count: int = PROBED_IMAGES
) -> dict[str, list[PathPoint]]:
    """Trace what the classical filters pay in stability for their quality, to set a model beside them.

    Args:
        op: The forward operator, which must have a singular system.
        y: A batch of measurements.
        truth: The images that they came from.
        count: On how many of them the condition number is measured.

    Returns:
        The points of "TSVD" (the truncated singular value decomposition), of "Tikhonov", and where the operator
        allows it of "Tikhonov, gradient", each from much regularisation to little.
    """
    batch = as_batch(y)
    spectral = solvers.spectral(op, batch)

    def path(solve: Callable[..., solvers.Solution], grid: Iterable[float], *options: str) -> list[PathPoint]:
        maps = {value: lambda data, value=value: solve(op, data, value, *options).x for value in grid}
        alive = {value: each for value, each in maps.items() if evaluate(each, probed(batch, count)).any()}
        return [PathPoint(value, each, trade_off(each, batch, truth, count)) for value, each in alive.items()]

    shares = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1)
    ranks, lams = (
        sorted({math.ceil(share * spectral.rank) for share in shares}),
        weight_grid(op.norm(), 16, (0.5, -4.5)),
    )
    usable = {name: penalty for name, penalty in PENALTIES.items() if spectral.supports(penalty)}
    damped = {name: path(solvers.tikhonov, lams.tolist(), penalty) for name, penalty in usable.items()}
    return {"TSVD": path(solvers.tsvd, ranks)} | damped


def variation_path(
    op: Operator, y: TensorLike, truth: TensorLike, lam: float, count: int = PROBED_IMAGES
) -> list[PathPoint]:
    """Trace what total variation pays in stability for its quality, as `classical_paths` does for the filters.

    Args:
        op: The forward operator.
        y: A batch of measurements.
        truth: The images that they came from.
        lam: A good weight, such as the `tv_lam` of `problems.baselines`.
        count: On how many of the measurements the condition number is measured.

    Returns:
        The points at 6, 1 and 1/3 times that weight.
    """
    batch, points = as_batch(y), []
    contrast = contrast_of(op.back_project(batch))  # Held fixed, so that each image is treated by itself.
    for weight in (6 * lam, lam, lam / 3):

        def solve(data: Tensor, weight: float = weight) -> Tensor:
            return solvers.total_variation(op, data, weight, steps=VARIATION_STEPS, tolerance=0, contrast=contrast).x

        stability = cnj(solve, probed(batch, count), VARIATION_PROBES).mean
        points.append(PathPoint(weight, solve, TradeOff(metrics.psnr(evaluate(solve, batch), truth), stability)))
    return points


def noise_curve(
    function: Map,
    clean: TensorLike,
    truth: TensorLike,
    levels: Iterable[float],
    kind: Literal["gaussian", "poisson"] = "gaussian",
    seed: int = 0,
    score: Score = metrics.psnr,
) -> list[float]:
    """Score a map as the noise on its input grows. Every map meets the same noise.

    Args:
        function: A map of a batch, such as `model.inverse`.
        clean: Its inputs, without noise.
        truth: What it should give for them.
        levels: The noise's standard deviations; for Poisson noise, at intensity 1.
        kind: "gaussian" or "poisson".
        seed: Fixes the noise.
        score: Compares the outputs with the truth. The default is the peak signal-to-noise ratio.

    Returns:
        The score at each level.
    """
    batch = as_batch(clean)
    return [score(evaluate(function, with_noise(batch, kind, level, seed)), truth) for level in levels]
