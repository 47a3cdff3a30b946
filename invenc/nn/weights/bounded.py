"""Weights whose singular values stay between 1/bound and bound."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from invenc._linalg import wrap_kernel
from invenc._tensors import Shape, TensorLike, as_tensor, widened
from invenc.nn.base import Bounds
from invenc.nn.numerics.caching import compute_once
from invenc.nn.numerics.rotation import Retraction
from invenc.nn.weights.base import Weight
from invenc.nn.weights.initialisation import Init
from invenc.nn.weights.matrix_or_kernel import Action
from invenc.nn.weights.orthogonal import OrthogonalKernel, OrthogonalWeight


class _Factored(Weight):
    """U diag(ς) Vᵀ for rotations U and V. A convolution of one channel needs no rotations."""

    exact = True

    def __init__(self, size: int, kernel_size: int | None, bound: float, turns: Sequence[Weight]) -> None:
        super().__init__(size, size, kernel_size)
        if not 1 <= bound < math.inf:
            raise ValueError(f"bound must be at least 1, not {bound}.")
        self.bound, self.turns = float(bound), nn.ModuleList(turns)

    def _scale(self, x: Tensor, inverse: bool) -> Tensor:
        raise NotImplementedError

    def encode(self, x: Tensor, action: Action) -> Tensor:
        if not self.turns:
            return self._scale(x, False)
        first, second = self.turns
        return second.encode(self._scale(first.encode(x, action), False), action)  # type: ignore[operator]

    def decode(self, y: Tensor, action: Action) -> Tensor:
        if not self.turns:
            return self._scale(y, True)
        first, second = self.turns
        return first.decode(self._scale(second.decode(y, action), True), action)  # type: ignore[operator]

    def bounds(self, action: Action) -> tuple[Bounds, Bounds]:
        return (1 / self.bound, self.bound), (1 / self.bound, self.bound)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, bound={self.bound:.4g}"


class BoundedWeight(_Factored):
    """A square matrix kept as its singular value decomposition, W = U diag(ς) Vᵀ, so that it is easy to invert.

    U and V are `OrthogonalWeight`s. Each singular value is ς = bound^tanh(t) for a free t, and starts at 1.

    Args:
        size: The number of values that go in and come out.
        bound: At least 1. Every singular value stays between 1/bound and bound.
        retraction: The map R from a skew matrix to a rotation: "cayley", (I + A/2)(I − A/2)⁻¹, or "exp", the matrix
            exponential.
        init: How U and V start: "identity", or "orthogonal" for random rotations.
        generator: The source of the random start. By default, torch's global one.

    Attributes:
        levels: The parameter t.
    """

    def __init__(
        self,
        size: int,
        bound: float = 10.0,
        retraction: Retraction = "cayley",
        init: Init = "orthogonal",
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(size, None, bound, [OrthogonalWeight(size, size, retraction, init, generator) for _ in "VU"])
        self.levels = nn.Parameter(torch.zeros(size))

    def _scale(self, x: Tensor, inverse: bool) -> Tensor:
        return x * self.bound ** (self.levels.tanh() * (-1 if inverse else 1))


class BoundedResponse(_Factored):
    """A convolution kept as its frequency response: one complex gain for each channel and frequency.

    It is undone by the reciprocal gains. If there are several channels, an `OrthogonalKernel` on each side mixes them.
    On an image of another size the gains are interpolated, so the bounds and the inverse hold at every size, but the
    fit is closest at `size`.

    Args:
        channels: The number of channels that go in and come out.
        size: The (height, width) of the images whose frequencies have a gain each. All gains start at 1.
        bound: At least 1. Every singular value stays between 1/bound and bound.
        kernel_size: The side of the kernels that mix the channels.
        init: How those kernels start, as in `OrthogonalKernel`.
        generator: The source of the random start. By default, torch's global one.

    Attributes:
        log_gain: The logarithm of the modulus of the decoder's gain, (channels, height, width // 2 + 1).
        phase: The angle of the decoder's gain, of the same shape.
    """

    def __init__(
        self,
        channels: int,
        size: Sequence[int],
        bound: float = 10.0,
        kernel_size: int = 3,
        init: Init = "identity",
        generator: torch.Generator | None = None,
    ) -> None:
        turns = [OrthogonalKernel(channels, kernel_size, "cayley", init, generator) for _ in range(2 * (channels > 1))]
        super().__init__(channels, kernel_size, bound, turns)
        height, width = self.size = tuple(size)
        self.log_gain = nn.Parameter(torch.zeros(channels, height, width // 2 + 1))
        self.phase = nn.Parameter(torch.zeros_like(self.log_gain))

    def _clamp_gain(self, gain: Tensor) -> Tensor:
        """Clamp the modulus of each gain to the bounds, and keep its phase."""
        gain = torch.where(gain.abs() > 1e-9, gain, 1e-9)
        return gain * (gain.abs().clamp(1 / self.bound, self.bound) / gain.abs())

    def _gain(self, size: Shape) -> Tensor:
        """The decoder's gains on an image of `size`."""
        table = torch.complex(self.log_gain.double().clamp(-30, 30), self.phase.double()).exp()
        # Going by way of the kernel gives the table the symmetry of a real filter's.
        gain = self._clamp_gain(torch.fft.rfft2(torch.fft.irfft2(table, self.size)))
        if size == self.size:
            return gain
        # The encoder's kernel is short, and so has the right phase between the table's frequencies. Its modulus
        # there passes through the blur's zeros, where the decoder would amplify noise, so that is interpolated.
        kernel = torch.fft.fftshift(torch.fft.irfft2(1 / gain, self.size), (-2, -1))
        turn = self._clamp_gain(torch.fft.rfft2(wrap_kernel(kernel, size))).sgn()
        moduli = functional.pad(torch.fft.fft2(kernel).abs()[None], (0, 1, 0, 1), "circular")
        moduli = functional.interpolate(moduli, (size[0] + 1, size[1] + 1), mode="bilinear", align_corners=True)
        return 1 / (turn * moduli[0, :, : size[0], : size[1] // 2 + 1])

    def _scale(self, x: Tensor, inverse: bool) -> Tensor:
        gain = compute_once(self, x.shape[-2:], lambda: self._gain(tuple(x.shape[-2:])))
        spectrum = torch.fft.rfft2(widened(x))
        return torch.fft.irfft2(spectrum * (gain if inverse else 1 / gain).to(spectrum), x.shape[-2:]).to(x)

    @torch.no_grad()
    def fit(self, x: TensorLike, y: TensorLike) -> None:
        """Set the gains to those that minimise ‖Wx − y‖² + ‖W⁻¹y − x‖² over example pairs, channel by channel.

        The kernels that mix the channels are not taken into account. If the images have fewer channels than the weight,
        the other channels' gains stay as they are.

        Args:
            x: Images, (N, C, height, width).
            y: Their measurements, of the same shape.

        Raises:
            ValueError: If the shapes differ, or do not suit the weight.
        """
        before, after = (as_tensor(images).to(self.phase.device, torch.float64) for images in (x, y))
        if before.shape != after.shape or before.shape[2:] != self.size or before.shape[1] > self.shape[0]:
            raise ValueError(f"Give pairs of shape (N, {self.shape[0]}, {self.size[0]}, {self.size[1]}).")
        before, after = torch.fft.rfft2(before), torch.fft.rfft2(after)
        x_power, y_power = (part.abs().square().mean(0) for part in (before, after))
        floor = 1e-16 * x_power.mean() + 1e-300  # A frequency that the images lack then keeps a gain of 1.
        x_power, y_power, cross = x_power + floor, y_power + floor, (before * after.conj()).mean(0) + floor
        # The best gain lies between the best for the decoder alone and the best for the encoder alone.
        low, high = (cross.abs() / y_power).log(), (x_power / cross.abs()).log()
        for _ in range(50):
            gain = ((low + high) / 2).exp()
            rising = gain**2 * y_power - x_power / gain**2 > (gain - 1 / gain) * cross.abs()
            low, high = torch.where(rising, low, gain.log()), torch.where(rising, gain.log(), high)
        self.log_gain[: len(low)] = low.clamp(-math.log(self.bound), math.log(self.bound))
        self.phase[: len(low)] = cross.angle()
