"""The Restore page says what it found, and saves the type that was asked for."""

import io
import zipfile

import numpy as np
import pytest
import tifffile
from PIL import Image

from invenc.workflows import Restoration, restore
from tests.browser import run_script
from tests.cli.test_reports import BEADS, SPOT, WRAPPED, in_microns


def content(name, array):
    file = io.BytesIO()
    np.save(file, array) if name.endswith("npy") else Image.fromarray(array).save(file, name[-3:])
    return {name: file.getvalue()}


@pytest.fixture
def tab(headless):
    tab = headless({"page": "restore", "restore.method": "cgls"})
    tab.upload("images", content("a.png", BEADS) | content("a.bmp", BEADS))
    tab.upload("psf", content("psf.npy", WRAPPED))
    return tab


def downloaded(tab, wait):
    tab.page._pressed(None)
    wait(lambda: not tab.session.job.busy)
    return zipfile.ZipFile(tab.session.job.result)


def starts(text):
    return [" ".join(line.split()[:2]) for line in text.splitlines()]


def test_every_warning_is_shown_for_as_long_as_it_holds(tab, wait):
    tab.reload()
    assert starts(tab.drawn().notice.text) == ["The PSF", "Clipping to"]
    downloaded(tab, wait)
    tab.set({"restore.steps": 9})  # Before the page has shown how the download ended.
    assert starts(tab.drawn()._job_warnings.text) == ["a.bmp: Clipping", "a.png: Clipping"]
    assert "The PSF is stored" in tab.exported()
    tab.set({"problem.operator.kind": "gaussian", "problem.operator.sigma": 1, "viewer.dtype": "float32"})
    assert (tab.drawn().notice.text, tab.page._job_warnings.text) == ("", "")


def test_float32_reaches_the_address_the_download_and_the_script(tab, wait, tmp_path):
    assert downloaded(tab, wait).namelist() == ["a.bmp", "a.png"]
    tab.set({"viewer.dtype": "float32"})
    assert "viewer.dtype=float32" in tab.session.query
    archive = downloaded(tab, wait)
    name, packed = tab.export()
    (tmp_path / name).write_bytes(packed)
    run_script(tmp_path / name)
    for name in ("a.bmp.tif", "a.png.tif"):
        result = tifffile.imread(io.BytesIO(archive.read(name)))
        assert (result.dtype, result.max() > 300) == (np.float32, True)
        np.testing.assert_allclose(tifffile.imread(tmp_path / "restored" / name), result, atol=0.01)


def test_a_psf_is_trimmed_before_the_limit_and_drawn_with_its_centre_marked(tab):
    tab.upload("psf", content("psf.npy", np.pad(SPOT, ((156, 150), (150, 150)))))
    plot = tab.drawn()._psf
    image, marked = plot.source.data, plot._centre.source.data
    row, column = np.unravel_index(image["image"][0].argmax(), image["image"][0].shape)
    assert (image["x"][0] + column + 0.5 - marked["x"][0], image["y"][0] + row + 0.5 - marked["y"][0]) == (0, 3)
    assert "3.0 pixels off centre" in tab.page.notice.text


def test_the_preview_and_the_script_compare_pixel_sizes(tab):
    for handler, array, size in (("psf", SPOT, 0.1), ("images", BEADS, 0.2)):
        in_microns(file := io.BytesIO(), array, size)
        tab.upload(handler, {"a.tif": file.getvalue()})
    assert "0.2 µm" in (said := tab.drawn().notice.text)
    assert said in tab.exported()


def test_a_psf_uploaded_on_another_page_is_warned_of_there(headless):
    tab, said = headless({"page": "regularise"}), []
    tab.session.say = said.append
    tab.upload("psf", content("psf.npy", np.fft.ifftshift(SPOT)))
    assert "was shifted" in said[-1]


def test_the_noise_tile_is_the_methods_own(tab, monkeypatch):
    outcome = Restoration("tv", [0.1], noise=[0.012, 0.034], noise_kinds=["shot"])
    monkeypatch.setattr(restore, "deblurring", lambda *_: lambda picture, _: (picture, outcome))
    [(value, note)] = [row[1:] for row in tab.drawn()._tiles.rows if "noise" in row[0]]
    assert (value, note.startswith("shot noise")) == ("0.012 to 0.034", True)


def test_a_plane_with_no_measurement_points_to_the_others(headless):
    tab = headless({"page": "restore", "restore.method": "cgls"})
    tab.upload("images", content("stack.npy", np.stack([np.full(BEADS.shape, np.nan), BEADS])))
    assert "Choose another plane" in tab.drawn().notice.text
    tab.set({"viewer.plane": 2})
    assert "Choose another plane" not in tab.drawn().notice.text
