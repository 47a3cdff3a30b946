"""The Representers page, in a browser."""

import pytest

pytestmark = pytest.mark.browser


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
