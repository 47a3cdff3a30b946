"""Tikhonov's method with any L, against the normal equations."""

import numpy as np
import pytest
import torch
from scipy import sparse
from torch.testing import assert_close

from invenc import data, metrics, operators, solvers
from invenc.solvers.generalised_svd import FactoredForm
from invenc.solvers.krylov import ProjectedForm

LAMS = [10.0, 0.1, 1e-3]


def differences(size, order):
    return torch.eye(size, dtype=torch.float64).diff(n=order, dim=0)


def on_image(side, order):
    along, same = differences(side, order).contiguous(), torch.eye(side, dtype=torch.float64)
    return operators.Matrix(torch.cat([torch.kron(along, same), torch.kron(same, along)]))


def inverse(matrix, penalty, lam):
    return torch.linalg.pinv(matrix.T @ matrix + lam * penalty.T @ penalty, hermitian=True) @ matrix.T


@pytest.mark.parametrize("rows", [7, 12, 20])
@pytest.mark.parametrize("name", ["gradient", "second-difference", "wide", "tall", "sparse", "operator"])
def test_the_factored_form_gives_every_figure_of_the_normal_equations(name, rows, randn):
    matrix, y, truth = randn(rows, 12), randn(2, rows), randn(2, 12)
    own = {"gradient": differences(12, 1), "second-difference": differences(12, 2), "wide": randn(3, 12)}
    penalty = own.get(name, randn(30, 12))
    given = {"sparse": sparse.csr_array(penalty), "operator": operators.Matrix(penalty)}.get(name, penalty)
    form = solvers.general_form(operators.Matrix(matrix), y, name if name in list(own)[:2] else given)
    curve = form.curve(LAMS, truth)
    assert isinstance(form, FactoredForm)
    for place, lam in enumerate(LAMS):
        x = y @ (solver := inverse(matrix, penalty, lam)).T
        assert_close(form.solve(lam).x, x)
        ours = [each[place] for each in (curve.residual_norms, curve.solution_norms, curve.freedom, curve.errors)]
        exact = [(x @ matrix.T - y).norm(), (x @ penalty.T).norm(), 2 * (matrix @ solver).trace(), (x - truth).norm()]
        assert_close(ours, exact, atol=1e-6, rtol=1e-6)
        assert form.variance(lam, 0.1) == pytest.approx(0.01 * float(solver.square().sum()) / 12)


def test_cross_validation_finds_the_minimum_of_its_definition():
    op, _, clean = operators.gravity(40)
    y, matrix, penalty = operators.gaussian_noise(clean, 0.05, 0), op.matrix(), differences(40, 2)

    def gcv(lam):
        rest = torch.eye(40) - matrix @ inverse(matrix, penalty, lam)
        return float((rest @ y).square().sum() / rest.trace() ** 2)

    chosen = solvers.tikhonov(op, y, "gcv", "second-difference").parameter
    assert gcv(chosen) <= min(map(gcv, np.geomspace(1e-4, 1e4, 200))) * (1 + 1e-6)


@pytest.mark.parametrize(
    ("spec", "order"),
    [("radon:12", 1), ("radon:12:90", 2), ("mask:0.3", 1), ("downsample:2", 1), ("motion:7:30:reflect", 1)],
)
def test_the_projected_form_is_within_a_tenth_of_a_decibel_of_the_exact_one(spec, order):
    op, x = operators.from_config(spec, (24, 24)), data.photograph("coffee", 24)[0].double()
    y, penalty = operators.gaussian_noise(op(x), 0.01, 0), ("gradient", "second-difference")[order - 1]
    form, exact = ProjectedForm(op, y, penalty, (1e-5, 100)), FactoredForm(op, y, on_image(24, order), op.matrix())
    for lam in (30, 0.4, 7e-3, 2e-4):
        assert metrics.psnr(form.solve(lam).x, x) == pytest.approx(metrics.psnr(exact.solve(lam).x, x), abs=0.1)
    ours, theirs = form.curve(LAMS), exact.curve(LAMS)
    assert_close(ours.residual_norms, theirs.residual_norms, rtol=0.02, atol=0)
    assert_close(ours.solution_norms, theirs.solution_norms, rtol=0.02, atol=0)
    assert_close(ours.freedom, theirs.freedom, rtol=0.1, atol=2)


def test_a_large_problem_gets_nearly_the_best_weight():
    op, x = operators.from_config("radon:20", (72, 72)), data.photograph("coffee", 72)[0]
    y = operators.gaussian_noise(op(x), 0.01, 0)
    form = solvers.general_form(op, y)
    best = max(metrics.psnr(form.solve(lam).x, x) for lam in np.geomspace(1e-4, 0.1, 13))
    assert isinstance(form, ProjectedForm)
    assert metrics.psnr(solvers.tikhonov(op, y, "gcv", "gradient").x, x) > best - 0.3


def test_a_penalty_of_the_wrong_width_is_refused_by_name():
    with pytest.raises(ValueError, match="L has 5 columns, but x has 4 values"):
        solvers.tikhonov(operators.Matrix(torch.eye(4)), torch.ones(4), 1.0, torch.eye(5))


@pytest.mark.parametrize(("penalty", "order"), [("gradient", 1), ("second-difference", 2)])
def test_a_volume_is_penalised_along_all_three_axes(penalty, order, randn):
    A, y, basis = randn(20, 60), randn(20), torch.eye(60, dtype=torch.float64).view(3, 4, 5, 60)
    L = torch.cat([basis.diff(order, axis).flatten(0, 2) for axis in range(3)])
    solution = solvers.tikhonov(operators.Matrix(A, (3, 4, 5)), y, 0.3, penalty=penalty)
    torch.testing.assert_close(solution.x.flatten(), torch.linalg.solve(A.T @ A + 0.3 * L.T @ L, A.T @ y))
