"""Finding the pixels that no blurred scene can explain, such as hot pixels, a dead column or a border of padding.

A filter points out the places with patterns that the blur would have erased. Round each, a scene is fitted by least
absolute deviations. Such a fit follows a star, which has the kernel's shape, and passes a defect by.
"""

from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from scipy.fft import next_fast_len
from torch import Tensor
from torch.nn import functional

from invenc._turns import give_way
from invenc.data.outliers import EIGHT_WAYS, fill
from invenc.operators.structured import half_laplacian_spectrum
from invenc.solvers.admm import Terms, admm
from invenc.solvers.blurred import Blurred
from invenc.solvers.noise import NORMAL_QUARTILE
from invenc.solvers.splitting import Convolution
from invenc.solvers.total_variation import soft_threshold

ERASED = 3e-3
"""The filter keeps the patterns of which the blur passes less than about this share of the power."""
SUSPECT, CERTAIN = 6.0, 7.0
"""How many times the noise the filter's answer must be, and then the fit's residual."""
NOTABLE, RIM, ABRUPT = 0.1, 0.15, 1.0
"""As a share of the neighbours' range: the least answer, and the least residual on a rim and at a lone pixel."""
ODD_RIM, FEWEST = 0.1, 4
"""The share and the number of a flat region's rim pixels that the fit must miss."""
FLAT_VALUES, LARGE = 3, 64
"""How many values are tried besides the extremes, and how many pixels a region of such a value needs."""
SMOOTHNESS = 0.03
"""The fit's weight on total variation. A star is followed if it is under 0.29, whatever the kernel."""
STEPS, PULL, SHRINKAGE = 120, 0.1, 0.3
"""The pace of the fit: its steps, and each step's thresholds on the residual and the gradient."""
FILTERED, BLOCK, MARGIN = 512, 32, 8
"""The sides of the parts that are filtered and fitted at a time, and the margin round the latter."""
ROUNDS = 3


class _LeastAbsolute(Convolution):
    """A pixel pulls on the fit by at most its `trust`, however far off it is."""

    def _pull(self, seen: Tensor, wanted: Tensor, weight: float) -> None:
        seen += (wanted - seen).clamp(-self._trust, self._trust)


def _range_about(images: Tensor) -> Tensor:
    """The largest less the smallest value among each pixel and its neighbours."""
    high = low = functional.pad(images, (1, 1, 1, 1), "replicate")
    for _ in range(2):
        high = torch.maximum(torch.maximum(high[:, :-2], high[:, 2:]), high[:, 1:-1]).mT
        low = torch.minimum(torch.minimum(low[:, :-2], low[:, 2:]), low[:, 1:-1]).mT
    return high - low


def _erased_part(y: Tensor, kernel: Tensor) -> tuple[Tensor, float]:
    """What the blur should have erased of an image, and the share of white noise's deviation that is left in it."""
    grid = tuple(next_fast_len(side + 2 * max(kernel.shape), real=True) for side in y.shape)
    extended = y - y.mean()
    for side in reversed(grid):  # With ramps, so that wrapping round makes no jump.
        shares = torch.linspace(0, 1, side - extended.shape[1] + 2).to(y)[1:-1]
        extended = torch.cat([extended, torch.lerp(extended[:, -1:], extended[:, :1], shares)], 1).T
    gain = torch.view_as_real(torch.fft.rfft2(kernel.to(y), grid)).square().sum(-1)
    roughness = ERASED * half_laplacian_spectrum(grid).to(y)
    kept = roughness / (gain + roughness)
    part = torch.fft.irfft2(torch.fft.rfft2(extended) * kept, grid)
    return part[: len(y), : y.shape[1]], float(kept.square().mean().sqrt())


class Survey(NamedTuple):
    suspects: Tensor
    """The pixels that hold far more of the erased patterns than noise does."""
    noisiness: Tensor
    """For each plane, how many times stronger those patterns are than the noise model says, and at least 1."""


def survey(image: Blurred) -> Survey:
    suspects, noisiness = torch.zeros(image.planes.shape, dtype=torch.bool), torch.ones(len(image.planes))
    parts = [[slice(*ends) for ends in _stretches(side)] for side in image.planes.shape[1:]]
    for plane in range(len(image.planes)):
        medians = []
        for place in product([plane], *parts):
            give_way()
            erased, share = _erased_part(y := image.planes[place], image.kernel)
            scores = erased.abs_() / (share * image.deviation(y))
            medians.append(max(float(scores.flatten()[:: scores.numel() // 2**11 | 1].median()) / NORMAL_QUARTILE, 1))
            if (high := scores > SUSPECT * medians[-1]).any():
                suspects[place] |= high & (erased > NOTABLE * share * _range_about(y[None])[0])
        noisiness[plane] = min(medians)
    return Survey(suspects if image.lost is None else suspects & ~image.lost, noisiness)


def _stretches(side: int) -> list[tuple[int, int]]:
    count = -(-side // FILTERED)
    return [(side * index // count, side * (index + 1) // count) for index in range(count)]


def _fitted(image: Blurred, blocks: Tensor) -> Iterator[tuple[tuple[Tensor, ...], Tensor, Tensor]]:
    """For batches of (plane, row, column) in blocks: the index of windows round them, the fit Ax, and its residual.

    The residual is 0 in a window's margin, where the fit cannot see enough of the scene.
    """
    size = [min(side, BLOCK + 2 * MARGIN) for side in image.planes.shape[1:]]
    # Under a narrow blur, a scene that rings below black can explain anything.
    positive = bool(image.planes.min() >= 0)
    for batch in blocks.split(max(1, 2**18 // (BLOCK + 2 * MARGIN + max(image.kernel.shape)) ** 2)):
        rows, columns = (
            (batch[:, axis, None] * BLOCK - MARGIN).clamp(0, image.planes.shape[axis] - size[axis - 1])
            + torch.arange(size[axis - 1])
            for axis in (1, 2)
        )
        tile = image.tile(places := (batch[:, 0, None, None], rows[:, :, None], columns[:, None]))
        scale = (tile.y.amax((1, 2), keepdim=True) - tile.y.amin((1, 2), keepdim=True)).clamp(min=1e-30)
        pull = tile.y.new_tensor(PULL) * (1 if tile.lost is None else ~tile.lost)
        splitting = _LeastAbsolute(tile.op, tile.y / scale, pull, tile.saturated)
        terms = Terms(1.0, SMOOTHNESS * PULL / SHRINKAGE, soft_threshold(SHRINKAGE))
        fitted = tile.op(admm(splitting, terms, STEPS, 0, positive)[0]) * scale
        inside = (places[1] // BLOCK == batch[:, 1, None, None]) & (places[2] // BLOCK == batch[:, 2, None, None])
        yield places, fitted, tile.residual(fitted).abs() * inside


def _flat_regions(y: np.ndarray, odd: np.ndarray) -> np.ndarray:
    """The regions of one value, if a fair share of their rim is `odd`. A small one must have an extreme value."""
    found, (values, counts) = np.zeros(y.shape, bool), np.unique(y[odd], return_counts=True)
    extremes = {y.min(), y.max()}
    for value in {*extremes, *values[counts.argsort()[-FLAT_VALUES:]]} & set(values[counts >= FEWEST]):
        labels, count = ndimage.label(flat := y == value, EIGHT_WAYS)
        rim = flat & ~ndimage.binary_erosion(flat, border_value=1)
        sizes, rims, odds = (np.bincount(labels[each], minlength=count + 1) for each in (flat, rim, flat & odd))
        large = (sizes >= LARGE) | (value in extremes)
        found |= (large & (odds >= np.maximum(ODD_RIM * rims, FEWEST)))[labels]
    return found


def _defects(image: Blurred, seen: Survey) -> tuple[Tensor, Tensor]:
    """Which pixels are defects, and the planes with the fit's values at the lone ones."""
    places, guess = seen.suspects.nonzero(), image.planes.clone()
    places[:, 1:] //= BLOCK
    odd, lone = torch.zeros_like(seen.suspects), torch.zeros_like(seen.suspects)
    usual = max(float(image.planes.mean()), image.assumed_noise)
    for index, fitted, left in _fitted(image, places.unique(dim=0)):
        about = _range_about(fitted)
        # A few bright stars may have shot noise that the model has not seen.
        brighter = 1 if image.noise.kind == "shot" else (fitted / usual).clamp(min=1).sqrt()
        certain = left > CERTAIN * seen.noisiness[index[0]] * image.deviation(fitted) * brighter
        for marks, share in ((odd, RIM), (lone, ABRUPT)):
            found = certain & (left > share * about)
            marks[at := tuple(each.expand_as(found)[found] for each in index)] = True
        guess[at] = fitted[found]
    for plane in places[:, 0].unique():
        if (flat := _flat_regions(image.planes[plane].numpy(), odd[plane].numpy())).any():
            # The fit bends towards such a region, so the pixels beside it are judged in the next round.
            lone[plane] &= torch.from_numpy(~ndimage.binary_dilation(flat, EIGHT_WAYS, MARGIN))
            guess[plane] = torch.where(lone[plane], guess[plane], image.planes[plane])
            fill(guess[plane].numpy(), flat)
            lone[plane] |= torch.from_numpy(flat)
    return lone, guess


def without_defects(image: Blurred, build: Callable[[Tensor, Tensor], Blurred]) -> tuple[Blurred, Survey]:
    """The image with its defects among the lost pixels. `build(planes, lost)` makes it anew."""
    for _ in range(ROUNDS):
        if not (seen := survey(image)).suspects.any():
            break
        found, guess = _defects(image, seen)
        if not found.any():
            break
        image = build(guess, found if image.lost is None else found | image.lost)
    return image, seen
