"""The Generate page, in a browser."""

import numpy as np
import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser
SAMPLES, VERSIONS = "Samples of the label/image", "Images that fit one measurement/image"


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
    assert tab.tile("Held-out accuracy") in tab.exported(tmp_path)
    assert np.load(tmp_path / "samples.npy").shape == (24, 1, 8, 8)

    tab.choose("generate.source", "Several upscalings")
    with tab.changing(VERSIONS, "Spread of each pixel/image"):
        tab.press("Resample z")
    assert tab.decibels("With z = 0") > tab.decibels("Bicubic")
    tab.choose("generate.source", "With the Train page's model")
    tab.page.set_viewport_size({"width": 900, "height": 700})  # A narrow frame, with the sidebar open.
    tab.wait_for_text("gives one answer for each input")
    tab.wait_for_text("Trained beforehand")
    assert tab.page.locator(".run-status:visible").bounding_box()["height"] < 60
    tab.choose("generate.source", "Images from a label")
    expect(tab.page.locator(".results:visible")).to_have_css("opacity", "1")
