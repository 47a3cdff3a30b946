"""The denoisers, against formulas written out in NumPy."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal
from torch.testing import assert_close

from invenc import nn


def disturbed(layer, seed=0, size=0.5):
    """Away from its start, and in double precision."""
    generator = torch.Generator().manual_seed(seed)
    for parameter in layer.double().requires_grad_(False).parameters():
        parameter += size * parameter.abs().max().clamp(min=0.1) * torch.randn(parameter.shape, generator=generator)
    return layer


def ridge(seed=0, **options):
    return disturbed(nn.Ridge(**{"count": 5, "kernel_size": 3} | options, generator=torch.Generator()), seed)


def unet():
    return disturbed(nn.UNet(3, generator=torch.Generator()), size=0.2)


def regulariser(layer, x, sigma):
    """R(x) and its gradient, with each spline interpolated between its corners and integrated by trapezoids."""
    total, slope, corners = 0.0, np.zeros_like(x), np.append(layer.knots.numpy(), 1e4)
    for kernel, scale, slopes in zip(
        layer.filters[:, 0].numpy(), layer.scales(sigma).numpy(), layer.slopes, strict=True
    ):
        heights = np.append(0, np.cumsum(slopes.numpy() * np.diff(corners)))
        areas = np.append(0, np.cumsum(np.diff(corners) * (heights[1:] + heights[:-1]) / 2))
        t = signal.correlate2d(x, kernel, "valid") / scale
        bent, piece = np.interp(abs(t), corners, heights), np.searchsorted(corners, abs(t), "right") - 1
        total += scale**2 * (areas[piece] + (abs(t) - corners[piece]) * (heights[piece] + bent) / 2).sum()
        slope += signal.convolve2d(scale * np.sign(t) * bent, kernel)
    return total, slope


@pytest.mark.parametrize("sigma", [0.05, 0.5])
def test_a_ridge_is_its_formula(sigma, randn):
    layer, x = ridge(), randn(9, 12)
    energy, slope = regulariser(layer, x.numpy(), sigma)
    assert float(layer.energy(x, sigma)) == pytest.approx(energy, rel=1e-9)
    assert_close(layer.gradient(x, sigma).numpy(), slope)
    assert_close(torch.func.grad(layer.energy)(x, sigma), layer.gradient(x, sigma))
    mirrored = regulariser(layer, np.pad(x.numpy(), 2, "reflect"), sigma)[1][2:-2, 2:-2]
    assert_close(layer.denoise(x, sigma).numpy(), x.numpy() - mirrored)


@given(seed=st.integers(0, 99), k=st.floats(0.1, 4), convex=st.booleans())
def test_the_slopes_and_the_norm_keep_their_limits(seed, k, convex):
    layer = disturbed(nn.Ridge(4, 3, k, convex, generator=torch.Generator()), seed, size=3)
    measured = layer.spline(torch.linspace(-12, 12, 241, dtype=torch.float64)[:, None].expand(-1, 4)).diff(dim=0) / 0.1
    assert (0 if convex else -k) - 1e-9 <= measured.min() <= measured.max() <= k + 1e-9
    gains = np.abs(np.fft.fft2(layer.filters[:, 0].numpy(), (256, 256))) ** 2
    assert gains.sum(0).max() == pytest.approx(1, abs=0.01)
    assert gains[:, 0, 0].max() < 1e-20


def test_the_cosine_start_is_a_tight_frame_of_all_but_the_flat_patch():
    rows = nn.Ridge().filters.detach().flatten(1)
    assert_close(25 * rows.T @ rows, torch.eye(25) - 1 / 25, atol=0.01, rtol=0)


@pytest.mark.parametrize("make", [ridge, unet])
class TestDenoiser:
    def test_follows_the_scale_and_the_level_of_light(self, make, randn):
        layer, y = make(), randn(2, 3, 11, 18)
        assert_close(layer.denoise(300 * y - 7, 300 * 0.2), 300 * layer.denoise(y, 0.2) - 7)
        assert_close(layer.denoise(y, 0.2)[1, 2], layer.denoise(y[1, 2].numpy(), 0.2))
        assert (layer.denoise(y, 0.2) - y).std() > 1e-3

    def test_pieces_give_what_the_whole_gives(self, make, randn):
        layer, y = make(), randn(301, 270)
        whole, layer._piece = layer.denoise(y, 0.3), 64
        assert_close(layer.denoise(y, 0.3), whole, atol=1e-10, rtol=0)

    @pytest.mark.parametrize("shape", [(1, 1), (1, 9), (3, 2)])
    def test_takes_the_smallest_images(self, make, shape, randn):
        assert make().denoise(randn(*shape), 0.1).isfinite().all()

    def test_refuses_a_signal_and_a_level_of_zero(self, make):
        with pytest.raises(ValueError, match="takes images"):
            make().denoise(torch.ones(9), 0.1)
        with pytest.raises(ValueError, match="positive"):
            make().denoise(torch.ones(9, 9), 0)
