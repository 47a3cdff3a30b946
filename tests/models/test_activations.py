"""Each trait of each registered activation, against what it does."""

import pytest
import torch
from torch.testing import assert_close

from invenc.config import ModelConfig
from invenc.config.parts.activations import ACTIVATIONS
from invenc.nn.layers.non_invertible import Rectifier
from tests.models.conftest import SHAPE, built, effective, is_affine, seeded, shaken, small

CHANGES = {"k": 1.5, "beta": 1, "learnable": True}


@pytest.fixture(params=list(ACTIVATIONS))
def activation(request):
    return ACTIVATIONS[request.param]


def test_its_help_is_one_sentence_that_spells_out_its_label(activation):
    assert activation.about.endswith(".")
    assert ". " not in activation.about
    assert "LU" not in activation.label or "linear unit" in activation.about


def test_the_settings_that_it_uses_change_the_model_and_no_others_do(activation):
    assert set(activation.uses) <= CHANGES.keys(), "Give the new setting a value in CHANGES."
    config = small(activation=activation.name)
    assert effective(config, CHANGES) == set(activation.uses) == CHANGES.keys() - config.unused().keys()
    assert effective(single := config.replace(depth=1), CHANGES) == set() == CHANGES.keys() - single.unused().keys()


def test_it_is_undone_exactly_and_its_slope_stays_within_k(activation):
    layer = shaken(activation.build(ModelConfig(k=3), None), seeded(), 5)
    y = layer(x := torch.linspace(-6, 6, 601, dtype=torch.float64))
    assert_close(layer.inverse(y), x)
    slopes = y.diff() / x.diff()
    assert 1 / 3 - 1e-6 <= slopes.min() <= slopes.max() <= 3 + 1e-6


def test_linear_means_that_the_model_is_affine(activation, randn):
    assert is_affine(built(small(activation=activation.name)), *3 * randn(2, *SHAPE)) == activation.linear


def test_knots_have_a_penalty_that_is_the_sum_of_the_changes_of_slope(activation):
    layer = shaken(activation.build(ModelConfig(), None), seeded(), 1)
    assert hasattr(layer, "tv2") == activation.has_knots
    if activation.has_knots:
        x = torch.linspace(-20, 20, 40_001, dtype=torch.float64)
        assert_close(layer.tv2(), (layer(x).diff() / x.diff()).diff().abs().sum())


def test_with_a_large_k_it_has_the_shape_of_its_rectifier_and_of_no_other(activation):
    layer, x = activation.build(config := ModelConfig(k=8), None), torch.linspace(-1, 0, 50)
    scaled = layer(x) * 1e-3 / layer(torch.tensor(1e-3))
    alike = [n for n in ("ReLU", "ELU", "CELU") if (scaled - Rectifier(n.lower(), config.beta)(x)).abs().max() < 0.02]
    assert alike == ([activation.rectifier] if activation.rectifier else [])
