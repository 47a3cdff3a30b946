"""Restoring what instruments give: each test compares the result with the scene that the measurement was made from."""

import numpy as np
import pytest
import skimage.data
import tifffile
import torch
from scipy import ndimage, signal

from invenc import operators, solvers, workflows
from invenc.config import RestoreConfig
from invenc.config.parts.methods import METHODS
from invenc.data.picture import Picture

CAMERA = skimage.data.camera()[80:200, 180:300].astype(float)
GAUSSIAN = operators.kernels.gaussian(1.5).numpy()


def restore(y, kernel=GAUSSIAN, axes="YX", **settings):
    picture = Picture(y, axes, gaps=True).for_float32()
    restored, outcome = workflows.classical(kernel, RestoreConfig(**settings))(picture, lambda _: None)
    return restored.pixels.astype(float), outcome


def measured(scene, kernel=GAUSSIAN, sigma=0.0):
    """The `valid` blur with white noise, and the scene under it."""
    y = signal.fftconvolve(scene, kernel, "valid")
    top, left = ((taps - 1) // 2 for taps in kernel.shape)
    return np.random.default_rng(0).normal(y, sigma), scene[top : top + len(y), left : left + y.shape[1]]


def decibels(result, x):
    return -10 * np.log10(np.mean((result - x) ** 2))


def shake(side):
    path = ndimage.gaussian_filter1d(np.random.default_rng(1).normal(size=(300, 2)), 20, axis=0).cumsum(0)
    visits = np.pad(np.histogram2d(*path.T, side - 4)[0], 2)
    return ndimage.gaussian_filter(visits / visits.sum(), 0.5)


def spots(width, count=12):
    field = np.zeros((96, 96))
    field[tuple(np.random.default_rng(2).integers(14, 82, (2, count)))] = 1
    return (field := ndimage.gaussian_filter(field, width)) / field.max()


def shaken_text():
    y, x = measured(skimage.data.text()[:140, :140].astype(float), shake(15), 0.5)
    return y.round().astype(np.uint8), x, shake(15)


def counted(scene):
    y, x = measured(scene, kernel := operators.kernels.gaussian(1).numpy())
    return (100 + 4 * np.random.default_rng(0).poisson(y)).astype(np.uint16), 100 + 4 * x, kernel


@pytest.mark.parametrize(
    "case",
    [shaken_text, lambda: counted(5 + 1000 * spots(2.5)), lambda: counted(5 + 3000 * spots(0.6))],
    ids=["shaken text", "soft spots", "stars"],
)
def test_the_automatic_weight_is_near_the_best(case):
    y, x, kernel = case()
    result, outcome = restore(y, kernel)
    others = [restore(y, kernel, lam=outcome.parameters[0] * factor)[0] for factor in (1 / 9, 1 / 3, 3, 9)]
    assert decibels(result, x) > max(decibels(y, x) + 1, *(decibels(each, x) - 2 for each in others))
    assert outcome.warnings == ()


def test_noise_is_not_lost_in_a_scene_with_no_quiet_patch():
    ink = np.kron(np.random.default_rng(0).random((60, 60)) < 0.3, np.ones((2, 2)))
    y = measured(200 - 150 * ink, shake(15), 0.5)[0]
    assert 0.3 < restore(y, shake(15))[1].noise[0] * np.ptp(y) < 1


@pytest.mark.parametrize("scene", [np.zeros((120, 120)), CAMERA], ids=["flat", "photograph"])
def test_noise_under_a_very_wide_blur_is_not_taken_for_detail(scene):
    y, x = measured(500 + scene, kernel := operators.kernels.gaussian(6).numpy(), 10)
    assert decibels(restore(y, kernel)[0], x) > decibels(y, x) + 1


@pytest.mark.parametrize("photons", [0.3, 1])
def test_single_photons_far_above_the_read_noise_are_smoothed(photons):
    light, x = measured(photons * (spots(4) > 0.3))
    random = np.random.default_rng(0)
    y = random.normal(100 + 30 * random.poisson(light.clip(0)), 2).round().astype(np.uint16)
    result, outcome = restore(y)
    assert (outcome.noise_kinds, outcome.warnings) == (("shot",), ())
    assert decibels(result, 100 + 30 * x) > decibels(y, 100 + 30 * x) + 6


def test_light_that_rounding_loses_is_reported():
    y = np.random.default_rng(0).poisson(0.01, (64, 64)).astype(np.uint8)
    restored, outcome = workflows.classical(GAUSSIAN)(Picture(y, "YX"), lambda _: None)
    assert restored.pixels.sum() == 0
    assert outcome.warnings[0].startswith("Rounding to whole numbers changes the total light by 100.0%")


def test_rounding_in_one_plane_does_not_hide_clipping_in_another():
    values = torch.tensor([0.4, 300.0]).view(2, 1, 1, 1).expand(2, 1, 8, 8) / 255
    clipped, rounded = Picture(np.zeros((2, 8, 8), np.uint8), "ZYX").with_planes(values).warnings
    assert clipped.startswith("Clipping to uint8 at 255 removes 15.0%")
    assert rounded.startswith("Rounding to whole numbers changes the total light by 100.0%")


def test_the_reported_weight_gives_the_same_result_again():
    y, _, kernel = counted(5 + 4 * CAMERA)
    result, outcome = restore(y, kernel)
    assert outcome.noise_kinds == ("shot",)
    np.testing.assert_array_equal(restore(y, kernel, lam=outcome.parameters[0])[0], result)


def test_a_stated_weight_and_noise_refer_to_dim_data_stretched_to_0_and_1():
    y = measured(3000 + CAMERA, sigma=2)[0].round().astype(np.uint16)
    op = operators.Blur(GAUSSIAN, CAMERA.shape, "valid")
    stretched = solvers.total_variation(op, ((y - y.min()) / np.ptp(y)).astype(np.float32), 0.003).x
    expected = op.observed(stretched).numpy() * np.ptp(y) + y.min()
    same, a_tenth_more = (restore(y, lam=lam)[0] for lam in (0.003, 0.0033))
    np.testing.assert_allclose(same, expected, atol=0.35)
    assert decibels(same, expected) > 20 > decibels(a_tenth_more, expected)
    automatic = restore(y)[1]
    assert automatic.noise[0] == pytest.approx(2 / np.ptp(y), rel=0.06)
    assert restore(y, noise=automatic.noise[0])[1].parameters == pytest.approx(automatic.parameters)


@pytest.mark.parametrize("method", METHODS)
def test_a_result_scales_with_the_exposure(method):
    y = measured(0.1 + CAMERA[:64, :64] / 400, sigma=0.004)[0].astype(np.float32)
    plain = restore(y, method=method)[0]
    for exposure in (2.0**-10, 2.0**14):
        np.testing.assert_allclose(restore(y * np.float32(exposure), method=method)[0] / exposure, plain, atol=2e-3)


@pytest.mark.parametrize(("scale", "offset", "dtype"), [(1, 10**9, np.int32), (1, -1e12, float), (1e-50, 0, float)])
def test_values_past_the_precision_of_float32_lose_nothing(scale, offset, dtype):
    y = measured(30 * CAMERA[:64, :64], sigma=40)[0].round()
    restored = workflows.classical(GAUSSIAN)(Picture((scale * y + offset).astype(dtype), "YX"), lambda _: None)[0]
    np.testing.assert_allclose((restored.pixels - offset) / scale, restore(y)[0], atol=3)
    assert any("7 digits" in each for each in restored.for_float32().warnings) == bool(offset)


def test_a_few_photons_in_the_dark_are_noise():
    light, x = measured(CAMERA / 30_000)
    y = np.random.default_rng(0).poisson(light).astype(np.float32)
    result, outcome = restore(y)
    assert (y.max(), outcome.warnings) == (1, ())
    assert decibels(result, x) > decibels(y, x) + 15


@pytest.mark.parametrize("method", ["cgls", "richardson-lucy"])
@pytest.mark.parametrize("sigma", [1, 30])
def test_a_result_that_is_worse_than_its_input_carries_a_warning(method, sigma):
    y, x = measured(400 + 3 * CAMERA, kernel := operators.kernels.gaussian(0.7).numpy(), sigma)
    result, outcome = restore(y, kernel, method=method)
    assert (decibels(result, x) < decibels(y, x)) == (sigma == 30)
    assert ["further from the scene" in each for each in outcome.warnings] == [True] * (sigma == 30)


@pytest.mark.parametrize("method", ["tikhonov", "tsvd"])
def test_a_filter_smooths_at_least_as_much_as_the_noise_calls_for(method):
    light, x = measured(20 * CAMERA, kernel := operators.kernels.gaussian(3).numpy())
    y = np.random.default_rng(0).poisson(light).astype(np.uint16)
    assert decibels(restore(y, kernel, method=method)[0], x) > decibels(y, x)


def test_zero_is_black_and_negative_counts_are_warned_of():
    y = measured(500 * spots(1), sigma=5)[0].astype(np.float32)
    positive, counted = restore(y, positive=True), restore(y, method="richardson-lucy")
    assert (positive[0].min(), positive[1].warnings) == (0, ())
    assert counted[0].min() >= 0
    assert "negative values" in counted[1].warnings[0]
    assert "more than its noise" in restore(y - 60, positive=True)[1].warnings[0]


DEFECTS = {
    "stuck column": (np.uint16, np.s_[:, 40], 65535),
    "stuck block": (np.uint16, np.s_[30:33, 40:43], 65535),
    "wide block a little too bright": (np.uint16, np.s_[30:42, 40:52], 2000),
    "dead row": (np.uint16, np.s_[50], 0),
    "uneven hot column": (np.uint16, np.s_[:, 40], np.arange(3000, 3108)),
    "warm pixel": (np.uint16, np.s_[30, 40], 2500),
    "round field of view": (np.uint16, np.hypot(*np.indices((108, 108)) - 54) > 54, 0),
    "grey letterbox": (np.uint16, np.s_[:12], 1000),
    "padded edge": (np.uint16, np.s_[:, :12], 0),
    "no-data corner": (np.float32, np.s_[:30, :30], -3.4e38),
    "NaN corner": (np.float32, np.s_[:30, :30], np.nan),
}


@pytest.mark.parametrize(
    ("defect", "method"),
    [(name, "tv") for name in DEFECTS] + [("stuck column", name) for name in METHODS if name != "tv"],
)
def test_a_defect_is_left_out_kept_and_reported(defect, method):
    (dtype, place, value), (y, x) = DEFECTS[defect], measured(400 + 3 * CAMERA, sigma=4)
    y, sound = y.round().astype(dtype), np.ones(y.shape, bool)
    clean = restore(y, method=method)[0]
    y[place], sound[place] = value, False
    result, outcome = restore(y, method=method)
    assert decibels(result[sound], x[sound]) > decibels(clean[sound], x[sound]) - 0.35
    np.testing.assert_array_equal(result[place], y[place])
    assert [f"{(~sound).sum():,}" in each or "One pixel" in each for each in outcome.warnings] == [True]


@pytest.mark.parametrize("spec", ["gaussian:0.5", "gaussian:2", "box:3", "motion:9:0", "disc:2"])
def test_stars_are_not_taken_for_defects(spec):
    kernel = workflows.load_psf(spec).numpy()
    light = measured(40_000 * spots(0.01), kernel)[0].clip(0)
    for y in (light, np.random.default_rng(0).poisson(light), np.random.default_rng(0).poisson(light + 50)):
        assert restore(y.astype(np.uint16), kernel, method="cgls", steps=1)[1].warnings == ()


@pytest.mark.parametrize(
    ("method", "limit"), [("tv", 65535), ("tv", 4095), ("tv", 6000), ("tikhonov", 4095), ("cgls", 4095)]
)
def test_a_saturated_spot_gets_back_light_that_the_sensor_lost(method, limit):
    y, x = measured(limit * (0.05 + 2.2 * spots(2, 4)), sigma=limit / 1000)
    result, outcome = restore(y.round().clip(0, limit).astype(np.uint16), method=method)
    clipped = np.minimum(y, np.random.default_rng(0).normal(limit - 9, 2, y.shape))
    unaware = restore(clipped.round().astype(np.uint16), method=method)[0]
    assert decibels(result, x) > decibels(unaware, x) + 2
    assert "saturated" in outcome.warnings[0]
    assert outcome.noise_kinds == ("white",)


def test_the_planes_of_a_channel_share_a_noise_model_and_channels_do_not():
    y = measured(400 + 3 * CAMERA[:64, :64])[0]
    stack = np.random.default_rng(0).normal([[y, y], [y.T, y.T], [0 * y + 400] * 2], np.array([3, 20])[:, None, None])
    outcome = restore(stack.round().astype(np.uint16), axes="ZCYX")[1]
    assert outcome.parameters == outcome.parameters[:2] * 3
    assert np.array(outcome.noise) * np.ptp(stack.round()) == pytest.approx([3, 20] * 3, rel=0.08)


def test_a_plane_with_far_more_noise_than_the_rest_is_named():
    stack = np.random.default_rng(0).normal([measured(CAMERA[:64, :64])[0]] * 4, np.array([1, 1, 4, 1])[:, None, None])
    assert any("plane 3" in each for each in restore(stack, axes="ZYX")[1].warnings)


def test_a_real_bead_gets_one_weight_and_a_sound_noise_level(shared):
    stack, psf = (tifffile.imread(shared / f"data/real/bead-25pct_{name}.tif") for name in ("data", "kernel"))
    outcome = restore(stack[::4], psf[32, 22:43, 22:43], "ZYX")[1]
    assert (len(set(outcome.parameters)), outcome.noise_kinds) == (1, ("shot",))
    assert 1.5 < outcome.noise[0] * np.ptp(stack[::4]) < 3


def test_a_weight_at_which_the_result_would_ring_is_raised():
    discs = 3000.0 * (ndimage.distance_transform_edt(spots(0.01, 2) < 0.5) < 5)
    y = measured(200 + discs, operators.kernels.gaussian(0.8).numpy(), 2)[0]
    result, outcome = restore(y, operators.kernels.gaussian(1.3).numpy())
    assert -result.min() < 0.2 * result.max()
    assert any("rang" in each for each in outcome.warnings)


@pytest.mark.parametrize(("true", "given"), [(0.7, "disc:4"), (1.5, "gaussian:1.9")])
def test_a_psf_that_is_too_wide_is_warned_of(true, given):
    y = measured(3 * CAMERA, operators.kernels.gaussian(true).numpy(), 2)[0]
    assert "wider than the true blur" in restore(y, workflows.load_psf(given))[1].warnings[0]


@pytest.mark.parametrize("penalty", ["gradient", "identity"])
def test_tikhonov_reaches_the_solution_of_the_dense_normal_equations(penalty):
    y, _ = measured(CAMERA[:36, :36] / 255, kernel := shake(11), 0.002)
    op, steps = operators.Blur(kernel, (36, 36), "valid"), np.diff(np.eye(36), axis=0)
    rough = np.kron(steps.T @ steps, np.eye(36)) + np.kron(np.eye(36), steps.T @ steps)
    matrix, gram = op.matrix().numpy(), rough if penalty == "gradient" else np.eye(36**2)
    exact = np.linalg.solve(matrix.T @ matrix + 0.002 * gram, matrix.T @ y.ravel()).reshape(36, 36)
    result, outcome = restore(y.astype(np.float32), kernel, method="tikhonov", lam=0.002, penalty=penalty)
    assert outcome.converged
    assert decibels(result, op.observed(exact)) > 50


def test_a_solver_that_runs_out_of_steps_says_so(monkeypatch):
    monkeypatch.setitem(solvers.tikhonov.__globals__, "TILE_STEPS", 5)
    outcome = restore(measured(CAMERA, shake(15))[0], shake(15), method="tikhonov", lam=0.001)[1]
    assert (outcome.converged, "not converged" in outcome, len(outcome.warnings)) == (False, True, 1)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(1, 9), (3, 3), (6, 40), (13, 13)])
def test_tiny_and_flat_images_are_restored(method, shape):
    kernel, ramp = np.array([[0.25, 0.5, 0.25]]), np.random.default_rng(0).normal(np.indices(shape).sum(0) + 50, 0.1)
    np.testing.assert_allclose(restore(np.full(shape, 7.0), kernel, method=method)[0], 7, rtol=1e-3)
    assert restore(ramp, kernel, method=method)[0].mean() == pytest.approx(ramp.mean(), rel=0.02)
