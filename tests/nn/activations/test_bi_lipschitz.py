import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from invenc import nn

ACTIVATIONS = {"birelu": nn.BiReLU, "bielu": nn.BiELU, "bicelu": nn.BiCELU}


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


@pytest.mark.parametrize("kind", [nn.BiCELU, nn.BiELU, nn.BiReLU, nn.BiSpline])
def test_an_infinite_input_stays_infinite(kind):
    ends = [-float("inf"), float("inf")]
    assert kind()(ends).tolist() == kind().inverse(ends).tolist() == ends
