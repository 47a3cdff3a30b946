"""What accuracy costs in stability, and how it holds up under noise."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Literal, NamedTuple

from torch import Tensor

from invenc import metrics, operators, solvers
from invenc._tensors import TensorLike
from invenc.analysis.conditioning import cnj
from invenc.analysis.filters import PENALTIES
from invenc.analysis.maps import Map, as_batch, evaluate, require_count
from invenc.operators import Operator
from invenc.solvers.parameter_choice import weight_grid

PROBED_IMAGES = 16
NOISE_LEVELS = (0.001, 0.002, 0.003, 0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.3, 0.5)
Score = Callable[[Tensor, TensorLike], float]
"""Takes the outputs and the truth, as `metrics.psnr` and `metrics.accuracy` do."""


class TradeOff(NamedTuple):
    quality: float
    cnj: float


class PathPoint(NamedTuple):
    parameter: float
    """K or λ."""
    solver: Map
    trade_off: TradeOff


def probed(images: Tensor, count: int = PROBED_IMAGES) -> Tensor:
    """At most `count` of the images, evenly spaced."""
    require_count(count, "count")
    return images[:: math.ceil(len(images) / count)]


def trade_off(
    function: Map, inputs: TensorLike, truth: TensorLike, count: int = PROBED_IMAGES, score: Score = metrics.psnr
) -> TradeOff:
    """The `score` of `function` on all `inputs`, and its CNJ on `count` of them."""
    batch = as_batch(inputs)
    return TradeOff(score(evaluate(function, batch), truth), cnj(function, probed(batch, count)).mean)


def classical_paths(
    op: Operator, y: TensorLike, truth: TensorLike, count: int = PROBED_IMAGES
) -> dict[str, list[PathPoint]]:
    """The `trade_off` of TSVD and of Tikhonov, by name, from much regularisation to little."""
    batch = as_batch(y)
    spectral = solvers.spectral(op, batch)

    def solve(name: str, parameter: float, data: Tensor) -> Tensor:
        if name == "TSVD":
            return solvers.tsvd(op, data, int(parameter)).x
        return solvers.tikhonov(op, data, parameter, PENALTIES[name]).x

    shares = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1)
    grids: dict[str, list[float]] = {"TSVD": sorted({math.ceil(share * spectral.rank) for share in shares})}
    weights = weight_grid(op.norm(), 16, (0.5, -4.5)).tolist()
    grids |= {name: weights for name, penalty in PENALTIES.items() if spectral.supports(penalty)}
    return {
        name: [
            PathPoint(parameter, solver, trade_off(solver, batch, truth, count))
            for parameter in grid
            if evaluate(solver := partial(solve, name, parameter), probed(batch, count)).any()
        ]
        for name, grid in grids.items()
    }


def noise_curve(
    function: Map,
    clean: TensorLike,
    truth: TensorLike,
    levels: Iterable[float],
    kind: Literal["gaussian", "poisson"] = "gaussian",
    seed: int = 0,
    score: Score = metrics.psnr,
) -> list[float]:
    """The `score` of `function` with noise of each level σ added to `clean`. Every function meets the same noise."""
    batch = as_batch(clean)
    if kind not in ("gaussian", "poisson"):
        raise ValueError(f'kind must be "gaussian" or "poisson", not {kind!r}.')

    def noisy(level: float) -> Tensor:
        if kind == "poisson" and level > 1e-7:
            return operators.poisson_noise(batch, level**-2, seed)
        return operators.gaussian_noise(batch, level, seed)

    return [score(evaluate(function, noisy(level)), truth) for level in levels]
