import numpy as np
import pytest
import torch
from scipy.sparse.linalg import lsqr
from sklearn.linear_model import Ridge
from torch.testing import assert_close

from invenc import operators as ops
from invenc import solvers
from invenc.operators import kernels

SHAPE = (8, 9)
SPECS = [
    "box:3",
    "motion:4:20",
    "gaussian:0.7:reflect",
    "motion:4:20:reflect",
    "downsample:2",
    "mask",
    "identity",
]


def gradient_matrix(shape, periodic):
    def steps(size):
        identity = np.eye(size)
        return np.roll(identity, 1, 1) - identity if periodic else np.diff(identity, axis=0)

    rows, columns = shape
    return torch.tensor(np.vstack([np.kron(steps(rows), np.eye(columns)), np.kron(np.eye(rows), steps(columns))]))


@pytest.mark.parametrize("spec", SPECS)
class TestAgainstDenseAlgebra:
    @pytest.mark.parametrize("penalty", ["identity", "gradient"])
    def test_tikhonov(self, spec, penalty, randn):
        op = ops.from_config(spec, SHAPE)
        a, y = op.matrix(), randn(3, *op.range_shape)
        root = gradient_matrix(SHAPE, op.periodic) if penalty == "gradient" else torch.eye(72).double()
        expected = torch.linalg.solve(a.T @ a + 0.03 * root.T @ root, a.T @ y.flatten(1).T).T
        result = solvers.tikhonov(op, y, 0.03, penalty)
        assert_close(result.x.flatten(1), expected)
        assert (result.parameter, result.status) == (0.03, "solved")
        assert result.residual_norm == pytest.approx(float((expected @ a.T - y.flatten(1)).norm()))

    def test_pseudo_inverse(self, spec, randn):
        op = ops.from_config(spec, SHAPE)
        y = randn(*op.range_shape)
        expected = torch.linalg.pinv(op.matrix()) @ y.flatten()
        for result in (solvers.pseudo_inverse(op, y), solvers.tikhonov(op, y, 0), solvers.tsvd(op, y, 10**6)):
            assert_close(result.x.flatten(), expected)

    def test_tsvd_between_distinct_values(self, spec, randn):
        op = ops.from_config(spec, SHAPE)
        y = randn(*op.range_shape)
        left, values, right = torch.linalg.svd(op.matrix(), full_matrices=False)
        gaps = (torch.cat([values, values.new_zeros(1)]).diff() < -1e-6).nonzero()[:, 0] + 1
        for rank in gaps[::5].tolist():
            expected = right[:rank].T @ (left[:, :rank].T @ y.flatten() / values[:rank])
            assert_close(solvers.tsvd(op, y, rank).x.flatten(), expected)

    def test_curves_agree_with_solutions(self, spec, randn):
        op = ops.from_config(spec, SHAPE)
        truth, y = randn(2, *SHAPE), randn(2, *op.range_shape)
        transformed = solvers.spectral(op, y)
        pairs = [
            (transformed.tikhonov_curve([0.01, 1.0], truth=truth), 1, transformed.tikhonov(0.01)),
            (transformed.tsvd_curve(truth), 8, transformed.tsvd(8)),
        ]
        for curve, index, solution in pairs:
            assert curve.residual_norms[index] == pytest.approx(solution.residual_norm)
            assert curve.solution_norms[index] == pytest.approx(solution.solution_norm)
            assert curve.errors[index] == pytest.approx(float((solution.x - truth).norm()))
        a = op.matrix()
        inverse = torch.linalg.solve(a.T @ a + 0.01 * torch.eye(72).double(), a.T)
        assert pairs[0][0].freedom[1] == pytest.approx(2 * float((a @ inverse).trace()))
        variance = transformed.variance(transformed.tikhonov_factors(0.01), 0.1)
        assert variance == pytest.approx(0.01 * float((inverse @ inverse.T).diag().mean()))

    def test_iterative(self, spec, randn):
        op = ops.from_config(spec, SHAPE)
        a, y = op.matrix(), randn(*op.range_shape)
        left, values, right = torch.linalg.svd(a, full_matrices=False)
        factors = 1 - (1 - (values / values[0]) ** 2) ** 12
        expected = right.T @ (factors / values.clamp(min=1e-9) * (left.T @ y.flatten()))
        assert_close(solvers.landweber(op, y, 12).x.flatten(), expected)
        expected = lsqr(a.numpy(), y.flatten().numpy(), atol=1e-14, btol=1e-14, iter_lim=5)[0]
        assert_close(solvers.cgls(op, y, 5).x.flatten(), torch.tensor(expected))


def test_a_rank_that_splits_a_conjugate_pair_is_a_real_projection(randn):
    x = randn(8, 8)
    for rank in range(1, 12):
        first, second = (ops.Blur(kernels.gaussian(0.7), (8, 8)) for _ in range(2))
        estimate = solvers.tsvd(first, first(x), rank).x
        assert torch.equal(estimate, solvers.tsvd(second, second(x), rank).x)
        projector = solvers.tsvd(first, first(torch.eye(64).double().view(64, 8, 8)), rank).x.flatten(1)
        assert_close(projector @ projector, projector)
        assert projector.trace() == pytest.approx(rank)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_singular_blur_gives_the_pseudo_inverse(dtype, randn):
    op = ops.Blur(kernels.box(3), (33, 33))
    x = randn(33, 33).to(dtype)
    result = solvers.tikhonov(op, op(x), 0.0)
    assert solvers.spectral(op, op(x)).rank == 31 * 31
    assert result.solution_norm < x.norm()
    assert result.residual_norm < 1e-4


SOLVERS = [
    lambda op, y: solvers.tikhonov(op, y, 0.01),
    lambda op, y: solvers.tikhonov(op, y, "gcv", "gradient"),
    lambda op, y: solvers.tikhonov(op, y, "lcurve"),
    lambda op, y: solvers.tsvd(op, y, "gcv"),
    lambda op, y: solvers.tsvd(op, y, "lcurve"),
    lambda op, y: solvers.cgls(op, y, 5),
    lambda op, y: solvers.landweber(op, y, 5),
]


@pytest.mark.parametrize("solve", SOLVERS)
@pytest.mark.parametrize("spec", ["gaussian:1", "motion:4:20:reflect"])
def test_scale_and_trivial_input(solve, spec, randn):
    op = ops.from_config(spec, SHAPE)
    y = ops.gaussian_noise(op(randn(*SHAPE).cumsum(0).cumsum(1)), 0.1, 0)
    assert_close(solve(op, 255 * y).x, 255 * solve(op, y).x, rtol=1e-5, atol=1e-5)
    empty = solve(op, 0 * y)
    assert not empty.x.any()
    assert empty.iterations == 0


def test_a_start_at_the_solution_returns_at_once(randn):
    op, x = ops.from_config("gaussian:0.6", SHAPE), randn(*SHAPE)
    result = solvers.cgls(op, op(x), 50, start=x)
    assert result.iterations == 0
    assert_close(result.x, x)


def test_a_wrong_adjoint_or_step_is_refused(randn):
    class Wrong(ops.Blur):
        def _adjoint(self, y):
            return self._forward(y)

    for solve in (solvers.cgls, solvers.landweber):
        with pytest.raises(ValueError, match=r"adjoint .* is wrong"):
            solve(Wrong([[0.1, 0.2, 0.7]], SHAPE), randn(*SHAPE), 20)
    with pytest.raises(ValueError, match="diverges"):
        solvers.landweber(ops.Identity(SHAPE), randn(*SHAPE), 5, step_size=2.5)


def test_liouville_neumann_meets_its_bound(randn):
    op, y = ops.phillips(40).operator, randn(40)
    exact = torch.linalg.solve(torch.eye(40) - op.matrix() / 8, y)
    for terms in (1, 5, 20):
        result = solvers.liouville_neumann(op, y, 8.0, terms)
        assert result.error_bound / 100 < (result.x - exact).norm() <= result.error_bound
    result = solvers.liouville_neumann(op, y, 8.0, 150)
    assert_close(result.x, exact)
    assert result.residual_norm < 1e-12
    with pytest.raises(ValueError, match="above ‖A‖"):
        solvers.liouville_neumann(op, y, 2.0, 10)


def test_fitted_inverse_is_ridge_and_principal_component_regression(randn):
    x, y, new = randn(60, 1, 3, 4), randn(60, 1, 2, 3), randn(5, 1, 2, 3)
    fitted = solvers.fit_inverse(x, y)
    ridge = Ridge(2.5, fit_intercept=False).fit(y.flatten(1).numpy(), x.flatten(1).numpy())
    assert_close(fitted.tikhonov(new, 2.5).flatten(1), torch.tensor(ridge.predict(new.flatten(1).numpy())))
    basis = torch.linalg.eigh(y.flatten(1).T @ y.flatten(1)).eigenvectors[:, -3:]
    weights = torch.linalg.lstsq(y.flatten(1) @ basis, x.flatten(1)).solution
    assert_close(fitted.tsvd(new, 3).flatten(1), new.flatten(1) @ basis @ weights)
    assert_close(fitted.pseudo_inverse(new), fitted.tikhonov(new, 0))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"lam": -1}, "zero or positive"),
        ({"lam": "best"}, "Unknown rule"),
        ({"lam": "discrepancy"}, "noise=σ"),
        ({"penalty": "tv"}, "penalty"),
        ({"y": torch.full(SHAPE, torch.nan)}, "NaN"),
        ({"y": torch.zeros(3, 3)}, "must end in"),
    ],
)
def test_bad_input_names_the_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        solvers.tikhonov(ops.Identity(SHAPE), **{"y": torch.ones(SHAPE), **arguments})
