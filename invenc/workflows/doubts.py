"""What a user should know before trusting a deblurred image."""

from collections.abc import Iterator

import numpy as np
from torch import Tensor

from invenc.config import RestoreConfig
from invenc.config.parts.methods import Method
from invenc.solvers.automatic_weight import error_ratio
from invenc.solvers.blurred import Blurred

MATTERS = 0.01
"""The share of the light from which a doubt is worth a warning."""
MISFIT = 2.0
"""How many times the noise a residual may be."""
NOISIER = 1.5
"""How many times the noise that was assumed, and that is usual, one plane may have."""
DIP = 0.05
"""The root mean square of what a result may have below black, as a share of the contrast."""
SPARSE = 3.0
"""The skewness of its values past which an image is unlike a photograph."""
WORSE = 1.1
"""How many times the measurement's error a result's may seem to be. The judge has an error of its own."""


def lost_pixels(marks: Tensor | np.ndarray | None, fate: str = "filled in from its neighbours") -> Iterator[str]:
    if marks is not None and (count := int(marks.sum())):
        which = "One pixel holds no data, or is" if count == 1 else f"{count:,} pixels hold no data, or are"
        yield f"{which} hot, dead or stuck. {'It' if count == 1 else 'Each'} was {fate}."


def negative_counts(planes: Tensor, method: Method) -> Iterator[str]:
    if method.needs_counts and -float(planes.clamp(max=0).sum()) > MATTERS * abs(float(planes.sum())):
        yield (
            f"{method.label} takes the image for counts of photons, and its negative values for 0, which adds light. "
            "Restore the image before subtracting its background, or choose total variation."
        )


def noisy_planes(noisiness: Tensor) -> Iterator[str]:
    """`noisiness` is a `Survey`'s."""
    if len(places := (noisiness > NOISIER * noisiness.median()).nonzero()[:, 0]):
        yield (
            f"The noise is far stronger in {len(places)} of the {len(noisiness)} planes, such as plane "
            f"{int(places[0]) + 1}. All share one weight, which is too small for those. Restore them separately."
        )


def _below_black(result: Tensor, planes: Tensor) -> float:
    black = planes.min().clamp(max=0)
    return float((result[result < black] - black).norm()) / result.numel() ** 0.5


def doubts(image: Blurred, result: Tensor, config: RestoreConfig, misfit: float) -> Iterator[str]:
    """Warnings on one channel. `misfit` is its largest residual, as in `Deconvolved`."""
    planes, method = image.planes, config.part
    by_noise = method.fits_to_noise and getattr(config, method.parameter) is None
    if image.saturated_share(planes) > MATTERS:
        yield "Some pixels are saturated. The light there is only known to be at least the limit, and is a guess."
    if image.noise.kind == "correlated":
        yield (
            "The image has detail that this PSF would have erased, and it was taken for noise. Either the noise is "
            "correlated, as after resampling, or the PSF is wider than the true blur."
        )
    if "ringing" in image.findings:
        yield (
            "The weight was raised, because the result rang far below black round bright objects. "
            "The PSF may be wider than the true blur."
        )
    elif by_noise and _below_black(result, planes) > DIP * image.contrast:
        remedy = "total variation with " * ("positive" in config.unused()) + "--positive (Non-negative on the page)"
        yield (
            f"The result rings below black, as no scene does. Round stars, {remedy} stops "
            "that. Elsewhere, the PSF may be wider than the true blur, the image may hold a label or a frame, "
            "or its noise may be correlated and so underrated: then give a larger --noise."
        )
    yield from negative_counts(planes, method)
    if method.learned and image.skewness > SPARSE:
        yield (
            "This image is mostly an empty field, unlike a photograph. Unless the prior learned from such images, it "
            "may erase or reshape small objects. Compare the result with total variation's."
        )
    if by_noise and misfit > MISFIT * image.assumed_noise:
        yield (
            "Blurred again, the result differs from the image by far more than its noise. Check the PSF, any noise "
            "level that you gave, and that a result held above black suits the data."
        )
    if not method.fits_to_noise and error_ratio(image, result) > WORSE:
        yield (
            f"The result is probably further from the scene than the image was. Try another value for {method.symbol}, "
            "or choose total variation."
        )
