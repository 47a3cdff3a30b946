"""The Train and Weights pages, in a browser."""

import csv

import pytest
import skimage.data
from PIL import Image
from playwright.sync_api import expect
from scipy import ndimage

import invenc

pytestmark = pytest.mark.browser
DECODED = "Inverse direction: decoding/image"


def test_train_and_weights(visit, wait):
    tab = visit("?page=train")
    tab.wait_for_text("Trained beforehand")
    assert tab.decibels("PSNR of x̂") > 29
    with tab.changing("Activation and inverse/γ", "Activation and inverse/γ⁻¹", DECODED):
        tab.slide("model.k")
    tab.wait_for_text("Untrained")
    untrained = tab.decibels("PSNR of x̂")
    tab.press("Step")
    tab.wait_for_text("Paused at step 1 of")
    with tab.changing("Training loss/model", "Held-out PSNR/model", DECODED, "Forward direction: encoding/image"):
        tab.press("Train")
    # The line of status may be drawn before the tiles, so wait for the tile itself.
    wait(lambda: tab.decibels("PSNR of x̂") > untrained + 8)
    tab.press("Reset")
    tab.wait_for_text("Untrained")
    wait(lambda: tab.decibels("PSNR of x̂") == untrained)

    tab.slide("train.steps", "End")  # So that the run cannot finish before it is paused.
    tab.control("twin.on").get_by_role("switch").click()
    tab.data("Held-out PSNR/second")
    tab.open("Weights")
    with tab.changing(
        "Gramian G/image", "Singular values of the weight/this weight", "How orthogonal is each weight?/raw"
    ):
        tab.press("Train")
    tab.press("Pause")
    tab.wait_for_text("Paused at step")
    with tab.changing("Weight W/image"):
        tab.choose("weight", "second W3 decoder")

    expect(tab.control("train.objective").get_by_role("option", name="have no labels").first).to_be_disabled()
    tab.choose("model.layer", "Patch")
    tab.choose("model.family", "IE: invertible encoder")
    tab.choose("weight", "U1")
    tab.wait_for_text("to within rounding")


@pytest.mark.thorough
def test_resolvent_lambda_and_neumann_terms(visit):
    tab = visit("?page=train&problem.data=digits&model.family=resolvent&train.steps=60")
    tab.wait_for_text("Untrained")
    with tab.changing("Training loss/model"):
        tab.slide("model.lam")
    tab.press("Train")
    tab.wait_for_text("Finished at step 60")
    assert float(tab.tile("Round-trip error")) < 1e-5
    with tab.changing(DECODED):
        tab.slide("model.terms")
    tab.wait_for_text("series bound")
    assert float(tab.tile("Round-trip error")) > 1e-2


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
    assert f"{tab.tile('PSNR of x̂')} dB" in tab.exported(tmp_path)

    table = tab.download(lambda: tab.use_tool("Held-out PSNR", "Save the data"), tmp_path)
    rows = [row for row in csv.DictReader(table.read_text("utf-8-sig").splitlines()) if row["series"] == "model"]
    assert (float(rows[-1]["step"]), f"{float(rows[-1]['PSNR of x̂ (dB)']):.2f}") == (40, score)
    picture = Image.open(tab.download(lambda: tab.use_tool("Held-out PSNR", "Save image"), tmp_path))
    assert len(picture.getcolors(10**6)) > 20
    assert picture.width > 1000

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
