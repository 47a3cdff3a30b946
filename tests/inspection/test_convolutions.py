"""Convolutions as operators, against the dense matrix of torch's own convolution."""

import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

import invenc
from invenc.analysis import weight_views
from invenc.config import ModelConfig
from invenc.config.parts.families import FAMILIES
from invenc.models import Encoder


def dense(layer, size):
    """Each signal is continued periodically, as far as the last output's window reaches."""
    count = layer.in_channels * math.prod(size)
    x = torch.eye(count, dtype=torch.float64).view(count, -1, *size)
    for axis, (side, taps, step, gap) in enumerate(
        zip(size, layer.kernel_size, layer.stride, layer.dilation, strict=True)
    ):
        x = x.index_select(2 + axis, torch.arange(side - step + (taps - 1) * gap + 1) % side)
    convolve = getattr(functional, f"conv{len(size)}d")
    return convolve(x, layer.weight.detach().double(), None, layer.stride, 0, layer.dilation, layer.groups).flatten(1).T


AXIS = st.tuples(st.integers(1, 4), st.integers(1, 3), st.integers(1, 3), st.integers(1, 4))


@settings(max_examples=150)
@given(
    axes=st.lists(AXIS, min_size=1, max_size=3).filter(lambda axes: math.prod(s * n for _, s, _, n in axes) <= 64),
    channels=st.tuples(st.integers(1, 3), st.integers(1, 3), st.integers(1, 3)),
    seed=st.integers(0, 999),
)
def test_singular_values_are_those_of_the_dense_matrix(axes, channels, seed):
    torch.manual_seed(seed)
    (taps, stride, dilation, outputs), (inputs, units, groups) = zip(*axes, strict=True), channels
    size = tuple(step * count for step, count in zip(stride, outputs, strict=True))
    padding = tuple(side * gap for side, gap in zip(taps, dilation, strict=True))
    layer = getattr(nn, f"Conv{len(axes)}d")(inputs * groups, units * groups, taps, stride, padding, dilation, groups)
    found, matrix = invenc.inspect(layer, (inputs * groups, *size))["weight"], dense(layer, size)
    expected = torch.linalg.svdvals(matrix)
    torch.testing.assert_close(found.operator.own.values, expected, rtol=0, atol=1e-6 * float(expected[0]))
    assert found.operator.own.reid == pytest.approx(invenc.analysis.reid(matrix, remove_scale=True), abs=1e-9)
    bank = torch.block_diag(*layer.weight.detach().double().flatten(1).chunk(groups))
    torch.testing.assert_close(found.matrix.own.values, torch.linalg.svdvals(bank))


def test_a_transposed_convolution_has_the_values_of_its_own_matrix():
    torch.manual_seed(0)
    layer = nn.ConvTranspose2d(4, 6, 2, stride=2, groups=2, bias=False).double()
    matrix = layer(torch.eye(36, dtype=torch.float64).view(36, 4, 3, 3)).flatten(1).detach()
    torch.testing.assert_close(
        invenc.inspect(layer, (4, 3, 3))["weight"].operator.own.values, torch.linalg.svdvals(matrix)
    )


def test_orthogonal_filters_need_not_make_an_orthogonal_operator():
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(8, 8, 3), nn.Conv2d(8, 8, 3))
    nn.init.dirac_(network[0].weight), nn.init.orthogonal_(network[1].weight)
    table = invenc.inspect(network).table
    assert table["reid"].tolist() == pytest.approx([0, 0], abs=1e-6)
    assert table["operator_reid"].tolist() == pytest.approx([0, 1], abs=0.15)


def test_each_layer_is_taken_at_the_size_that_it_meets_and_assumptions_are_stated():
    network = nn.Sequential(nn.Conv2d(3, 4, 3, 2, 1), nn.Conv2d(4, 4, 3, 2, 1), nn.MaxPool2d(2), nn.Conv2d(4, 4, 1))
    for shape in ((3, 14, 20), (5, 3, 14, 20)):
        report = invenc.inspect(network, shape)
        assert report.table["input_size"].tolist() == [(14, 20), (8, 10), (2, 2)]
    assert ["circular" in note for note in report.notes] == [True]
    assert "stride 1" in (bare := invenc.inspect(network.state_dict())).notes[0]
    assert bare.table["stride"].tolist() == [(1, 1)] * 3
    assert invenc.inspect(network, operators=False).table["operator_reid"].isna().all()
    with pytest.raises(ValueError, match=r"cannot run on real zeros of shape \(5, 8, 8\)"):
        invenc.inspect(network, (5, 8, 8))


def test_a_huge_input_gives_way_to_a_smaller_one():
    report = invenc.inspect({"w": torch.randn(4, 4, 3, 3)}, (10**5, 10**5))
    assert report.table["input_size"].tolist() == [(32, 32)]
    assert any("smaller one stands in" in note for note in report.notes)


@pytest.mark.parametrize("layer", ["conv", "patch", "dense"])
@pytest.mark.parametrize("family", FAMILIES)
def test_invencs_own_models_agree_with_their_views(family, layer, generator):
    config = ModelConfig(family=family, layer=layer, diagonal="full", kernel_size=3, patch_size=2, k=1.2)
    model = Encoder(config, (1, 6, 8), (1, 3, 4) if family in ("tied", "untied") else (1, 6, 8), generator)
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn(parameter.shape, generator=generator)
    report, views = invenc.inspect(model), weight_views(model)
    assert list(report.weights) == [view.name for view in views]
    for view in views:
        reading = report[view.name].reading(operator=True)
        torch.testing.assert_close(reading.own.values.float(), view.singular_values, rtol=1e-4, atol=1e-5)
        assert reading.own.raw_reid == pytest.approx(view.reid(), rel=1e-4, abs=1e-5)
        if family == "tied" and view.gramian.shape == reading.gramian.values.shape:
            torch.testing.assert_close(reading.gramian.values, view.gramian, equal_nan=True)
