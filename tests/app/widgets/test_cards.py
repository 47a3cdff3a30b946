"""Saving the dashboard's figures, and opening a saved page."""

import io

import numpy as np
import pytest
from PIL import Image

from invenc import views
from invenc.app.widgets.cards import FORMATS, PlotPane
from invenc.config.dashboard import PAGES
from invenc.views.dashboard_figures import view_of
from invenc.views.saving import file_content
from tests.views.test_saving import ODD


def plots(page):
    return {pane._plot.figure.name: pane._plot for pane in page.view.select(PlotPane) if pane._plot.figure.visible}


def test_a_saved_figure_has_the_data_the_zoom_and_the_series_on_show(headless):
    shown = plots(headless({"page": "regularise", "regularise.size": 64}, {}).drawn())
    picard, image = shown["Picard plot"], shown["Reconstruction x̂"]
    picard.figure.x_range.update(start=10, end=200)
    picard.figure.renderers[0].visible = False
    view = view_of(picard.drawing())
    assert [part.label for part in view] == ["|uᵢᵀy|", "|uᵢᵀy|/ςᵢ", "σ"]
    assert view.get(0)["up"] == pytest.approx(picard.figure.renderers[1].data_source.data["y"], nan_ok=True)
    assert view.get(0).opts.get().kwargs["xlim"] == (10, 200)
    drawn = view_of(image.drawing()).dimension_values("value", flat=False)
    assert drawn.ravel() == pytest.approx([row[-1] for row in image.table().rows])


@pytest.mark.thorough
@pytest.mark.parametrize("page", [page for page in PAGES if page != "compare"])
def test_every_figure_can_be_saved(page, headless, recwarn):
    drawings = [plot.drawing() for plot in plots(headless({"page": page}).drawn()).values()]
    for drawing in (each for each in drawings if each.marks or each.raster):
        assert np.asarray(Image.open(io.BytesIO(file_content(view_of(drawing), "png", 300)))).std() > 5
        assert b"<script" in file_content(view_of(drawing), "html")
    assert [str(each.message) for each in recwarn if each.category is UserWarning] == []


@pytest.mark.browser
def test_the_list_saves_a_figure_and_a_saved_page_needs_nothing_else(visit, tmp_path):
    tab = visit("?regularise.size=64")
    tab.data("Reconstruction x̂/image")
    choice = tab.page.get_by_label("Save the figure").first
    assert choice.locator("option").all_inner_texts()[1:] == list(FORMATS)
    saved = tab.download(lambda: choice.select_option("PNG, 960 pixels wide"), tmp_path)
    assert (saved.name, Image.open(saved).width) == ("truth-x.png", 960)
    path = views.save(views.images({ODD: np.eye(3), "other": np.eye(3)}), tmp_path / "figure.html")
    tab.page.goto(path.as_uri())
    tab.page.locator(".bk-Figure canvas").first.wait_for()
    assert ODD in tab.page.evaluate("[...Bokeh.documents[0].all_models].map((model) => model.text)")
    assert tab.page.locator("b").count() == 0
