"""The dashboard in a real browser: quick hands, Back and reload, a lost server, a projector and a phone."""

import signal
import zipfile

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from invenc.config.dashboard import PAGES
from invenc.config.scenarios import SCENARIOS

pytestmark = pytest.mark.browser
TINY = "?page=train&problem.data=digits&train.steps=20"
SCROLLBAR = 15
# The page uses its socket once a second, and this catches it doing so.
CUT_SOCKET = "() => { WebSocket.prototype.send = function () { this.close() } }"
# Where a figure's picture is drawn, in pixels across.
PICTURE_WIDTH = """(name) => {
  const find = (name) => Bokeh.documents[0].get_model_by_name(name)
  const {x: [left], dw: [width]} = find(name + "/image").data, scale = Bokeh.index.find_one(find(name)).frame.x_scale
  return scale.compute(left + width) - scale.compute(left)
}"""

WHOLE_AND_SQUARE = """(name) => {
  const find = (name) => Bokeh.documents[0].get_model_by_name(name), {frame, bbox} = Bokeh.index.find_one(find(name))
  const {x: [x], y: [y], dw: [dw], dh: [dh]} = find(name + "/image").data
  const [left, right] = frame.x_scale.r_compute(x, x + dw), [top, bottom] = frame.y_scale.r_compute(y, y + dh)
  const inside = frame.bbox.grow_by(1), whole = inside.contains(left, top) && inside.contains(right, bottom)
  return whole && bbox.height > 300 && Math.abs((right - left) / dw / Math.abs((bottom - top) / dh) - 1) < 0.02
}"""


def within_window(locator):
    box, size = locator.bounding_box(), locator.page.viewport_size
    return min(box["x"], box["y"]) >= 0 and all(
        box[a] + box[b] <= size[b] for a, b in (("x", "width"), ("y", "height"))
    )


def test_widgets_settle_on_the_servers_values(visit):
    tab = visit(TINY)
    tab.wait_for_text("Untrained")
    layer, depth = tab.control("model.layer").locator("select"), tab.control("model.depth").locator("input")
    # Both edits are made before the page can hear of the first, which by itself moves the depth to 2.
    both = """([layer, depth]) => {
      layer.selectedIndex = 2
      depth.value = 0
      for (const input of [layer, depth]) input.dispatchEvent(new Event("input"))
    }"""
    tab.page.evaluate(both, [layer.element_handle(), depth.element_handle()])
    expect(tab.page.locator(".tile:visible", has_text="Parameters").locator("b")).to_have_text("4,160")
    assert "model.depth=1" in tab.query()
    assert tab.control("model.depth").locator("b").inner_text() == "1"


@pytest.mark.thorough
def test_selecting_a_row_keeps_the_model_and_undo_takes_back_opening_it(visit):
    tab = visit(f"{TINY}&compare.group=<i>grid")
    tab.wait_for_text("Untrained")
    tab.page.get_by_role("button", name="Train", exact=True).dblclick(delay=80)
    tab.wait_for_text("Finished at step 20")
    tab.open("Compare")
    row = tab.page.locator("tbody tr", has_text="k3-1")
    row.click()
    expect(row).to_have_attribute("aria-selected", "true")
    tab.choose("compare.score", "CNJ")
    tab.page.wait_for_timeout(1500)
    assert "model.k=3" not in tab.query()
    tab.press("Open")
    tab.wait_for_text("k3-1 is open")
    tab.open("Train")
    tab.wait_for_text("Opened k3-1. Finished at step 3")
    tab.press("Undo")
    tab.wait_for_text("Finished at step 20")
    tab.page.get_by_label("Earlier models").locator("visible=true").select_option(index=1)
    tab.wait_for_text("Opened k3-1")


def test_back_undoes_a_guide_click(visit):
    tab = visit("?page=representers&representer.points=0_1~1_3~2_2~3_5")
    tab.page.locator(".tile:visible").first.wait_for()
    before, entries = tab.query(), tab.page.evaluate("history.length")
    tab.press("Guide")
    tab.page.get_by_role("link", name=SCENARIOS["sparse"].title).dblclick()
    tab.wait_for_text(SCENARIOS["sparse"].watch)
    after = tab.query()
    assert tab.page.evaluate("history.length") == entries + 1
    tab.page.go_back()
    expect(tab.page.get_by_text(SCENARIOS["sparse"].watch)).to_be_hidden()
    assert tab.query() == before != after
    tab.page.go_forward()
    tab.wait_for_text(SCENARIOS["sparse"].watch)
    tab.page.go_back()
    expect(points := tab.page.locator(".tile:visible b").first).to_have_text("4")
    tab.press("Reset the points")
    expect(points).to_have_text("14")
    tab.page.go_back()
    expect(points).to_have_text("4")


def test_a_scenarios_link_trains_and_its_sentence_stays_on_its_page(visit):
    tab = visit("?guide=series")
    status = tab.page.locator(".run-status:visible")
    expect(status).to_contain_text("step", timeout=30_000)
    tab.wait_for_text(SCENARIOS["series"].watch)
    tab.open("Compare")
    tab.page.locator("tbody tr").first.wait_for()
    assert not tab.page.get_by_text(SCENARIOS["series"].watch).is_visible()


def photograph(path, side):
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (side, side), dtype=np.uint8)).save(path)
    return path


def test_a_restoration_outlives_a_double_click_a_reload_and_a_change_of_page(visit, tmp_path, gate):
    tab = visit("?page=restore&restore.method=tsvd")
    tab.upload("Upload images", photograph(tmp_path / "a.png", 24), photograph(tmp_path / "held.png", 24))
    tab.wait_for_text("24 × 24")
    gate.touch()
    tab.page.get_by_role("button", name="Restore and download").dblclick(delay=150)
    status = tab.page.locator(".job-status")
    tab.page.wait_for_timeout(1000)
    expect(status).to_contain_text("Restoring", timeout=20_000)
    tab.reload()
    expect(status).to_contain_text("Restoring", timeout=60_000)
    tab.open("Compare")
    tab.page.locator("tbody tr").first.wait_for()
    with tab.page.expect_download(timeout=30_000) as saving:
        gate.unlink()
    assert zipfile.ZipFile(saving.value.path()).namelist() == ["a.png", "held.png"]


@pytest.mark.thorough
def test_an_empty_file_spares_the_rest(visit, tmp_path):
    tab = visit("?page=restore&restore.method=tsvd")
    (tmp_path / "empty.png").touch()
    tab.upload("Upload images", photograph(tmp_path / "a.png", 24), tmp_path / "empty.png")
    expect(tab.page.locator(".tile:visible").first).to_contain_text("24 × 24", timeout=30_000)
    tab.download("Restore and download", tmp_path)
    tab.wait_for_text("Saved 1 of 2 images")
    expect(tab.page.locator(".job-status")).to_contain_text("empty.png")


@pytest.mark.thorough
def test_a_restorations_message_goes_with_its_image(visit, tmp_path):
    tab = visit("?page=restore&restore.method=tsvd")
    tab.download("Restore and download", tmp_path)
    tab.wait_for_text("Saved example")
    tab.upload("Upload images", photograph(tmp_path / "a.png", 24))
    tab.wait_for_text("24 × 24")
    expect(tab.page.get_by_text("Saved example")).to_be_hidden(timeout=10_000)


@pytest.mark.thorough
def test_a_lost_connection_is_shown_and_the_page_comes_back_with_its_model(visit, server):
    tab = visit(TINY)
    tab.wait_for_text("Untrained")
    tab.press("Train")
    tab.wait_for_text("Finished at step 20")
    alert = tab.page.get_by_role("alert")
    server.process.send_signal(signal.SIGSTOP)  # As when a laptop sleeps: the socket stays open, and nothing comes.
    try:
        expect(alert).to_contain_text("not answering", timeout=20_000)
    finally:
        server.process.send_signal(signal.SIGCONT)
    expect(alert).to_be_hidden()
    with tab.page.expect_navigation():
        tab.page.evaluate(CUT_SOCKET)
        expect(alert).to_contain_text("connection to the server is lost")
    tab.wait_for_text("Finished at step 20")
    tab.page.evaluate("addEventListener('pagehide', () => sessionStorage.setItem('invenc-tab', 'forgotten true'))")
    tab.reload()
    tab.wait_for_text("models and uploads are not")


def test_it_fits_a_projector(visit, tmp_path):
    tab = visit()
    tab.page.set_viewport_size({"width": 1280 - SCROLLBAR, "height": 800})
    tab.data("Reconstruction x̂/image")
    tab.page.wait_for_timeout(1500)
    for name in ("Truth x", "Measurement y", "Reconstruction x̂", "Error x̂ − x"):
        assert tab.page.evaluate(PICTURE_WIDTH, name) >= 220
    tab.page.get_by_role("button", name="Enlarge").nth(2).click()
    tab.page.wait_for_function(f"({PICTURE_WIDTH})('Reconstruction x̂') > 600")
    tab.page.wait_for_function(WHOLE_AND_SQUARE, arg="Reconstruction x̂")
    tab.page.keyboard.press("Escape")
    tab.page.wait_for_function(f"({PICTURE_WIDTH})('Reconstruction x̂') < 240")


def test_tabs_controls_and_notes_are_in_view_and_a_saved_plot_is_large(visit, tmp_path):
    tab = visit("?page=weights")
    tab.page.set_viewport_size({"width": 1280, "height": 800})
    tab.wait_for_text("Lipschitz constant")
    tab.data("Gramian G/image")
    tabs, notes = tab.page.get_by_role("tablist"), tab.page.locator(".tile:visible small")
    seen = {
        "tabs": tabs.evaluate("(list) => list.scrollWidth <= list.parentElement.clientWidth"),
        "notes": notes.evaluate_all("(notes) => notes.every((note) => note.scrollWidth <= note.clientWidth)"),
        "saved": Image.open(tab.download(lambda: tab.use_tool("Gramian G", "Save image"), tmp_path)).height > 600,
    }
    seen |= {name: within_window(tab.page.get_by_role("tab", name=name)) for name in PAGES.values()}
    seen |= {name: within_window(tab.control(f"model.{name}")) for name in ("family", "layer", "k", "lam", "terms")}
    assert [name for name, fine in seen.items() if not fine] == []


@pytest.mark.thorough
def test_it_is_usable_on_a_phone(visit, tmp_path):
    tab = visit(TINY, size=(420, 800))
    tab.page.locator(".run-status").wait_for(state="attached")
    expect(tab.page.locator(".sidebar")).to_be_hidden(timeout=20_000)
    for name in ("File", "Toggle theme", "Open drawer", "Train", "Reset", "Undo"):
        assert within_window(tab.page.get_by_role("button", name=name, exact=True)), name
    tab.data("Inverse direction: decoding/image")
    tab.page.get_by_role("button", name="Enlarge").nth(1).click()
    tab.page.wait_for_function(WHOLE_AND_SQUARE, arg="Inverse direction: decoding")
    tab.page.keyboard.press("Escape")
    tab.press("File")
    assert tab.download("Export script", tmp_path).name == "invenc_train.py"
    tab.page.get_by_role("combobox", name="Page").select_option(label="Compare")
    tab.page.locator("tbody tr").first.wait_for()
