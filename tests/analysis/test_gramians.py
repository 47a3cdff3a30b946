import math

import pytest
import torch
from torch.testing import assert_close

from invenc import analysis, nn
from invenc.config import ModelConfig
from invenc.models import Encoder
from invenc.training import parseval_penalty


def dense_matrix(view):
    x = torch.zeros(view.shape if isinstance(view.layer, nn.Conv2d) else view.layer.in_features).double()
    y = view.layer(x)
    if view.decoder:
        return torch.autograd.functional.jacobian(view.layer.inverse, y).view(x.numel(), -1).T
    return torch.autograd.functional.jacobian(view.layer, x).view(-1, x.numel())


@pytest.mark.parametrize(
    ("settings", "y_side"),
    [
        ({"family": "untied", "kernel_size": 3, "width": 2}, 8),
        ({"family": "untied", "kernel_size": 3, "width": 2}, 4),
        ({"family": "hybrid", "kernel_size": 3, "width": 2}, 8),
        ({"family": "untied", "layer": "dense", "width": 20}, 8),
        ({"family": "tied", "layer": "patch"}, 4),
    ],
)
def test_views_describe_the_true_operator(settings, y_side, generator):
    model = Encoder(ModelConfig(init="uniform", **settings), (1, 8, 8), (1, y_side, y_side), generator).double()
    penalty = 0
    for view in analysis.weight_views(model):
        matrix = dense_matrix(view)
        values = torch.linalg.svdvals(matrix)
        assert_close(view.singular_values, values)
        assert view.reid() == pytest.approx(float((values**2 - 1).square().mean().sqrt()))
        assert view.reid(True) == pytest.approx(float((values**2 / (values**2).mean() - 1).square().mean().sqrt()))
        penalty += view.reid() ** 2 * bool(view.layer.weight.free_arrays())
        if isinstance(view.layer, nn.Conv2d) and view.layer.stride == 1:
            for kernel, expected in ((view.weight, matrix), (view.gramian, analysis.gramian(matrix))):
                redone = nn.Conv2d(nn.TiedWeight(kernel.shape[1], len(kernel), kernel.shape[2], init=kernel))
                assert_close(dense_matrix(analysis.WeightView("", redone, (kernel.shape[1], 8, 8))), expected)
    assert parseval_penalty(model).item() == pytest.approx(penalty)


def test_random_start_baseline_is_the_closed_form():
    assert analysis.random_start_reid((784, 784)) == pytest.approx((math.sqrt(5 / 9), 1), abs=2e-3)


def test_a_kernel_is_scored_as_a_bank_of_filters_and_other_networks_are_sent_to_inspect():
    assert analysis.reid(torch.nn.init.dirac_(torch.empty(8, 8, 3, 3))) == 0
    with pytest.raises(ValueError, match=r"use invenc\.inspect"):
        analysis.weight_views(torch.nn.Linear(2, 2))
