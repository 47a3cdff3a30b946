import math

import numpy as np
import pytest
import torch
from scipy.linalg import subspace_angles
from sklearn.decomposition import PCA
from torch.testing import assert_close

from invenc import analysis, data, nn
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


def test_principal_components_are_scikit_learns():
    images = data.digits().train.double()
    ours, theirs = analysis.principal_components(images), PCA(8).fit(images.flatten(1).numpy())
    np.testing.assert_allclose(ours.vectors[:8].flatten(1), theirs.components_, atol=1e-8)
    np.testing.assert_allclose(ours.variances[:8], theirs.explained_variance_, rtol=1e-3)


def test_alignment(randn):
    variances = torch.tensor([9, 5, 4.95, 2, 1, 0.5])
    components = analysis.PrincipalComponents(torch.zeros(6), torch.eye(6), variances)
    mixed = analysis.align(torch.tensor([[-2.0, 0, 0, 0, 0, 0], [0, 0.6, 0.8, 0, 0, 0]]), components)
    assert (mixed.vectors[0, 0], mixed.cosines.tolist()) == (1, pytest.approx([1, 0.6]))
    assert mixed.tied_cosines.tolist() == pytest.approx([1, 1])
    vectors = randn(3, 6)
    expected = np.degrees(subspace_angles(vectors.T.numpy(), np.eye(6)[:, :3]))[::-1]
    np.testing.assert_allclose(analysis.align(vectors, components).angles, expected)


def test_leading_vectors_of_a_linear_encoder(generator):
    config = ModelConfig(layer="dense", depth=1, bottleneck=5, init="uniform")
    model, at = Encoder(config, (1, 4, 4), generator=generator).double(), torch.zeros(1, 4, 4).double()
    weight = model.network[1].matrix().detach()
    assert_close(analysis.code_vectors(model, at, 3).flatten(1), weight[:3])
    overlaps = analysis.jacobian_vectors(model, at, 3).flatten(1) @ torch.linalg.svd(weight).Vh[:3].T
    assert_close(overlaps.abs(), torch.eye(3).double())
