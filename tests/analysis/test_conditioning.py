import pytest
import torch
from torch.autograd.functional import jacobian
from torch.testing import assert_close

from invenc import analysis, data, operators, solvers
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
