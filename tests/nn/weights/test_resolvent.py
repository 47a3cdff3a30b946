import pytest
import torch

from invenc import nn
from tests.nn.fitting import fit


@pytest.mark.parametrize(
    ("build", "shape"),
    [
        (lambda g: nn.Resolvent(12, 1.01, generator=g), (12,)),
        (lambda g: nn.ResolventConv2d(2, 3, 1.01, generator=g), (2, 5, 7)),
    ],
)
def test_a_resolvent_pushed_towards_singular_stays_invertible(build, shape, generator):
    layer = nn.Sequential(build(generator), nn.BiCELU(k=8.0))
    x = torch.randn(1, *shape, generator=generator)
    fit(layer, lambda: layer(x).square().mean(), 500, 0.3)
    for size in [shape] if len(shape) == 1 else [shape, (2, 17, 19), (2, 45, 45)]:
        lower, upper = layer[0].lipschitz_bounds(size)
        assert 1 - 1 / 1.01 - 1e-6 <= lower < 0.2 < upper <= 1 + 1 / 1.01 + 1e-6
        probe = torch.randn(3, *size, generator=generator)
        condition = layer.lipschitz_bounds(size)[1] * layer.inverse_lipschitz_bounds(size)[1]
        assert (layer.inverse(layer(probe)) - probe).norm() < 2e-7 * condition * probe.norm()


@pytest.mark.parametrize("terms", [1, 4, 16])
def test_the_series_error_bound_is_met_by_an_orthogonal_u(terms, generator, randn):
    layer = nn.Resolvent(30, 4 / 3, terms, "orthogonal", generator).double()
    x = randn(30)
    assert layer.error_bound == pytest.approx(0.75**terms)
    assert ((layer.inverse(layer(x)) - x).norm() / x.norm()).item() == pytest.approx(layer.error_bound, rel=1e-4)
