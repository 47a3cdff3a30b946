"""Estimating the noise level from a measurement alone."""

import math

import torch

from invenc._tensors import TensorLike, as_tensor, require_finite

NORMAL_QUARTILE = 0.6744897501960817
SAMPLED_PIXELS = 2**21


def estimate_noise(y: TensorLike, seen: TensorLike | None = None) -> float:
    """Estimate the standard deviation of white noise, from the noisy image alone.

    Second differences along both axes cancel nearly all of a smooth or blurred image, and their median size
    ignores the edges that remain. Fine texture in a sharp image is counted as noise.

    Args:
        y: Images, (..., H, W), of at least 3×3 pixels.
        seen: A mask of the pixels that count, if some were lost.

    Returns:
        The standard deviation, on the scale of y.
    """
    images = require_finite(as_tensor(y), "y")
    if images.ndim < 2 or min(images.shape[-2:]) < 3:
        raise ValueError("Estimating noise needs an image of at least 3×3 pixels. Give the noise level instead.")
    if seen is not None:
        images = torch.where(as_tensor(seen).to(images.device) > 0, images, math.nan)
    stride = max(1, images.numel() // SAMPLED_PIXELS)
    strips = images.unfold(-2, 3, stride)
    for order in (2, 1):  # A sparse mask may leave no whole 3×3 window, but some 2×2 ones.
        detail = strips.diff(n=order, dim=-1).diff(n=order, dim=-2).abs()
        # Exact zeros come from clipped or padded regions, which hold no noise.
        detail = detail[detail > 0]
        if len(detail) >= 32 or order == 1:
            break
    return float(detail.median()) / (NORMAL_QUARTILE * math.comb(2 * order, order)) if len(detail) else 0.0
