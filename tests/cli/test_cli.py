import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from scipy import ndimage
from torch.testing import assert_close

import invenc
from invenc import metrics
from invenc.problems import Problem
from invenc.training import Trainer


def test_train_then_evaluate(run, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (30, 12, 12), dtype=np.uint8)
    for name, part in (("a", pixels[:10]), ("b", pixels[10:25]), ("a_test", pixels[25:])):
        np.savez(tmp_path / f"{name}.npz", images=part)
    assert run("train deblur --data a.npz b.npz a_test.npz --operator disc:1 --noise 0.02 --steps 8 --out r")[0] == 0
    model = invenc.load("r")
    assert (model.run.problem.operator.spec, model.run.problem.noise, len(model.run.problem.data)) == (
        "disc:1",
        0.02,
        3,
    )
    scores = json.loads(run("evaluate r --json")[1])
    x, y, _ = Problem(model.run.problem).held_out()
    assert scores["psnr_x"] == pytest.approx(metrics.psnr(model.inverse(y), x))
    assert scores.keys() >= {"psnr_x", "ssim_x", "psnr_y", "round_trip_error"}
    assert scores == json.loads((tmp_path / "r" / "run.json").read_text())["scores"]
    assert (
        scores["images"],
        json.loads(run("evaluate r/model.safetensors --data b.npz --json")[1])["images"],
    ) == (5, 15)

    before = (tmp_path / "r" / "model.safetensors").read_bytes()
    assert "not an empty folder" in run("train deblur --out r")[2]
    assert "has another" in run("train deblur --out r --resume")[2]
    assert (tmp_path / "r" / "model.safetensors").read_bytes() == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train sharpen --out r", "neither a preset"),
        ("train missing.toml --out r", "No such file"),
        ("train deblur --data nowhere.npz --out r", "no file"),
        ("train deblur --noise -1 --out r", "problem.noise"),
        ("train deblur --steps 5 --seconds 5 --out r", "not both"),
        ("train deblur --steps many --out r", "--steps"),
        ("train deblur", "--out"),
        ("train autoencode --noise 0.3 --out r", "play no part"),
        ("train deblur --device cuda:99 --out r", "no device"),
        ("train --resume --out r", "no checkpoint"),
        ("evaluate r", "no model"),
        ("data get imagenet", "Choose from mnist"),
    ],
)
def test_a_failure_is_one_line(run, tmp_path, line, message):
    code, _, error = run(line)
    assert code != 0
    assert message in error
    assert error.count("\n") == 1
    assert not (tmp_path / "r").exists()


def test_a_model_refuses_images_of_another_size(run):
    run("train autoencode --data digits --steps 2 --out r")
    assert "takes images of shape (1, 8, 8)" in run("evaluate r --data photos")[2]


@pytest.mark.parametrize("interruption", ["SIGINT", "SIGKILL"])
def test_resuming_equals_an_unbroken_run(run, tmp_path, monkeypatch, interruption):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # As in this process: the thread count changes rounding.
    program = (
        "import sys, invenc.workflows.train as t, invenc.cli as c; "
        "t.CHECKPOINT_SECONDS = 0; sys.modules['invenc.cli.train'].SCORE_EVERY = 0.05; c.main()"
    )
    command = [sys.executable, "-c", program, "train", "deblur", "--data", "digits", "--steps", "400", "--out", "r"]
    process, summary = (
        subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True),
        tmp_path / "r/run.json",
    )
    while process.poll() is None and not (summary.exists() and json.loads(summary.read_text())["step"]):
        time.sleep(0.05)
    process.send_signal(getattr(signal, interruption))
    assert ("--resume" in process.communicate()[1]) == (interruption == "SIGINT")
    assert 0 < json.loads(summary.read_text())["step"] < 400
    assert run("train --resume --out r")[0] == 0
    resumed = invenc.load("r")
    assert_close(resumed.state_dict(), Trainer(resumed.run).fit().model.state_dict(), rtol=0, atol=0)


def test_pairs_teach_an_operator_that_is_never_named(run, tmp_path):
    photo = invenc.data.photograph("camera")[0].numpy()
    blurred = ndimage.gaussian_filter(photo, 1.0)
    for folder, image in (("sharp", photo), ("soft", blurred)):
        (tmp_path / folder).mkdir()
        for index in range(4):
            np.save(tmp_path / folder / f"{index}.npy", image[100 * index : 100 * index + 100, 150:400])
    line = "train deblur --data sharp --measured soft --steps 250 --out r"
    assert "nothing is simulated" in run(f"{line} --noise 0.1")[2]
    assert (run(line)[0], run(f"{line} --resume")[0]) == (0, 0)
    assert json.loads(run("evaluate r --json")[1])["psnr_tikhonov"] is None
    assert "must be pairs" in run("evaluate r --data sharp")[2]
    assert json.loads(run("evaluate r --data sharp --measured soft --json")[1])["images"] == 4 * 3 * 7
    np.save(tmp_path / "new.npy", blurred[400:])
    assert run("restore new.npy --model r -o out.npy")[0] == 0
    assert metrics.psnr(np.load(tmp_path / "out.npy"), photo[400:]) > metrics.psnr(blurred[400:], photo[400:]) + 1
