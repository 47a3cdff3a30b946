import numpy as np
import pytest
import torch
from scipy.linalg import subspace_angles
from sklearn.decomposition import PCA
from torch.testing import assert_close

from invenc import analysis, data
from invenc.config import ModelConfig
from invenc.models import Encoder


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
