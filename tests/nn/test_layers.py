import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, ndimage
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from invenc import nn
from invenc.nn.weights.matrix_or_kernel import MatrixAction

ACTIVATIONS = {"birelu": nn.BiReLU, "bielu": nn.BiELU, "bicelu": nn.BiCELU}


def fit(layer, loss, steps, rate, **options):
    optimiser = torch.optim.AdamW(layer.parameters(), rate, **options)
    for _ in range(steps):
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()


def test_activations_match_the_reference(reference):
    for row in reference["activations"]:
        constants = {name: row[name] for name in ("k", "beta") if name in row}
        fixed, learned = (ACTIVATIONS[row["name"]](**constants, learnable=flag) for flag in (False, True))
        for layer, tolerance in ((fixed, 1e-9), (learned, 1e-5)):  # A learned k is stored in float32.
            np.testing.assert_allclose(layer(row["input"]).detach(), row["forward"], tolerance, 1e-12)
            np.testing.assert_allclose(layer.inverse(row["input"]).detach(), row["inverse"], tolerance, 1e-12)


@given(st.sampled_from(list(ACTIVATIONS)), st.floats(1, 50), st.floats(0.01, 10))
def test_activations_are_bijections_with_bounded_slope(name, k, beta):
    layer = nn.BiCELU(k, beta) if name == "bicelu" else ACTIVATIONS[name](k)
    x = torch.linspace(-60, 60, 2001, dtype=torch.float64)
    slopes = layer(x).diff() / x.diff()
    assert (slopes.min(), slopes.max()) == pytest.approx((1 / k, k))
    assert_close(layer.inverse(layer(x)), x, atol=1e-10, rtol=0)


@pytest.mark.parametrize("size", [6, 48, 256])
@pytest.mark.parametrize("scale", [0.0, 0.01, 0.1, 2.0])
@pytest.mark.parametrize("retraction", ["cayley", "exp"])
@pytest.mark.parametrize("columns", [None, 1, 5, "half"])
def test_orthogonal_weight_is_its_formula(size, scale, retraction, columns, generator, randn):
    columns = size // 2 if columns == "half" else columns
    layer = nn.Orthogonal(columns or size, size, retraction, generator=generator).double()
    base, tangent = layer.weight.base, layer.weight.tangent
    tangent.data = scale * randn(*tangent.shape)
    half = tangent @ base.T if columns else tangent.tril(-1)
    skew, identity = half - half.T, torch.eye(size).double()
    if retraction == "exp":  # matrix_exp is good to only 1e-10 at small norms, so it is given a larger one.
        rotation = (skew + 2 * identity).matrix_exp() / math.exp(2)
    else:
        rotation = (identity + skew / 2) @ (identity - skew / 2).inverse()
    expected = rotation @ base if columns else base @ rotation
    for count in (1, size + 1):  # Applied to the batch, and formed.
        x, y = randn(count, columns or size), randn(count, size)
        ours, plain = (layer(x), layer.inverse(y)), (x @ expected.T, y @ expected)
        assert_close(ours, plain, atol=1e-11, rtol=0)
        gradients = [
            torch.autograd.grad((there * y).sum() + back.sin().sum(), tangent, retain_graph=True)
            for there, back in (ours, plain)
        ]
        assert_close(*gradients, atol=1e-9, rtol=0)
    nn.rebase(layer)
    assert not tangent.any()
    assert_close(layer.matrix(), expected)


def test_exponential_is_scipys(generator, randn):
    layer = nn.Orthogonal(40, 40, "exp", "identity").double()
    layer.weight.tangent.data = lower = 0.05 * randn(40, 40).tril(-1)
    x = randn(40)
    assert_close(layer(x), torch.tensor(linalg.expm((lower - lower.T).numpy())) @ x)


@pytest.mark.parametrize("retraction", ["cayley", "exp"])
@pytest.mark.parametrize("sizes", [(16, 4), (10, 2), (40, 40)])
def test_weight_decay_and_a_high_rate_cannot_break_orthogonality(sizes, retraction, generator):
    layer = nn.Orthogonal(*sizes, retraction, generator=generator)
    x, z = (torch.randn(8, size, generator=generator) for size in sizes)
    fit(layer, lambda: (layer(x) - 5 * z).square().mean(), 500, 0.5, weight_decay=0.1)
    assert_close(layer.singular_values(), torch.ones(sizes[1]), atol=5e-5, rtol=0)
    assert_close(layer(layer.inverse(z)), z, atol=2e-4, rtol=0)


def test_rebasing_fits_a_rotation(generator):
    target = nn.Orthogonal(16, 16, generator=generator).matrix().detach()
    layer = nn.Orthogonal(16, 16, generator=generator)

    def loss():
        nn.rebase(layer, threshold=0.5)
        return (layer.matrix() - target).square().mean()

    fit(layer, loss, 600, 0.02, weight_decay=0)
    assert loss() < 1e-9
    assert_close(layer.singular_values(), torch.ones(16))


@pytest.mark.parametrize("retraction", ["cayley", "exp"])
def test_a_tall_layer_trains_without_a_square_matrix(retraction, generator):
    class Largest(TorchDispatchMode):
        size = 0

        def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
            result = function(*arguments, **(keywords or {}))
            self.size = max(self.size, result.numel() if isinstance(result, torch.Tensor) else 0)
            return result

    x = torch.randn(4, 16384, generator=generator)
    with Largest() as largest:
        layer = nn.Orthogonal(16384, 32, retraction, generator=generator)
        before = layer(x).norm()
        fit(layer, lambda: -layer(x).square().sum(), 3, 1e-3)
        nn.rebase(layer)
        assert_close(layer.singular_values(), torch.ones(32))
    assert layer(x).norm() > 2 * before
    assert 16384 * 32 <= largest.size <= 16384 * 64


@pytest.mark.parametrize("size", [20, 200])
@pytest.mark.parametrize("kind", ["gaussian", "flat", "zero", "hidden-from-lanczos"])
def test_norm_bound_is_close_and_never_low(size, kind, randn):
    weight = {"gaussian": randn(size, size), "flat": torch.eye(size).double()}.get(
        kind, torch.zeros(size, size).double()
    )
    if kind == "hidden-from-lanczos":
        start = torch.randn(size, generator=torch.Generator().manual_seed(0)).double()
        hidden = torch.linalg.qr(torch.stack([start, randn(size)], 1)).Q[:, 1]
        weight = torch.eye(size) + torch.outer(hidden, hidden)
    bound, exact = (MatrixAction().norm_direction(weight) * weight).sum(), torch.linalg.matrix_norm(weight, 2)
    assert exact * (1 - 1e-12) <= bound <= 1.003 * exact


@pytest.mark.parametrize(
    ("build", "shape"),
    [
        (lambda g: nn.Resolvent(12, 1.01, generator=g), (12,)),
        (lambda g: nn.ResolventConv2d(2, 3, 1.01, generator=g), (2, 5, 7)),
    ],
)
def test_a_resolvent_pushed_towards_singular_stays_invertible(build, shape, generator):
    layer = nn.Sequential(build(generator), nn.BiCELU(k=8.0))
    x = torch.randn(1, *shape, generator=generator)
    fit(layer, lambda: layer(x).square().mean(), 500, 0.3)
    for size in [shape] if len(shape) == 1 else [shape, (2, 17, 19), (2, 45, 45)]:
        lower, upper = layer[0].lipschitz_bounds(size)
        assert 1 - 1 / 1.01 - 1e-6 <= lower < 0.2 < upper <= 1 + 1 / 1.01 + 1e-6
        probe = torch.randn(3, *size, generator=generator)
        condition = layer.lipschitz_bounds(size)[1] * layer.inverse_lipschitz_bounds(size)[1]
        assert (layer.inverse(layer(probe)) - probe).norm() < 2e-7 * condition * probe.norm()


@pytest.mark.parametrize("terms", [1, 4, 16])
def test_the_series_error_bound_is_met_by_an_orthogonal_u(terms, generator, randn):
    layer = nn.Resolvent(30, 4 / 3, terms, "orthogonal", generator).double()
    x = randn(30)
    assert layer.error_bound == pytest.approx(0.75**terms)
    assert ((layer.inverse(layer(x)) - x).norm() / x.norm()).item() == pytest.approx(layer.error_bound, rel=1e-4)


@pytest.mark.parametrize(("channels", "kernel"), [(1, 3), (1, 4), (7, 4), (7, 3), (2, 11), (16, 11)])
@pytest.mark.parametrize("stride", [1, 2])
def test_convolution_is_scipys_in_space_and_per_frequency(channels, kernel, stride, generator, randn):
    layer = nn.Conv2d(nn.TiedWeight(channels, channels, kernel, generator=generator), stride).double()
    x, taps = randn(channels, 4, 6), layer.weight.weight.detach().numpy()
    expected = [sum(ndimage.correlate(x[i].numpy(), row[i], mode="wrap") for i in range(channels)) for row in taps]
    y = layer(x)
    assert_close(y, torch.tensor(np.stack(expected))[:, ::stride, ::stride])
    matrix = torch.autograd.functional.jacobian(layer, x, vectorize=True).reshape(y.numel(), -1)
    assert_close(layer.inverse(y).flatten(), matrix.T @ y.flatten())
    assert_close(layer.singular_values(x.shape), torch.linalg.svdvals(matrix))


def test_patches_are_row_major_and_the_layer_is_a_kronecker_product(generator, randn):
    patches = nn.PatchSplit((1, 4, 4), 2)(torch.arange(16.0).view(1, 4, 4))
    assert patches[1].tolist() == [2, 3, 6, 7]
    layer = nn.Patch(nn.TiedWeight(4, 6, generator=generator), nn.TiedWeight(4, 5, generator=generator)).double()
    x = randn(4, 4)
    assert_close(layer(x).flatten(), layer.matrix() @ x.flatten())
    assert_close(layer.singular_values(), torch.linalg.svdvals(layer.matrix()))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: nn.BiReLU(0.5), "at least 1"),
        (lambda: nn.BiCELU(2, 0), "positive"),
        (lambda: nn.Resolvent(4, lam=1), "above 1"),
        (lambda: nn.Resolvent(4, terms=0), "at least 1"),
        (lambda: nn.Orthogonal(4, 4, "qr"), "retraction"),
        (lambda: nn.Orthogonal(4, 4)(torch.zeros(5)), "must end in"),
        (lambda: nn.Conv2d(nn.OrthogonalWeight(2, 2)), "kernel_size"),
        (lambda: nn.Conv2d(nn.ResolventWeight(2, 3), stride=2), "square"),
        (lambda: nn.Conv2d(nn.TiedWeight(1, 1, 3), 2)(torch.zeros(1, 5, 4)), "does not divide"),
        (lambda: nn.PatchSplit((1, 7, 8), 4), "do not tile"),
    ],
)
def test_bad_input_names_the_cause(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_a_spline_activation_is_its_broken_line_and_prunes_to_fewer_knots(randn):
    layer, x = nn.BiSpline(3.0, knots=5).double(), 2 * randn(200)
    with torch.no_grad():
        layer.changes.copy_(torch.tensor([8, -0.0002, 0.8, 0, 9]))
    slopes, knots = layer.slopes.detach(), torch.linspace(-1, 1, 5).double()
    hinges = (x[:, None] - knots).relu() - (-knots).relu()
    assert_close(layer(x), slopes[0] * x + hinges @ slopes.diff())
    before = layer(x)
    assert layer.prune(0.01) == 3
    assert_close(layer(x), before, atol=1e-3, rtol=0)
