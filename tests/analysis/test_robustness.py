import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from torch.autograd.functional import jacobian
from torch.testing import assert_close

from invenc import analysis, data, nn, operators, solvers
from invenc.config import ModelConfig
from invenc.config.parts.families import FAMILIES
from invenc.models import Encoder

BLUR = operators.Blur(operators.kernels.gaussian(0.8), (8, 8))


def test_the_identity_scores_one(randn):
    x = randn(4, 1, 5, 5)
    for condition in (analysis.cnj(torch.clone, x), *(analysis.cna(torch.clone, x, shared=s) for s in (True, False))):
        assert condition.interval() == pytest.approx((1, 1, 1))


@pytest.mark.parametrize("family", FAMILIES)
def test_cnj_and_the_spectrum_are_those_of_the_dense_jacobian(family, generator, randn):
    config = ModelConfig(family=family, kernel_size=3, init="uniform")
    function, x = Encoder(config, (1, 4, 4), (1, 4, 4), generator).double().inverse, randn(3, 1, 4, 4)
    values = torch.stack([torch.linalg.svdvals(jacobian(function, each).view(16, 16)) for each in x])
    expected = values[:, 0] * x.flatten(1).norm(dim=1) / function(x).flatten(1).norm(dim=1)
    assert_close(analysis.cnj(function, x).values, expected, rtol=2e-3, atol=0)
    assert_close(analysis.jacobian_spectrum(function, x[0]).values, values[0])
    assert_close(analysis.jacobian_spectrum(function, x[0], count=3).values, values[0, :3], rtol=2e-3, atol=0)


@pytest.mark.parametrize("shared", [True, False])
def test_an_attack_on_tikhonov_finds_its_closed_form_gain(shared, randn):
    values = torch.linalg.svdvals(BLUR.matrix().double())
    found = analysis.cna(lambda y: solvers.tikhonov(BLUR, y, 0.01).x, randn(3, 1, 8, 8), 0.5, shared)
    assert_close(found.gains, (values / (values**2 + 0.01)).max().expand(3), rtol=1e-3, atol=0)
    assert_close(found.perturbation.flatten(1).norm(dim=1), torch.full((1 if shared else 3,), 0.5).double())


def test_a_perturbation_for_each_image_does_more_harm_than_one_for_all(randn):
    x = randn(8, 12)
    each, one = (analysis.cna(lambda v: v**3, x, 0.1, shared).gains for shared in (False, True))
    peak = x.abs().amax(1)
    assert_close(each, ((peak + 0.1) ** 3 - peak**3) / 0.1, rtol=0.02, atol=0)
    assert one.mean() < 0.7 * each.mean()


def test_total_variation_is_scored_too():
    y = BLUR(data.photograph("camera")[None, :, 100:108, 200:208].double())

    def solve(measured):
        return solvers.total_variation(BLUR, measured, 0.002, steps=20, tolerance=0, contrast=0.1).x

    found = analysis.cnj(solve, y)
    assert float((solve(y + 1e-7 * found.perturbation) - solve(y)).norm() / 1e-7) == pytest.approx(
        found.gains.item(), 0.02
    )


def test_the_bootstrap_agrees_with_scipys():
    values = np.random.default_rng(0).lognormal(size=60)
    expected = stats.bootstrap([values], np.mean, method="percentile", random_state=0).confidence_interval
    assert analysis.bootstrap(values)[1:] == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize(("name", "penalty"), [("Tikhonov", "identity"), ("Tikhonov, gradient", "gradient")])
def test_the_learned_filter_of_tikhonov_is_tikhonovs(name, penalty, randn):
    learned = analysis.learned_filter(lambda y: solvers.tikhonov(BLUR, y, 0.01, penalty).x, BLUR, randn(2, 1, 8, 8))
    nearest = analysis.nearest_filters(learned, BLUR)
    assert min(nearest, key=lambda key: nearest[key].distance) == name
    assert nearest[name].parameter == pytest.approx(0.01, rel=0.07)
    if penalty == "identity":
        squares = torch.linalg.svdvals(BLUR.matrix().double()) ** 2
        assert_close(learned.factors, squares / (squares + 0.01))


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
