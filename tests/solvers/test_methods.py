"""Every registered method against an answer worked out from the operator's dense matrix."""

import cvxpy as cp
import numpy as np
import pytest
import torch
from scipy.sparse.linalg import lsqr
from torch.testing import assert_close

from invenc import config, data, metrics, operators, problems, register, solvers, workflows
from invenc.config.parts.methods import METHODS
from invenc.data.picture import Picture
from invenc.solvers import rounds
from invenc.solvers.data_steps import DataSteps
from tests.operators.test_contract import dense

SIDE = 6
BLUR = operators.Blur([[0.1, 0.5, 0.05], [0.05, 0.2, 0.1]], (SIDE, SIDE), "reflect")


def tikhonov(matrix, y):
    return np.linalg.solve(matrix.T @ matrix + 0.05 * np.eye(SIDE**2), matrix.T @ y)


def tsvd(matrix, y):
    left, values, right = np.linalg.svd(matrix)
    return right[:9].T @ (left[:, :9].T @ y / values[:9])


def variation(matrix, y):
    x, step = cp.Variable((SIDE, SIDE)), np.diff(np.eye(SIDE), axis=0, append=np.eye(SIDE)[-1:])
    sizes = cp.norm(cp.vstack([cp.vec(step @ x, order="C"), cp.vec(x @ step.T, order="C")]), axis=0)
    cp.Problem(cp.Minimize(cp.sum_squares(matrix @ cp.vec(x, order="C") - y) + 0.05 * cp.sum(sizes))).solve()
    return x.value.ravel()


def richardson_lucy(matrix, y):
    x = np.ones(SIDE**2)
    for _ in range(7):
        x = x * (matrix.T @ (y / (matrix @ x))) / matrix.sum(0)
    return x


def shrunk(x, sigma):
    return x / (1 + sigma)


def prior(matrix, y):
    """With this denoiser and so large a λ, every round has one σ, and the rounds come to rest at a linear solve."""
    sigma = rounds.FIRST * float(DataSteps(BLUR, torch.tensor(y).view(SIDE, SIDE)).start.std(correction=0))
    rho = rounds.PULL * 100 / sigma**2
    fitted = np.linalg.solve(matrix.T @ matrix + rho * sigma / (1 + sigma) * np.eye(SIDE**2), matrix.T @ y)
    return fitted / (1 + sigma)


REFERENCES = {
    "prior": ({"lam": 100, "prior": shrunk, "rounds": 40}, prior, 1e-8),
    "tikhonov": ({"lam": 0.05, "penalty": "identity"}, tikhonov, 1e-8),
    "tsvd": ({"rank": 9}, tsvd, 1e-8),
    "tv": ({"lam": 0.05}, variation, 2e-2),
    "richardson-lucy": ({"steps": 7}, richardson_lucy, 1e-8),
    "cgls": ({"steps": 4}, lambda matrix, y: lsqr(matrix, y, atol=0, btol=0, iter_lim=4)[0], 1e-8),
}


@pytest.fixture(scope="module")
def study():
    return workflows.Study(config.ProblemConfig(operator="gaussian:1.2"), data.photograph("camera", 64))


@pytest.fixture(scope="module")
def digits():
    return problems.Problem(config.ProblemConfig(data="digits", operator="gaussian:0.7", noise=0.02))


@pytest.mark.parametrize("name", METHODS)
class TestMethod:
    def test_agrees_with_a_reference(self, name, randn):
        settings, reference, tolerance = REFERENCES[name]  # A new method needs an entry.
        op = BLUR
        y = op(randn(SIDE, SIDE).abs())
        wanted = reference(dense(op, op).numpy(), y.flatten().numpy())
        assert_close(solvers.solve(op, y, name, **settings).x.flatten().numpy(), wanted, atol=tolerance, rtol=0)

    def test_its_curve_is_what_its_slider_gives(self, name, study):
        sweep, method = study.sweep(name), METHODS[name]
        assert sweep.curve.residual_norms[0] > sweep.curve.residual_norms[-1]
        assert set(sweep.choices) == set(method.rules)
        best = method.slider[1].annotation(sweep.curve.parameters[sweep.psnr.argmax()])
        trial = study.trial(name, **{method.parameter: best})
        assert trial.psnr == pytest.approx(float(sweep.psnr.max()), abs=0.1)
        assert trial.psnr > study.psnr_input + 2
        assert (trial.factors is not None) == method.is_filter

    def test_restores_a_picture_and_says_how(self, name):
        scene, kernel = data.photograph("camera", 96), operators.kernels.gaussian(1.2)
        camera = operators.Blur(kernel, (96, 96), "valid")
        y = operators.gaussian_noise(camera(scene), 0.005, 0)[0]
        restorer = workflows.classical(kernel, config.RestoreConfig(method=name))
        restored, outcome = restorer(Picture(y.numpy(), "YX"), lambda _: None)
        truth = camera.observed(scene)[0]
        assert metrics.psnr(restored.pixels, truth) > metrics.psnr(y, truth) + 0.5
        assert (outcome.method, len(outcome.parameters), outcome.converged) == (name, 1, True)
        assert outcome.startswith(f"{name}, {METHODS[name].symbol} = ")

    def test_is_a_baseline(self, name, digits):
        pairs = digits.held_out(16)
        psnr, settings = problems.baseline(digits, pairs, name)
        assert psnr == pytest.approx(metrics.psnr(solvers.solve(digits.operator, pairs.y, name, **settings).x, pairs.x))
        assert psnr > metrics.psnr(pairs.y, pairs.x) + 2

    def test_its_needs_are_true(self, name):
        method = METHODS[name]
        large = operators.Blur(operators.kernels.motion(5, 30), (50, 50), "reflect")
        signed = operators.Blur([[-0.2, 1.4, -0.2]], (8, 8))
        for op, refused in ((large, method.needs_singular_system), (signed, method.needs_counts)):
            settings = {method.parameter: method.slider[1].default}
            if refused:
                with pytest.raises(ValueError, match=method.label):
                    solvers.solve(op, torch.ones(op.range_shape), name, **settings)
            else:
                fitted = op(solvers.solve(op, torch.ones(op.range_shape), name, **settings).x)
                assert float(fitted.mean()) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("name", ["cgls", "richardson-lucy"])
def test_cross_validation_stops_an_iteration_near_its_best(name):
    noisy = workflows.Study(config.ProblemConfig(operator="gaussian:1.2", noise=0.03), data.photograph("camera", 128))
    sweep = noisy.sweep(name)
    assert sweep.psnr[-1] < sweep.psnr.max() - 2
    assert sweep.psnr[sweep.choices["gcv"]] > sweep.psnr.max() - 0.7


@pytest.mark.parametrize(
    ("own", "message"),
    [
        (lambda op, y: y, "op.domain_shape"),
        (lambda op, y: None, "returned nothing"),
        (lambda op, y: op.adjoint(y) / 0, "NaN or infinite"),
    ],
)
def test_a_method_that_gives_no_image_is_named(own, message):
    register.method("own")(own)
    with pytest.raises(ValueError, match=f"'own'.*{message}"):
        solvers.solve(operators.Downsample(2, (4, 4)), torch.ones(2, 2), "own")


def test_a_method_without_settings_works_everywhere_and_cannot_spoil_y(study, digits):
    register.method("own")(lambda op, y: op.adjoint(y.mul_(2)).numpy() / 2)
    before = study.y.clone()
    assert_close(study.trial("own").x, study.operator.adjoint(before))
    assert torch.equal(study.y, before)
    assert study.sweep("own") is None
    assert problems.baseline(digits, digits.held_out(4), "own").settings == {}


def test_another_methods_setting_is_refused():
    with pytest.raises(ValueError, match="rank"):
        solvers.solve(operators.Identity((4, 4)), torch.ones(4, 4), "tikhonov", rank=3)


@pytest.mark.parametrize("name", [name for name, method in METHODS.items() if not method.needs_singular_system])
def test_a_method_gains_at_its_defaults_when_the_border_is_unknown(name):
    problem = config.ProblemConfig(operator="gaussian:1.5", edges="real")
    study = workflows.Study(problem, data.photograph("camera", 64), unobserved=True)
    method = METHODS[name]
    assert study.trial(name, **{method.parameter: method.slider[1].default}).psnr > study.psnr_input + 1


@pytest.mark.parametrize("solver", [solvers.solve, solvers.tikhonov, solvers.tsvd, solvers.total_variation])
def test_a_bare_matrix_is_told_how_to_become_an_operator(solver):
    with pytest.raises(ValueError, match=r"operators\.Matrix\(A\)"):
        solver(torch.eye(3), torch.ones(3))
