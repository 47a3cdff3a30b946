"""Restoring with a learned prior."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize
from torch.testing import assert_close

from invenc import data, metrics, models, nn, operators, solvers, workflows
from invenc.config import PRESETS, OperatorConfig, RestoreConfig
from invenc.data.picture import Picture
from invenc.models.shipped_priors import FOLDER
from invenc.solvers import convex_prior
from invenc.solvers.data_steps import DataSteps
from invenc.training import Trainer
from invenc.workflows import deconvolve
from tests.nn.denoisers.test_denoisers import regulariser, ridge

SKEWED = [[0.1, 0.5, 0.05], [0.05, 0.2, 0.1]]
SPECS = ["gaussian:1", "motion:5:30:reflect", "downsample:2", "mask:0.5", "radon:12", "mri:3"]


def operator(spec, side):
    if spec == "valid":
        return operators.Blur(SKEWED, (side, side), "valid")
    return operators.from_config(OperatorConfig.parse(spec), (side, side))


def measured(spec, side, noise=0.01):
    op, x = operator(spec, side), data.photograph("camera", side)[0]
    return op, operators.gaussian_noise(op(x), noise, 0), x


@pytest.mark.parametrize("spec", [*SPECS, "valid"])
def test_the_data_step_comes_to_the_dense_solution(spec, randn, monkeypatch):
    monkeypatch.setattr("invenc.solvers.data_steps.GRADIENT_STEPS", 30)
    op = operator(spec, 34)  # Just too large to be solved densely.
    y, z, matrix = randn(*op.range_shape), randn(34, 34), op.matrix()
    fit = DataSteps(op, y).fitter()
    *_, found = (fit(z, rho) for rho in (1.0, *[0.05] * 15))
    wanted = torch.linalg.solve(
        matrix.T @ matrix + 0.05 * torch.eye(34**2), matrix.T @ y.flatten() + 0.05 * z.flatten()
    )
    assert metrics.relative_error(found.flatten(), wanted) < 0.02
    values = torch.linalg.svdvals(matrix)
    assert DataSteps(op, y).gain == pytest.approx(float((values**2).norm() / values.norm()), rel=0.1)


@pytest.mark.parametrize("spec", ["gaussian:1.5", "radon:30", "mri:4"])
@pytest.mark.parametrize("noise", [0.005, 0.05])
def test_the_automatic_weight_is_the_variance_of_the_noise(spec, noise):
    op, y, _ = measured(spec, 64, noise)
    assert solvers.with_prior(op, y, "ridge", rounds=1).parameter ** 0.5 == pytest.approx(noise, rel=0.15)
    assert solvers.with_prior(op, y, "ridge", noise=0.02, rounds=1).parameter == pytest.approx(4e-4)


@pytest.mark.parametrize("spec", ["motion:9:30", "downsample:2", "mask:0.5", "radon:30", "mri:3"])
def test_the_shipped_prior_passes_total_variation_at_its_best(spec):
    op, y, x = measured(spec, 64, 0.005)
    best = max(metrics.psnr(solvers.total_variation(op, y, lam).x, x) for lam in np.geomspace(3e-5, 1e-2, 7))
    assert metrics.psnr(solvers.with_prior(op, y, noise=0.005).x, x) > best + 0.3


@pytest.mark.parametrize("spec", ["radon:20", "mri:3", "mask:0.5"])
def test_less_noise_does_no_harm_and_nor_does_a_huge_weight(spec):
    (op, noisy, x), psnr = measured(spec, 64, 0.005), metrics.psnr
    assert psnr(solvers.with_prior(op, op(x)).x, x) > psnr(solvers.with_prior(op, noisy).x, x) - 0.5
    assert psnr(solvers.with_prior(op, noisy, lam=1e6).x, x) > psnr(x.mean().expand_as(x), x)


def test_the_shipped_priors_are_small_and_finished():
    assert sum(path.stat().st_size for path in FOLDER.iterdir()) < 2_000_000
    for prior in map(models.load_prior, ("ridge", "photographs")):
        assert (prior.progress.step, prior.run.problem.data) == (prior.run.train.steps, ("photos",))


@pytest.mark.parametrize("prior", ["ridge", "photographs"])
def test_the_units_of_x_and_of_a_do_not_matter(prior):
    op, y, _ = measured("valid", 32)
    plain, louder = solvers.with_prior(op, y.double(), prior).x, operators.Blur(20 * op.kernel, (32, 32), "valid")
    assert_close(solvers.with_prior(op, 1000 * y.double().numpy() + 5e4, prior).x, 1000 * plain + 5e4, atol=0.5, rtol=0)
    assert_close(solvers.with_prior(louder, 20 * y.double(), prior).x, plain, atol=5e-4, rtol=0)


@pytest.mark.parametrize("level", [0.0, 0.4])
@pytest.mark.parametrize("prior", ["photographs", nn.Ridge(convex=True)], ids=["deep", "convex"])
def test_a_blank_image_stays_blank(level, prior):
    solution = solvers.with_prior(operator("gaussian:1", 16), torch.full((16, 16), level), prior)
    assert (solution.x - level).abs().max() < 2e-3
    assert solution.status == "solved"


def test_your_denoiser_gets_batches_in_its_own_type_and_a_falling_sigma():
    class Own(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.share, self.calls = torch.nn.Parameter(torch.ones(())), []

        def forward(self, x, sigma):
            self.calls.append((tuple(x.shape), x.dtype, sigma))
            return x.mul_(self.share).numpy()

    op, y, _ = measured("downsample:2", 16)
    found = solvers.with_prior(op, y.double().expand(3, 8, 8), own := Own(), rounds=5)
    shapes, dtypes, sigmas = zip(*own.calls, strict=True)
    assert (set(shapes), set(dtypes), found.x.dtype) == ({(1, 3, 16, 16)}, {torch.float32}, torch.float64)
    assert (len(sigmas), list(sigmas)) == (5, sorted(set(sigmas), reverse=True))
    assert found.residual_norm < 1e-5, "a denoiser that does nothing leaves the data fitted"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"prior": "photos"}, "not photographs or ridge"),
        ({"prior": 3}, "must be a name"),
        ({"prior": lambda x, sigma: None}, "returned nothing"),
        ({"prior": lambda x, sigma: x[0, 0]}, "gave shape"),
        ({"prior": lambda x, sigma: x / 0}, "NaN or infinite"),
        ({"prior": models.Encoder(PRESETS["deblur"].model, (1, 8, 8), (1, 8, 8))}, "is not a prior"),
        ({"lam": 0}, "lam must be positive"),
        ({"rounds": 0}, "at least 1"),
        ({"noise": -1}, "noise must be"),
        ({"op": operators.Matrix(torch.eye(8))}, r"\(H, W\) images"),
    ],
)
def test_bad_arguments_are_named(changes, message):
    with pytest.raises(ValueError, match=message):
        solvers.with_prior(**{"op": operators.Identity((8, 8)), "y": torch.eye(8)} | changes)


@pytest.mark.parametrize("spec", [*SPECS, "valid"])
def test_the_convex_solver_reaches_scipys_minimum_of_the_stated_energy(spec):
    (op, y, _), layer, lam = measured(spec, 12), ridge(convex=True, count=8), 1e-4
    matrix, wanted = op.matrix().numpy(), y.flatten().double().numpy()
    weight, sigma = convex_prior.terms(lam, DataSteps(op, y).gain)

    def energy(x):
        (penalty, slope), left = regulariser(layer, x.reshape(12, 12), sigma), matrix @ x - wanted
        return left @ left + weight * penalty, 2 * matrix.T @ left + weight * slope.ravel()

    least = optimize.minimize(
        energy, np.zeros(144), jac=True, method="L-BFGS-B", options={"ftol": 1e-14, "gtol": 0}
    ).fun
    ours = solvers.with_prior(op, y, layer, lam)
    assert ours.status == "solved"
    assert energy(ours.x.flatten().double().numpy())[0] == pytest.approx(least, rel=1e-4)
    assert float(solvers.prior_energy(op, y, ours.x, layer, lam)) == pytest.approx(least, rel=1e-4)


@settings(max_examples=12)
@given(spec=st.sampled_from(SPECS), seed=st.integers(0, 99), size=st.sampled_from([0.01, 0.3]))
def test_a_convex_prior_never_moves_ax_further_than_y_moved(spec, seed, size):
    (op, y, _), layer = measured(spec, 12), ridge(seed, convex=True)
    other = operators.gaussian_noise(y, size, seed + 1)
    first, second = (solvers.with_prior(op, each.double(), layer, 1e-3).x for each in (y, other))
    assert op(first - second).norm() <= (y - other).norm()


@pytest.mark.parametrize("noise", [0.004, 0.08])
def test_a_convex_priors_automatic_weight_beats_the_variance_of_the_noise(noise):
    (op, y, x), layer = measured("motion:9:30", 48, noise), nn.Ridge(convex=True)
    automatic, plain = (solvers.with_prior(op, y, layer, lam, noise).x for lam in ("auto", noise**2))
    assert metrics.psnr(automatic, x) > metrics.psnr(plain, x) + 0.1


def test_the_convex_solver_says_when_it_ran_out_of_steps(monkeypatch):
    monkeypatch.setattr(convex_prior, "STEPS", 2)
    assert solvers.with_prior(*measured("mask:0.5", 16)[:2], nn.Ridge(convex=True)).status == "iteration limit"


@pytest.mark.parametrize("prior", ["ridge", "photographs"])
def test_tiles_leave_no_seam(prior, monkeypatch):
    scene, kernel = data.photograph("camera", 320)[0, 70:134], operators.kernels.gaussian(0.8)
    camera = operators.Blur(kernel, scene.shape, "valid")
    y, truth = operators.gaussian_noise(camera(scene), 0.01, 0), camera.observed(scene)
    restorer = workflows.classical(kernel, RestoreConfig(method="prior", prior=prior))
    whole = restorer(Picture(y.numpy(), "YX"), lambda _: None)[0].planes()[0, 0]
    monkeypatch.setattr(deconvolve, "TILE", 1)  # The least that the margins allow, which makes two tiles here.
    tiled = restorer(Picture(y.numpy(), "YX"), lambda _: None)[0].planes()[0, 0]
    seam = slice(y.shape[1] // 2 - 8, y.shape[1] // 2 + 8)
    assert 0 < (tiled - whole)[:, seam].std() < 0.3 * (whole - truth)[:, seam].std()


@pytest.mark.parametrize("convex", [False, True])
def test_pixels_that_hold_no_data_do_not_spoil_their_neighbours(convex, tmp_path):
    op, y, x = measured("valid", 48)
    y[20:23, 20:23] = torch.nan
    run = PRESETS["prior"].with_values({"model.prior.convex": convex, "train.steps": 1, "train.rate": 1e-6})
    models.save(Trainer(run).fit().model, file := tmp_path / "own.safetensors")
    restorer = workflows.classical(op.kernel, RestoreConfig(method="prior", prior=str(file)))
    restored, truth = restorer(Picture(y.numpy(), "YX", gaps=True), lambda _: None)[0].planes()[0, 0], op.observed(x)
    assert (
        metrics.psnr(restored[y.isfinite()], truth[y.isfinite()])
        > metrics.psnr(y[y.isfinite()], truth[y.isfinite()]) + 3
    )


def test_a_field_of_stars_carries_a_warning():
    scene = torch.zeros(64, 64)
    scene[9::23, 11::19] = 1
    y = operators.gaussian_noise(operators.Blur(kernel := operators.kernels.gaussian(1), (64, 64))(scene), 0.002, 0)
    restorer = workflows.classical(kernel, RestoreConfig(method="prior", prior="ridge"))
    assert any("unlike a photograph" in each for each in restorer(Picture(y.numpy(), "YX"), lambda _: None)[1].warnings)
