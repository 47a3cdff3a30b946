import torch
from torch.testing import assert_close

from invenc import nn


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
