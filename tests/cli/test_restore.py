import numpy as np
import pytest
import skimage.data
import tifffile
import torch
from PIL import Image
from scipy import ndimage, special
from torch.testing import assert_close

from invenc import data, metrics, operators
from invenc.config import ModelConfig, RestoreConfig
from invenc.config.parts.methods import METHODS
from invenc.models import Encoder
from invenc.workflows import deconvolve
from invenc.workflows.tiling import decode_tiled

STREAK = np.array([[3, 1, 0, 0], [0, 2, 2, 0], [0, 0, 1, 3], [0, 0, 0, 2]]) / 14


def measured(scene, kernel, noise=1.0):
    """A crop of a larger blurred scene, as a camera gives, and the same crop of the scene."""
    blurred = ndimage.convolve(scene.astype(float), kernel.reshape(kernel.shape + (1,) * (scene.ndim - 2)))
    noisy = np.random.default_rng(0).normal(blurred, noise)
    return noisy[20:-20, 20:-20], scene[20:-20, 20:-20]


@pytest.mark.parametrize("method", [*METHODS, "total-variation"])
def test_each_method_restores_colour_and_keeps_alpha(run, tmp_path, method):
    y, x = measured(skimage.data.astronaut()[40:190, 150:291], STREAK)
    alpha = np.full((*x.shape[:2], 1), 77)
    Image.fromarray(np.dstack([y.round().clip(0, 255), alpha]).astype(np.uint8)).save(tmp_path / "bilde_ø.PNG")
    np.savetxt(tmp_path / "psf.txt", 14 * STREAK, delimiter=";")
    assert run(f"restore bilde_ø.PNG --psf psf.txt --method {method} -o out.png")[0] == 0
    result = np.asarray(Image.open(tmp_path / "out.png"))
    assert metrics.psnr(result[..., :3], x, peak=255) > metrics.psnr(y, x, peak=255) + 2
    assert (result[..., 3] == 77).all()


def test_a_dim_stack_comes_back_on_its_own_scale(run, tmp_path):
    y, x = measured(400.0 + 4.0 * skimage.data.camera()[60:200, 160:300], operators.kernels.airy(3).numpy(), 4)
    tifffile.imwrite(tmp_path / "in.tif", np.stack([y, y.T]).round().astype(np.uint16), resolution=(5, 5))
    assert run("restore in.tif --psf airy:3 -o out.tif")[0] == 0
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        result = file.asarray()
        assert (result.dtype, file.pages[0].resolution) == (np.uint16, (5, 5))
    for plane in (result[0], result[1].T):
        assert metrics.psnr(plane, x, peak=1020) > metrics.psnr(y, x, peak=1020) + 2


def test_the_airy_pattern_is_dark_on_its_first_ring():
    kernel = operators.kernels.airy(6)
    row = kernel[len(kernel) // 2, len(kernel) // 2 :]
    assert row[:10].argmin() == 6
    assert row[3] / row[0] == pytest.approx((2 * special.j1(1.9159) / 1.9159) ** 2, rel=0.02)


def test_a_folder_survives_a_bad_file_and_nothing_is_overwritten_unasked(run, tmp_path):
    (tmp_path / "in").mkdir()
    for name in ("a.jpg", "c.bmp"):
        Image.fromarray(ndimage.gaussian_filter(skimage.data.coins()[:40, :50], 1)).save(tmp_path / "in" / name)
    (tmp_path / "in" / "b.png").write_text("not an image")
    code, _, error = run("restore in --psf gaussian:1 -o out")
    assert (code, error.count("\n"), "b.png" in error) == (1, 1, True)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["a.jpg", "c.bmp"]
    before = (tmp_path / "out" / "c.bmp").read_bytes()
    assert "--overwrite" in run("restore in/c.bmp --psf box:5 -o out")[2]
    assert "input itself" in run("restore in --psf box:5 -o in --overwrite")[2]
    (tmp_path / "out" / "a.jpg").unlink()
    assert "Skipping 1 of 3" in run("restore in --psf box:5 -o out --skip-existing")[1]
    assert (tmp_path / "out" / "a.jpg").exists()
    assert (tmp_path / "out" / "c.bmp").read_bytes() == before
    assert run("restore in/c.bmp --psf box:5 -o out --overwrite")[0] == 0
    assert (tmp_path / "out" / "c.bmp").read_bytes() != before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o out.npy", "Give --psf"),
        ("--psf psf.png -o out.npy", "no file psf.png"),
        ("--psf box:31 -o out.npy", "larger than the image"),
        ("--psf box:3 -o out.jpg", "cannot hold float64"),
        ("--psf box:3 -o out.xyz", "end its name"),
        ("--psf box:3 --rank 5 -o out.npy", "--rank plays no part"),
        ("--psf box:3 --method wiener -o out.npy", "not one of tikhonov, tsvd"),
    ],
)
def test_a_refusal_is_one_line_and_writes_nothing(run, tmp_path, options, message):
    np.save(tmp_path / "in.npy", np.eye(20))
    code, _, error = run(f"restore in.npy {options}")
    assert (code, error.count("\n"), message in error) == (1, 1, True)
    assert [path.name for path in tmp_path.iterdir()] == ["in.npy"]


@pytest.mark.thorough
def test_a_model_trained_on_a_psf_restores_and_warns_of_another(run, tmp_path):
    y, x = measured(skimage.data.camera()[60:200, 160:311] / 255, STREAK, 0.01)
    np.save(tmp_path / "in.npy", y)
    np.save(tmp_path / "psf.npy", STREAK)
    assert run("train deblur --psf psf.npy --steps 300 --out model")[0] == 0
    assert run("restore in.npy --model model --psf psf.npy -o out.npy")[::2] == (0, "")
    assert metrics.psnr(np.load(tmp_path / "out.npy"), x) > metrics.psnr(y, x) + 1
    assert "another operator" in run("restore in.npy --model model --psf box:3 -o other.npy")[2]


@pytest.mark.parametrize("factor", [1, 2])
def test_tiles_of_a_convolution_equal_one_pass(factor, generator):
    model = Encoder(ModelConfig(width=2), (1, 32, 32), (1, 32 // factor, 32 // factor), generator)
    y = data.photograph("coins")[:, :290, :301]
    padded = torch.tensor(np.pad(y, ((0, 0), (20, 20), (20, 20)), "symmetric"))
    rim = 20 * factor
    assert_close(decode_tiled(model, y), model.inverse(padded)[:, rim:-rim, rim:-rim].detach())


@pytest.mark.parametrize("shape", [(3, 5), (45, 70)])
def test_tiles_of_a_fixed_size_model_leave_no_seam(shape, generator):
    config = ModelConfig(layer="patch", family="orthogonal", activation="identity")
    identity, y = Encoder(config, (1, 12, 20), (1, 12, 20)), torch.rand(1, *shape, generator=generator)
    assert_close(decode_tiled(identity, y), y)


@pytest.mark.parametrize("method", ["tv", "tikhonov", "richardson-lucy"])
def test_a_large_image_in_tiles_equals_one_solve(method, monkeypatch):
    y = torch.tensor(measured(skimage.data.camera()[:300, :480] / 255, STREAK, 0.01)[0]).float()
    whole, shares = deconvolve.deconvolve(y, torch.tensor(STREAK), RestoreConfig(method=method)), []
    monkeypatch.setattr(deconvolve, "TILE", 64)
    tiled = deconvolve.deconvolve(y, torch.tensor(STREAK), RestoreConfig(method=method), shares.append)
    assert (len(shares), shares[-1], tiled.parameter) == (6, 1, whole.parameter)
    assert metrics.psnr(tiled.x, whole.x) > 55


@pytest.mark.parametrize("method", ["tv", "tikhonov", "tsvd"])
def test_the_automatic_weight_survives_jpeg(run, tmp_path, method):
    y, x = measured(skimage.data.camera()[40:300, 120:380], operators.kernels.gaussian(1.5).numpy(), 2.5)
    Image.fromarray(y.round().clip(0, 255).astype(np.uint8)).save(tmp_path / "in.jpg", quality=75)
    assert run(f"restore in.jpg --psf gaussian:1.5 --method {method} -o out.png")[0] == 0
    assert metrics.psnr(np.asarray(Image.open(tmp_path / "out.png")), x, peak=255) > metrics.psnr(y, x, peak=255) + 1.5


def test_a_hot_pixel_stays_and_does_not_ring(run, tmp_path):
    y = measured(400.0 + 4.0 * skimage.data.camera()[60:200, 160:300], STREAK, 4)[0].round().astype(np.uint16)
    np.save(tmp_path / "clean.npy", y)
    y[50, 50] = 65535
    np.save(tmp_path / "hot.npy", y)
    for name in ("clean", "hot"):
        assert run(f"restore {name}.npy --psf gaussian:1.2 -o out/")[0] == 0
    clean, hot = (np.load(tmp_path / "out" / f"{name}.npy").astype(int) for name in ("clean", "hot"))
    assert (hot[50, 50], np.count_nonzero(abs(hot - clean) > 100)) == (65535, 1)


def test_a_forgotten_bead_flag_gets_a_warning(run, tmp_path):
    np.save(tmp_path / "in.npy", ndimage.gaussian_filter(skimage.data.coins()[:40, :50], 1.5))
    np.save(tmp_path / "bead.npy", 100 + 40_000 * np.pad(operators.kernels.gaussian(1.5).numpy(), 6))
    assert "add --bead" in run("restore in.npy --psf bead.npy -o a.npy")[2]
    assert run("restore in.npy --psf bead.npy --bead -o b.npy")[::2] == (0, "")
