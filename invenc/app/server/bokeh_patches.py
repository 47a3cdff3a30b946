"""Costs in Bokeh that grow with the number of figures. All of this reaches into its internals, hence its pin."""

from functools import cache
from typing import Any
from urllib.parse import quote

import panel as pn
from bokeh.core.property.bases import ParameterizedProperty
from bokeh.core.property.descriptors import PropertyDescriptor
from panel.models.tabulator import DataTabulator

# Each tick label looks for CSS overrides of its style, which this page never sets, and for the figure's font size,
# which never changes. Each figure also reports every change of its size to the server, which has no use for it.
BEFORE_THE_PAGE = """
Bokeh.require("core/visuals/visual").VisualProperties.prototype._get_css_value = () => ""
{
  const plot = Bokeh.require("models/plots/plot_canvas").PlotView.prototype
  const measure = Object.getOwnPropertyDescriptor(plot, "base_font_size").get
  Object.defineProperty(plot, "base_font_size", {get() { return this._font_size ??= measure.call(this) }})
  const doc = Bokeh.require("document").Document.prototype, trigger = doc._trigger_on_change
  const isSize = (event) => /^(inner|outer)_(width|height)$/.test(event.attr)
  doc._trigger_on_change = function(event) { if (!(event.events ?? [event]).every(isSize)) trigger.call(this, event) }
}
"""


def _remember_defaults() -> None:
    """Bokeh works out and validates a property's default at each look, which is a third of building a page."""
    work_out, known = PropertyDescriptor._get_default, {}  # type: ignore[var-annotated]

    def default(descriptor: Any, model: Any) -> Any:
        if descriptor.name in (vars(model).get("__themed_values__") or ()):
            return work_out(descriptor, model)
        if (key := (type(model), descriptor.name)) in known:
            return known[key]
        value = work_out(descriptor, model)
        if isinstance(value, str | int | float | None) and not descriptor.has_unstable_default(model):
            known[key] = value
        return value

    PropertyDescriptor._get_default = default
    is_unstable, answers = ParameterizedProperty._may_have_unstable_default, {}

    def remembered(kind: Any) -> bool:
        if id(kind) not in answers:
            answers[id(kind)] = kind, is_unstable(kind)
        return answers[id(kind)][1]

    ParameterizedProperty._may_have_unstable_default = remembered


@cache
def install() -> None:
    _remember_defaults()
    # The Material widgets import Panel's table, whose half megabyte of script every page would then load.
    DataTabulator.__javascript_raw__ = DataTabulator.__css_raw__ = []
    pn.config.js_files["invenc"] = f"data:text/javascript,{quote(BEFORE_THE_PAGE)}"
