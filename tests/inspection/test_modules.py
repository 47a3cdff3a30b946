"""What is measured of a module's weights, and that the module is left alone."""

import copy
import warnings

import geotorch
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn.utils import parametrizations, prune

import invenc
from invenc.inspection import matrices


def values(report, name="weight"):
    return report[name].matrix.own.values


def svd(weight):
    return torch.linalg.svdvals(weight.detach().double().flatten(1))


@given(
    rows=st.integers(1, 20),
    columns=st.integers(1, 20),
    scale=st.sampled_from([1e-25, 1, 1e25]),
    seed=st.integers(0, 99),
)
def test_the_table_agrees_with_numpy(rows, columns, scale, seed):
    matrix = (np.random.default_rng(seed).normal(size=(rows, columns)) * scale).astype("float32")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matrices, "STRIP", 6)
        patch.setattr(matrices, "CHUNK", 48)  # So that every loop over pieces takes several.
        report = invenc.inspect({"w": matrix})
    row, matrix = report.table.loc["w"], matrix.astype(float)
    _, singular, right = np.linalg.svd(matrix)
    expected = singular[0], singular[-1], np.linalg.cond(matrix), (singular**2).sum() / singular[0] ** 2
    assert row[["largest", "smallest", "condition", "stable_rank"]].tolist() == pytest.approx(expected, rel=1e-6, abs=0)
    assert row["reid"] == pytest.approx(invenc.analysis.reid(matrix / scale, remove_scale=True), abs=1e-9)
    units = matrix / np.linalg.norm(matrix, axis=1, keepdims=True)
    cosines = np.sort(abs(units @ units.T)[np.triu_indices(rows, 1)])[::-1]
    if columns > 1:
        assert [abs(pair.cosine) for pair in report["w"].pairs] == pytest.approx(cosines[:5], abs=1e-5)
    if columns != 16:  # Sixteen are drawn as a square.
        first = report["w"].patterns.values[0].numpy()
        assert abs(first @ right[0]) / np.linalg.norm(first) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("shape", [(64, 64), (40, 300), (300, 40), (24, 12, 3, 3)])
def test_random_weights_score_as_their_baseline(shape, randn):
    table = invenc.inspect({f"{draw}.weight": 3 * randn(*shape) for draw in range(21)}, (4, 4)).table
    for column in ("largest", "stable_rank", "reid", "cosine", *["operator_reid"] * (len(shape) > 2)):
        assert table[column].median() == pytest.approx(table[f"{column}_random"].median(), rel=0.06)


def test_twins_and_dead_units_are_found(randn):
    weight = randn(12, 30)
    weight[9], weight[4], weight[5] = -5 * weight[2], 0, 1e-5 * weight[3]
    found = invenc.inspect(weight)["weight"]
    assert (found.pairs[0], found.dead) == ((2, 9, pytest.approx(-1)), (4, 5))
    assert abs(found.pairs[1].cosine) < 0.7
    zero = invenc.inspect(0 * weight).table.loc["weight"]
    assert zero[["largest", "condition", "stable_rank", "dead"]].tolist() == [0, np.inf, 0, 12]


def test_an_embedding_takes_its_smaller_gramian():
    torch.manual_seed(0)
    report = invenc.inspect(layer := nn.Embedding(50_000, 8))
    torch.testing.assert_close(values(report), svd(layer.weight))
    cosines = nn.functional.cosine_similarity(layer.weight.T[:, None], layer.weight.T, dim=2).triu(1)
    assert report.table["cosine"].item() == pytest.approx(cosines.abs().max().item(), abs=1e-6)
    assert (report["weight"].matrix.gramian.shape, "among its columns" in report.notes[0]) == ((8, 8), True)


def old_weight_norm(layer):
    with warnings.catch_warnings(action="ignore"):
        nn.utils.weight_norm(layer)


PARAMETRISATIONS = {
    "orthogonal": parametrizations.orthogonal,
    "spectral norm": parametrizations.spectral_norm,
    "weight norm": parametrizations.weight_norm,
    "old spectral norm": nn.utils.spectral_norm,
    "old weight norm": old_weight_norm,
    "pruning": lambda layer: prune.l1_unstructured(layer, "weight", 0.5),
    "geotorch orthogonal": geotorch.orthogonal,
    "geotorch low rank": lambda layer: geotorch.low_rank(layer, "weight", 2),
    "geotorch positive": geotorch.positive_definite,
}


@pytest.mark.parametrize("name", PARAMETRISATIONS)
def test_a_parametrised_weight_is_seen_as_the_layer_uses_it(name):
    torch.manual_seed(0)
    PARAMETRISATIONS[name](layer := nn.Linear(5, 5, bias=False))
    layer(torch.randn(3, 5)).sum().backward()
    torch.optim.SGD(layer.parameters(), 0.1).step()
    before, random = copy.deepcopy(layer.state_dict()), torch.get_rng_state()
    report = invenc.inspect(layer)
    torch.testing.assert_close(layer.state_dict(), before, rtol=0, atol=0)
    assert (layer.training, list(report.weights), torch.equal(random, torch.get_rng_state())) == (
        True,
        ["weight"],
        True,
    )
    torch.testing.assert_close(values(report), svd(layer.eval()(torch.eye(5))), rtol=1e-5, atol=1e-6)
    assert not (bare := invenc.inspect(layer.state_dict())).weights
    assert any("Inspect the module" in reason for reason in bare.skipped.values())


def test_finding_the_sizes_leaves_no_trace():
    network = nn.Sequential(
        nn.utils.spectral_norm(nn.Conv2d(1, 2, 3)), nn.BatchNorm2d(2), nn.Dropout(), nn.LazyLinear(3)
    )
    calls, random = [], torch.get_rng_state()
    network[0].register_forward_hook(lambda *_: calls.append(1))
    before = copy.deepcopy(network[:3].state_dict())
    report = invenc.inspect(network, (1, 8, 8))
    torch.testing.assert_close(network[:3].state_dict(), before, rtol=0, atol=0)
    assert (calls, len(network[0]._forward_hooks), torch.equal(random, torch.get_rng_state())) == ([], 1, True)
    assert "lazy" in report.skipped["3.weight"]
    assert network(torch.ones(2, 1, 8, 8)).shape == (2, 2, 6, 3)


def test_invencs_layers_are_understood_inside_any_module():
    network = nn.Sequential(
        invenc.nn.OrthogonalConv2d(2, bias=True), nn.Flatten(), invenc.nn.Orthogonal(50, 4, bias=True)
    )
    report = invenc.inspect(network, (2, 5, 5))
    assert (list(report.weights), list(report.skipped)) == (["0.weight", "2.weight"], ["0.bias", "2.bias"])
    assert [each.reading(True).own.raw_reid for each in report.weights.values()] == pytest.approx([0, 0], abs=1e-5)


def test_every_tensor_is_measured_or_skipped_with_its_reason():
    network = nn.ModuleDict(
        {"words": nn.Embedding(9, 4), "out": nn.Linear(4, 9), "memory": nn.LSTM(4, 3), "norm": nn.BatchNorm1d(4)}
        | {"plane": nn.LayerNorm((4, 4)), "later": nn.Linear(2, 2, device="meta"), "broken": nn.Linear(2, 2)}
    )
    network.out.weight = network.words.weight
    network.places, network.token = nn.Parameter(torch.randn(1, 70, 80)), nn.Parameter(torch.randn(1, 1, 80))
    network.broken.weight.data[0, 0] = torch.nan
    with pytest.warns(UserWarning, match=r"broken\.weight holds NaN"):
        report = invenc.inspect(network)
    assert sorted([*report.weights, *report.skipped]) == sorted(network.state_dict())
    assert list(report.weights) == ["places", "words.weight", "memory.weight_ih_l0", "memory.weight_hh_l0"]
    assert "same tensor as words.weight" in report.skipped["out.weight"]
    assert "meta device" in report.skipped["later.weight"]


def test_heads_are_the_rows_that_attention_uses():
    torch.manual_seed(0)
    layer, x = nn.MultiheadAttention(12, 3, bias=False), torch.randn(5, 12)
    report = invenc.inspect(layer, heads=3)
    query, key = (report[f"in_proj_weight[{part}2]"].picture.values for part in "qk")
    attention = layer(x, x, x, average_attn_weights=False)[1][2]
    torch.testing.assert_close((x @ query.T @ key @ x.T / 2).softmax(1), attention)
    assert report.table["kind"].tolist() == ["matrix", *["head"] * 9, "matrix"]
    with pytest.raises(ValueError, match="No attention weight can be split among 5"):
        invenc.inspect(layer, heads=5)


def test_heads_of_other_layouts(randn):
    state = {"a.c_attn.weight": randn(8, 24), "a.c_attn.bias": randn(24), "b.query_key_value.weight": randn(24, 8)}
    state |= {"c.q_proj.weight": randn(16, 8), "c.k_proj.weight": randn(8, 8), "c.o_proj.weight": randn(8, 16)}
    report = invenc.inspect(state, heads=2)
    torch.testing.assert_close(values(report, "a.c_attn.weight[k1]"), svd(state["a.c_attn.weight"][:, 12:16]))
    torch.testing.assert_close(
        values(report, "b.query_key_value.weight[k1]"), svd(state["b.query_key_value.weight"][16:20])
    )
    shared = [name for name in report.weights if name.startswith("c.") and "[" in name]
    assert shared == ["c.q_proj.weight[q0]", "c.q_proj.weight[q1]", "c.k_proj.weight[k0]"]


@pytest.mark.parametrize("weight", [torch.eye(300), torch.zeros(300, 300), torch.ones(300, 400)], ids=["eye", "0", "1"])
def test_a_large_weight_whose_singular_values_tie(weight):
    found = invenc.inspect(weight)["weight"]
    torch.testing.assert_close(found.matrix.own.values, svd(weight))
    assert not found.patterns.values.isinf().any()


def test_layers_that_hide_or_turn_their_weights():
    torch.manual_seed(0)
    layer, turned = nn.Linear(3, 4), nn.ConvTranspose2d(6, 4, 3, groups=2)
    turned.weight.data[3:, 0] = 0
    with warnings.catch_warnings(action="ignore"):
        scripted = torch.jit.script(nn.Sequential(layer))
    torch.testing.assert_close(values(invenc.inspect(scripted), "0.weight"), svd(layer.weight))
    assert invenc.inspect(turned)["weight"].dead == (2,)
    for constrained in (invenc.nn.OrthogonalConv2d(2), invenc.nn.SVD(3), invenc.nn.FrequencyConv2d(2, (4, 4))):
        assert not invenc.inspect(constrained.state_dict()).weights
    assert list(invenc.inspect(nn.Bilinear(3, 4, 5)).skipped) == ["weight", "bias"]
