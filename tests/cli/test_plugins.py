import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.fft

import invenc
from invenc import data, metrics, register

PLUGIN = Path(__file__).parents[1] / "plugin.py"
RUN = """
[problem]
data = "digits"
operator = "streak"
[model]
family = "shear"
activation = "asinh"
[train]
loss = "huber"
steps = 100
"""


def test_registered_parts_train_save_and_load_but_a_file_imports_nothing(run, tmp_path):
    (tmp_path / "run.toml").write_text(RUN)
    assert "register it first" in run("train run.toml --out model")[2]
    assert run(f"train run.toml --out model --plugin {PLUGIN}")[0] == 0
    scores = json.loads(run("evaluate model --json")[1])
    assert scores["psnr_x"] > scores["psnr_input"] + 1
    assert scores["round_trip_error"] < 1e-5
    (tmp_path / "shear.py").write_text("open('imported', 'w')")
    script = "import invenc; invenc.load('model')"
    refused = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert "register it first" in refused.stderr
    assert not (tmp_path / "imported").exists()


def test_bad_names_and_files_are_refused(run):
    with pytest.raises(ValueError, match="built-in"):
        register.layer("tied")
    assert "no plugin file" in run("evaluate model --plugin missing.py")[2]


def test_an_operators_settings_reach_training_and_survive_in_the_model(run, tmp_path):
    assert run(f"train deblur --data digits --operator ghost:2:0.4 --steps 2 --out model --plugin {PLUGIN}")[0] == 0
    assert dict(invenc.load(tmp_path / "model").run.problem.operator.settings) == {"shift": 2, "share": 0.4}
    x = data.digits().test
    given = metrics.psnr(0.6 * x + 0.4 * x.roll(2, -1), x)
    assert json.loads(run("evaluate model --json")[1])["psnr_input"] == pytest.approx(given, abs=0.05)


@pytest.mark.parametrize("method", ["descent:40", "descent --steps 40", "cgls", "total-variation --lam 0.0001"])
def test_any_method_undoes_a_plugins_operator(run, tmp_path, method):
    x = data.photograph("camera", 64)[0].numpy()
    np.save(tmp_path / "y.npy", 0.8 * x + 0.2 * np.roll(x, 5, -1))
    assert run(f"restore y.npy --operator ghost:5:0.2 --method {method} -o x.npy --plugin {PLUGIN}")[0] == 0
    assert metrics.psnr(np.load(tmp_path / "x.npy"), x) > 45


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--operator ghost:50", "shift: input should be less than or equal to 16"),
        ("--operator ghost --method tsvd", "TSVD needs singular values"),
        ("--operator ghost --method descent:5 --steps 6", "--steps is given in descent:5 too"),
        ("--operator ghost --method descent --lam 1", "--lam plays no part"),
        ("--operator mask", "only an exercise"),
    ],
)
def test_what_cannot_be_restored_is_refused(run, tmp_path, options, message):
    np.save(tmp_path / "y.npy", np.eye(50))
    assert message in run(f"restore y.npy {options} -o x.npy --plugin {PLUGIN}")[2]
    assert not (tmp_path / "x.npy").exists()


def test_a_y_that_is_no_picture_trains_scores_and_restores(run, tmp_path):
    assert run(f"train deblur --data digits --operator cosines --steps 150 --out model --plugin {PLUGIN}")[0] == 0
    scores, x = json.loads(run("evaluate model --json")[1]), data.digits().test
    y = scipy.fft.dct(x.numpy(), norm="ortho")[..., :-1]
    naive = scipy.fft.idct(y, n=8, norm="ortho")
    assert scores["psnr_input"] == pytest.approx(metrics.psnr(naive, x), abs=0.2)
    assert scores["psnr_tikhonov"] > scores["psnr_input"] - 0.1
    assert scores["psnr_x"] > 20
    np.save(tmp_path / "y.npy", y[0, 0])
    for name, how in {"a": "--model model", "b": "--operator cosines --method cgls"}.items():
        assert run(f"restore y.npy {how} -o {name}.npy")[0] == 0
        assert metrics.psnr(np.load(tmp_path / f"{name}.npy"), x[0, 0]) > 18
    np.save(tmp_path / "other.npy", np.eye(9))
    assert "takes measurements of (8, 7)" in run("restore other.npy --model model -o c.npy")[2]
