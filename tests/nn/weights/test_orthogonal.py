import math

import pytest
import torch
from scipy import linalg
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from invenc import nn
from tests.nn.fitting import fit


@pytest.mark.parametrize("size", [6, 48, 256])
@pytest.mark.parametrize("scale", [0.0, 0.01, 0.1, 2.0])
@pytest.mark.parametrize("retraction", ["cayley", "exp"])
@pytest.mark.parametrize("columns", [None, 1, 5, "half"])
def test_orthogonal_weight_is_its_formula(size, scale, retraction, columns, generator, randn):
    columns = size // 2 if columns == "half" else columns
    layer = nn.Orthogonal(columns or size, size, retraction, generator=generator).double()
    base, tangent = layer.weight.base, layer.weight.tangent
    tangent.data = scale * randn(*tangent.shape)
    half = tangent @ base.T if columns else tangent.tril(-1)
    skew, identity = half - half.T, torch.eye(size).double()
    if retraction == "exp":  # matrix_exp is good to only 1e-10 at small norms, so it is given a larger one.
        rotation = (skew + 2 * identity).matrix_exp() / math.exp(2)
    else:
        rotation = (identity + skew / 2) @ (identity - skew / 2).inverse()
    expected = rotation @ base if columns else base @ rotation
    for count in (1, size + 1):  # Applied to the batch, and formed.
        x, y = randn(count, columns or size), randn(count, size)
        ours, plain = (layer(x), layer.inverse(y)), (x @ expected.T, y @ expected)
        assert_close(ours, plain, atol=1e-11, rtol=0)
        gradients = [
            torch.autograd.grad((there * y).sum() + back.sin().sum(), tangent, retain_graph=True)
            for there, back in (ours, plain)
        ]
        assert_close(*gradients, atol=1e-9, rtol=0)
    nn.rebase(layer)
    assert not tangent.any()
    assert_close(layer.matrix(), expected)


def test_exponential_is_scipys(generator, randn):
    layer = nn.Orthogonal(40, 40, "exp", "identity").double()
    layer.weight.tangent.data = lower = 0.05 * randn(40, 40).tril(-1)
    x = randn(40)
    assert_close(layer(x), torch.tensor(linalg.expm((lower - lower.T).numpy())) @ x)


@pytest.mark.parametrize("retraction", ["cayley", "exp"])
@pytest.mark.parametrize("sizes", [(16, 4), (10, 2), (40, 40)])
def test_weight_decay_and_a_high_rate_cannot_break_orthogonality(sizes, retraction, generator):
    layer = nn.Orthogonal(*sizes, retraction, generator=generator)
    x, z = (torch.randn(8, size, generator=generator) for size in sizes)
    fit(layer, lambda: (layer(x) - 5 * z).square().mean(), 500, 0.5, weight_decay=0.1)
    assert_close(layer.singular_values(), torch.ones(sizes[1]), atol=5e-5, rtol=0)
    assert_close(layer(layer.inverse(z)), z, atol=2e-4, rtol=0)


def test_rebasing_fits_a_rotation(generator):
    target = nn.Orthogonal(16, 16, generator=generator).matrix().detach()
    layer = nn.Orthogonal(16, 16, generator=generator)

    def loss():
        nn.rebase(layer, threshold=0.5)
        return (layer.matrix() - target).square().mean()

    fit(layer, loss, 600, 0.02, weight_decay=0)
    assert loss() < 1e-9
    assert_close(layer.singular_values(), torch.ones(16))


@pytest.mark.parametrize("retraction", ["cayley", "exp"])
def test_a_tall_layer_trains_without_a_square_matrix(retraction, generator):
    class Largest(TorchDispatchMode):
        size = 0

        def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
            result = function(*arguments, **(keywords or {}))
            self.size = max(self.size, result.numel() if isinstance(result, torch.Tensor) else 0)
            return result

    x = torch.randn(4, 16384, generator=generator)
    with Largest() as largest:
        layer = nn.Orthogonal(16384, 32, retraction, generator=generator)
        before = layer(x).norm()
        fit(layer, lambda: -layer(x).square().sum(), 3, 1e-3)
        nn.rebase(layer)
        assert_close(layer.singular_values(), torch.ones(32))
    assert layer(x).norm() > 2 * before
    assert 16384 * 32 <= largest.size <= 16384 * 64
