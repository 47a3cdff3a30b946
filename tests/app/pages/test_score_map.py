import io

import pandas as pd
import pytest

from invenc import analysis
from invenc.app.state import map_runs
from invenc.app.widgets import sidebar
from invenc.app.widgets.field import Field
from invenc.training import Trainer

SMALL = {"page": "map", "problem.data": "digits", "map.size": 2, "map.steps": 12}


def drawn(tab):
    return list(tab.drawn()._figures._plot.table().rows)


def test_each_cell_shows_its_models_scores_and_can_be_taken_to_train(headless):
    tab = headless({"map.across_values": "1, 1.5, 3"}, base=SMALL)
    assert [row[:2] for row in drawn(tab)] == [(k, lam) for k in (1, 1.5, 3) for lam in (1.1, 4)]
    tab.train_map()
    model = tab.session.map.cells[3].snapshot.model
    assert (model.config.family, model.config.k, model.config.lam) == ("hybrid", 1.5, 4)
    scores = analysis.score(model, Trainer(model.run).watched)
    expected = {"score": scores.psnr_x, "round_trip_error": scores.round_trip_error}
    for colour, value in (expected | {"certificate": analysis.certificate(model, effort=0).inverse[1]}).items():
        tab.set({"map.colour": colour})
        assert drawn(tab)[3] == (1.5, 4, pytest.approx(value, rel=1e-4))
    assert f"model.k=1.5, model.lam=4.0: psnr_x {scores.psnr_x:.4g}," in tab.exported()
    saved = pd.read_csv(io.BytesIO(tab.page._table()[1]), comment="#")
    assert (saved["psnr_x"][3], saved["step"][3]) == (pytest.approx(expected["score"]), 12)
    tab.set({"map.cell": 3})
    tab.reload()
    tab.drawn()._take_to_train(None)
    assert (tab["page"], tab["model.k"], tab.latest.psnr_x) == ("train", 1.5, pytest.approx(expected["score"]))
    tab.set({"page": "map"})
    assert tab.drawn().notice.text == ""


def test_a_trained_map_stays_until_another_is_started(headless):
    tab = headless(base=SMALL)
    tab.train_map()
    before = drawn(tab)
    for changes, said in {
        ("problem.noise", 0.1): "other settings",
        ("map.down_values", "0.5"): "λ takes numbers from 1.01 to 10",
    }.items():
        tab.set(dict([changes]))
        assert (drawn(tab), said in tab.page.notice.text) == (before, True)
    tab.set({"map.down_values": ""})
    tab.train_map()
    assert max(row[2] for row in drawn(tab)) < max(row[2] for row in before)


def test_a_setting_that_is_an_axis_cannot_be_moved_in_the_sidebar(headless):
    tab = headless({"map.down": "problem.noise"}, base=SMALL)
    controls = sidebar.problem_controls(tab.session).select(Field)
    [noise] = (each for each in controls if each.css_classes == ["problem-noise"])
    assert "axis of the map" in noise.reason
    tab.set({"page": "train"})
    assert noise.reason == ""


def test_only_settings_that_the_model_uses_are_axes_and_an_impossible_cell_says_why(headless):
    tab = headless({"map.source": "train", "model.layer": "dense"}, base=SMALL)
    offered = map_runs.offered_axes(map_runs.base_of(tab.session.settings.config))
    assert {"model.k", "train.rate", "problem.noise", "model.activation"} <= offered.keys()
    assert not {"model.lam", "model.kernel_size", "train.kl", "problem.operator.sigma"} & offered.keys()
    assert list(map_runs.chosen_axes(tab.session.settings.config)) == ["model.k", "model.depth"]
    tab.set({"map.across": "model.family", "map.across_values": "Tied hybrid", "map.down": "model.depth"})
    tab.set({"map.down_values": "2, 3"})
    tab.train_map()
    tab.set({"map.cell": 2})
    assert [row[2] == "failed" for row in drawn(tab)] == [False, False, True, False]
    assert "depth of at least 3" in tab.page._figures._remark.text
    tab.set({"map.cell": 0})
    tab.drawn()._take_to_train(None)
    tab.set({"page": "map"})
    assert (tab["model.depth"], tab.drawn().notice.text) == (2, "")


def test_the_cells_share_the_limit_on_weights_equally(headless, monkeypatch):
    monkeypatch.setattr(map_runs.limits, "KEPT_WEIGHTS", 4000)
    tab = headless({"map.across": "model.width", "map.across_values": "2, 16"}, base=SMALL)
    tab.train_map()
    assert [row[2] == "failed" for row in drawn(tab)] == [False, False, True, True]
    assert "each of 4 cells may have 1,000" in tab.session.map.cells[2].result.message


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("1,5 2,5", "decimal mark"),
        ("two", "takes numbers"),
        ("2, 2.0", "twice"),
        ("1 " * 9, "up to 8"),
        ("9", "k takes numbers from 1 to 8"),
    ],
)
def test_values_that_make_no_map_are_refused(typed, said, headless):
    with pytest.raises(ValueError, match=said):
        headless({"map.across_values": typed}, base=SMALL).drawn()


@pytest.mark.browser
@pytest.mark.thorough
def test_a_click_opens_a_cell_and_a_reload_keeps_the_map(visit):
    tab = visit("?page=map&problem.data=digits&map.size=2&map.steps=12")
    tab.wait_for_text("Press Train")
    tab.page.get_by_role("button", name="Train", exact=True).dblclick()
    tab.wait_for_text("Finished 4 models")
    box = tab.figure("Map")
    with tab.changing("Inverse direction: decoding/image"):
        tab.page.mouse.click(box["x"] + 0.8 * box["width"], box["y"] + 0.2 * box["height"])
    assert "map.cell=2" in tab.query()
    tab.reload()
    tab.wait_for_text("Finished 4 models")
    tab.press("Take it to Train")
    tab.wait_for_text("Opened the cell k 4, λ 1.1")
