import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("statement", "absent"),
    [
        ("import invenc, invenc.config, invenc.cli", "torch"),
        ("import invenc; [getattr(invenc, name) for name in invenc.__all__]", "panel bokeh holoviews dask"),
    ],
)
def test_imports_stay_light(statement, absent):
    check = f"{statement}\nimport sys; print(*(name for name in {absent.split()} if name in sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == ""


@pytest.mark.parametrize("page", ["README.md", "docs/api.md", "docs/robustness.md", "docs/representers.md"])
def test_the_manuals_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S)
    assert blocks
    exec("\n".join(blocks), {})
