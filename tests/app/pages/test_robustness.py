"""The Robustness page, in a browser."""

import pytest

pytestmark = pytest.mark.browser
ATTACK = "Worst perturbation found/image"


def test_robustness(visit, tmp_path):
    tab = visit("?page=robustness&problem.data=digits&train.steps=60")
    tab.wait_for_text("Untrained")
    with tab.changing("The learned filter/decoder", "Quality against noise/model"):
        tab.press("Train")
    tab.wait_for_text("1. PIE: pseudo-invertible encoder, step 60")
    assert f"CNJ: {tab.tile('CNJ')}" in tab.exported(tmp_path)
    with tab.changing(ATTACK):
        tab.slide("robustness.radius", "ArrowLeft", 3)
    with tab.changing(ATTACK, "Spectrum of the Jacobian/measured"):
        tab.choose("robustness.direction", "Encoder")
    tab.choose("model.family", "Bounded singular values")
    tab.wait_for_text("2. Bounded singular values")
    assert tab.data("Accuracy against stability/earlier")
    assert tab.data("Accuracy against stability/TSVD")
