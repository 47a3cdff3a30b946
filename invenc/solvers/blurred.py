"""One channel of a real blurred image or stack: which pixels were observed, and what its noise and scene are like."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from invenc.solvers.compression import compression_step
from invenc.solvers.noise import estimate_noise
from invenc.solvers.noise_model import PATCH, SMALLEST_PATCH, PatchFit, fit_patches
from invenc.solvers.path import contrast_of
from invenc.solvers.stop_bands import stop_band_noise
from invenc.solvers.tile import Tile, camera, either
from invenc.solvers.windows import Windows, choose_windows

PATCHES, WINDOWS, WINDOW = 1000, 8, 128
"""How many patches the noise is fitted to, and on how many windows, of what side, the fit is tested."""
LEAST_NOISE = 1e-3
"""As a share of the contrast. A kernel is never known better than that."""
NOT_WHITE = 1.5
"""Noise is correlated if it is so many times stronger where the blur erased the scene than the patches say."""
CUT_OFF = 0.01
"""Saturation leaves power there too, so the test is skipped once saturated pixels hold this share of the light."""
CODEC_LEVELS = 5
"""Correlated noise of fewer 8-bit levels is taken for compression, even where no blocks show."""
OF_STEP, OF_KEPT, LEAST_LEVELS = 0.35, 1.15, 0.7
"""The noise of compression, in levels: a share of its step, a share of the noise that it kept, and a floor."""


class Noise(NamedTuple):
    kind: Literal["white", "shot", "correlated", "compressed"]
    level: float
    """The standard deviation: over all pixels for shot noise, and of white noise as harmful for the last two kinds."""

    @property
    def is_independent(self) -> bool:
        """From pixel to pixel."""
        return self.kind in ("white", "shot")


def _among(mask: Tensor | None) -> Tensor | None:
    return mask if mask is not None and mask.any() else None


@dataclass(frozen=True, eq=False)
class Blurred:
    """Planes (N, H, W) that share a kernel and a noise model.

    Attributes:
        planes: The measurement, with a guess at each lost pixel.
        kernel: It sums to 1.
        lost: The pixels that were not observed, if there are any.
        ceiling: A pixel with this value is saturated: its light was at least so much.
        brightness: For an 8-bit colour image, the first plane's luma in levels, which is what JPEG compresses.
        stated_noise: The standard deviation of white noise, if the user knows it.
        findings: What a method noticed while choosing its parameter.
    """

    planes: Tensor
    kernel: Tensor
    lost: Tensor | None = None
    ceiling: float | None = None
    brightness: Tensor | None = None
    stated_noise: float | None = None
    findings: set[Literal["ringing"]] = field(default_factory=set)

    @cached_property
    def _contrasts(self) -> Tensor:
        return torch.tensor([contrast_of(plane) if plane.any() else 0.0 for plane in self.planes]).double()

    @cached_property
    def contrast(self) -> float:
        """The standard deviation within a plane."""
        return float(self._contrasts.square().mean().sqrt()) or 1.0

    @cached_property
    def skewness(self) -> float:
        """How lopsided the values are, either way. It is large for a few objects on an empty field."""
        second = third = 0.0
        for plane in self.planes:
            mean = plane.mean()
            for rows in plane.split(256):
                squares = (centred := (rows - mean) / self.contrast).square()
                second, third = second + float(squares.sum()), third + float((squares * centred).sum())
        return abs(third) * math.sqrt(self.planes.numel()) / second**1.5 if second else 0.0

    def tile(self, places: tuple[int | slice | Tensor, ...]) -> Tile:
        """The part at an index of `planes`."""
        y = self.planes[places].contiguous()
        lost = None if self.lost is None else _among(self.lost[places])
        saturated = None if self.ceiling is None else _among(y >= self.ceiling)
        precision = self.noise.level**2 / self._variance(y) if self.noise.kind == "shot" else None
        contrast = float(self._contrasts[places[0]].max()) or self.contrast
        return Tile(camera(self.kernel, y), y, contrast, lost, saturated, precision)

    def windows(self, side: int, count: int) -> Windows:
        """Windows that stand for the whole, clear of unobserved pixels where they can be."""
        height, width = (min(side, each) for each in self.planes.shape[1:])
        crowded = self.planes.numel() > 16 * count * side**2
        return choose_windows(self.planes, (height, width), side if crowded else 2 * side // 3, count, self._unobserved)

    @cached_property
    def _unobserved(self) -> Tensor | None:
        return either(self.lost, None if self.ceiling is None else self.planes >= self.ceiling)

    @cached_property
    def spacing(self) -> float:
        """The size of one level, if the values are as few and as evenly spaced as those of 8 bits; otherwise 0."""
        values = self.planes.flatten()[:: self.planes.numel() // 2**12 | 1].unique()
        values = values if len(values) > 2 else self.planes.unique()  # Such as a few photons in the dark.
        if not 1 < len(values) <= 256:
            return 0.0
        gaps = values.diff().double()
        levels = gaps / gaps.min()
        even = (levels - levels.round()).abs().max() < 0.05 and levels.round().sum() < 256
        return float(gaps.sum() / levels.round().sum()) if even else 0.0

    @cached_property
    def _patches(self) -> tuple[PatchFit, Tensor]:
        """The fit, and the mean strength of the scene's fine and of its coarse part."""
        side = min(PATCH, *self.planes.shape[1:])
        if side < SMALLEST_PATCH or not len((chosen := self.windows(side, PATCHES)).shares):
            level = estimate_noise(self.planes) if side >= 3 else 0.0
            return PatchFit(level**2, 0.0, 0.0, torch.empty(0, 2)), torch.full((2,), self.contrast / 3)
        fit = fit_patches(self.planes[chosen.places], self.kernel, self.spacing**2 / 12)
        return fit, chosen.shares @ fit.scenes / chosen.shares.sum()

    @property
    def scene(self) -> tuple[float, float]:
        """How strong the scene's fine and its coarse detail are, before the blur."""
        fine, coarse = self._patches[1].tolist()
        return fine, coarse

    def _variance(self, y: Tensor) -> Tensor:
        """Each pixel's, from the light on its neighbours. Its own would give more weight to low counts."""
        padded = functional.pad(y.reshape(-1, *y.shape[-2:]), (1, 1, 1, 1), mode="replicate")
        rows = padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
        light = ((rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]).view_as(y) - y) / 8
        fit = self._patches[0]
        one_photon = min(fit.slope**2, self.noise.level**2)
        return (fit.least + fit.slope * (light - fit.dark)).clamp(min=max(fit.least, one_photon))

    def deviation(self, y: Tensor) -> Tensor | float:
        """The noise's standard deviation at each pixel of a part, plus a photon for the long tail of low counts."""
        if self.noise.kind != "shot":
            return self.assumed_noise + self.spacing
        return (self._variance(y).sqrt() + self._patches[0].slope).clamp(min=LEAST_NOISE * self.contrast)

    def own_deviation(self, y: Tensor) -> Tensor | float:
        """The noise's standard deviation at each pixel of a part, as its own value tells it."""
        if self.noise.kind != "shot":
            return self.assumed_noise
        fit = self._patches[0]
        return (fit.least + fit.slope * (y - fit.dark).clamp(min=0)).sqrt()

    @property
    def assumed_noise(self) -> float:
        return max(self.noise.level, LEAST_NOISE * self.contrast)

    def saturated_share(self, y: Tensor) -> float:
        """Of the light in a part, above its darkest, the share that saturated pixels hold."""
        if self.ceiling is None or not y.numel() or (dark := float(y.min())) >= self.ceiling:
            return 0.0
        return int((y >= self.ceiling).count_nonzero()) * (self.ceiling - dark) / (float(y.sum()) - dark * y.numel())

    def _compression(self) -> float | None:
        if not self.spacing:
            return None
        levels = self.planes[0] / self.spacing if self.brightness is None else self.brightness
        return compression_step(levels.cpu().numpy())

    @cached_property
    def noise(self) -> Noise:
        """The patches give white or shot noise, which is then tested at the frequencies that the blur erased."""
        if self.stated_noise is not None:
            return Noise("white", self.stated_noise)
        fit = self._patches[0]
        level = math.sqrt(fit.least + fit.slope * max(float(self.planes.mean()) - fit.dark, 0))
        windows = self.windows(max(WINDOW, 4 * max(self.kernel.shape)), WINDOWS)
        cut = self.saturated_share(parts := self.planes[windows.places]) > CUT_OFF
        erased = 0.0 if cut else math.sqrt(stop_band_noise(parts, windows.shares, self.kernel))
        step, correlated = self._compression(), erased > NOT_WHITE * level
        if step is not None or (correlated and erased < CODEC_LEVELS * self.spacing):
            rounding = self.spacing * math.hypot(OF_STEP * (step or 0), LEAST_LEVELS)
            return Noise("compressed", math.hypot(OF_KEPT * max(level, erased), rounding))
        if correlated:
            return Noise("correlated", erased)
        return Noise("shot" if fit.slope else "white", level)
