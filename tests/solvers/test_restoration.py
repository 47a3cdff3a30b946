import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from skimage import restoration
from torch.testing import assert_close

from invenc import data, metrics, solvers
from invenc import operators as ops
from invenc.operators import kernels

SHAPE = (7, 9)
SKEWED = [[0.1, 0.3], [0.2, 0.1], [0.0, 0.3]]
OPERATORS = {
    "circular": ops.Blur(SKEWED, SHAPE),
    "valid": ops.Blur(3 * np.array(SKEWED), SHAPE, "valid"),
    "reflect": ops.Blur(SKEWED, SHAPE, "reflect"),
    "downsample": ops.Downsample(2, SHAPE),
    "mask": ops.Mask.random(SHAPE, 0.6),
}


def objective(op, x, y, lam, smoothing=0.0):
    down, across = x.roll(-1, 0) - x, x.roll(-1, 1) - x
    if not op.periodic:
        down, across = torch.diff(x, dim=0, append=x[-1:]), torch.diff(x, dim=1, append=x[:, -1:])
    return (op(x) - y).square().sum() + lam * (down**2 + across**2 + smoothing**2).sqrt().sum()


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("name", OPERATORS)
def test_total_variation_reaches_the_minimum_that_lbfgs_finds(name, positive, randn):
    op = OPERATORS[name]
    y = op(randn(*SHAPE) + 0.3)

    def value_and_gradient(flat, smoothing):
        x = torch.tensor(flat).view(SHAPE).requires_grad_()
        value = objective(op, x, y, 0.1, smoothing)
        return value.item(), torch.autograd.grad(value, x)[0].flatten().numpy()

    flat, bounds = np.zeros(63), [(0 if positive else None, None)] * 63
    for smoothing in (1e-2, 1e-4):
        flat = minimize(value_and_gradient, flat, (smoothing,), "L-BFGS-B", True, bounds=bounds, tol=1e-10).x
    result = solvers.total_variation(op, y, 0.1, positive=positive, steps=5000, tolerance=1e-6)
    best = objective(op, torch.tensor(flat).view(SHAPE), y, 0.1).item()
    assert objective(op, result.x, y, 0.1).item() == pytest.approx(best, rel=3e-4)
    assert (result.status, bool(result.x.min() >= 0)) == ("solved", positive)


@pytest.mark.parametrize("spec", ["motion:9:30", "disc:2:reflect", "mask:0.5", "identity"])
def test_automatic_total_variation_improves_a_photograph_at_any_scale(spec):
    x = data.photograph("coffee", 96).double()
    op = ops.from_config(spec, (96, 96))
    y = ops.gaussian_noise(op(x), 0.03, 0)
    result = solvers.total_variation(op, y)
    assert metrics.psnr(result.x, x) > metrics.psnr(y, x) + 1.5
    assert_close(solvers.total_variation(op, 255 * y).x, 255 * result.x)


@pytest.mark.parametrize("level", [0.0, 0.4])
@pytest.mark.parametrize("name", OPERATORS)
def test_a_flat_image_is_returned_at_once(name, level):
    op, x = OPERATORS[name], torch.full((3, *SHAPE), level).double()
    result = solvers.total_variation(op, op(x), 0.01)
    assert result.iterations <= 5
    assert_close(result.x, x)
    assert_close(solvers.richardson_lucy(op, op(x), 3).x, x)


def test_richardson_lucy_is_scikit_images_away_from_the_edge():
    kernel = kernels.motion(5, 30)
    op = ops.Blur(kernel, (64, 64))
    y = ops.poisson_noise(op(data.photograph("coffee", 64)[0].double() + 0.1), 500, 0)
    theirs = restoration.richardson_lucy(y.numpy(), kernel.numpy(), 4, clip=False)
    ours = solvers.richardson_lucy(op, y, 4).x
    assert_close(ours[16:-16, 16:-16], torch.tensor(theirs)[16:-16, 16:-16])
    assert_close(ours.sum(), y.sum())
    with pytest.raises(ValueError, match="no negative"):
        solvers.richardson_lucy(ops.Blur([[1, -0.1]], (64, 64)), y)


@pytest.mark.parametrize("sigma", [0.005, 0.05])
def test_noise_is_estimated_under_blur_padding_and_masks(sigma):
    y = ops.gaussian_noise(ops.from_config("gaussian:1.5", (256, 256))(data.photograph("coffee", 256)), sigma, 0)
    mask = ops.Mask.random((256, 256), 0.7)
    estimates = [
        solvers.estimate_noise(y),
        solvers.estimate_noise(torch.nn.functional.pad(y, (300, 0))),
        solvers.estimate_noise(mask(y), mask.mask),
    ]
    assert estimates == pytest.approx([sigma] * 3, rel=0.08)
