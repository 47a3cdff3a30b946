"""Training a prior, and restoring with it."""

import json

import numpy as np
import pytest
import torch
from skimage import io

import invenc
from invenc import data, metrics, models, operators
from invenc.config import PRESETS
from invenc.training import Trainer, folders


def test_a_prior_is_trained_on_your_images_and_then_deblurs(run, tmp_path):
    (tmp_path / "mine").mkdir()
    for name in ("chelsea", "coffee", "rocket"):
        io.imsave(tmp_path / "mine" / f"{name}.png", (255 * data.photograph(name, 96)[0]).byte().numpy())
    code, output, errors = run("train prior --data mine --steps 30 --out own")
    assert (code, errors, "of total variation" in output) == (0, "", True)
    assert isinstance(invenc.load(tmp_path / "own"), models.Prior)
    scores = json.loads(run("evaluate own --json")[1])
    assert scores["psnr_x"] > scores["psnr_tikhonov"] > scores["psnr_input"]

    camera = operators.Blur(operators.kernels.motion(7, 30), (64, 64), "valid")
    x, y = camera.observed(scene := data.photograph("camera", 64)[0]), operators.gaussian_noise(camera(scene), 0.01, 0)
    np.save(tmp_path / "y.npy", y.numpy())
    found = {}
    for name, options in {
        "tv": "",
        "own": "--prior own",
        "deep": "--method prior",
        "few": "--prior ridge --rounds 1",
    }.items():
        assert run(f"restore y.npy --psf motion:7:30 {options} -o {name}.npy")[0] == 0
        found[name] = metrics.psnr(np.load(tmp_path / f"{name}.npy"), x)
    assert found["deep"] > found["own"] > found["tv"] > found["few"]
    assert "give it as --prior" in run("restore y.npy --model own -o denoised.npy")[2]
    assert "24×1×5×5" in run("inspect own")[1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train prior --operator gaussian:1 --out r", "learns by denoising"),
        ("train prior --noise 0 --out r", "above 0"),
        ("restore y.npy --psf box:3 --prior nowhere -o x.npy", "not photographs or ridge"),
        ("restore y.npy --psf box:3 --prior encoder.safetensors -o x.npy", "is not a prior"),
        ("restore y.npy --psf box:3 --method tv --prior ridge -o x.npy", "--prior plays no part"),
        ("restore y.npy --psf box:3 --prior ridge --positive -o x.npy", "--positive plays no part"),
    ],
)
def test_what_cannot_work_is_refused(run, tmp_path, line, message):
    np.save(tmp_path / "y.npy", np.eye(16))
    models.save(models.Encoder(PRESETS["deblur"].model, (1, 8, 8), (1, 8, 8)), tmp_path / "encoder.safetensors")
    code, _, errors = run(line)
    assert (code, message in errors, (tmp_path / "x.npy").exists()) == (1, True, False)


def test_a_setting_that_cannot_hold_is_not_silently_ignored():
    with pytest.raises(ValueError, match=r"no model\.k.*model\.prior"):
        PRESETS["prior"].with_values({"model.k": 3})
    with pytest.raises(ValueError, match="Only a ridge can be convex"):
        PRESETS["prior"].with_values({"model.prior": {"kind": "unet", "convex": True}})


@pytest.mark.parametrize("own", [{"start": "random"}, {"kind": "unet", "width": 6}])
def test_a_prior_learns_and_resumes_exactly(own, tmp_path):
    config = PRESETS["prior"].with_values({"model.prior": own, "problem.patch": 16, "train.steps": 60})
    whole, broken = Trainer(config).fit(), Trainer(config)
    for _ in range(25):
        broken.step()
    folders.save_checkpoint(broken, tmp_path / "half")
    resumed = folders.load_checkpoint(tmp_path / "half").fit()
    assert all(map(torch.equal, whole.model.state_dict().values(), resumed.model.state_dict().values()))
    assert whole.latest.psnr_x > whole.history[0].psnr_x + 0.5
