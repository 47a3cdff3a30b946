"""Deblurring every plane and channel of a picture by a classical method."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from invenc._devices import CPU
from invenc.config import RestoreConfig
from invenc.data.outliers import fill
from invenc.data.picture import Picture
from invenc.data.stacks import LUMA
from invenc.solvers.blurred import Blurred
from invenc.solvers.defects import without_defects
from invenc.workflows.deconvolve import deconvolve_planes, stated_noise
from invenc.workflows.doubts import doubts, lost_pixels, noisy_planes
from invenc.workflows.restoration import Progress, Restoration, Restorer, part_of, restoration_of

NOISY = 2e-3
"""The least noise, as a share of the contrast, that tells a measurement from a drawing."""
PILE, STEEP = 9, 4
"""Noisy values were clipped if so many pixels have the highest, and so many times more than have the next."""
OFFSET, EXTREME = 500, 1e30
"""Float32 serves values up to so many times their range, and ranges from the inverse of the second to itself."""


def _precision(low: float, high: float) -> type[np.floating]:
    single = 1 / EXTREME < high - low < EXTREME and max(-low, high) < OFFSET * (high - low)
    return np.float32 if single else np.float64


def _is_clipped(image: Blurred, picture: Picture, highest: float) -> bool:
    """Whether the highest value, given in the file's units, is a sensor's limit, or noisy values pile up at it."""
    limits = [picture.saturation or 0.0, *(2**bits - 1 for bits in range(8, 17))]
    if any(abs(highest - limit) < 1e-6 * limit for limit in limits):
        return True
    if (count := int((top := image.planes == image.planes.max()).count_nonzero())) < PILE:
        return False
    piled = count > STEEP * int((image.planes == image.planes[~top].max()).count_nonzero())
    return piled and image.noise.is_independent and image.noise.level > max(image.spacing, NOISY * image.contrast)


def _channel(blank: partial[Blurred], picture: Picture, unit: float, y: Tensor, lost: Tensor) -> Blurred:
    """One channel, given in multiples of `unit`."""
    image, highest = blank(y, lost=lost if lost.any() else None), float(y.max())
    clipped = y.min() < highest and _is_clipped(image, picture, highest * unit * picture.full_scale)
    return replace(image, ceiling=highest) if clipped else image


def deblurring(kernel: Tensor, config: RestoreConfig, device: torch.device = CPU) -> Restorer:
    """Make the restorer for a kernel that sums to 1. The planes of each channel share a noise model and a weight."""

    def restore(picture: Picture, progress: Progress) -> tuple[Picture, Restoration]:
        height, width = picture.samples().shape[-2:]
        if kernel.shape[0] > height or kernel.shape[1] > width:
            raise ValueError(
                f"The PSF, {kernel.shape[1]}×{kernel.shape[0]} pixels, is larger than the image, {width}×{height}, "
                "on at least one side. Use a smaller PSF or a larger image."
            )
        low, high = picture.window()
        unit = high - low  # That of λ and σ. Nothing is subtracted, since zero is black.
        planes, marked = picture.planes(precision := _precision(low, high)), picture.defects(specks=False)
        lost = torch.from_numpy(np.zeros(planes.shape, bool) if marked is None else marked.reshape(planes.shape).copy())
        if lost.all():
            raise ValueError("No pixel of the image holds a measurement.")
        fill(planes.numpy(), lost.numpy())
        flat, missing, channels, results = planes.flatten(0, 1), lost.flatten(0, 1), picture.channels(), {}
        colour = planes.shape[1] == 3 and picture.pixels.dtype == np.uint8
        luma = 255 * torch.tensordot(LUMA.to(planes), planes[0], 1) if colour else None
        blank = partial(Blurred, kernel=kernel, brightness=luma, stated_noise=stated_noise(config))
        build = partial(_channel, blank, picture, unit)
        warnings: list[str] = []
        for index, members in enumerate(channels):
            image, seen = without_defects(build(flat[members].div_(unit), missing[members]), build)
            if image.lost is not None:
                missing[members] = image.lost
            misfit, report = 0.0, part_of(progress, index, len(channels))
            for member, result in zip(members, deconvolve_planes(image, config, report, device), strict=True):
                torch.mul(result.x, unit, out=flat[member])
                results[member], misfit = (result.parameter, result.converged, image.noise), max(misfit, result.misfit)
            del result
            warnings += [*doubts(image, flat[members].div_(unit), config, misfit), *noisy_planes(seen.noisiness)]
            del image, seen  # A large image's copies are let go before the next are made.
        if lost.any():
            planes[lost] = picture.planes(precision)[lost]
            warnings += lost_pixels(lost, "left out, and is saved as it was")
        parameters, converged, noises = zip(*(results[member] for member in sorted(results)), strict=True)
        kinds, levels = zip(*noises, strict=True)
        outcome = restoration_of(config, parameters, all(converged), warnings, levels, list(dict.fromkeys(kinds)))
        return picture.with_planes(planes), outcome

    return restore
