"""The Robustness, Generate and Representers pages, and every kind of model on the pages that show one."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser import Tab, serving

pytestmark = pytest.mark.browser
ATTACK, SAMPLES = "Worst perturbation found/image", "Samples of the label/image"
VERSIONS = "Images that fit one measurement/image"


def exported(tab, folder):
    return subprocess.check_output([sys.executable, tab.download("Export script", folder)], cwd=folder, text=True)


def test_robustness(visit, tmp_path):
    tab = visit("?page=robustness&problem.data=digits&train.steps=60")
    tab.wait_for_text("Untrained")
    with tab.changing("The learned filter/decoder", "Quality against noise/model"):
        tab.press("Train")
    tab.wait_for_text("1. PIE: pseudo-invertible encoder, step 60")
    assert f"CNJ: {tab.tile('CNJ')}" in exported(tab, tmp_path)
    with tab.changing(ATTACK):
        tab.slide("robustness.radius", "ArrowLeft", 3)
    with tab.changing(ATTACK, "Spectrum of the Jacobian/measured"):
        tab.choose("robustness.direction", "Encoder")
    tab.choose("model.family", "Bounded singular values")
    tab.wait_for_text("2. Bounded singular values")
    assert tab.data("Accuracy against stability/earlier")
    assert tab.data("Accuracy against stability/TSVD")


def test_generate(visit, tmp_path):
    tab = visit("?page=generate")
    tab.wait_for_text("Trained beforehand")
    assert float(tab.tile("Held-out accuracy").removesuffix("%")) > 90
    with tab.changing(SAMPLES):
        tab.press("Resample z")
    with tab.changing(SAMPLES, "From one label to the other/image"):
        tab.choose("generate.first", "7")
    with tab.changing(SAMPLES):
        tab.slide("generate.blend", "End")
    with tab.changing("One style, other labels/image"):
        tab.slide("generate.image")
    with tab.changing("On the simplex/class 1"):
        tab.slide("generate.alpha", "End")
    tab.press("Reset")
    tab.wait_for_text("Untrained")
    with tab.changing(SAMPLES):
        tab.press("Step")
    tab.wait_for_text("Paused at step 1")
    assert tab.tile("Held-out accuracy") in exported(tab, tmp_path)
    assert np.load(tmp_path / "samples.npy").shape == (24, 1, 8, 8)

    tab.choose("generate.source", "Several upscalings")
    with tab.changing(VERSIONS, "Spread of each pixel/image"):
        tab.press("Resample z")
    assert float(tab.tile("With z = 0").removesuffix(" dB")) > float(tab.tile("Bicubic").removesuffix(" dB"))
    tab.choose("generate.source", "With the Train page's model")
    tab.wait_for_text("gives one answer")
    tab.choose("generate.source", "Images from a label")
    expect(tab.page.locator(".results:visible")).to_have_css("opacity", "1")


def tour(tab):
    tab.wait_for_text("Untrained")
    tab.press("Train")
    tab.wait_for_text("Finished at step 20")
    tab.open("Weights")
    assert tab.data("Gramian G/image")
    tab.open("Robustness")
    assert tab.data(ATTACK)


@pytest.mark.parametrize(
    "model",
    [
        "model.family=orthogonal&model.activation=spline&twin.on=true&twin.family=bounded",
        "model.family=flow&model.latent=true&problem.operator.kind=downsample&twin.on=true&twin.family=residual",
        "train.objective=generate&model.bottleneck=4&model.stochastic=true&model.layer=dense",
    ],
)
@pytest.mark.thorough
def test_the_pages_show_each_kind_of_model(visit, model):
    tour(visit(f"?page=train&problem.data=digits&train.steps=20&{model}"))


@pytest.mark.thorough
def test_the_pages_show_registered_parts(browser):
    with serving(variables={"INVENC_PLUGINS": str(Path(__file__).parents[1] / "plugin.py")}) as server:
        tab = Tab(browser, f"{server.url}?page=train&problem.data=digits&train.steps=20")
        parts = {"model.family": "shear", "model.activation": "asinh", "train.loss": "huber"}
        for path, name in (parts | {"problem.operator.kind": "streak"}).items():
            tab.choose(path, f"Yours: {name}")
        tab.wait_for_text("Sinh")
        tour(tab)
        tab.page.close()
        assert (tab.errors, server.errors()) == ([], "")


def test_representers(visit, tmp_path):
    tab = visit("?page=representers")
    fits = "Hilbert norm ‖Lf‖²/fit", "Total variation of Lf/fit", "Splines/TV⁽²⁾", "Dual certificates/sparse kernels"
    mouse = tab.page.mouse
    tab.data(fits[0])
    box = tab.figure("Splines")
    across, down = box["x"] + 0.7 * box["width"], box["y"] + 0.2 * box["height"]
    with tab.changing(*fits):
        mouse.click(across, down)
    assert tab.tile("Points M") == "15"
    with tab.changing(*fits):
        mouse.down()
        mouse.move(across - 30, down + 20, steps=4)
        mouse.up()
    assert f"{tab.tile('Atoms, total variation')} kernels at" in exported(tab, tmp_path)
    assert visit(tab.query()).data(fits[2]) == tab.data(fits[2])
    with tab.changing(*fits):
        mouse.click(across - 30, down + 20)
        tab.page.wait_for_timeout(400)
        tab.page.keyboard.press("Backspace")
    assert tab.tile("Points M") == "14"

    with tab.changing(*fits):
        tab.slide("representer.lam", "End")
    assert (tab.tile("Atoms, total variation"), tab.tile("Knots, TV")) == ("0", "0")
    tab.wait_for_text("ℓ1: 0.0%")
    with tab.changing("The ℓp ball/ball", "The duality map/its conjugate in ℓp"):
        tab.slide("representer.p", "End")

    (table := tmp_path / "table.csv").write_text("x;y\n" + "".join(f"{i},5;{i % 7}\n" for i in range(400)))
    with tab.changing(fits[0]):
        tab.upload("Upload a table", table)
    tab.reload()
    tab.wait_for_text("kernel width 80")
    assert tab.tile("Points M") == "400"
