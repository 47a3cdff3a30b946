import io

import numpy as np
import pytest
import skimage.data
import torch
from PIL import Image
from scipy import ndimage, signal

from invenc import workflows
from invenc.solvers.blurred import Blurred
from invenc.solvers.compression import compression_step
from invenc.solvers.windows import choose_windows

SCENE = skimage.data.camera()[60:230, 160:330].astype(float)


def blurred(spec, scene=SCENE):
    kernel = workflows.load_psf(spec)
    return signal.fftconvolve(scene, kernel.numpy(), "valid"), kernel


def examined(y, kernel):
    return Blurred(torch.tensor(np.array(y, np.float32)).reshape(-1, *y.shape[-2:]), kernel)


def saved(y, kind, quality):
    Image.fromarray(y.round().clip(0, 255).astype(np.uint8)).save(file := io.BytesIO(), kind, quality=quality)
    return Image.open(file)


@pytest.mark.parametrize("sigma", [0.6, 8])
@pytest.mark.parametrize("spec", ["gaussian:0.8", "disc:4", "motion:15:30"])
def test_white_noise_is_found_at_its_level_however_faint(spec, sigma):
    y, kernel = blurred(spec)
    noise = examined(np.random.default_rng(0).normal(y, sigma), kernel).noise
    assert (noise.kind, noise.level) == ("white", pytest.approx(sigma, rel=0.12))


def test_shot_noise_gives_each_pixel_its_own_variance():
    light, kernel = blurred("airy:2", 4 * SCENE)
    image = examined(100 + 3 * np.random.default_rng(0).poisson(light), kernel)
    variance = image.noise.level**2 / image.tile((0,)).precision.numpy()
    assert image.noise.kind == "shot"
    for part in (light < 100, light > 700):
        assert variance[part].mean() == pytest.approx(9 * light[part].mean(), rel=0.2)


def test_smoothed_noise_is_found_where_the_blur_erased_the_scene():
    y, kernel = blurred("disc:4")
    noise = examined(y + ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 5, y.shape), 0.7), kernel).noise
    assert noise.kind == "correlated"
    assert 1.5 < noise.level < 5  # Its density falls from 5 at frequency 0 to 0.2 at the highest.


@pytest.mark.parametrize("quality", [40, 70, 88])
def test_the_step_of_a_jpeg_is_read_from_its_pixels_even_when_cropped(quality):
    file = saved(blurred("gaussian:1")[0], "JPEG", quality)
    step = np.median(np.array(file.quantization[0])[[1, 2, 8, 9, 16]])
    assert compression_step(np.asarray(file)) == compression_step(np.asarray(file)[3:, 5:]) == step


def test_only_a_lossy_file_counts_as_compressed():
    y, kernel = blurred("gaussian:1.5")
    noisy = np.random.default_rng(0).normal(y, 2)
    files = [saved(y, "PNG", 0), saved(noisy, "PNG", 0), saved(noisy, "JPEG", 95), saved(noisy, "WEBP", 60)]
    kinds = [examined(np.asarray(file.convert("L")) / 255, kernel).noise.kind for file in files]
    assert kinds == ["white", "white", "compressed", "compressed"]


def test_windows_find_a_rare_object_and_still_stand_for_the_whole():
    planes = torch.tensor(np.random.default_rng(0).normal(size=(3, 200, 200)))
    planes[2, 100:105, 50:60] += 100
    places, shares = choose_windows(planes, (10, 10), 10, 20, None)
    assert planes[places].max() == planes.max()
    assert float(shares.sum()) == pytest.approx(1, abs=0.1)
    assert float(shares @ planes[places].mean((1, 2))) == pytest.approx(float(planes.mean()), abs=0.06)
