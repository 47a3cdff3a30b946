"""Orthogonal layers in place of torch's own: with a bias, from a given matrix, and in half precision."""

import copy

import numpy as np
import pytest
import torch
from scipy import linalg, stats

from invenc import nn

LAYERS = {
    "square": (lambda: nn.Orthogonal(8, 8, bias=True), (8,)),
    "large": (lambda: nn.Orthogonal(160, 160, bias=True), (160,)),
    "exp": (lambda: nn.Orthogonal(160, 160, "exp"), (160,)),
    "thin": (lambda: nn.Orthogonal(4, 160, bias=True), (4,)),
    "narrowing": (lambda: nn.Orthogonal(12, 5, "exp", bias=True), (12,)),
    "convolution": (lambda: nn.OrthogonalConv2d(3, bias=True), (3, 6, 6)),
    "svd": (lambda: nn.SVD(8), (8,)),
    "resolvent": (lambda: nn.Resolvent(8), (8,)),
    "resolvent convolution": (lambda: nn.ResolventConv2d(2), (2, 6, 6)),
    "frequency": (lambda: nn.FrequencyConv2d(2, (6, 6)), (2, 6, 6)),
    "tied convolution": (lambda: nn.Conv2d(nn.TiedWeight(2, 2, 3)), (2, 6, 6)),
}


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("name", LAYERS)
def test_half_precision_agrees_with_single_to_its_rounding(name, dtype, generator):
    torch.manual_seed(0)
    single, x = LAYERS[name][0](), torch.randn(3, *LAYERS[name][1], generator=generator)
    with torch.no_grad():
        for parameter in single.parameters():
            parameter.add_(0.05 * torch.randn(parameter.shape, generator=generator))
    half, outcomes = copy.deepcopy(single).to(dtype), []
    for layer, given in ((single, x), (half, x.to(dtype))):
        y = layer(given)
        y.float().sin().sum().backward()
        gradient = torch.cat([parameter.grad.flatten() for parameter in layer.parameters()])
        assert y.dtype == gradient.dtype == given.dtype
        outcomes.append([y, layer.inverse(y), gradient, layer.singular_values(x.shape[1:])])
    for exact, rounded in zip(*outcomes, strict=True):
        assert (rounded.float() - exact).norm() < 4 * torch.finfo(dtype).eps * exact.norm()


def test_training_in_bfloat16_leaves_the_weight_orthogonal(generator):
    layer, x = nn.Orthogonal(6, 6, generator=generator, bias=True).bfloat16(), torch.randn(64, 6, generator=generator)
    optimiser, losses = torch.optim.Adam(layer.parameters(), 0.05), []
    for _ in range(150):
        optimiser.zero_grad()
        losses.append(loss := (layer(x.bfloat16()) - x - 1).square().mean())
        loss.backward()
        optimiser.step()
        nn.rebase(layer, 1.0)
    assert losses[-1] < 0.01 * losses[0]
    torch.testing.assert_close(layer.float().singular_values(), torch.ones(6))


def test_a_layer_can_be_made_while_bfloat16_is_the_default():
    torch.set_default_dtype(torch.bfloat16)
    try:
        layer = nn.Orthogonal(5, 5, bias=True)
    finally:
        torch.set_default_dtype(torch.float32)
    assert layer.bias.dtype == torch.bfloat16
    torch.testing.assert_close(layer.float().singular_values(), torch.ones(5))


@pytest.mark.parametrize("shape", [(5, 5), (7, 3), (3, 7)])
def test_it_takes_the_place_of_a_linear_layer(shape, generator):
    linear, x = torch.nn.Linear(*shape), torch.randn(4, shape[0], generator=generator)
    torch.nn.init.orthogonal_(linear.weight, generator=generator)
    layer = nn.Orthogonal(*shape, init=linear.weight, bias=linear.bias)
    torch.testing.assert_close(layer(x), y := linear(x))
    torch.testing.assert_close(layer.matrix(), linear.weight)
    torch.testing.assert_close(layer.inverse(y), (y - linear.bias) @ linear.weight)
    assert layer.bias.data_ptr() != linear.bias.data_ptr()
    assert list(nn.Orthogonal(*shape).state_dict()) == ["weight.tangent", "weight.base"]


def test_any_other_start_gives_its_polar_factor_and_a_warning():
    matrix = np.random.default_rng(0).normal(size=(3, 5))
    with pytest.warns(UserWarning, match="nearest orthogonal"):
        layer = nn.Orthogonal(5, 3, init=matrix)
    np.testing.assert_allclose(layer.matrix().detach(), linalg.polar(matrix)[0], atol=1e-12)
    with pytest.raises(ValueError, match=r"\(outputs, inputs\) is \(5, 3\)"):
        nn.Orthogonal(3, 5, init=matrix)
    with pytest.raises(ValueError, match="starting bias"):
        nn.Orthogonal(3, 5, bias=[1.0, 2.0])


@pytest.mark.parametrize("retraction", ["cayley", "exp"])
def test_a_convolution_starts_from_a_rotation_of_its_channels(retraction, randn):
    turn, bias, x = torch.tensor(stats.special_ortho_group.rvs(3, random_state=0)), randn(3), randn(2, 3, 5, 4)
    layer = nn.OrthogonalConv2d(3, retraction=retraction, init=turn, bias=bias)
    torch.testing.assert_close(layer(x), torch.nn.functional.conv2d(x, turn[..., None, None], bias))
    torch.testing.assert_close(layer.inverse(layer(x)), x)
    assert layer.lipschitz_bounds((3, 5, 4)) == pytest.approx((1, 1))
    with pytest.raises(ValueError, match="reflection"):
        nn.OrthogonalConv2d(3, init=-turn)
