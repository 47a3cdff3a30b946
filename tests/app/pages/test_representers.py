"""The Representers page, in a browser."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser
MODEL = "Bokeh.documents[0].get_model_by_name"
FIT = "Splines/TV⁽²⁾"


def place_of(tab, index):
    """Where a point is on the screen."""
    box = tab.figure("Splines")
    across, up = tab.page.evaluate(
        f"""(index) => ["x", "y"].map((axis) => {{
          const {{start, end}} = {MODEL}("Splines")[axis + "_range"]
          return ({MODEL}("points").data[axis][index] - start) / (end - start)
        }})""",
        index,
    )
    return box["x"] + across * box["width"], box["y"] + (1 - up) * box["height"]


def upload(tab, folder, rows):
    (table := folder / "table.csv").write_text("x,y\n" + "".join(f"{x},{y}\n" for x, y in rows))
    with tab.changing(FIT):
        tab.upload("Upload a table", table)


@pytest.mark.thorough
def test_a_slow_drag_a_small_table_and_a_long_one(visit, tmp_path):
    tab = visit("?page=representers")
    tab.data(FIT)
    (across, down), mouse = place_of(tab, 3), tab.page.mouse
    mouse.move(across, down)
    mouse.down()
    tab.page.wait_for_timeout(700)
    mouse.move(across, down + 40, steps=4)
    mouse.up()
    assert place_of(tab, 3) == pytest.approx((across, down + 40), abs=3)

    tab.page.wait_for_function("location.search.includes('representer.points')")
    tab.page.mouse.click(*place_of(tab, 3))
    selected = f"[...{MODEL}('points').selected.indices]"
    assert tab.page.evaluate(selected) == [3]
    upload(tab, tmp_path, [(0.003 + 1e-4 * i, 0.003 + 1e-4 * (i % 3)) for i in range(5)])
    spans = tab.page.evaluate(f"['x_range', 'y_range'].map((name) => {MODEL}('Splines')[name].span)")
    assert (max(spans) < 1e-3, tab.page.evaluate(selected)) == (True, [])

    notice = tab.page.locator(".notice:visible")
    expect(notice).to_have_count(0)
    upload(tab, tmp_path, [(i + 1 / 3, i % 7 / 3 + 0.1) for i in range(100)])
    expect(notice).to_contain_text("A link to this page will not hold these 100 points")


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
    assert f"{tab.tile('Atoms, total variation')} kernels at" in tab.exported(tmp_path)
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
