"""Blur kernels. Each is a float64 matrix that sums to 1."""

import math

import torch
from torch import Tensor

from invenc.config import limits


def _offsets(reach: float, name: str, value: float) -> Tensor:
    if not 0 < value < math.inf:
        raise ValueError(f"A kernel's {name} must be a positive number, not {value}.")
    half = math.ceil(reach)
    limits.require_kernel(2 * half + 1)
    return torch.arange(-half, half + 1, dtype=torch.float64)


def box(size: int) -> Tensor:
    """Make the kernel that takes the mean over a square.

    Args:
        size: The square's side, in pixels.

    Returns:
        A float64 matrix that sums to 1.
    """
    if size != int(size):
        raise ValueError(f"A box's size must be a whole number, not {size}.")
    size = int(size)
    _offsets(size // 2, "size", size)
    return torch.full((size, size), 1 / size**2, dtype=torch.float64)


def gaussian(sigma: float) -> Tensor:
    """Make a Gaussian kernel, which ends at four standard deviations.

    Args:
        sigma: The standard deviation, in pixels.

    Returns:
        A float64 matrix that sums to 1.
    """
    profile = torch.exp(-0.5 * (_offsets(4 * sigma, "sigma", sigma) / sigma) ** 2)
    return torch.outer(profile, profile) / profile.sum() ** 2


def disc(radius: float) -> Tensor:
    """Make the kernel of a lens that is out of focus: a disc, with a rim that is one pixel soft.

    Args:
        radius: The disc's radius, in pixels.

    Returns:
        A float64 matrix that sums to 1.
    """
    offsets = _offsets(radius - 0.5, "radius", radius)
    cover = (radius + 0.5 - torch.hypot(offsets[:, None], offsets)).clamp(0, 1)
    return cover / cover.sum()


def airy(radius: float) -> Tensor:
    """Make the kernel of diffraction at a round aperture: a bright spot with rings. It ends at the fourth dark ring.

    Args:
        radius: That of the first dark ring, in pixels.

    Returns:
        A float64 matrix that sums to 1.
    """
    offsets = _offsets(3.47 * radius, "radius", radius)
    phase = (torch.hypot(offsets[:, None], offsets) * (3.8317 / radius)).clamp(min=1e-9)
    intensity = (torch.special.bessel_j1(phase) / phase).square() * (phase < 13.3237)
    return intensity / intensity.sum()


def motion(length: float, angle: float = 0.0) -> Tensor:
    """Make the kernel of a camera that moved in a straight line.

    Args:
        length: The streak's length, in pixels.
        angle: Its direction, in degrees anticlockwise from the horizontal.

    Returns:
        A float64 matrix that sums to 1.
    """
    half = max(length - 1, 0) / 2
    offsets = _offsets(half, "length", length)
    # Rounding makes streaks along an axis exactly symmetric, which gives them a fast singular system.
    cos, sin = round(math.cos(math.radians(angle)), 12), round(math.sin(math.radians(angle)), 12)
    along = offsets * cos - offsets[:, None] * sin
    across = offsets * sin + offsets[:, None] * cos
    cover = (1 - torch.hypot((along.abs() - half).clamp(min=0), across)).clamp(min=0)
    return cover / cover.sum()
