"""Circular convolutions as one small matrix for each frequency."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from invenc._linalg import wrap_kernel
from invenc._tensors import Constant, Shape, is_remote, widened
from invenc.nn.numerics.caching import compute_once
from invenc.nn.numerics.custom_gradients import FastFunction, in_func_transform

TABLE_ENTRIES = 2**17
AT_ONCE = 2**22
"""Up to so many products, a GPU takes all pairs of channels in one launch."""


@lru_cache(maxsize=32)
def _tap_responses(rows: int, columns: int, height: int, width: int) -> Constant:
    """Each tap's response, as a row of real and imaginary parts."""
    down, across = (
        np.exp(2j * np.pi / side * np.outer(np.arange(taps) - taps // 2, np.arange(count)))
        for taps, side, count in ((rows, height, height), (columns, width, width // 2 + 1))
    )
    return Constant(torch.from_numpy(np.kron(down, across).view(float)))


def symbol(kernel: Tensor, size: Shape) -> Tensor:
    """A cross-correlation's frequency response on an image of `size`: (out, in, H, W // 2 + 1)."""

    def transform() -> Tensor:
        taps = widened(kernel)
        if math.prod(kernel.shape[2:]) * math.prod(size) > TABLE_ENTRIES:
            return torch.fft.rfft2(wrap_kernel(taps, size)).conj()
        table = _tap_responses(*kernel.shape[2:], *size).like(taps)
        return torch.view_as_complex((taps.flatten(2) @ table).view(*kernel.shape[:2], size[0], -1, 2))

    return compute_once(kernel, tuple(size), transform)


def _filter_spectrum(response: Tensor, spectrum: Tensor, size: Shape) -> Tensor:
    if is_remote(spectrum) and len(response[0]) > 1 and spectrum.numel() * len(response) <= AT_ONCE:
        return torch.fft.irfft2((spectrum.unsqueeze(1) * response).sum(2), size)
    # A channel at a time, because the product of all pairs at once would not stay in the processor's cache.
    first, *others = zip(spectrum.unsqueeze(1).unbind(2), response.resolve_conj().unbind(1), strict=True)
    total = torch.mul(*first)
    for pair in others:
        total = torch.addcmul(total, *pair)
    return torch.fft.irfft2(total, size)


def _correlations(first: Tensor, second: Tensor) -> Tensor:
    """Σ first · conj(second) over the batch, for each pair of their channels."""
    if is_remote(first) and first.numel() * second.shape[1] <= AT_ONCE:
        return (first.unsqueeze(2) * second.conj().unsqueeze(1)).sum(0)
    if second.shape[1] > first.shape[1]:
        return _correlations(second, first).conj().transpose(0, 1)
    channels = second.conj().resolve_conj().unsqueeze(1).unbind(2)
    return torch.stack([(first * channel).sum(0) for channel in channels], 1)


@lru_cache(maxsize=16)
def _spectrum_weights(height: int, width: int) -> Constant:
    """The inner columns of a half spectrum stand for their mirror images too."""
    columns = np.arange(width // 2 + 1)
    return Constant(torch.from_numpy(np.where((columns == 0) | (2 * columns == width), 1, 2) / (height * width)))


class _ApplyResponse(FastFunction):
    """The gradient of a convolution is a convolution. Autograd would use complex transforms, twice the size."""

    @staticmethod
    def forward(response: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
        spectrum = torch.fft.rfft2(x)
        return _filter_spectrum(response, spectrum, x.shape[-2:]), spectrum

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, Tensor], output: tuple[Tensor, Tensor]) -> None:
        ctx.mark_non_differentiable(output[1])
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*inputs, output[1])
        ctx.save_for_forward(*inputs, output[1])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor | None, _: None) -> tuple[Tensor | None, Tensor | None]:
        if gradient is None:
            return None, None
        response, x, spectrum = ctx.saved_tensors
        size, pulled, for_response, for_x = x.shape[-2:], torch.fft.rfft2(gradient), None, None
        if ctx.needs_input_grad[0]:
            spectrum = torch.fft.rfft2(x) if torch.is_grad_enabled() else spectrum
            for_response = _correlations(pulled, spectrum) * _spectrum_weights(*size).like(x)
        if ctx.needs_input_grad[1]:
            for_x = _filter_spectrum(response.conj().transpose(0, 1), pulled, size)
        return for_response, for_x

    @staticmethod
    def jvp(ctx: Any, d_response: Tensor | None, d_x: Tensor | None) -> tuple[Tensor, None]:
        response, x, _ = ctx.saved_tensors
        if d_response is None:
            return apply_response(response, torch.zeros_like(x) if d_x is None else d_x), None
        return apply_response(d_response, x) + (0 if d_x is None else apply_response(response, d_x)), None


def apply_response(response: Tensor, x: Tensor) -> Tensor:
    """Apply a response, as `symbol` gives it, to (N, in, H, W)."""
    if x.element_size() < 4:
        return apply_response(response, x.float()).to(x)
    return (_ApplyResponse.forward if in_func_transform() else _ApplyResponse.apply)(response, x)[0]
