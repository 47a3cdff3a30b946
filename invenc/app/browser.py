"""Invisible components that act on the browser itself."""

import param
from panel.custom import JSComponent


class Address(JSComponent):
    """Keeps the browser's query string equal to `query`, without adding to its history."""

    query = param.String()

    _esm = """
    export function render({model}) {
      let timer
      const write = () => {
        history.replaceState(null, "", location.pathname + (model.query && "?" + model.query))
      }
      model.on("query", () => { clearTimeout(timer); timer = setTimeout(write, 250) })
      write()
    }
    """


class QuickerBokeh(JSComponent):
    """Removes two costs that grow with the number of figures. Both reach into BokehJS, hence its pin.

    Each widget that appears asks for a layout of the whole page: a burst of those becomes one. Each tick
    label looks for CSS overrides of its style, which this page never sets and which cost half of a repaint.
    """

    _esm = """
    export function render({view}) {
      const page = view.root, layOut = page.compute_layout.bind(page)
      let timer = null
      page.compute_layout = () => {
        timer ??= setTimeout(() => { try { layOut() } finally { timer = null } }, 40)
      }
      Bokeh.require("core/visuals/visual").VisualProperties.prototype._get_css_value = () => ""
    }
    """
