import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("statement", "absent"),
    [
        ("import invenc, invenc.config, invenc.cli", "torch"),
        ("import invenc; [getattr(invenc, name) for name in invenc.__all__]", "panel bokeh holoviews matplotlib dask"),
        ("import invenc.app.server.startup", "holoviews matplotlib"),
    ],
)
def test_imports_stay_light(statement, absent):
    check = f"{statement}\nimport sys; print(*(name for name in {absent.split()} if name in sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == ""


def test_the_wheel_holds_every_file_and_works_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "runs", "build", "dist", "*.egg-info")
    )
    build = [
        sys.executable,
        "-m",
        "build",
        "--wheel",
        "--no-isolation",
        "--skip-dependency-check",
        "-o",
        tmp_path,
        source,
    ]
    wanted = {path.relative_to(source).as_posix() for path in source.glob("invenc/**/*") if path.is_file()}
    subprocess.run(build, check=True, capture_output=True)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), site, "zip")
    found = {path.relative_to(site).as_posix() for path in site.glob("invenc/**/*") if path.is_file()}
    assert found == wanted | {f"invenc/notebooks/{path.name}" for path in ROOT.glob("notebooks/*.ipynb")}
    assert "invenc/py.typed" in found
    copy = "import invenc.cli, os; assert invenc.__file__.startswith(os.getcwd()); invenc.cli.main()"
    subprocess.run([sys.executable, "-c", copy, "notebooks", tmp_path / "copied"], cwd=site, check=True)
    assert len(list(tmp_path.glob("copied/*.ipynb"))) == 11


def test_no_pillow_is_allowed_that_cannot_read_an_uncompressed_ycbcr_tiff():
    declared = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    [pillow] = (each for each in declared if each.name == "pillow")
    assert list(pillow.specifier.filter(["11.0.0", "12.3.0", "13.0.0"])) == ["13.0.0"]
