"""The classical scores that a model is set against."""

import pickle

import numpy as np
import pytest
import torch

from invenc import analysis, metrics, problems, solvers
from invenc.config import ProblemConfig


@pytest.mark.parametrize("spec", ["box:3", "downsample:2", "radon:8"])
def test_total_variation_is_tuned_as_well_as_a_fine_scan_would(spec):
    problem = problems.Problem(ProblemConfig(data="digits", operator=spec, noise=0.03))
    x, y, _ = pairs = problem.held_out(128)
    scanned = max(
        metrics.psnr(solvers.total_variation(problem.operator, y, lam).x, x) for lam in np.geomspace(1e-4, 0.1, 19)
    )
    assert problems.baselines(problem, pairs).psnr_tv == pytest.approx(scanned, abs=0.1)


def test_the_baselines_still_unpack_as_four():
    problem = problems.Problem(ProblemConfig(data="digits"))
    _, _, _, penalty = found = problems.baselines(problem, problem.held_out(8))
    assert (penalty, pickle.loads(pickle.dumps(found)).tv_lam) == (found.penalty, found.tv_lam)


@pytest.mark.parametrize("spec", ["gaussian:1:reflect", "downsample:2", "mask:0.5", "radon:8", "mri:2", "identity"])
def test_total_variations_slope_is_that_of_its_differences_under_every_operator(spec):
    problem = problems.Problem(ProblemConfig(data="digits", operator=spec))
    x, y, _ = problem.held_out(2)
    solve, y = analysis.variation_path(problem.operator, y, x, 0.01)[1].solver, y.double().requires_grad_()
    assert torch.autograd.gradcheck(solve, y, eps=1e-7, atol=1e-3, rtol=0.02, fast_mode=True)


def test_total_variations_path_trades_stability_for_a_closer_fit():
    problem = problems.Problem(ProblemConfig(data="digits", operator="gaussian:0.7", noise=0.02))
    x, y, _ = pairs = problem.held_out(16)
    tuned = problems.baselines(problem, pairs)
    smooth, best, rough = analysis.variation_path(problem.operator, y, x, tuned.tv_lam)
    assert smooth.trade_off.cnj < best.trade_off.cnj < rough.trade_off.cnj
    assert best.trade_off.quality == pytest.approx(tuned.psnr_tv, abs=0.3)
    assert best.trade_off.cnj == pytest.approx(analysis.cnj(best.solver, y, steps=64).mean, rel=0.1)
