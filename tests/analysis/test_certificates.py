import math
from itertools import pairwise
from pathlib import Path

import cvxpy
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.autograd.functional import jacobian

import invenc
from invenc import analysis, nn
from invenc.config import ModelConfig
from invenc.config.parts.families import FAMILIES
from invenc.models import Encoder
from invenc.problems import Problem


@given(
    family=st.sampled_from(list(FAMILIES)),
    layer=st.sampled_from(["conv", "patch", "dense"]),
    activation=st.sampled_from(["bicelu", "bielu", "birelu", "spline", "identity"]),
    task=st.sampled_from(["same", "smaller", "latent", "code"]),
    terms=st.sampled_from([0, 2]),
    seed=st.integers(0, 999),
)
def test_no_search_breaks_a_certificate(family, layer, activation, task, terms, seed):
    generator = torch.Generator().manual_seed(seed)
    fixed = {"kernel_size": 3, "patch_size": 2, "k": 1.5, "latent": task == "latent", "terms": terms}
    config = ModelConfig(family=family, layer=layer, activation=activation, **fixed)
    model = Encoder(config, (1, 4, 4), {"same": (1, 4, 4), "code": None}.get(task, (1, 2, 2)), generator)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(0.2 * torch.randn(parameter.shape, generator=generator))
    certified, x = analysis.certificate(model), torch.randn(4, 1, 4, 4, generator=generator).double()
    model.double().requires_grad_(False)
    maps = (model, x), (model.inverse, model(x)), (lambda v: model.inverse(model(v)), x)
    for (lower, upper), (function, inputs) in zip(certified, maps, strict=True):
        slopes = jacobian(function, inputs[0]).view(-1, inputs[0].numel())
        extremes = torch.linalg.eigvalsh(slopes.T @ slopes).clamp(min=0).sqrt()
        gains = torch.cat([extremes, analysis.cna(function, inputs, 2.0, steps=5).gains])
        assert lower - 1e-7 * gains.max() <= gains.min() <= gains.max() <= upper


def test_a_linear_layers_certificate_is_tight(generator):
    layer = nn.Resolvent(6, 1.2, generator=generator)
    values = torch.linalg.svdvals(layer.matrix()).tolist()
    assert analysis.certificate(layer, (6,)).inverse == pytest.approx((1 / values[0], 1 / values[-1]), rel=1e-4)


def dense(matrix):
    return nn.Dense(nn.TiedWeight(matrix.shape[1], len(matrix), init=matrix))


def chain(layers, activation):
    return nn.Sequential(*[part for layer in layers for part in (layer, activation)][:-1])


def lipsdp(matrices, low, high):
    """The program as Fazlyab et al. state it, with a multiplier for each unit, solved by CVXPY."""
    ends = np.cumsum([0, *(matrix.shape[1] for matrix in matrices)])
    picks = [np.eye(ends[-1])[start:end] for start, end in pairwise(ends)]
    square, output = cvxpy.Variable(), matrices[-1] @ picks[-1]
    form = output.T @ output - square * picks[0].T @ picks[0]
    for matrix, (before, after) in zip(matrices, pairwise(picks), strict=False):
        multipliers = cvxpy.diag(cvxpy.Variable(len(after), nonneg=True))
        sector = (after - low * matrix @ before).T @ multipliers @ (high * matrix @ before - after)
        form = form + sector + sector.T
    return cvxpy.Problem(cvxpy.Minimize(square), [form << 0]).solve(solver="CLARABEL") ** 0.5


@settings(max_examples=12)
@given(
    widths=st.lists(st.integers(1, 7), min_size=3, max_size=5), k=st.sampled_from([1.1, 2, 4]), seed=st.integers(0, 99)
)
def test_a_dense_chain_matches_the_semidefinite_program(widths, k, seed):
    draw = np.random.default_rng(seed)
    matrices = [draw.normal(size=(after, before)) / k for before, after in pairwise(widths)]
    certified = analysis.certificate(chain([dense(torch.tensor(each)) for each in matrices], nn.BiReLU(k)))
    assert 1 - 1e-6 <= certified.forward[1] / lipsdp(matrices, 1 / k, k) <= 1.01
    assert 1 - 1e-6 <= certified.inverse[1] / lipsdp([each.T for each in matrices[::-1]], 1 / k, k) <= 1.01


@pytest.mark.parametrize(("stride", "shape"), [(1, (1, 3, 3)), (1, (1, 2, 5)), (2, (1, 4, 4))])
def test_convolutions_match_the_program_of_their_dense_matrices(stride, shape, randn):
    kernels = [(randn(2, 1, 3, 3) / 3, stride), (randn(2, 2, 3, 3) / 3, 1), (randn(1, 2, 3, 3) / 3, 1)]
    layers = [nn.Conv2d(nn.TiedWeight(each.shape[1], len(each), 3, each), step) for each, step in kernels]
    network = chain(layers, nn.BiCELU(2.0))
    sized = list(network.with_shapes(shape))[::2]
    matrices = [jacobian(layer, randn(*size)).view(-1, math.prod(size)).numpy() for layer, size in sized]
    assert 1 - 1e-6 <= analysis.certificate(network, shape).forward[1] / lipsdp(matrices, 0.5, 2) <= 1.01


@given(seed=st.integers(0, 999), k=st.sampled_from([1.0, 1.001, 1.5, 8]), scale=st.sampled_from([1e-12, 1, 1e9]))
def test_no_pattern_of_slopes_exceeds_a_certificate(seed, k, scale):
    """The strongest attack there is: every unit at either of its slopes, whether or not an input puts it there."""
    generator = torch.Generator().manual_seed(seed)
    first, second, third = (torch.randn(size, generator=generator).double() for size in [(4, 3), (4, 4), (2, 4)])
    first[0], second[:, 1], second = 0, 0, second * scale
    network = nn.Sequential(dense(first), nn.BiReLU(k), dense(second), nn.Bias(4, 1.0), nn.BiReLU(k), dense(third))
    slopes = torch.cartesian_prod(*[torch.tensor([1 / k, k], dtype=torch.float64)] * 8)[..., None]
    worst = torch.linalg.matrix_norm(third @ (slopes[:, :4] * (second @ (slopes[:, 4:] * first))), 2).max()
    quick, product = (analysis.certificate(network, effort=effort).forward[1] for effort in (0.05, 0))
    assert worst <= quick <= product


def test_the_default_models_certificate_is_within_four_times_the_gain_found():
    model = invenc.load(Path(invenc.__file__).parent / "app" / "assets" / "starter.safetensors")
    judged = analysis.Assessment(model, Problem(model.run.problem), 16)
    found = float(judged.cna().gains.max())
    assert found <= judged.certificate.inverse[1] <= 4 * found < judged.norm_product.inverse[1] / 3


def test_a_layer_of_unknown_kind_counts_by_its_own_bounds(randn):
    inner = chain([dense(randn(3, 3)) for _ in range(2)], nn.BiReLU(2.0))
    block = nn.Residual(3, 4).double()
    whole = analysis.certificate(nn.Sequential(inner, block, inner), (3,)).forward[1]
    assert whole == pytest.approx(analysis.certificate(inner).forward[1] ** 2 * block.lipschitz_bounds()[1], rel=1e-4)


def test_a_certificate_needs_no_gradients_and_ignores_a_bias(randn):
    layers = dense(randn(3, 2)), nn.Orthogonal(3, 3, bias=1e6 * randn(3)).double(), dense(randn(2, 3))
    with torch.inference_mode():
        biased = analysis.certificate(chain(layers, nn.BiReLU(2.0)))
    plain = chain([dense(layer.matrix().detach()) for layer in layers], nn.BiReLU(2.0))
    assert biased.forward[1] == pytest.approx(analysis.certificate(plain).forward[1], rel=1e-3)


def test_a_subclass_that_does_something_else_counts_by_its_own_bounds():
    class Larger(nn.Orthogonal):
        def forward(self, x):
            return 5 * super().forward(x)

    class Folded(nn.Orthogonal):
        def forward(self, x):
            return 5 * super().forward(x).abs()

        def lipschitz_bounds(self, shape=None):
            return 0.0, 5.0

    for first in (Larger(4, 4), Folded(4, 4, bias=True)):
        network = chain([first, nn.Orthogonal(4, 4)], nn.BiReLU(2.0))
        assert analysis.certificate(network).forward[1] == pytest.approx(10, rel=1e-4)


@pytest.mark.parametrize("padding", [{"padding": 1, "padding_mode": "circular"}, {"padding": 2, "stride": 2}, {}])
def test_torchs_own_layers_match_the_program(padding):
    torch.manual_seed(0)
    first, second = torch.nn.Conv2d(2, 2, 3, groups=2, **padding), torch.nn.Conv2d(2, 1, 1, padding_mode="circular")
    network, x = torch.nn.Sequential(first, torch.nn.LeakyReLU(0.2), torch.nn.Dropout(), second), torch.zeros(2, 3, 4)
    matrices = [
        jacobian(layer, at).view(-1, at.numel()).double().numpy() for layer, at in ((first, x), (second, first(x)))
    ]
    certified = analysis.certificate(network, x.shape)
    assert 1 - 1e-6 <= certified.forward[1] / lipsdp(matrices, 0.2, 1) <= 1.01
    assert (certified.inverse, network.training) == ((0, math.inf), True)
    assert analysis.certificate(network).forward[1] >= certified.forward[1]


def test_a_torch_perceptron_is_certified_and_other_layers_are_refused():
    torch.manual_seed(0)
    layers = torch.nn.utils.parametrizations.spectral_norm(torch.nn.Linear(6, 5)).eval(), torch.nn.Linear(5, 2)
    network = torch.nn.Sequential(torch.nn.Flatten(), layers[0], torch.nn.Sigmoid(), layers[1])
    expected = lipsdp([layer.weight.detach().double().numpy() for layer in layers], 0, 0.25)
    assert analysis.certificate(network, (2, 3)).forward[1] == pytest.approx(expected, rel=0.01)
    for layer in (
        torch.nn.GELU(),
        torch.nn.LeakyReLU(-1),
        torch.nn.Conv2d(1, 1, 3, padding=2, padding_mode="circular"),
    ):
        with pytest.raises(ValueError, match=f"cannot bound this {type(layer).__name__}"):
            analysis.certificate(nn.Sequential(nn.BiReLU(), layer))
