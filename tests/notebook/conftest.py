import pytest
from bokeh.document import Document

from invenc.app.widgets.cards import PlotPane
from invenc.app.widgets.field import Field
from invenc.app.widgets.layout import Tiles
from invenc.notebook.channel import changing


class Cell:
    """A live view that is shown without a browser."""

    def __init__(self, live):
        self.stage = live.__panel__()
        self.root = self.stage.get_root(Document())
        [self.output] = self.stage._outputs.values()
        self.greet("first page")

    def greet(self, page):
        with changing():
            self.output._greeted(page)
        self.settle()

    def settle(self):
        self.output.cell.settle(lambda: self.output.display.busy)

    def field(self, name):
        return next(each for each in self.stage.select(Field) if name in each.css_classes and each.visible)

    def choose(self, name, text):
        with changing():
            self.field(name)._handle_msg({"index": 0, "text": text})
        self.settle()

    def shown(self, name):
        return self.field(name).options[self.field(name).index]

    @property
    def tiles(self):
        return {label: value for label, value, _ in self.stage.select(Tiles)[0].rows}

    @property
    def plots(self):
        return {pane._plot.figure.name: pane._plot for pane in self.stage.select(PlotPane) if pane._plot.figure.visible}

    def close(self):
        self.stage._cleanup(self.root)


@pytest.fixture
def show():
    cells = []
    yield lambda live: cells.append(Cell(live)) or cells[-1]
    for cell in cells:
        cell.close()
