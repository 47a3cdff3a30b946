"""The real `panel serve dashboards/`, used as a visitor would."""

import re
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser import Tab, serving
from tests.clients import Classroom

pytestmark = pytest.mark.browser
ESTIMATE, DECODED = "Reconstruction x̂/image", "Inverse direction: decoding/image"
# Every figure on show has room for its title above its frame and for its axis on the left.
LAID_OUT = """() => [...Bokeh.documents[0].all_models].filter((model) => model.type == "Figure")
  .map((model) => Bokeh.index.find_one(model)).filter((view) => view.el.offsetHeight)
  .every(({frame}) => frame.bbox.top > 15 && frame.bbox.left > 30)"""
expect.set_options(timeout=60_000)


def decibels(tab, label):
    return float(tab.tile(label).removesuffix(" dB"))


def test_regularise(visit):
    tab = visit()
    with tab.changing(ESTIMATE, "Error x̂ − x/image", "Filter factors/scatter"):
        tab.slide("regularise.lam", "Home")
    tab.wait_for_text("λ = 1e-10")
    assert decibels(tab, "Gain") < -20
    with tab.changing(ESTIMATE, "Singular values/cut at K"):
        tab.slide("regularise.rank", "ArrowLeft")
    tab.wait_for_text("TSVD, K = ")
    with tab.changing(ESTIMATE):
        tab.choose("regularise.method", "Tikhonov")
    for rule in ("GCV", "L-curve", "Discrepancy"):
        with tab.changing(ESTIMATE):
            tab.press(rule)
        assert decibels(tab, "Gain") > 0
    box = tab.figure("Singular values")
    with tab.changing("Singular vector/image"):
        tab.page.mouse.click(box["x"] + 0.7 * box["width"], box["y"] + 10)
    with tab.changing("Truth x/image"):
        tab.control("regularise.fourier").get_by_role("switch").click()

    box = tab.figure("Truth x")
    tab.page.mouse.move(box["x"] + 40, box["y"] + 40)
    tab.page.mouse.down()
    tab.page.mouse.move(box["x"] + 80, box["y"] + 80, steps=4)
    tab.page.mouse.up()
    tab.page.wait_for_function("Bokeh.documents[0].get_model_by_name('Error x̂ − x').x_range.span < 128")

    expect(tab.page).to_have_url(re.compile("regularise.fourier=true"))
    assert visit(tab.query()).data(ESTIMATE) == tab.data(ESTIMATE)


@pytest.mark.thorough
def test_every_operator_draws(visit):
    tab = visit("/?regularise.size=64")
    names = tab.control("problem.operator.kind").get_by_role("option")
    tab.data(ESTIMATE)
    for name in [*names.all_inner_texts()[1:], "Motion blur"]:
        with tab.changing(ESTIMATE):
            tab.choose("problem.operator.kind", name)
        tab.page.wait_for_function(LAID_OUT)
    with tab.changing(ESTIMATE):
        tab.choose("problem.operator.boundary", "Reflect")
    tab.wait_for_text("No fast transform")
    expect(tab.control("regularise.rank").get_by_role("slider")).to_be_disabled()
    with tab.changing(ESTIMATE, "PSNR along the parameter/line"):
        tab.choose("regularise.method", "Total variation")
    with tab.changing(ESTIMATE):
        tab.slide("regularise.tv_lam")
    with tab.changing("Measurement y/image"):
        tab.choose("problem.edges", "Real")
    with tab.changing(ESTIMATE):
        tab.control("regularise.unobserved").get_by_role("switch").click()
    tab.choose("problem.edges", "Inverse crime")
    with tab.changing(ESTIMATE):
        tab.choose("problem.data", "Handwritten digits")


def test_train_and_weights(visit):
    tab = visit("?page=train")
    tab.wait_for_text("Trained beforehand")
    assert decibels(tab, "PSNR of x̂") > 29
    with tab.changing("Activation and inverse/γ", "Activation and inverse/γ⁻¹", DECODED):
        tab.slide("model.k")
    tab.wait_for_text("Untrained")
    untrained = decibels(tab, "PSNR of x̂")
    tab.press("Step")
    tab.wait_for_text("Paused at step 1 of")
    with tab.changing("Training loss/model", "Held-out PSNR/model", DECODED, "Forward direction: encoding/image"):
        tab.press("Train")
    tab.wait_for_text(re.compile(r"Training: step [2-4]\d\d|Finished"))
    assert decibels(tab, "PSNR of x̂") > untrained + 8
    tab.press("Reset")
    tab.wait_for_text("Untrained")
    assert decibels(tab, "PSNR of x̂") == untrained

    tab.control("twin.on").get_by_role("switch").click()
    tab.data("Held-out PSNR/second")
    tab.open("Weights")
    with tab.changing("Gramian G/image", "Singular values of the weight/now", "How orthogonal is each weight?/raw"):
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


def test_principal_vectors(visit):
    tab = visit("?page=principal&problem.data=digits&principal.count=4")
    with tab.changing("Leading vectors/image", "Cosines/with its own", "Subspace angles/bars"):
        tab.press("Train")
    tab.wait_for_text("Finished")
    assert tab.tile("Vectors matched") == "4 of 4"
    with tab.changing("Reconstruction from the first K/image"):
        tab.slide("principal.rank", "Home")
    with tab.changing("Leading vectors/image"):
        tab.choose("principal.source", "The Train page's")


@pytest.mark.thorough
def test_trouble_gives_a_message_and_a_working_page(visit):
    tab = visit("?page=train&model.k=<img src=x onerror=alert(1)>&model.layer=dense&model.width=4096&dark=true")
    tab.wait_for_text("<img src=x")
    tab.wait_for_text("past the limit")
    tab.choose("model.layer", "Convolution")
    tab.wait_for_text("Trained beforehand")
    tab.slide("train.rate", "End")
    expect(tab.page).to_have_url(re.compile("train.rate=10"))
    tab.press("Train")
    tab.wait_for_text("Training diverged")
    tab.open("Regularise")
    with tab.changing(ESTIMATE):
        tab.slide("regularise.lam")


@pytest.mark.thorough
def test_a_new_page_opens_at_its_top_and_leaving_mid_run_is_quiet(visit):
    tab = visit("?train.steps=50000")
    tab.data(ESTIMATE)
    tab.figure("L-curve")
    tab.open("Train")
    tab.wait_for_text("Untrained")
    expect(tab.page.get_by_role("button", name="Reset")).to_be_in_viewport()
    tab.press("Train")
    tab.wait_for_text("Training: step")
    tab.page.goto("about:blank")
    tab.page.wait_for_timeout(3000)


@pytest.mark.thorough
def test_five_tabs_train_at_once(visit):
    tabs = [visit("?page=principal&problem.data=digits&principal.family=orthogonal") for _ in range(5)]
    for tab in tabs:
        tab.data("Leading vectors/image")
    for tab in tabs:
        with tab.changing("Leading vectors/image"):
            tab.press("Train")


@pytest.mark.thorough
def test_a_class_queues_and_takes_turns(server):
    with Classroom(f"{server.url}?page=train&problem.data=digits&train.steps=50000", 7) as room:
        room.press_train()
        room.wait_for(r"Training: step [1-9].* place \d in the queue")
        for client in room.clients:
            client.statuses.clear()
        room.wait_for("Training: step")
    assert server.errors() == ""


def listening_addresses(port):
    rows = [line.split() for name in ("tcp", "tcp6") for line in Path("/proc/net", name).read_text().splitlines()[1:]]
    return {row[1].split(":")[0] for row in rows if row[3] == "0A" and row[1].endswith(f":{port:04X}")}


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.thorough
def test_both_commands_listen_on_loopback_only(server, browser, tmp_path):
    with serving(("invenc", "serve"), cwd=tmp_path, path="/") as packaged:
        tab = Tab(browser, packaged.url)
        with tab.changing(ESTIMATE):
            tab.slide("regularise.lam")
        assert listening_addresses(packaged.port) == listening_addresses(server.port) == {"0100007F"}
        assert (tab.errors, packaged.errors()) == ([], "")
