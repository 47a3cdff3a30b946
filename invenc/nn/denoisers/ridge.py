"""The ridge regulariser: tied weights round learned splines."""

import math
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from invenc._linalg import dct
from invenc._tensors import TensorLike, as_tensor
from invenc.nn.denoisers.base import Denoiser, mirrored
from invenc.nn.numerics.convolution import conv2d, conv_transpose2d

PIECES, GAP = 16, 0.5
"""The straight pieces of a spline on each side of 0, and their length. The last one has no end."""
GRID = 64
"""‖W‖ is the filters' largest gain at so many frequencies along each axis."""


def _start(count: int, side: int, cosines: bool, generator: torch.Generator | None) -> Tensor:
    """Random filters. With `cosines`, the slowest waves of the cosine transform take the first places."""
    filters = torch.randn(count, 1, side, side, generator=generator) / side
    if cosines:
        waves, speeds = dct(torch.eye(side)).T, torch.arange(side) ** 2
        order = (speeds[:, None] + speeds).flatten().argsort(stable=True)[1 : count + 1]
        filters[: len(order), 0] = waves[order // side, :, None] * waves[order % side, None]
    return filters


class Ridge(Denoiser):
    """A denoiser of one tied layer: D(y, σ) = y − Wᵀ s φ(Wy / s).

    W is a bank of filters of mean 0 and of one length, at which ‖W‖ = 1. Each filter has a spline φ, an odd broken
    line with slopes in [−k, k], and a scale s, which is a learned multiple of σ. Wᵀ s φ(Wx / s) is the gradient of the
    regulariser R(x) = Σ s² ψ(Wx / s), where ψ′ = φ and the sum is over the filters and the places where they fit. Each
    term is a *ridge function*: it changes along one direction only.

    Args:
        count: The number of filters.
        kernel_size: Their side, in pixels.
        k: The steepest slope of a spline. With k = 1, a filter can just remove what it sees.
        convex: Keep the slopes in [0, k], which makes R convex.
        start: "cosine" starts from the waves of the cosine transform, with splines that denoise already. "random"
            starts from noise, with straight splines.
        generator: The source of the random start. By default, torch's global one.

    Example:
        >>> layer, y = Ridge(), 0.1 * torch.randn(32, 32, generator=torch.Generator().manual_seed(0))
        >>> bool(layer.denoise(y, 0.1).std() < y.std() / 2)
        True
    """

    _piece = 288

    def __init__(
        self,
        count: int = 24,
        kernel_size: int = 5,
        k: float = 2.0,
        convex: bool = False,
        start: Literal["cosine", "random"] = "cosine",
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        if count < 1 or kernel_size < 2 or not 0 < k < math.inf or start not in ("cosine", "random"):
            raise ValueError(
                'A ridge needs a filter of side 2 or more, a positive k, and a "cosine" or "random" start.'
            )
        self.k, self.convex, self.reach = float(k), convex, kernel_size - 1
        self.kernels = nn.Parameter(_start(count, kernel_size, start == "cosine", generator))
        self.log_scales = nn.Parameter(torch.zeros(count))
        # Responses within the noise are removed, and those well above it, which are edges, are left alone.
        places = GAP * torch.arange(PIECES + 1)
        curve = places.clamp(max=1.5) if convex else places / (1 + (places / 2.8) ** 4)
        slopes = functional.pad(curve.diff()[:-1] / GAP, (0, 1)) if start == "cosine" else torch.full((PIECES,), 0.1)
        self.free_slopes = nn.Parameter(slopes.repeat(count, 1))

    @property
    def filters(self) -> Tensor:
        """W, as (count, 1, side, side)."""
        centred = self.kernels - self.kernels.mean((-2, -1), keepdim=True)
        centred = centred / centred.square().sum((1, 2, 3), keepdim=True).clamp(min=1e-24).sqrt()
        gains = torch.view_as_real(torch.fft.rfft2(centred, (GRID, GRID))).square().sum((0, 1, -1))
        return centred / gains.max().sqrt()

    @property
    def slopes(self) -> Tensor:
        """Each spline's slopes from 0 outwards, (count, pieces)."""
        held = self.free_slopes.detach().clamp(0 if self.convex else -self.k, self.k)
        return held + (self.free_slopes - self.free_slopes.detach())  # A slope at its limit can still come back.

    @property
    def knots(self) -> Tensor:
        """The inputs, from 0 upwards, at which the splines can bend."""
        return GAP * torch.arange(PIECES, dtype=self.log_scales.dtype, device=self.log_scales.device)

    def scales(self, sigma: float = 1.0) -> Tensor:
        """Compute each filter's s.

        Args:
            sigma: The noise's standard deviation.
        """
        return self._scales(self.filters, sigma).flatten()

    def _scales(self, filters: Tensor, sigma: float) -> Tensor:
        """They start as the standard deviation that the noise gives a filter's response."""
        return (sigma * filters[0].norm() * self.log_scales.exp()).view(-1, 1, 1, 1)

    def spline(self, t: TensorLike) -> Tensor:
        """Apply each filter's φ.

        Args:
            t: Values whose last axis has one entry for each filter.
        """
        given, slopes = as_tensor(t).to(self.log_scales), self.slopes
        offsets = functional.pad((-slopes.diff() * self.knots[1:]).cumsum(1), (1, 0))
        slopes, offsets = torch.cat([slopes.flip(1), slopes], 1), torch.cat([-offsets.flip(1), offsets], 1)
        firsts = 2 * PIECES * torch.arange(len(slopes), dtype=torch.int32, device=slopes.device)
        places = given.detach().div(GAP).add_(PIECES).nan_to_num_(0).clamp_(0, 2 * PIECES - 1).int().add_(firsts)
        slope, offset = (table.flatten().index_select(0, places.flatten()) for table in (slopes, offsets))
        return torch.addcmul(offset.view(given.shape), slope.view(given.shape), given)

    def _responses(self, images: Tensor, filters: Tensor) -> Tensor:
        """With the filters along the last axis."""
        return conv2d(images, filters.to(memory_format=torch.channels_last)).permute(0, 2, 3, 1)

    def gradient(self, x: TensorLike, sigma: float) -> Tensor:
        """Compute the regulariser's gradient, Wᵀ s φ(Wx / s).

        Args:
            x: Images, (..., H, W), no smaller than a filter.
            sigma: The noise level that sets the scales s.

        Returns:
            The gradient, in the shape of x.
        """
        given, filters = as_tensor(x), self.filters
        scales, images = self._scales(filters, sigma), given.to(filters).reshape(-1, 1, *given.shape[-2:])
        bent = self.spline(self._responses(images, filters / scales)).permute(0, 3, 1, 2)
        return conv_transpose2d(bent, filters * scales).reshape(given.shape).to(given)

    def energy(self, x: TensorLike, sigma: float) -> Tensor:
        """Compute the regulariser R(x) = Σ s² ψ(Wx / s).

        Args:
            x: Images, (..., H, W), no smaller than a filter.
            sigma: The noise level that sets the scales s.

        Returns:
            One number for each image.
        """
        given, filters = as_tensor(x), self.filters
        scales, images = self._scales(filters, sigma), given.to(filters).reshape(-1, 1, *given.shape[-2:])
        sizes = self._responses(images, filters / scales).abs()
        bends = self.slopes.diff(prepend=torch.zeros_like(self.log_scales)[:, None])
        total = torch.zeros_like(sizes)
        for knot, bend in zip(self.knots, bends.T, strict=True):
            total = total + bend * (sizes - knot).relu().square() / 2
        return (total * scales.flatten() ** 2).sum((1, 2, 3)).view(given.shape[:-2]).to(given)

    def _noise_in(self, images: Tensor) -> Tensor:
        rim = self.reach
        return self.gradient(mirrored(images, rim, (rim, rim)), 1.0)[..., rim:-rim, rim:-rim]
