"""Residual blocks and couplings, against the plain way to compute them."""

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from invenc import nn
from invenc.nn.layers.coupling import Perceptron


@pytest.mark.parametrize(("kernel", "shape"), [(None, (2, 3)), (3, (1, 3, 3, 4))])
def test_a_residual_inverse_has_the_derivatives_of_finite_differences_in_training(kernel, shape, generator, randn):
    block, y = nn.Residual(3, 5, kernel, lam=1.5, generator=generator).double(), randn(*shape).requires_grad_()
    inverse = nn.cached()(block.inverse)
    assert torch.autograd.gradcheck(inverse, y, fast_mode=True)
    assert torch.autograd.gradgradcheck(inverse, y, fast_mode=True)
    assert_close(
        *(torch.autograd.grad(way(y).sin().sum(), list(block.parameters())) for way in (inverse, block.inverse))
    )


@pytest.mark.parametrize(("kernel", "side"), [(5, 20), (5, 6), (3, 12), (4, 20), (1, 3)])
def test_a_couplings_network_wraps_at_every_layer(kernel, side, generator, randn):
    network, x = Perceptron([2, 4, 4, 3], kernel, "circular", generator).double(), randn(2, 2, side, side + 1)
    expected = x
    for index, (weight, bias) in enumerate(zip(network.weights, network.biases, strict=True)):
        taps, bent = weight.shape[-1], functional.leaky_relu(expected, 0.1) if index else expected
        expected = functional.conv2d(functional.pad(bent, 2 * (taps // 2, (taps - 1) // 2), "circular"), weight, bias)
    assert_close(network(x), expected)
