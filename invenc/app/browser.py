"""Invisible components that act on the browser itself."""

import param
from panel.custom import JSComponent


class Address(JSComponent):
    """Keeps the browser's query string equal to `query`, without adding to its history, and scrolls a new
    `page` to its top."""

    query = param.String()
    page = param.String()

    _esm = """
    export function render({model, view}) {
      let timer
      const write = () => {
        history.replaceState(null, "", location.pathname + (model.query && "?" + model.query))
      }
      model.on("query", () => { clearTimeout(timer); timer = setTimeout(write, 250) })
      model.on("page", () => {
        for (const box of view.root.shadow_el.querySelectorAll("div")) box.scrollTop = 0
      })
      write()
    }
    """


class QuickerBokeh(JSComponent):
    """Removes two costs that grow with the number of figures. Both reach into BokehJS, hence its pin.

    Each tick label looks for CSS overrides of its style, which this page never sets and which cost half of a
    repaint. Each widget that appears asks for a layout of the whole page: while the page loads, a burst of
    those becomes one. Not afterwards, since a figure with data that paints before its layout is garbled.
    """

    _esm = """
    export function render({view}) {
      Bokeh.require("core/visuals/visual").VisualProperties.prototype._get_css_value = () => ""
      const page = view.root, layOut = page.compute_layout.bind(page)
      let timer = null
      page.compute_layout = () => {
        if (page.model.document.is_idle) layOut()
        else timer ??= setTimeout(() => { timer = null; layOut() }, 40)
      }
    }
    """
