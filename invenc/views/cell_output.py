"""Figures as the output of a notebook's cells, with no network and whatever else the notebook has loaded.

The browser needs the scripts of Bokeh and Panel. They go into the output of one cell, so that a saved notebook and its
export hold them too, and every figure waits until they are there.
"""

import sys
from functools import cache
from importlib import resources
from typing import Any

import holoviews as hv
import panel as pn
from bokeh import __version__ as bokeh_version
from bokeh.core.json_encoder import serialize_json
from bokeh.embed import json_item
from bokeh.models import Toolbar
from bokeh.resources import Resources
from bokeh.util.serialization import make_globally_unique_css_safe_id
from panel.io.resources import DIST_DIR
from pyviz_comms import PYVIZ_PROXY, JupyterCommManager

WAITING = "Loading the figure. If this stays, trust the notebook, or run invenc.notebook.start() in a cell."
PARTS = {"bokeh-gl": "WebGL", "bokeh-widgets": "Widgets", "bokeh-tables": "Tables"}
"""Bokeh's further scripts, each with the name under which the browser then has it."""
_holder: tuple[Any, ...] | None = None
"""The browser tab, the cell and the run of it whose output holds the scripts."""


def shell() -> Any:
    """IPython, if this is a notebook's kernel."""
    found = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return found if getattr(found, "kernel", None) is not None else None


def script(code: str) -> str:
    """An HTML element that runs `code`, in which nothing can end it early."""
    return "<script>" + code.replace("</script", "<\\/script").replace("<!--", "\\x3C!--") + "</script>"


def bokeh_code(part: str) -> str:
    """One of Bokeh's scripts, such as "bokeh" itself."""
    return Resources("inline", components=[part]).js_raw[0]


@cache
def _scripts() -> str:
    def built(name: str) -> str:
        return (DIST_DIR / name).read_text(encoding="utf-8")

    parts = {f"Bokeh.{name}": bokeh_code(component) for component, name in PARTS.items()}
    parts |= {"Bokeh.Panel": built("panel.min.js")}
    parts |= {"window.importShim": built("bundled/reactiveesm/es-module-shims@^1.10.0/dist/es-module-shims.min.js")}
    guard = (resources.files(__package__) / "keep_bokeh.js").read_text(encoding="utf-8")
    return '<script type="esms-options">{"shimMode": true}</script>' + script(
        f'if (window.Bokeh?.version != "{bokeh_version}") {{ delete window.Bokeh;\n{bokeh_code("bokeh")}\n}}\n'
        + "".join(f"if (!{name}) {{\n{code}\n}}\n" for name, code in parts.items())
        + f"{guard}\n{PYVIZ_PROXY}\n{JupyterCommManager.js_manager}"
    )


def load_scripts(again: bool = False) -> None:
    """Put the scripts into the present cell's output, unless the page has them from another cell."""
    global _holder
    if (ipython := shell()) is None:
        return
    from IPython.display import publish_display_data

    request = ipython.kernel.get_parent()
    here = request.get("header", {}).get("session"), request.get("metadata", {}).get("cellId"), ipython.execution_count
    apart = "google.colab" in sys.modules  # There, each cell's output is a page of its own.
    rerun = _holder is not None and here[1] is not None and here[1] == _holder[1]
    if here != _holder and (again or apart or rerun or _holder is None or here[0] != _holder[0]):
        _holder = here
        publish_display_data({"text/html": _scripts()})


def prepare_panel() -> None:
    """Open Panel's channel to the browser, if the user has not. Its other settings stay as they are."""
    load_scripts()
    if shell() is not None and not pn.extension._loaded:
        from IPython.utils.capture import capture_output

        # What Panel would add to the page fetches its scripts from the internet.
        with capture_output(stdout=False, stderr=False), pn.config.set(apply_signatures=False, browser_info=False):
            pn.extension()
            found = pn.config.comms
        if found != pn.config.comms:  # Panel has recognised VS Code or Colab.
            pn.config.comms = found


def panel_output(viewable: Any) -> Any:
    """What Jupyter shows for a Panel object, with its style sheets written into it."""
    prepare_panel()
    with pn.config.set(inline=pn.config.comms == "default" or pn.config.inline, console_output="disable"):
        return viewable._repr_mimebundle_()


def figure_html(view: Any) -> str:
    """A figure that needs no kernel."""
    return model_html(hv.render(view, backend="bokeh"))


def model_html(model: Any) -> str:
    """The same for a Bokeh layout."""
    target = make_globally_unique_css_safe_id()
    model.set_select({"type": Toolbar}, {"logo": None})
    item = serialize_json(json_item(model, target)).replace("<", "\\u003c")
    return f'<div id="{target}" style="overflow-x: auto">{WAITING}</div>' + script(
        f"""(function draw(item) {{
          const place = document.getElementById(item.target_id)
          if (!place || !window.Bokeh?.Widgets) return setTimeout(draw, 100, item)
          place.replaceChildren()
          place.removeAttribute("id")
          Bokeh.embed.embed_item(item, place)
        }})({item})"""
    )


def _output(view: Any) -> Any:
    if shell() is None or type(view) in (hv.Dataset, hv.Empty):
        return None
    load_scripts()
    if getattr(hv.extension, "_loaded", False):  # HoloViews then shows its objects itself.
        return None
    if view.traverse(specs=[hv.HoloMap]):  # It comes with widgets.
        return panel_output(pn.pane.HoloViews(view))
    return {"text/html": figure_html(view)}, {}


def show_holoviews_in_cells() -> None:
    """Have a HoloViews object draw itself as a cell's last value, as it otherwise does only after `hv.extension`."""
    hv.Store.set_display_hook("invenc", hv.core.Dimensioned, _output)
