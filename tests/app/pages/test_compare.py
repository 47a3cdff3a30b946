"""The Compare page, with pins, a sweep's runs and a published model."""

import json

import numpy as np
import pytest
from bokeh.models import MultiLine
from playwright.sync_api import expect

from invenc.app.pages.compare import curves_of
from invenc.experiments.results import Mean, Result
from invenc.plots.run_scores import ScorePlot

PLOT = "Score against setting/points"


def test_curves_part_by_the_other_settings_but_not_by_those_that_follow():
    results = [
        Result("g", "r", {"k": k, "twice": 2 * k, "lam": lam, "train.seed": seed}, {"cnj": k * lam + seed})
        for k in (1, 2)
        for lam in (3, 4)
        for seed in (0, 2)
    ]
    means = {name: {k: mean.value for k, mean in own.items()} for name, own in curves_of(results, "k", "cnj").items()}
    assert means == {"lam 3": {1: 4, 2: 7}, "lam 4": {1: 5, 2: 9}}


def test_curves_that_differ_in_many_settings_are_named_by_their_group():
    def runs(group, name, **settings):
        usual = {"a": 0, "b": 0, "c": 0, "d": 0, "train.seed": 0}
        return [Result(group, name, usual | settings | {"k": k}, {"cnj": 1.0}) for k in (1, 2)]

    swept = runs("sweep", "9f3c", a=1) + runs("sweep", "07be", a=2)
    mixed = runs("pins", "low", a=5, b=5, c=5, d=5) + runs("pins", "high", a=6, b=6, c=6, d=6)
    names = set(curves_of(swept + mixed + runs("alone", "e1d0"), "k", "cnj"))
    assert names == {"sweep: a 1", "sweep: a 2", "pins/low", "pins/high", "alone"}


def test_every_tick_has_its_own_label_after_the_setting_changes():
    plot, mean = ScorePlot(), Mean(1, 0, 2, 2)
    plot.update({"": dict.fromkeys("abcd", mean)}, "family", "score")
    plot.update({"": {1.5: mean, 3: mean}}, "k", "score")
    axis = plot.figure.xaxis[0]
    assert [axis.major_label_overrides[tick] for tick in axis.ticker.ticks] == ["1.5", "3"]


@pytest.mark.parametrize(
    ("values", "joined"),
    [(["tied", "flow", "untied"], 0), ([False, True], 0), ([1, 2, 4], 3), ([1e-4, 1.0], 2), ([8, None, 16], 2)],
)
def test_only_numbers_are_joined_by_a_line(values, joined):
    plot = ScorePlot()
    plot.update({"": dict.fromkeys(values, Mean(1, 0, 2, 2))}, "setting", "score")
    [source] = [each.data_source for each in plot.figure.renderers if isinstance(each.glyph, MultiLine)]
    assert sum(map(len, source.data["xs"])) == joined


@pytest.mark.parametrize("count", [12, 40])
def test_every_series_has_its_own_look_or_is_said_to_have_none(count):
    plot = ScorePlot()
    plot.update({f"run {i}": dict.fromkeys((1, 2), Mean(i, 0, 2, 2)) for i in range(count)}, "k", "score")
    points, items = plot.figure.select_one({"name": PLOT}).data, plot.figure.legend[0].items
    named = [item for item in items if item.label.value.startswith("run")]
    assert len(named) >= 12
    looks = list(zip(points["colour"], points["marker"], strict=True))
    for item in named:
        shown = tuple(item.renderers[0].data_source.data[column][item.index] for column in ("colour", "marker"))
        alike = {name for name, look in zip(points["series"], looks, strict=True) if look == shown}
        assert alike == {item.label.value}
    assert len(named) == count or items[-1].label.value.startswith(f"{count - len(named)} more")


@pytest.mark.browser
def test_the_legend_can_be_painted_before_its_points_arrive(visit, results):
    tab = visit("?page=compare&compare.group=<i>grid")
    expect(tab.page.locator("tbody tr")).to_have_count(5)
    tab.page.evaluate(
        """async (name) => {
            const points = Bokeh.documents[0].get_model_by_name(name)
            const first = Object.entries(points.data).map(([column, values]) => [column, values.slice(0, 1)])
            points.setv({data: Object.fromEntries(first)}, {sync: false})
            for (let frame = 0; frame < 10; frame++) await new Promise(requestAnimationFrame)
        }""",
        PLOT,
    )
    assert tab.errors == []


@pytest.mark.browser
def test_compare(visit, results, tmp_path):
    tab = visit("?page=compare&compare.group=<i>grid")
    rows, heading = tab.page.locator("tbody tr"), tab.page.get_by_role("button", name="PSNR of x̂ (dB)")
    expect(rows).to_have_count(5)
    expect(tab.control("compare.group")).to_contain_text("<i>grid")
    scores = {path.parent.name: json.loads(path.read_text())["scores"] for path in results.glob("*/runs/k*/run.json")}
    for _ in range(2):
        heading.click()
    ranked = sorted(scores, key=lambda name: -scores[name]["psnr_x"])
    assert rows.locator("td:first-child").all_inner_texts() == [*ranked, "torn"]
    drawn = tab.page.evaluate("(name) => [...Bokeh.documents[0].get_model_by_name(name).data.y]", PLOT)
    assert drawn == pytest.approx([np.mean([scores[f"k{k}-{seed}"]["psnr_x"] for seed in (0, 1)]) for k in (1, 3)])
    with tab.changing(PLOT):
        tab.choose("compare.score", "CNJ")
    rows.filter(has_text="torn").click()
    tab.press("Open")
    tab.wait_for_text("torn has no model")
    rows.filter(has_text="k3-1").click()
    tab.press("Open")
    tab.wait_for_text("k3-1 is open on the Train page")
    tab.press(r"Pin the Train page's model")
    tab.wait_for_text("1 pinned")
    tab.choose("compare.group", "8.Q")
    rows.filter(has_text="PIE").click()
    tab.press("Open")
    tab.wait_for_text("PIE is open on the Train page")
    tab.choose("compare.group", "Pinned in this tab")
    expect(rows.filter(has_text="Pin 1")).to_contain_text(f"{scores['k3-1']['psnr_x']:.2f}")
    assert f"CNJ {scores['k3-1']['cnj']:.2f}" in tab.exported(tmp_path)
    assert "Pin 1" in tab.download("Save the table", tmp_path).read_text(encoding="utf-8-sig")
    tab.open("Train")
    tab.wait_for_text("Opened PIE")
    assert tab.tile("Parameters") == "122"
