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
    repaint. Each widget that appears or changes size asks for a layout of the whole page: a burst of those
    becomes one. A layout that was just rebuilt waits only for the end of the server's message, since a figure
    that paints before it is garbled.
    """

    _esm = """
    export function render({view}) {
      Bokeh.require("core/visuals/visual").VisualProperties.prototype._get_css_value = () => ""
      const page = view.root, doc = page.model.document
      const layOut = page.compute_layout.bind(page), rebuild = page.update_layout.bind(page)
      const patch = doc.apply_json_patch.bind(doc)
      let timer = null, rebuilt = false, patching = false
      const settle = () => { if (rebuilt && !patching) { rebuilt = false; layOut() } }
      page.update_layout = () => { rebuild(); rebuilt = doc.is_idle }
      page.compute_layout = () => {
        if (rebuilt) settle()
        else timer ??= setTimeout(() => { timer = null; layOut() }, 40)
      }
      doc.apply_json_patch = (...message) => {
        patching = true
        try { patch(...message) } finally { patching = false; settle() }
      }
    }
    """
