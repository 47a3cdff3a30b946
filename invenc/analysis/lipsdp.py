"""LipSDP (Fazlyab et al., 2019): a Lipschitz bound for a chain of linear maps and activations, with no SDP solver.

An activation whose slopes lie in [a, b] turns a difference v into m v + r w, where m = (a + b)/2, r = (b − a)/2, and
|w| ≤ |v| in each entry. Suppose that the rest of the chain turns a difference z into one whose squared length is at
most zᴴPz. For any diagonal D with D − P positive definite, the worst w then gives at most vᴴQv, where

    Q = r² D + m² P (D − P)⁻¹ D.

A linear map L before the activation turns Q into the next P = LᴴQL. At the input, the largest eigenvalue of P is the
square of a Lipschitz bound. The best choice of the multipliers D solves the semidefinite program (SDP). But every
choice gives a valid bound, so a descent on them may stop at any time.

A circular convolution is one small matrix for each frequency, and all frequencies share the multipliers.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from scipy import optimize
from torch import Tensor
from torch.nn import functional

from invenc._linalg import one_scipy_thread
from invenc._turns import give_way
from invenc.analysis.gramians import gramian
from invenc.nn.base import Bounds

BUDGET = 1.5e9
"""The `work` of the descent at an effort of 1. A core does about a billion in a second."""
FIRST_PASS = 4 * BUDGET
"""The most `work` in one pass at all frequencies, at an effort of 1. A larger chain is not attempted."""
WITHOUT_GRADIENT = 0.3
"""The share of the work that a pass takes if it only checks."""
OVERHEAD = 1.5e6
"""What a pass through one activation costs, however small its matrices are."""
SHARPNESS = 16, 64, 512, 4096
"""The descent goes through these p, and takes the p-norm of the eigenvalues as a smooth stand-in for the largest."""
PASSES, FEW_PASSES = 40, 8
"""The most for each sharpness, and the fewest among which a small budget is worth dividing."""
SAMPLED, ADDED = 16, 4
"""The descent looks at a sample of the frequencies. Before each sharpness, each layer adds its worst to them."""
CLOSE = 1e-3
"""A bound within this share of the floor is not improved."""
ROUNDING = 1e-12
"""Each P is raised by this share of its size, which is more than float64 can have lost of it."""
REACH = 12.0
"""How far the logarithm of a multiplier may move."""


def work(widths: Sequence[int], is_complex: bool) -> float:
    """A measure of the arithmetic in one pass at one frequency, through signals of these widths."""
    return sum(width**3 + 300 * width**2 for width in widths) * (1.5 if is_complex else 1.0)


class _Pass(NamedTuple):
    log_bound: Tensor
    peaks: list[Tensor]
    """For each layer, the largest eigenvalue at each frequency."""
    shapes: list[Tensor]
    """For each activation from the last, the logarithm of its multipliers, less their common scale."""


def _largest(values: Tensor, sharpness: float) -> Tensor:
    peak = values.detach().max()
    if sharpness == math.inf:
        return peak
    return peak * (values / peak).clamp(min=1e-3).pow(sharpness).sum() ** (1 / sharpness)


def _pass(
    matrices: Sequence[Tensor], slopes: Sequence[Bounds], rooms: Tensor, shapes: Sequence[Tensor], sharpness: float
) -> _Pass:
    """Go from the output to the input.

    The multipliers are D = s exp(shape), and s is 1 + (m/r) exp(room) times the least that keeps D − P positive. So
    all arguments are valid ones. Without `shapes`, D follows the diagonal of P.
    """
    log_square, peaks, used = torch.zeros((), dtype=torch.float64), [], []
    form = matrices[-1].mH @ matrices[-1]
    for place in range(len(slopes) + 1):
        give_way()
        identity = torch.eye(form.shape[-1], dtype=torch.float64)
        diagonal = form.detach().diagonal(dim1=-2, dim2=-1).real
        size = diagonal.sum(-1).max().clamp(min=1e-200)
        form, log_square = form / size + ROUNDING * identity, log_square + size.log()
        if place < len(slopes):
            used.append(shapes[place] if shapes else (diagonal.amax(0) / size + 1e-6).log())
            roots = (used[-1] / 2).exp()
            form = form / (roots[:, None] * roots)
        values = torch.linalg.eigvalsh(form)
        peaks.append(values.detach()[:, -1])
        scale = _largest(values, sharpness)
        if place < len(slopes):
            low, high = slopes[-1 - place]
            middle, radius = (high + low) / 2, (high - low) / 2
            scale = scale * (1 + 1e-6 + middle / radius * rooms[place].exp())
            share = form / scale
            inner = radius**2 * identity + middle**2 * torch.linalg.solve(identity - share, share)
            before = roots[:, None] * matrices[-2 - place]
            form = before.mH @ inner @ before
        log_square = log_square + scale.log()
    return _Pass(log_square / 2, peaks, used)


def _log_floor(matrices: Sequence[Tensor], slopes: Sequence[Bounds]) -> float:
    """The gain with every slope at its largest. No multipliers can prove less."""
    product = matrices[0]
    for matrix, (_, high) in zip(matrices[1:], slopes, strict=True):
        product = matrix @ product * high
    return float(torch.linalg.eigvalsh(gramian(product)).max().log()) / 2


def _descend(
    matrices: Sequence[Tensor], slopes: Sequence[Bounds], start: Tensor, sharpness: float, passes: int
) -> Tensor:
    """`start` holds the rooms, and then the shapes."""
    sizes = [len(slopes), *(each.shape[-1] for each in matrices[:0:-1])]

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        with torch.inference_mode(False), torch.enable_grad():
            rooms, *shapes = (at := torch.tensor(point, requires_grad=True)).split(sizes)
            # Without this barrier the rooms would shrink to nothing, where no gradient could bring them back.
            barrier = functional.softplus(-rooms).sum() / sharpness
            value = _pass(kept, slopes, rooms, shapes, sharpness).log_bound + barrier
            return float(value.detach()), torch.autograd.grad(value, at)[0].numpy()

    with torch.inference_mode(False):
        kept = [each.clone() for each in matrices]
    options = {"maxfun": passes, "maxiter": passes, "maxls": min(passes, 20), "maxcor": 30, "ftol": 2e-5}
    limits = optimize.Bounds(-2 * REACH, REACH)
    with one_scipy_thread():
        found = optimize.minimize(objective, start.numpy(), method="L-BFGS-B", jac=True, bounds=limits, options=options)
    return torch.from_numpy(found.x)


def bound(matrices: Sequence[Tensor], slopes: Sequence[Bounds], effort: float) -> float:
    """Bound the Lipschitz constant of L₀, an activation, L₁, and so on to the last linear map.

    Each of `matrices` is (frequencies, out, in), in double precision. `slopes` has one entry fewer.
    """
    point = torch.zeros(len(slopes), dtype=torch.float64)
    best = latest = _pass(matrices, slopes, point, [], math.inf)
    point, left = torch.cat([point, *latest.shapes]), effort * BUDGET
    each = work([matrix.shape[-1] for matrix in matrices], matrices[0].is_complex())
    watched = torch.randperm(len(matrices[0]), generator=torch.Generator().manual_seed(0)) < SAMPLED
    check, floor = each * len(watched) * WITHOUT_GRADIENT, cache(lambda: _log_floor(matrices, slopes))
    for done, sharpness in enumerate(SHARPNESS if slopes else ()):
        for peaks in latest.peaks:
            watched[peaks.masked_fill(watched, -math.inf).topk(min(ADDED, len(peaks))).indices] = True
        cost = each * int(watched.sum()) + OVERHEAD * len(slopes)
        rounds = min(max(left // (FEW_PASSES * cost + check), 1), len(SHARPNESS) - done)
        passes = int(min(PASSES * max(effort, 1), left / rounds / cost))
        if passes < 3 or float(best.log_bound) < floor() + CLOSE:
            break
        left -= passes * cost + check
        point = _descend([matrix[watched] for matrix in matrices], slopes, point, sharpness, passes)
        rooms, *shapes = point.split([len(slopes), *map(len, latest.shapes)])
        latest = _pass(matrices, slopes, rooms, shapes, math.inf)
        best = latest if latest.log_bound < best.log_bound else best
    return float(best.log_bound.exp())
