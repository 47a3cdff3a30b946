import math

import pytest
import torch
from scipy.optimize import minimize_scalar
from skimage import data
from torch.testing import assert_close

from invenc import metrics, solvers
from invenc import operators as ops

RULES = ["gcv", "lcurve", "discrepancy"]


@pytest.fixture
def phillips():
    op, x, y = ops.phillips(96)
    return op, x, ops.gaussian_noise(y, 0.05, 1)


def test_gcv_minimises_the_dense_formula(phillips):
    op, _, y = phillips
    a, identity = op.matrix(), torch.eye(96).double()

    def score(exponent):
        rest = identity - a @ torch.linalg.solve(a.T @ a + 10**exponent * identity, a.T)
        return float((rest @ y).square().sum() / rest.trace() ** 2)

    expected = 10 ** minimize_scalar(score, bounds=(-6, 1)).x
    assert solvers.tikhonov(op, y, "gcv").parameter == pytest.approx(expected, rel=0.02)


def test_discrepancy_matches_the_noise(phillips):
    op, _, y = phillips
    target = 0.06 * math.sqrt(96)
    assert solvers.tikhonov(op, y, "discrepancy", noise=0.06).residual_norm == pytest.approx(target, rel=0.01)
    for solve in (solvers.tsvd, solvers.cgls, solvers.landweber):
        chosen = solve(op, y, "discrepancy", noise=0.06)
        assert chosen.residual_norm <= target < solve(op, y, chosen.parameter - 1).residual_norm


def test_corner_is_near_the_point_of_greatest_curvature():
    op, _, y = ops.shaw(64)
    y = ops.gaussian_noise(y, 0.01, 0)
    a, lams = op.matrix(), torch.logspace(-8, 0, 400).double()
    solutions = torch.stack([torch.linalg.solve(a.T @ a + lam * torch.eye(64).double(), a.T @ y) for lam in lams])
    (dx,), (dy,) = (
        torch.gradient((solutions @ a.T - y).norm(dim=1).log()),
        torch.gradient(solutions.norm(dim=1).log()),
    )
    curvature = (dx * torch.gradient(dy)[0] - dy * torch.gradient(dx)[0]) / (dx**2 + dy**2) ** 1.5
    assert abs(math.log10(solvers.tikhonov(op, y, "lcurve").parameter / lams[curvature.argmax()])) < 1


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("solve", [solvers.tikhonov, solvers.tsvd])
@pytest.mark.parametrize("problem", [ops.shaw, ops.phillips, ops.deriv2])
def test_rules_recover_the_classic_problems(problem, solve, rule):
    op, x, y = problem(200)
    sigma = 1e-3 * float(y.abs().max())
    noisy = ops.gaussian_noise(y, sigma, 2)
    assert metrics.relative_error(solvers.pseudo_inverse(op, noisy).x, x) > 5
    assert metrics.relative_error(solve(op, noisy, rule, noise=1.1 * sigma).x, x) < 0.3


@pytest.mark.parametrize("rule", ["gcv", "discrepancy"])
@pytest.mark.parametrize("spec", ["gaussian:1.5", "motion:9:30:reflect", "mask"])
def test_rules_improve_a_photograph(spec, rule):
    x = torch.tensor(data.camera()[100:228:2, 180:308:2] / 255).float()
    op = ops.from_config(spec, x.shape)
    y = ops.gaussian_noise(op(x), 0.01, 0)
    result = solvers.tikhonov(op, y, rule, "gradient", noise=0.01)
    assert metrics.psnr(result.x, x) > metrics.psnr(y, x) + 2


def test_picard_coefficients(phillips):
    op, _, y = phillips
    left, values, _ = torch.linalg.svd(op.matrix())
    sizes, ratios = solvers.spectral(op, y).picard()
    assert_close(sizes, (left.T @ y).abs())
    assert_close(ratios, sizes / values)


@pytest.mark.parametrize("rule", ["gcv", "lcurve"])
@pytest.mark.parametrize("solve", [solvers.tikhonov, solvers.tsvd])
@pytest.mark.parametrize("spec", ["downsample:2", "mask"])
def test_rules_keep_the_image_under_a_flat_spectrum(spec, solve, rule):
    op = ops.from_config(spec, (64, 64))
    y = ops.gaussian_noise(op(data.camera()[::8, ::8] / 255), 0.01, 0)
    assert metrics.relative_error(solve(op, y, rule).x, solvers.pseudo_inverse(op, y).x) < 0.12
