"""The small pieces of a page."""

from bokeh.document import Document

from invenc.app.widgets.cards import Card
from invenc.plots.spectra import FilterPlot


def test_a_figure_is_hidden_exactly_while_it_is_withdrawn():
    card = Card(plot := FilterPlot())
    card.view.get_root(Document())
    for reason in ("No factors.", "", "No factors.", "Another reason.", "", ""):
        card.withdraw(reason)
        assert plot.figure.visible == (not reason)
