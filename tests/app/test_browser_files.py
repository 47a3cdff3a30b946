"""A visitor's own files, into the real dashboard and out of it."""

import csv
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import skimage.data
import tifffile
from PIL import Image
from playwright.sync_api import expect
from scipy import ndimage

import invenc
from invenc import metrics

pytestmark = pytest.mark.browser
STREAK = np.eye(7) / 7


def run_script(path):
    return subprocess.check_output([sys.executable, path.name], cwd=path.parent, text=True)


def test_upload_restore_download_and_open(visit, tmp_path):
    scene = 400.0 + 4.0 * skimage.data.camera()
    x, y = scene[10:-10, 10:-10], np.random.default_rng(0).normal(ndimage.convolve(scene, STREAK), 4)[10:-10, 10:-10]
    name = "<b>celle ø.TIF"
    tifffile.imwrite(tmp_path / name, np.stack([y, y.T]).round().astype(np.uint16), resolution=(5, 5))
    np.savetxt(tmp_path / "psf.csv", STREAK, delimiter=";")
    (tmp_path / "cut.png").write_bytes(b"\x89PNG\r\n")
    with (tmp_path / "huge.tif").open("wb") as file:
        file.truncate(300 * 2**20)

    tab = visit("?page=restore")
    with tab.changing("Before/image"):
        tab.upload("Upload images", tmp_path / name)
    with tab.changing("After/image", "Point-spread function/image"):
        tab.upload("Upload a PSF", tmp_path / "psf.csv")
    with tab.changing("Before/image"):
        tab.slide("viewer.plane")
    box = tab.figure("Whole image")
    with tab.changing("Before/image"):
        tab.page.mouse.click(box["x"] + box["width"] / 2 - 50, box["y"] + 50)
    for bad, message in (("cut.png", "Cannot read cut.png"), ("huge.tif", "past the limit of 256 MB")):
        tab.upload("Upload images", tmp_path / bad)
        tab.wait_for_text(message)

    before = tab.data("After/image")
    tab.reload()
    tab.wait_for_text("2 planes")
    assert tab.data("After/image") == before
    with tifffile.TiffFile(tab.download("Restore and download", tmp_path)) as file:
        result = file.asarray()
        assert (result.dtype, result.shape, file.pages[0].resolution) == (np.uint16, (2, *x.shape), (5, 5))
    assert metrics.psnr(result[1].T, x, peak=1020) > metrics.psnr(y, x, peak=1020) + 5

    (tmp_path / name).rename(tmp_path / "_b_celle ø.TIF")
    run_script(tab.download("Export script", tmp_path))
    assert (tifffile.imread(tmp_path / "restored" / "_b_celle ø.TIF") == result).all()

    Image.fromarray(skimage.data.astronaut()[:60, :80]).save(tmp_path / "colour.jpg")
    with tab.changing("Before/image"):
        tab.upload("Upload images", tmp_path / "colour.jpg", tmp_path / "cut.png")
    with zipfile.ZipFile(tab.download("Restore and download", tmp_path)) as archive:
        assert [Image.open(archive.open(each)).mode for each in archive.namelist()] == ["RGB"]
    tab.wait_for_text("Saved 1 of 2 images as restored.zip. Cannot read cut.png")


@pytest.mark.thorough
def test_train_on_pairs_reload_and_take_the_model_away(visit, tmp_path):
    photo = skimage.data.camera()
    for folder, image in (("images", photo), ("measured", ndimage.gaussian_filter(photo, 1))):
        (tmp_path / folder).mkdir()
        for index in range(3):
            Image.fromarray(image[100 * index :][:90, 150 : 300 + index]).save(tmp_path / folder / f"{index}.png")
    tab = visit("?page=train&train.steps=40&problem.data=folder:Grains")
    tab.wait_for_text("1×12×12")
    tab.upload("Upload data", *(tmp_path / "images").iterdir())
    tab.wait_for_text("1×32×32")
    tab.upload("Add measurements", *(tmp_path / "measured").iterdir())
    tab.wait_for_text("your pairs")
    tab.press("Train")
    tab.wait_for_text("Finished at step 40")
    score = tab.tile("PSNR of x̂")
    tab.reload()
    tab.wait_for_text("Finished at step 40")
    assert f"{tab.tile('PSNR of x̂')} dB" in run_script(tab.download("Export script", tmp_path))

    table = tab.download(lambda: tab.use_tool("Held-out PSNR", "Save the data"), tmp_path)
    rows = [row for row in csv.DictReader(table.read_text("utf-8-sig").splitlines()) if row["series"] == "model"]
    assert (float(rows[-1]["step"]), f"{float(rows[-1]['PSNR of x̂ (dB)']):.2f}") == (40, score)
    picture = Image.open(tab.download(lambda: tab.use_tool("Held-out PSNR", "Save image"), tmp_path))
    assert len(picture.getcolors(10**6)) > 20

    saved = tab.download("Save the model", tmp_path)
    assert invenc.load(saved).run.problem.data == ("images",)
    tab.slide("model.k")
    tab.wait_for_text("Untrained")
    tab.upload("Open a model", saved)
    tab.wait_for_text("Opened model.safetensors")
    assert tab.tile("PSNR of x̂") == score
    expect(tab.control("model.k").locator("b")).to_have_text("2")
    tab.open("Restore")
    with tab.changing("After/image"):
        tab.upload("Upload a model", saved)
    tab.wait_for_text("cannot be compared with this PSF")
