"""The Robustness and Generate pages, and every kind of model on the pages that show one."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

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
    tab.wait_for_text("1. PIE: tied, step 60")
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
        "model.family=orthogonal&twin.on=true&twin.family=bounded",
        "model.family=flow&model.latent=true&problem.operator.kind=downsample&twin.on=true&twin.family=residual",
        "train.objective=generate&model.bottleneck=4&model.stochastic=true&model.layer=dense",
    ],
)
def test_the_pages_show_each_kind_of_model(visit, model):
    tour(visit(f"?page=train&problem.data=digits&train.steps=20&{model}"))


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
