import numpy as np
import pytest
import torch
from scipy import stats
from torch.testing import assert_close

from invenc import nn


def test_both_forms_match_the_reference(reference):
    for row in reference["dirichlet_softmax_exact"]:
        layer = nn.DirichletSoftmax(len(row["x"]), row["alpha"], log=True)
        np.testing.assert_allclose(layer(row["x"]), [*row["log_y"], row["s"]], 1e-9, 1e-12)
    for row in reference["dirichlet_softmax_printed"]:
        layer = nn.DirichletSoftmax(len(row["x"]), row["alpha"], "printed")
        x = torch.tensor(row["x"], dtype=torch.float64, requires_grad=True)
        np.testing.assert_allclose(layer(x).detach(), [*row["y"], row["log_S"]], 1e-9, 1e-12)
        assert torch.allclose(layer.inverse(layer(x)), x) == row["invertible"]
        assert torch.autograd.grad(layer(x).square().sum(), x)[0].isfinite().all()


@pytest.mark.parametrize("alpha", [0.5, 1, 1.4, 5, 10])
@pytest.mark.parametrize("classes", [2, 10, 47])
def test_the_exact_form_is_a_bijection_and_about_dirichlet(classes, alpha, randn):
    layer = nn.DirichletSoftmax(classes, alpha, log=True)
    wide = 20 * randn(50, classes).tanh()
    assert_close(layer.inverse(layer(wide)), wide, atol=1e-10, rtol=0)
    shares = layer(randn(8000, classes))[:, :-1].exp()
    assert_close(shares.sum(1), torch.ones(8000).double())
    marginal = stats.beta(alpha, (classes - 1) * alpha)
    for column in (0, -1):
        assert stats.kstest(shares[:, column], marginal.cdf).statistic < (0.02 if alpha == 1 else 0.06)


def test_far_inputs_keep_finite_values_and_gradients():
    x = torch.tensor([[-60.0, 500.0, 0.0], [900.0, -300.0, 1.0]], dtype=torch.float64, requires_grad=True)
    logs = nn.DirichletSoftmax(3, log=True)(x)[:, :3]
    # At alpha = 1 the first stick leaves Φ(−x)^½, of which the second takes 1 − Φ(−x).
    assert logs[0, 0].item() == pytest.approx(stats.norm.logcdf(-60) - np.log(2))
    assert logs[1, 1].item() == pytest.approx(stats.norm.logcdf(-900) / 2 + stats.norm.logcdf(-300))
    assert torch.autograd.grad(logs.sum(), x)[0].isfinite().all()
