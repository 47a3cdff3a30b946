"""The minimum of a convex ridge prior's energy, by limited-memory BFGS (Broyden, Fletcher, Goldfarb and Shanno)."""

import math
from collections import deque
from collections.abc import Callable

import torch
from torch import Tensor

from invenc import nn
from invenc._progress import stage
from invenc._turns import give_way
from invenc.solvers.data_steps import DataSteps
from invenc.solvers.solution import Solution

WEIGHT, SIGMA = 3.0, 0.2
"""With g the operator's gain, the energy is ‖Ax − y‖² + WEIGHT g² R(x), and R has σ = SIGMA √λ / g."""
STEPS, MEMORY, TRIES = 1000, 8, 20
TOLERANCE = 1e-3
"""It stops when the energy's gradient, in root mean square, is under this share of g √λ."""
Map = Callable[[Tensor], Tensor]


def terms(lam: float, gain: float) -> tuple[float, float]:
    """The regulariser's weight μ, and its σ."""
    return WEIGHT * gain**2, SIGMA * math.sqrt(lam) / gain


def automatic_weight(noise: float, signal: float) -> float:
    """λ, where `signal` is the image's standard deviation times the operator's gain.

    A convex prior shrinks edges as well as noise, so it does best with less than the noise's variance where the noise
    is weak, and with more where it is strong. The law was fitted on blurred crops of other photographs than the tests'.
    """
    return float(noise**2 * min(max((5 * noise / signal) ** 1.4, 1 / 16), 16))


def _dot(a: Tensor, b: Tensor) -> float:
    return float((a * b).sum(dtype=torch.float64))


def _direction(slope: Tensor, pairs: deque[tuple[Tensor, Tensor, float]], eased: Map) -> Tensor:
    """The way down. `pairs` are the last moves, each with its change of the gradient and the product of the two."""
    shares = []
    for move, change, product in reversed(pairs):
        shares.append(_dot(move, slope) / product)
        slope = slope.add(change, alpha=-shares[-1])
    way = eased(slope) * (pairs[-1][2] / _dot(pairs[-1][1], eased(pairs[-1][1])) if pairs else 0.5)
    for (move, change, product), share in zip(pairs, reversed(shares), strict=True):
        way.add_(move, alpha=share - _dot(change, way) / product)
    return -way


def _along(gradient: Map, x: Tensor, way: Tensor, falling: float) -> tuple[Tensor, Tensor]:
    """A move after which the energy falls or rises far less steeply, and the gradient there.

    Slopes are enough to find it, since the energy is convex. Its values would lose their differences to rounding.
    """
    length, low, high = 1.0, 0.0, math.inf
    for _ in range(TRIES):
        move = length * way
        share = _dot(slope := gradient(x + move), way) / falling
        if -0.5 <= share <= 0.9:
            break
        low, high = (length, high) if share > 0 else (low, length)
        length = 4 * length if math.isinf(high) else (low + high) / 2 if low else length / (1 - share)
    return move, slope


def minimum(steps: DataSteps, ridge: nn.Ridge, lam: float) -> Solution:
    op, (weight, sigma), x = steps.op, terms(lam, steps.gain), steps.start
    if min(op.domain_shape) <= ridge.reach:
        raise ValueError(f"A convex prior needs an image at least as large as its filters, {ridge.reach + 1} a side.")

    def gradient(at: Tensor) -> Tensor:
        return torch.add(-2 * op.adjoint(steps.unexplained(op(at))), ridge.gradient(at, sigma), alpha=weight)

    eased, pairs = steps.equations.inverse(0.03 * weight, 0.0), deque[tuple[Tensor, Tensor, float]](maxlen=MEMORY)
    rounding = 20 * torch.finfo(x.dtype).eps * float(x.abs().max()) * (steps.equations.gain + weight)
    enough, slope, taken = max(TOLERANCE * steps.gain * math.sqrt(lam), rounding) ** 2 * x.numel(), gradient(x), 0
    with stage("Convex prior", STEPS) as counted:
        for _ in counted(range(STEPS)):
            give_way()
            if _dot(slope, slope) <= enough or (falling := _dot(slope, way := _direction(slope, pairs, eased))) >= 0:
                break
            move, after = _along(gradient, x, way, falling)
            if (product := _dot(move, change := after - slope)) > 0:
                pairs.append((move, change, product))
            x, slope, taken = x + move, after, taken + 1
    return Solution(
        x, "prior", lam, op, steps.y, taken, "solved" if _dot(slope, slope) <= enough else "iteration limit"
    )
