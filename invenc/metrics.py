"""Scores of an estimate against the truth. Images are `(..., C, H, W)` or `(H, W)`, and nothing is clipped."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from invenc._tensors import TensorLike, as_tensor


def _pair(estimate: TensorLike, truth: TensorLike, peak: float | None = None) -> tuple[Tensor, Tensor]:
    if peak == 1 and any("uint" in str(getattr(image, "dtype", "")) for image in (estimate, truth)):
        raise ValueError("Integer images are not on the 0-1 scale: give their peak, such as peak=255.")
    first, second = as_tensor(estimate).detach(), as_tensor(truth).detach()
    if first.shape != second.shape:
        raise ValueError(f"Cannot compare shapes {tuple(first.shape)} and {tuple(second.shape)}.")
    return first.double(), second.to(first.device, torch.float64)


def psnr(estimate: TensorLike, truth: TensorLike, peak: float = 1.0, per_image: bool = False) -> float:
    """Compute the peak signal-to-noise ratio (PSNR): 10 log₁₀(peak² / MSE), for the mean squared error MSE.

    Args:
        estimate: The image or images to score.
        truth: The true ones, of the same shape.
        peak: The value of white: 1 on the 0-1 scale, and 255 for 8-bit integers.
        per_image: Whether to take the mean of each image's PSNR. By default one MSE is pooled over all of them.

    Returns:
        The PSNR in decibels. Higher is better, and equal images score ∞.

    Raises:
        ValueError: If the shapes differ, or if unsigned integers come without their `peak`.

    Example:
        >>> round(psnr([0.1, 0.6], [0.0, 0.5]), 6)
        20.0
    """
    first, second = _pair(estimate, truth, peak)
    squares = (first - second).square()
    error = squares.flatten(max(-3, -squares.ndim)).mean(-1) if per_image else squares.mean()
    return float((10 * torch.log10(peak**2 / error)).mean())


def relative_error(estimate: TensorLike, truth: TensorLike) -> float:
    """Compute ‖estimate − truth‖ / ‖truth‖ over all entries.

    Args:
        estimate: The values to score.
        truth: The true ones, of the same shape.

    Returns:
        The relative error. It is 0 if the two are equal, even if both are zero.

    Example:
        >>> relative_error([3.0, 3.0], [3.0, 4.0])
        0.2
    """
    first, second = _pair(estimate, truth)
    distance = (first - second).norm()
    return 0.0 if distance == 0 else float(distance / second.norm())


def ssim(estimate: TensorLike, truth: TensorLike, peak: float = 1.0, zero_padded: bool = False) -> float:
    """Compute the structural similarity (SSIM), which compares the images' local means, contrasts and patterns.

    In each window it is (2μ₁μ₂ + c₁)(2σ₁₂ + c₂) / ((μ₁² + μ₂² + c₁)(σ₁² + σ₂² + c₂)), with c₁ = (0.01 peak)² and c₂ =
    (0.03 peak)². By default it is computed as scikit-image does: in uniform 7×7 windows inside the image (smaller ones
    if the image is smaller), with sample covariances.

    Args:
        estimate: The image or images to score.
        truth: The true ones, of the same shape.
        peak: The value of white: 1 on the 0-1 scale, and 255 for 8-bit integers.
        zero_padded: Whether to use the form in Aasan's thesis: an 11×11 Gaussian window of σ = 1.5 at every pixel, with
            zeros past the edges.

    Returns:
        The mean over all windows, channels and images. Equal images score 1, which is the most.

    Example:
        >>> round(ssim(torch.eye(8), torch.eye(8)), 6)
        1.0
    """
    return float(plane_ssims(estimate, truth, peak, zero_padded).mean())


def plane_ssims(estimate: TensorLike, truth: TensorLike, peak: float = 1.0, zero_padded: bool = False) -> Tensor:
    """Compute the structural similarity of each channel of each image by itself.

    Args:
        estimate: The image or images to score.
        truth: The true ones, of the same shape.
        peak: The value of white.
        zero_padded: Whether to use the thesis's window, as in `ssim`.

    Returns:
        A float64 vector with one value for each (H, W) plane, in order. Its mean is `ssim`.
    """
    first, second = (image.reshape(-1, *image.shape[-2:]) for image in _pair(estimate, truth, peak))
    if zero_padded:
        taps = torch.exp(-((torch.arange(11.0).double() - 5) ** 2) / (2 * 1.5**2))
        padding, correction = 5, 1.0
    else:
        side = min(7, 2 * math.ceil(min(first.shape[-2:]) / 2) - 1)
        taps = torch.ones(side).double()
        padding, correction = 0, side**2 / max(side**2 - 1, 1)
    weights = (taps / taps.sum()).tolist()

    def local_mean(image: Tensor) -> Tensor:
        image = functional.pad(image, [padding] * 4)
        for axis in (-1, -2):
            shifts = image.unfold(axis, len(weights), 1).unbind(-1)
            image = shifts[0] * weights[0]
            for shift, weight in zip(shifts[1:], weights[1:], strict=True):
                image.add_(shift, alpha=weight)
        return image

    mean_a, mean_b = local_mean(first), local_mean(second)
    power, product = mean_a**2 + mean_b**2, mean_a * mean_b
    variances = correction * (local_mean(first**2 + second**2) - power)
    covariance = correction * (local_mean(first * second) - product)
    c1, c2 = (0.01 * peak) ** 2, (0.03 * peak) ** 2
    return ((2 * product + c1) * (2 * covariance + c2) / ((power + c1) * (variances + c2))).mean((-2, -1))


def accuracy(scores: TensorLike, labels: TensorLike) -> float:
    """Compute the share of examples whose highest score is that of their true class.

    Args:
        scores: One score or probability for each example and class, (N, classes).
        labels: The index of each example's true class, (N,).

    Returns:
        A share from 0 to 1.

    Example:
        >>> accuracy([[0.9, 0.1], [0.6, 0.4]], [0, 1])
        0.5
    """
    chosen, truth = _pair(as_tensor(scores).argmax(-1), labels)
    return float((chosen == truth).double().mean())
