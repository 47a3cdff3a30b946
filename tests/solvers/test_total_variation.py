"""Total variation on signals, and its automatic weight under operators other than a blur."""

import cvxpy
import numpy as np
import pytest
import torch
from scipy import sparse
from torch.testing import assert_close

from invenc import data, metrics, operators, solvers

STEPS = torch.tensor([0.0, 1, 0.3, 0.7]).double().repeat_interleave(16)


def best_psnr(op, y, x, around):
    return max(metrics.psnr(solvers.total_variation(op, y, around * 2.0**power).x, x) for power in range(-3, 4))


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("small", [1024, 0], ids=["exact steps", "conjugate gradients"])
@pytest.mark.parametrize("name", ["identity", "wide", "heat"])
def test_a_signal_reaches_the_minimum_that_cvxpy_finds(name, small, positive, randn, monkeypatch):
    monkeypatch.setattr("invenc.solvers.normal_equations.SMALL", small)
    own = {"identity": torch.eye(64).double(), "wide": randn(24, 64) / 8, "heat": operators.heat(64).operator.matrix()}
    matrix = own[name]
    y, x = matrix @ (STEPS - 0.1) + 0.01 * randn(len(matrix)), cvxpy.Variable(64)
    objective = cvxpy.sum_squares(matrix.numpy() @ x - y.numpy()) + 0.01 * cvxpy.norm1(cvxpy.diff(x))
    least = cvxpy.Problem(cvxpy.Minimize(objective), [x >= 0] * positive).solve("CLARABEL")
    found = solvers.total_variation(operators.Matrix(matrix), y, 0.01, positive=positive, steps=3000, tolerance=1e-5)
    x.value = found.x.numpy()
    assert objective.value == pytest.approx(least, rel=1e-3)


@pytest.mark.parametrize("kind", ["fourier", "sparse"])
def test_a_tiny_weight_still_fills_in_what_was_not_measured(kind):
    x = torch.zeros(40, 40)
    x[8:20, 10:30], x[24:34, 5:15] = 1, 0.5
    rows = sparse.random_array((500, 1600), density=0.02, rng=0, data_sampler=np.random.default_rng(0).normal)
    op = operators.Fourier.spokes((40, 40), 4) if kind == "fourier" else operators.Matrix(rows / 6, (40, 40))
    assert metrics.psnr(solvers.total_variation(op, op(x), 1e-5).x, x) > 45


@pytest.mark.parametrize(("spec", "loss"), [("radon:12", 1.0), ("mri:3", 0.5)])
def test_the_automatic_weight_is_near_the_best(spec, loss):
    op, x = operators.from_config(spec, (40, 40)), data.phantom(40)[0].double()
    y = operators.gaussian_noise(op(x), 0.01, 0)
    found = solvers.total_variation(op, y)
    assert metrics.psnr(found.x, x) > best_psnr(op, y, x, found.parameter) - loss
    assert metrics.psnr(found.x, x) > metrics.psnr(op.back_project(y), x) + 3


def test_the_automatic_weight_allows_for_a_scene_that_is_finer_than_the_pixels():
    scene, op = data.phantom(192)[0], operators.Radon((48, 48), 20)
    fine = operators.Radon((192, 192), 20, 4 * op.range_shape[1], pixel_size=0.25)
    y, x = operators.gaussian_noise(fine(scene).view(20, -1, 4).mean(2), 0.12, 0), scene.view(48, 4, 48, 4).mean((1, 3))
    found = solvers.total_variation(op, y)
    assert metrics.psnr(found.x, x) > best_psnr(op, y, x, found.parameter) - 0.3


def test_the_automatic_weight_follows_the_scales_of_the_operator_and_of_y():
    matrix = operators.gravity(64, 0.05).operator.matrix()
    y = operators.gaussian_noise(matrix @ STEPS, 0.2, 0)
    plain, scaled = (solvers.total_variation(operators.Matrix(a * matrix), b * y) for a, b in ((1, 1), (1e-4, 1e3)))
    assert_close(scaled.x, 1e7 * plain.x, rtol=1e-4, atol=1e2)
    assert metrics.psnr(plain.x, STEPS) > metrics.psnr(solvers.tikhonov(operators.Matrix(matrix), y).x, STEPS) + 3


@pytest.mark.parametrize("level", [0.0, 0.4])
def test_a_flat_signal_needs_no_weight(level):
    op = operators.phillips(16).operator
    assert_close(solvers.total_variation(op, op(np.full(16, level))).x, torch.full((16,), level).double())


def test_a_given_noise_level_decides():
    op, y = operators.Identity((64,)), operators.gaussian_noise(STEPS, 0.05, 0)
    low, high = (solvers.total_variation(op, y, noise=noise).parameter for noise in (0.005, 0.05))
    assert high > 8 * low


def test_a_long_solve_tells_how_far_it_has_come(monkeypatch):
    monkeypatch.setattr("invenc._progress.EVERY", -1)
    heard = []
    with solvers.progress(lambda *report: heard.append(report)):
        solvers.total_variation(operators.Identity((64,)), operators.gaussian_noise(STEPS, 0.05, 0), steps=4)
    assert heard[:2] == [("Choosing total variation's weight", 0), ("Choosing total variation's weight", 1 / 24)]
    assert heard[-4:] == [("Total variation", step / 4) for step in range(4)]


@pytest.mark.parametrize("lam", ["auto", 1e-9])
def test_single_precision_copes_with_a_scan_that_has_no_noise(lam):
    op, x = operators.Fourier.lines((64, 64), 3), data.photograph("chelsea", 64)[0]
    single, double = (metrics.psnr(solvers.total_variation(op, op(each), lam).x, x) for each in (x, x.double()))
    assert single == pytest.approx(double, abs=0.2)
