"""What a restoration says of itself, and the type that it is saved in, from the command and from Python."""

import json
import math
import warnings
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

from invenc import models, workflows
from invenc.config import PRESETS, OperatorConfig, RestoreConfig
from invenc.data.picture import Picture
from invenc.operators import kernels
from invenc.training import Trainer
from invenc.workflows import Restoration, restore

SPOT = kernels.gaussian(1).numpy()
WRAPPED = np.fft.ifftshift(np.pad(SPOT, 20))
QUICK, CGLS = "--method cgls", RestoreConfig(method="cgls")
BEADS = ndimage.convolve(np.pad(np.eye(2), 11), SPOT)
BEADS = np.rint(250 * BEADS / BEADS.max()).astype(np.uint8)
"""They sharpen past 255."""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    for name in ("a.png", "b.png"):
        Image.fromarray(BEADS).save(f"in/{name}")
    np.save("psf.npy", WRAPPED)


def restored(psf):
    picture, outcome = workflows.classical(psf, CGLS)(Picture(BEADS / 255, "YX"), lambda _: None)
    return picture.pixels, " ".join(outcome.warnings)


def test_an_array_is_mended_and_a_configs_kernel_is_not():
    expected, said = restored(SPOT)
    assert said == ""
    found, said = restored(WRAPPED)
    assert "was shifted" in said
    np.testing.assert_allclose(found, expected, atol=1e-5)
    found, said = restored(OperatorConfig(kind="kernel", kernel=np.fft.ifftshift(SPOT).tolist()))
    assert "used as it is" in said
    assert abs(found - expected).max() > 0.5
    with pytest.raises(ValueError, match="3-D PSF"):
        workflows.classical(np.stack([SPOT] * 3))


def test_a_folder_hears_of_its_psf_once_and_of_each_files_clipping(run):
    code, _, error = run(f"restore in --psf psf.npy {QUICK} -o out/")
    starts = ["The PSF is stored", f"{Path('in/a.png')}: Clipping", f"{Path('in/b.png')}: Clipping"]
    assert code == 0
    for line, start in zip(error.splitlines(), starts, strict=True):
        assert line.startswith(f"invenc: warning: {start}")


def test_json_has_a_line_for_every_file_and_nothing_else(run):
    Path("in/c.png").write_text("junk")
    Path("noisy.py").write_text("print('A plugin speaks.')")
    run(f"restore in/a.png --psf box:3 {QUICK} -o out/")
    code, printed, _ = run(f"restore in --psf psf.npy {QUICK} -o out/ --skip-existing --json --plugin noisy.py")
    skipped, done, failed = map(json.loads, printed.splitlines())
    assert (code, skipped["status"], done["status"], failed["status"]) == (1, "skipped", "restored", "failed")
    assert skipped.keys() == done.keys() == failed.keys()
    assert (done["source"], done["result"]) == (str(Path("in/b.png")), str(Path("out/b.png")))
    assert (done["format_version"], done["method"], done["parameters"], done["converged"]) == (1, "cgls", [8], True)
    assert [each.split()[0] for each in done["warnings"]] == ["The", "Clipping"]
    assert (failed["result"], "Cannot read" in failed["error"]) == (None, True)


def test_json_has_no_nan_and_says_that_a_solver_did_not_converge(run, monkeypatch):
    outcome = Restoration("tv", [0.1, math.inf], False, noise=[np.float32(0.5), math.nan], noise_kinds=["shot"])
    monkeypatch.setattr(restore, "deblurring", lambda *_: lambda picture, _: (picture, outcome))
    _, printed, error = run("restore in/a.png --psf box:3 -o out/ --json")
    done = json.loads(printed)
    assert (done["parameters"], done["noise"], done["noise_kinds"]) == ([0.1, None], [0.5, None], ["shot"])
    assert (done["converged"], len(done["warnings"]), "before it converged" in error) == (False, 1, True)


def test_float32_keeps_the_peaks_and_names_do_not_collide(run):
    for name in ("a.bmp", "A.tif", "a.png.tif"):
        Image.fromarray(BEADS).save(f"in/{name}")
    assert run(f"restore in --psf gaussian:1 {QUICK} --dtype float32 -o out/")[::2] == (0, "")
    names = ["A.tif", "a.bmp.tif", "a.png.tif", "a.png.tif.tif", "b.tif"]
    assert sorted(path.name for path in Path("out").iterdir()) == names
    result = tifffile.imread("out/b.tif")
    assert (result.dtype, result.max() > 300) == (np.float32, True)
    assert result.sum() == pytest.approx(BEADS.sum(), rel=0.02)
    for path in Path("in").iterdir():
        workflows.restore_file(path, "each/", workflows.classical(SPOT, CGLS), dtype="float32")
    assert sorted(path.name for path in Path("each").iterdir()) == names


@pytest.mark.parametrize(("dtype", "message"), [("float32", "cannot hold float32"), ("uint8", "'same' or 'float32'")])
def test_a_type_that_cannot_be_saved_is_refused_before_the_work(dtype, message):
    with pytest.raises(ValueError, match=message):
        workflows.restore_file("in/a.png", "x.png", lambda *_: pytest.fail("The work began."), dtype=dtype)


def test_python_gets_the_warnings_and_keeps_its_psf():
    with pytest.warns(UserWarning, match="was shifted"):
        kernel = workflows.load_psf("psf.npy")
    restorer = workflows.classical(kernel, CGLS)
    with warnings.catch_warnings(record=True, action="always") as caught:
        done = workflows.restore_file("in/a.png", "out/", restorer)
    assert [str(each.message) for each in caught] == [done.warnings[0], f"in/a.png: {done.warnings[1]}"]
    assert {each.filename for each in caught} == {__file__}
    with pytest.raises(ValueError, match="input itself"):
        workflows.restore_file("in/a.png", "psf.npy", restorer, overwrite=True)
    kernel[:] = kernels.box(len(kernel))
    assert "shifted" not in restored(kernel)[1]


def in_microns(path, array, size):
    """As ImageJ saves it. A `size` of None states none."""
    stated = {"resolution": (1 / size, 1 / size), "metadata": {"unit": "um"}} if size else {}
    tifffile.imwrite(path, array.astype(np.float32), imagej=True, **stated)


@pytest.mark.parametrize(("ours", "theirs", "count"), [(0.1, 0.2, 1), (0.1, 0.101, 0), (None, 0.2, 0), (0.1, None, 0)])
def test_pixel_sizes_are_compared_if_both_are_stated(run, ours, theirs, count):
    Path("scans").mkdir()
    for name, array, size in (("psf.tif", SPOT, ours), ("scans/a.tif", BEADS, theirs), ("scans/b.tif", BEADS, theirs)):
        in_microns(name, array, size)
    error = run(f"restore scans --psf psf.tif {QUICK} -o out/")[2]
    assert error.count("\n") == error.count("0.1 µm, but the image's states 0.2 µm") == count
    with warnings.catch_warnings(action="ignore"):
        done = workflows.restore_file("scans/a.tif", "a.tif", workflows.classical(workflows.load_psf("psf.tif"), CGLS))
    assert len(done.warnings) == count


def test_what_the_results_format_leaves_out_is_among_its_warnings(run):
    in_microns("a.tif", BEADS, 0.1)
    [warning] = json.loads(run(f"restore a.tif --psf box:3 {QUICK} -o a.npy --json")[1])["warnings"]
    assert "pixel size" in warning


def test_an_unfinished_models_warning_is_in_its_result_and_is_said_once(run):
    trainer = Trainer(PRESETS["deblur"].with_values({"problem.data": "digits", "model.depth": 1, "train.steps": 4}))
    models.save(trainer.snapshot().model, "m.safetensors")
    _, printed, error = run("restore in --model m.safetensors --psf disc:2 -o out/ --json --dtype float32")
    assert (error.count("m.safetensors is from an unfinished run"), error.count("another operator")) == (1, 1)
    assert [len(json.loads(line)["warnings"]) for line in printed.splitlines()] == [2, 2]


def test_a_run_whose_kernel_has_margins_resumes_from_the_same_file(run):
    np.save("wide.npy", wide := np.pad(np.full((3, 3), 1 / 9), 1))
    Path("run.toml").write_text(f'[problem]\ndata = "digits"\noperator = {{kind = "kernel", kernel = {wide.tolist()}}}')
    assert run("train run.toml --steps 1 --out r")[0] == 0
    assert run("train run.toml --steps 1 --psf wide.npy --resume --out r")[0] == 0
    assert "another problem.operator" in run("train run.toml --steps 1 --psf box:2 --resume --out r")[2]
