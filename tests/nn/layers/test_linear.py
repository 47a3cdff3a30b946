import numpy as np
import pytest
import torch
from scipy import ndimage
from torch.testing import assert_close

from invenc import nn


@pytest.mark.parametrize(("channels", "kernel"), [(1, 3), (1, 4), (7, 4), (7, 3), (2, 11), (16, 11)])
@pytest.mark.parametrize("stride", [1, 2])
def test_convolution_is_scipys_in_space_and_per_frequency(channels, kernel, stride, generator, randn):
    layer = nn.Conv2d(nn.TiedWeight(channels, channels, kernel, generator=generator), stride).double()
    x, taps = randn(channels, 4, 6), layer.weight.weight.detach().numpy()
    expected = [sum(ndimage.correlate(x[i].numpy(), row[i], mode="wrap") for i in range(channels)) for row in taps]
    y = layer(x)
    assert_close(y, torch.tensor(np.stack(expected))[:, ::stride, ::stride])
    matrix = torch.autograd.functional.jacobian(layer, x, vectorize=True).reshape(y.numel(), -1)
    assert_close(layer.inverse(y).flatten(), matrix.T @ y.flatten())
    assert_close(layer.singular_values(x.shape), torch.linalg.svdvals(matrix))


def test_patches_are_row_major_and_the_layer_is_a_kronecker_product(generator, randn):
    patches = nn.PatchSplit((1, 4, 4), 2)(torch.arange(16.0).view(1, 4, 4))
    assert patches[1].tolist() == [2, 3, 6, 7]
    layer = nn.Patch(nn.TiedWeight(4, 6, generator=generator), nn.TiedWeight(4, 5, generator=generator)).double()
    x = randn(4, 4)
    assert_close(layer(x).flatten(), layer.matrix() @ x.flatten())
    assert_close(layer.singular_values(), torch.linalg.svdvals(layer.matrix()))


def test_an_empty_batch_passes_through_a_convolution():
    layer = nn.Conv2d(nn.TiedWeight(2, 3, 3))
    assert layer.inverse(layer(torch.zeros(0, 2, 4, 4))).shape == (0, 2, 4, 4)
