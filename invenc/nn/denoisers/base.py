"""What the denoisers share."""

from abc import abstractmethod
from itertools import product

import torch
from torch import Tensor
from torch.nn import functional

from invenc._tensors import TensorLike, as_tensor
from invenc._turns import give_way
from invenc.nn.base import Reversible

BATCH_PIXELS = 2**17


def mirrored(images: Tensor, before: int, after: tuple[int, int]) -> Tensor:
    """(N, 1, H, W) continued by its mirror image: `before` rows and columns first, and `after` of each last."""
    if max(before, *after) < min(images.shape[-2:]):
        return functional.pad(images, (before, after[1], before, after[0]), "reflect")
    for axis, more in zip((-2, -1), after, strict=True):
        side = images.shape[axis]
        places = torch.arange(-before, side + more, device=images.device) % max(2 * side - 2, 1)
        images = images.index_select(axis, torch.minimum(places, 2 * side - 2 - places))
    return images


class Denoiser(Reversible):
    """The base of networks D(y, σ) that remove white noise of standard deviation σ from grey images.

    It works at any scale: D(ay + b, aσ) = a D(y, σ) + b for a > 0. As a layer, it is the encoder for the operator
    y = x: `forward` changes nothing, and `inverse` denoises at the level `noise`.

    Attributes:
        noise: The σ that `inverse` takes.
        reach: How many pixels away an input can still change an output.
    """

    exact = False
    _fixed_bounds = (1.0, 1.0), (0.0, float("inf"))
    noise: Tensor
    reach: int
    _piece: int
    """A larger image is denoised in overlapping pieces of this side, which give the same result in less memory."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("noise", torch.tensor(0.1))

    @abstractmethod
    def _noise_in(self, images: Tensor) -> Tensor:
        """The estimate of the noise in (N, 1, H, W), where its standard deviation is 1."""

    def _in_pieces(self, images: Tensor) -> Tensor:
        if max(images.shape[-2:]) <= (side := self._piece) + 2 * self.reach:
            return self._noise_in(images)
        found = torch.empty_like(images)
        for top, left in product(*(range(0, each, side) for each in images.shape[-2:])):
            give_way()
            above, beside = min(top, self.reach), min(left, self.reach)
            piece = images[..., top - above : top + side + self.reach, left - beside : left + side + self.reach]
            inside = self._noise_in(piece)[..., above : above + side, beside : beside + side]
            found[..., top : top + side, left : left + side] = inside
        return found

    def denoise(self, y: TensorLike, sigma: TensorLike) -> Tensor:
        """Remove white noise.

        Args:
            y: Images, (..., H, W). Each channel is denoised by itself.
            sigma: The noise's standard deviation: one positive number, or one for each image, shaped (..., 1, 1).

        Returns:
            The estimate of the clean images, in the device and dtype of y.
        """
        given = as_tensor(y)
        level = as_tensor(sigma).to(given)
        if given.ndim < 2:
            raise ValueError(f"A denoiser takes images, (..., H, W), not shape {tuple(given.shape)}.")
        if level.is_cpu and not (level > 0).all():
            raise ValueError("sigma must be positive.")
        # The network ignores the mean. Taking it away first keeps the digits of a faint image on a bright ground.
        scaled = ((given - given.mean((-2, -1), keepdim=True)) / level).to(self.noise).reshape(-1, 1, *given.shape[-2:])
        parts = []
        for some in scaled.split(max(1, BATCH_PIXELS // scaled[0].numel())):
            give_way()
            parts.append(self._in_pieces(some))
        return given - level * torch.cat(parts).view(given.shape).to(given)

    def forward(self, x: TensorLike) -> Tensor:
        return as_tensor(x)

    def inverse(self, y: TensorLike) -> Tensor:
        return self.denoise(y, self.noise)
