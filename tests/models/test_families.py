"""Each trait of each registered family, against what its models do."""

import math
from dataclasses import replace

import pytest
import torch
from torch.autograd.functional import jacobian
from torch.testing import assert_close

from invenc import nn
from invenc.config import ModelConfig, RunConfig
from invenc.config.parts.families import FAMILIES, LAYER_TYPES
from invenc.config.presets import starting_point
from invenc.models import Classifier, Encoder
from invenc.models.plan import suggested_width
from invenc.models.planning import make_plan
from tests.models.conftest import SHAPE, behaviour, built, effective, is_affine, seeded, shaken, small

CHANGES = {
    "width": 20,
    "kernel_size": 1,
    "patch_size": 4,
    "init": "uniform",
    "lam": 3,
    "terms": 2,
    "retraction": "exp",
    "bound": 1.5,
    "inner_depth": 3,
    "activation": "birelu",
    "k": 1.5,
    "beta": 1,
    "learnable": True,
    "bias": False,
}
each_layer_type = pytest.mark.parametrize("layer", LAYER_TYPES)


@pytest.fixture(params=list(FAMILIES))
def family(request):
    return FAMILIES[request.param]


def refusal(changes):
    try:
        RunConfig().with_values(changes)
    except ValueError as error:
        return str(error)
    return ""


def test_its_help_is_one_sentence_that_explains_the_labels_abbreviations(family):
    assert family.about.endswith(".")
    assert ". " not in family.about
    short = family.label.partition(":")[0].split("-") if ":" in family.label else []
    assert all(f"({word})" in family.about for word in short)


@each_layer_type
def test_the_settings_that_it_uses_change_the_model_and_no_others_do(family, layer):
    assert set(family.uses) <= CHANGES.keys(), "Give the new setting a value in CHANGES."
    config = small(family=family.name, layer=layer, width=2)  # A bounded kernel only mixes channels.
    assert effective(config, CHANGES) == CHANGES.keys() - config.unused().keys()


@each_layer_type
def test_exact_means_that_any_weights_are_undone(family, layer, randn):
    model, x = built(small(family=family.name, layer=layer, width=1 if layer == "conv" else None)), randn(3, *SHAPE)
    assert ((model.inverse(model(x)) - x).abs().max() < 1e-9) == family.exact == model.exact


@each_layer_type
def test_square_means_that_a_layer_cannot_widen(family, layer, randn):
    plan = make_plan(small(family=family.name, layer=layer), SHAPE, SHAPE)
    first = plan.layers[0]
    wider = replace(first, after=(7, *first.before[1:]) if layer == "conv" else (*first.before[:-1], 7))
    output = first.family.build(plan, wider, seeded(), None).double()(randn(2, *first.before))
    assert output.shape[1:] == (first.before if layer in family.square else wider.after)


@each_layer_type
def test_blocks_are_nonlinear_by_themselves(family, layer, randn):
    model = built(small(family=family.name, layer=layer, activation="identity"))
    assert is_affine(model, *3 * randn(2, *SHAPE)) != family.blocks


def test_free_weights_are_the_parameters_themselves(family):
    model = built(small(family=family.name, layer="dense"))
    parameters = [each for each in model.parameters() if each.ndim == 2]
    matrices = [each.matrix() for each in model.modules() if isinstance(each, nn.Dense)]
    free = [any(torch.equal(matrix, parameter) for parameter in parameters) for matrix in matrices]
    assert (bool(free) and all(free)) == family.free


def test_only_a_decoder_of_its_own_has_parameters_that_encoding_does_not_reach(family, randn):
    model = built(small(family=family.name, layer="dense", learnable=True)).requires_grad_()
    model(randn(2, *SHAPE)).sum().backward()
    idle = sum(each.numel() for each in model.parameters() if each.grad is None)
    assert idle == (model.parameter_count // 2 if family.own_decoder else 0)


@each_layer_type
def test_the_slope_stays_within_the_bounds_or_has_no_limit(family, layer, randn):
    model, x = built(small(family=family.name, layer=layer, depth=1)), randn(*SHAPE)
    far = torch.where(model(x) == x, x, 1e6 * x)  # What a coupling passes on stays small, or it would saturate.
    for function, bounds in ((model, model.lipschitz_bounds), (model.inverse, model.inverse_lipschitz_bounds)):
        slopes = torch.linalg.svdvals(jacobian(function, far).view(16, 16))
        lower, upper = bounds(SHAPE)
        assert (slopes[0] > 1000) == family.unbounded == math.isinf(upper)
        assert lower - 1e-6 <= slopes[-1] <= slopes[0] <= upper + 1e-6


def test_a_series_converges_and_a_linear_one_keeps_its_error_bound(family, randn):
    model, x, errors = built(small(family=family.name, layer="dense", activation="identity")), randn(*SHAPE), []
    exact = model.inverse(x)
    for terms in (2, 8):
        model.set_terms(terms)
        errors.append((model.inverse(x) - exact).norm())
    assert (errors[1] < errors[0] / 10) == family.has_series
    if family.has_error_bound:
        for layer in (each for each in model.modules() if isinstance(each, nn.Linear)):
            assert 0 < (layer.inverse(layer(x.flatten())) - x.flatten()).norm() <= layer.error_bound * x.norm()


def test_a_gain_for_each_frequency_starts_from_least_squares(family, randn):
    assert bool(refusal({"model.family": family.name, "model.init": "fitted"})) != family.by_frequency
    if family.by_frequency:
        model, x = Encoder(small(family=family.name, depth=1), SHAPE, SHAPE).double(), randn(16, *SHAPE)
        model.fit_start(x, y := 0.7 * x + 0.3 * x.roll(1, -1))
        assert_close(model(x), y, atol=1e-3, rtol=0)


def test_a_width_is_the_hidden_size_in_interchangeable_families_and_a_fixed_size_refuses_one(family):
    assert bool(refusal({"model.family": family.name, "model.width": 5})) == family.fixed_size
    if family.interchangeable:
        model = built(small(family=family.name, layer="dense", width=5))
        assert [shape for layer, shape in model.stages() if isinstance(layer, nn.Dense)] == [(16,), (5,), (5,)]


@each_layer_type
def test_a_layout_is_the_same_network_as_its_depth_and_width(family, layer):
    size = {"conv": 1, "patch": 4, "dense": 16}[layer]
    layout = {"sizes": [size] * 3, "kernels": [3] * 3, "patches": [4] * 3, "patch_size": 2}
    assert bool(refusal({"model.family": family.name, "model.layout": layout})) != family.in_layouts
    if family.in_layouts:
        config = small(family=family.name, layer=layer, bias=False, width=size)
        assert behaviour(config.replace(layout=layout)) == behaviour(config)


@pytest.mark.parametrize("family", [name for name, each in FAMILIES.items() if each.ends or each.middle], indirect=True)
def test_a_mixture_has_the_weights_of_its_ends_and_its_middle(family):
    def kinds(name):
        return [type(each) for each in built(small(family=name, depth=4)).modules() if isinstance(each, nn.Weight)]

    ends, middle = kinds(family.ends)[0], kinds(family.middle)[0]
    assert kinds(family.name) == [ends, middle, middle, ends]


@each_layer_type
def test_its_label_layer_narrows_to_the_classes(family, layer, randn):
    model = shaken(Classifier(small(family=family.name, layer=layer, bottleneck=2), SHAPE, "abc", seeded()), seeded())
    x = randn(4, *SHAPE)
    assert model(x).shape == (4, 5)
    assert_close(model.classify(x).sum(1), torch.ones(4).double())
    if model.config.square and family.label_layer == "orthogonal":
        rows = [each for each in model.network if isinstance(each, nn.Dense)][-1].matrix()
        assert_close(rows @ rows.T, torch.eye(5).double(), atol=1e-5, rtol=0)


@each_layer_type
def test_its_starting_point_and_its_suggested_width_are_possible(family, layer):
    start = starting_point(family.name, layer)
    config = RunConfig().with_values(start | {"model.family": family.name, "model.layer": layer}).model
    assert start.items() >= family.starts.get(layer, {}).items()
    assert start.keys() == starting_point("tied", "conv").keys(), "The dashboard swaps one start for another by key."
    assert behaviour(config.replace(width=suggested_width(config, SHAPE))) == behaviour(config)


@each_layer_type
@pytest.mark.parametrize("channels", [1, 3])
def test_its_weights_are_counted_before_they_exist(family, layer, channels):
    model = built(small(family=family.name, layer=layer, kernel_size=5, inner_depth=3), (channels, 8, 8))
    weights = [each.numel() for name, each in model.named_parameters() if "bias" not in name]
    assert model.plan.weight_count == sum(weights)


def test_a_batch_that_is_too_large_inside_the_layers_is_refused(family):
    def plan(width):
        return make_plan(ModelConfig(family=family.name, width=width), (1, 64, 64), (1, 64, 64))

    plan(1).require_within(batch=8, values=10**6)
    if "width" in family.uses:
        with pytest.raises(ValueError, match="A batch through this model"):
            plan(64).require_within(batch=8, values=10**6)


def test_an_inverse_hardly_looks_past_its_reach(family, randn):
    model, y = built(small(family=family.name), (1, 8, 8)), randn(1, 64, 64)
    rim, moved = 3 * family.reach(model.config, 3, 8), y.clone()
    moved[0, 32, 32] += 1
    change = (model.inverse(moved) - model.inverse(y)).abs()[0]
    largest = change.max()
    change[32 - rim : 33 + rim, 32 - rim : 33 + rim] = 0
    assert rim < 31
    assert change.max() < 0.01 * largest
