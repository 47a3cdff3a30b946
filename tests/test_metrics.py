import numpy as np
import pytest
import torch
from scipy import ndimage
from skimage import metrics as peer

from invenc import data, metrics, operators


@pytest.fixture
def pair():
    x = data.photograph("coins", 40).double()
    return operators.gaussian_noise(x, 0.05, 0), x


def test_psnr_and_ssim_are_scikit_images(pair):
    y, x = (image[0].numpy() for image in pair)
    assert metrics.psnr(*pair) == pytest.approx(peer.peak_signal_noise_ratio(x, y, data_range=1))
    assert metrics.ssim(*pair) == pytest.approx(peer.structural_similarity(x, y, data_range=1))
    assert metrics.relative_error(y, x) == pytest.approx(peer.normalized_root_mse(x, y))


def test_zero_padded_ssim(pair):
    y, x = (image[0].numpy() for image in pair)

    def mean(image):
        return ndimage.gaussian_filter(image, 1.5, mode="constant", radius=5)

    a, b = mean(x), mean(y)
    top = (2 * a * b + 1e-4) * (2 * (mean(x * y) - a * b) + 9e-4)
    bottom = (a**2 + b**2 + 1e-4) * (mean(x**2 + y**2) - a**2 - b**2 + 9e-4)
    assert metrics.ssim(*pair, zero_padded=True) == pytest.approx(np.mean(top / bottom))


def test_pooled_and_per_image_psnr():
    errors = torch.tensor([0.1, 0.001]).view(2, 1, 1, 1).expand(2, 1, 4, 4)
    assert metrics.psnr(errors, 0 * errors, per_image=True) == pytest.approx(40)
    assert metrics.psnr(errors, 0 * errors) == pytest.approx(23.01, abs=0.01)
    with pytest.raises(ValueError, match="shapes"):
        metrics.psnr(errors, errors[0])


def test_integer_images_need_their_peak():
    dark, light = (np.full((8, 8), level, np.uint8) for level in (0, 51))
    assert metrics.psnr(dark, light, peak=255) == pytest.approx(20 * np.log10(5))
    for score in (metrics.psnr, metrics.ssim):
        with pytest.raises(ValueError, match="peak=255"):
            score(dark, light)
