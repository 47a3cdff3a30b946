"""One plugin file, tests/plugin.py, on three pages and in the address. The command line is in tests/cli."""

import numpy as np
import pytest
from playwright.sync_api import expect

import invenc
from invenc import data, metrics

pytestmark = pytest.mark.browser
RESULT, MEASURED = "Reconstruction x̂/image", "Measurement y/image"


def decibels(tab, label):
    return float(tab.tile(label).split()[0])


def test_a_plugins_operator_and_method_work_on_regularise_train_and_restore(visit, tmp_path):
    tab = visit("?regularise.size=64&problem.noise=0&problem.operator.shift=4&problem.operator.kind=ghost")
    x = data.photograph("camera", 64)
    with tab.changing(MEASURED):
        tab.slide("problem.operator.shift")
    with tab.changing(MEASURED):
        tab.slide("problem.operator.share", "ArrowLeft")
    y = x.lerp(x.roll(5, -1), 0.295)
    tab.wait_for_text(f"{metrics.psnr(y, x):.2f} dB")
    tab.choose("regularise.method", "Yours: descent")
    tab.wait_for_text("Yours: descent, steps = 12")
    early = decibels(tab, "Reconstruction")
    tab.slide("regularise.steps", "End")
    tab.wait_for_text("Yours: descent, steps = 40")
    assert decibels(tab, "Reconstruction") > early + 10 > metrics.psnr(y, x) + 20
    with tab.changing(RESULT):
        tab.slide("regularise.method_size", "Home")
    shown = tab.tile("Reconstruction")
    assert f"Reconstruction: {shown}" in tab.exported(tmp_path)
    tab.reload()
    tab.wait_for_text(shown)
    assert {"problem.operator.shift=5", "regularise.steps=40"} < set(tab.query()[1:].split("&"))

    tab.open("Train")
    tab.wait_for_text("Untrained")
    tab.press("Step")
    tab.wait_for_text("Paused at step 1 ")
    saved = invenc.load(tab.download("Save the model", tmp_path)).run.problem.operator
    assert saved.spec == "ghost:5:0.295"
    tab.slide("problem.operator.share", "ArrowLeft")
    tab.wait_for_text("Untrained")
    tab.upload("Open a model", tmp_path / "model.safetensors")
    expect(tab.control("problem.operator.share").locator("b")).to_have_text("0.295")

    tab.open("Restore")
    np.save(tmp_path / "y.npy", y[0].numpy())
    tab.upload("Upload images", tmp_path / "y.npy")
    tab.wait_for_text("64 × 64")
    tab.choose("restore.method", "Yours: descent")
    tab.slide("restore.steps", "End")
    expect(tab.page.locator(".tile:visible", has_text="Restored by")).to_contain_text("steps = 40")
    assert metrics.psnr(np.load(tab.download("Restore and download", tmp_path)), x[0]) > 45


@pytest.mark.thorough
def test_regularise_has_every_method_and_draws_a_y_that_is_no_picture(visit):
    tab = visit("?regularise.size=64&problem.operator=gaussian:1&regularise.method=total-variation")
    tab.wait_for_text("Total variation, λ = 0.003")
    for label in ("Richardson-Lucy", "CGLS"):
        tab.choose("regularise.method", label)
        tab.wait_for_text(f"{label}, steps = ")
        tab.slide("regularise.steps", "End")
        tab.wait_for_text(f"{label}, steps = 200")
        overfitted = decibels(tab, "Gain")
        tab.press("Discrepancy")
        expect(tab.page.locator(".tile:visible").first).not_to_contain_text("steps = 200", timeout=60_000)
        assert decibels(tab, "Gain") > max(overfitted, 1)
    tab.choose("regularise.method", "Richardson-Lucy")
    tab.choose("problem.operator.kind", "Yours: cosines")
    tab.wait_for_text("this operator can give negative values. Tikhonov is shown instead.")
    assert tab.data("Raw measurement/image") != tab.data(MEASURED)
    assert decibels(tab, "Measurement") > 30
