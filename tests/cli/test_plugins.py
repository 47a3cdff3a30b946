import json
import subprocess
import sys
from pathlib import Path

import pytest

from invenc import register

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
