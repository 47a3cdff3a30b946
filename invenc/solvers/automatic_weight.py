"""Total variation on the tiles of a real blurred image, and the choice of its weight λ.

benchmarks/automatic_weight.py measures how near the choice comes to the best weight, and says where its constants
were chosen.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from invenc.solvers.admm import admm
from invenc.solvers.blurred import Blurred
from invenc.solvers.noise_model import spectra
from invenc.solvers.path import least_by_octaves, random_signs
from invenc.solvers.solution import Solution
from invenc.solvers.splitting import Convolution
from invenc.solvers.tile import Tile
from invenc.solvers.total_variation import STEPS, TOLERANCE, variation_terms

STIFFNESS = 0.75
"""Under shot noise, the penalty is weighted by this power of the weights: bright parts have larger gradients too."""
SKEWED = 1.5
"""Past this skewness of its values, an image is mostly an empty field."""
PLAUSIBLE = 3.0
"""The most detail that a scene has, in multiples of the image's contrast. The patches seem to show more when a wide
blur or strong noise hides the scene from them."""
CLIPPED = 0.05
"""Past this share of saturated pixels, too much of the noise is cut off to estimate the error."""
RINGING, RAISES = 0.2, 8
"""How far below black a result may dip, as a share of its peak, and how often λ may be trebled to keep it there."""
SAMPLED_SIDE, SAMPLED_WINDOWS, REFEREE_SIDE = 112, 4, 64
OCTAVES = -3, 7
"""How far the test may move λ from the guess, in factors of two."""
UNDONE = 5e-4
"""The error is judged at the frequencies where the blur passes more than this share of the power."""
UNDERRATED = 1.1
"""The patches' variance is about so much too small, since each patch's scene takes up a little of its noise."""


def first_guess(image: Blurred) -> float:
    """A power law in the noise, in the scene's detail, and in how much deblurring roughens white noise."""
    (gain, roughness), noise = spectra(image.kernel), image.assumed_noise
    mild, strong = (float((gain * roughness / (gain + lam * roughness) ** 2).mean().sqrt()) for lam in (0.1, 0.01))
    fine, coarse = (max(min(each, PLAUSIBLE * image.contrast) / noise, 1e-2) for each in image.scene)
    if image.noise.kind == "compressed":
        objects = (image.contrast / noise) ** 0.64 * (1 + image.skewness) ** 0.95
        return 0.32 * noise * mild**2.15 / strong**1.33 * objects / coarse**0.3
    return 0.85 * noise * mild**0.7 / fine**0.6


def _stiffness(tile: Tile) -> Tensor | float:
    return 1.0 if (weights := tile.weights) is None else Convolution(tile.op, weights**STIFFNESS).start()


def _sample(image: Blurred) -> tuple[Tile, Tensor]:
    """A few windows, or all the planes if they are small, and the share of the image that each stands for."""
    side = max(SAMPLED_SIDE, 3 * max(image.kernel.shape))
    if image.planes.numel() <= 1.5 * SAMPLED_WINDOWS * side**2:
        return image.tile((slice(None),)), torch.ones(len(image.planes))
    places, shares = image.windows(side, SAMPLED_WINDOWS)
    return image.tile(places), shares


def _estimated_error(image: Blurred, tile: Tile, shares: Tensor, calm: list[float]) -> Callable[[float], float]:
    """Stein's unbiased risk estimate (SURE) of the result's squared error, up to a constant, for any λ.

    The residual understates the error by as much as the result follows the noise. Solving again with a little more
    noise shows how much that is. Each λ that is tried and does not ring is added to `calm`.
    """
    probe = image.own_deviation(tile.y) * random_signs(tile.y.shape, tile.y)
    if (unobserved := tile.unobserved) is not None:
        probe = probe * ~unobserved
    pair = tile._replace(y=torch.stack([tile.y, tile.y + 0.2 * probe]))
    gain = torch.fft.rfft2(image.kernel.to(probe), probe.shape[1:]).abs().square()
    weights = shares.to(probe)[:, None, None] * gain / (gain + UNDONE) ** 2

    def error(lam: float) -> float:
        plain, probed = tile.op(x := solve_tile(pair, lam).x)
        calm.extend([] if _rings(tile, x[0]) else [lam])
        left, followed, added = torch.fft.rfft2(torch.stack([tile.residual(plain), (probed - plain) / 0.2, probe]))
        return float((weights * (left.abs().square() + 2 * UNDERRATED * (followed * added.conj()).real)).sum())

    return error


def _rings(tile: Tile, result: Tensor) -> bool:
    """Whether the result dips far below black. No scene does, so the blur is then not quite the kernel."""
    x, darkest = tile.op.observed(result), float(tile.y.min())
    return min(darkest, 0) - float(x.min()) > RINGING * (float(x.max()) - darkest)


def choose_weight(image: Blurred) -> float:
    """The guess is put to tests where the detail is hidden, or the best λ depends on the shapes of a few objects."""
    lam, hidden = first_guess(image), image.scene[0] > PLAUSIBLE * image.contrast
    if not (hidden or image.skewness > SKEWED) or image.noise.kind == "compressed":
        return lam
    (tile, shares), calm = _sample(image), [math.inf]
    if image.noise.is_independent and (tile.saturated is None or tile.saturated.float().mean() < CLIPPED):
        lam = least_by_octaves(_estimated_error(image, tile, shares, calm), lam, OCTAVES)
    for _ in range(RAISES):
        if lam >= min(calm) or not _rings(tile, solve_tile(tile, lam).x):
            break
        lam *= 3
        image.findings.add("ringing")
    return lam


def error_ratio(image: Blurred, result: Tensor) -> float:
    """A result's error over the measurement's, on one small window, where total variation stands in for the scene."""
    window = image.windows(max(REFEREE_SIDE, 2 * max(image.kernel.shape)), 1)
    if not len(window.shares):
        return 0.0
    tile = image.tile(window.places)
    scene = tile.op.observed(solve_tile(tile, first_guess(image)).x)
    least = max(float((tile.y - scene).square().mean().sqrt()), image.assumed_noise)
    return float((result[window.places] - scene).square().mean().sqrt()) / least


def solve_tile(tile: Tile, lam: float, positive: bool = False) -> Solution:
    terms = variation_terms(lam, tile.contrast, stiffness=_stiffness(tile))
    x, taken, status = admm(tile.splitting(), terms, STEPS, TOLERANCE * tile.contrast, positive)
    return Solution(x, "total-variation", lam, tile.op, tile.y, taken, status)


def settle(image: Blurred, settings: Any) -> Callable[[Tile], Solution]:
    """Choose λ from the whole of a blurred image, and give the solver for its tiles."""
    lam = settings.lam or choose_weight(image)
    return partial(solve_tile, lam=lam, positive=settings.positive)
