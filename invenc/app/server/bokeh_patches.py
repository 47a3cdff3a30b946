"""Patches to how Bokeh and Panel build and draw a page, through their internals.

Importing this module changes nothing. *Repairs* keep the page correct, and are always on. *Speed-ups* are
skipped, with a line in the log, if a library is not at a tested version or if `INVENC_PATCHES=0` is set. The savings
quoted are CPU times from `python -m benchmarks.patches`: medians of five, on the machine of docs/performance.md.

`patch_page` affects one browser tab of the dashboard and nothing else, so it is safe inside a user's Jupyter kernel.
`patch_process` changes Bokeh's own classes, so only a process that exists to serve the dashboard may call it.
"""

import asyncio
import logging
import os
import posixpath
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import panel as pn
import panel.auth
import panel.io.location
import panel.io.server
from bokeh.core.property.bases import ParameterizedProperty
from bokeh.core.property.descriptors import PropertyDescriptor
from panel.custom import JSComponent
from panel.io.resources import LOCAL_DIST
from panel.io.state import set_curdoc

if TYPE_CHECKING:
    import panel_material_ui as pmui

SWITCH_VARIABLE = "INVENC_PATCHES"
SCRIPT_SECONDS = 0.11
"""For the server to send the scripts, which it cannot do while it builds a page."""
PRELOADING = """{% extends "base.html" %}
{% block preamble %}{{ super() }}<link rel="preload" as="fetch" crossorigin href="{{ frame_script | e }}">{% endblock %}
"""
TESTED_VERSIONS = {"bokeh": "3.9", "panel": "1.9", "panel-material-ui": "0.16"}


def _repair_page(page: "pmui.Page") -> None:
    document = pn.state.curdoc
    # Otherwise a figure that fills its card stretches every ancestor. Panel keeps this for the current tab alone.
    pn.config.respect_explicit_sizing = True
    path = document.session_context.request.app_path or "/"  # Without the prefix.
    if path.endswith("/") and path != "/":  # Otherwise the page's assets resolve one level too deep.
        pn.state.rel_path = ".."
    # A slow browser's first session expires before it connects, and Panel would style the next one from the internet.
    document.template_variables.setdefault("dist_url", posixpath.join(pn.state.rel_path or "", LOCAL_DIST))
    # A Page follows the process-wide busy flag, so each tab would be woken by, and kept alive for, all the others.
    for watcher in list(pn.state.param.watchers.get("busy", {}).get("value", [])):
        if getattr(getattr(watcher.fn, "__self__", None), "self", None) is page:
            pn.state.param.unwatch(watcher)


def remember_defaults() -> None:
    """Work out each Bokeh property's default once, not at every look.

    Saves 25% of the server's time for opening the dashboard (2.2 to 1.65 s), and as much for a second page.
    """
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


def skip_compiling() -> None:
    """Mark our widgets' scripts as compiled. They are plain JavaScript, but the browser would compile each widget's.

    The first page opens about 5% sooner.
    """
    properties_of = JSComponent._get_properties

    def marked(widget: JSComponent, doc: Any) -> dict[str, Any]:
        kind, properties = type(widget), properties_of(widget, doc)
        is_ours = kind.__module__.startswith("invenc.")
        return properties | {"bundle": f"{kind.__module__}.{kind.__name__}"} if is_ours else properties

    JSComponent._get_properties = marked


def skip_css_lookups(page: "pmui.Page") -> None:
    """Stop each line and tick label from looking for CSS overrides of its style, which this page never sets.

    Saves 9% of the browser's time for a slider move (55 to 50 ms), 13% for opening and 17% for a second page.
    """
    # It runs before the page is built. Panel appends "?v=…" to the address, and the slashes make a comment of that.
    script = 'Bokeh.require("core/visuals/visual").VisualProperties.prototype._get_css_value = () => "" //'
    page.config.js_modules = {"invenc": f"data:text/javascript,{quote(script)}"}


class LayoutMerger(JSComponent):
    """Invisible. It puts the page's layout off by 40 ms, so that one pass serves all requests in that time.

    A layout that was just rebuilt waits only for the end of the server's message, since a figure that paints before
    it is garbled.
    """

    _esm = """
    export function render({view}) {
      const page = view.root, doc = page.model.document
      const layOut = page.compute_layout.bind(page), rebuild = page.update_layout.bind(page)
      const patch = doc.apply_json_patch.bind(doc)
      let timer = null, rebuilt = false, patching = false
      const settle = () => { if (rebuilt && !patching) { rebuilt = false; layOut() } }
      // A cell's document has a second root, which never says that it is idle.
      page.update_layout = () => { rebuild(); rebuilt = doc._idle_roots.has(page.model) }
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


class CssLookupSkipper(JSComponent):
    """Invisible. It does what `skip_css_lookups` does, for its own document alone, as a notebook needs."""

    _esm = """
    export function render({model}) {
      const visuals = Bokeh.require("core/visuals/visual").VisualProperties.prototype
      const lookUp = visuals._look_up_css ??= visuals._get_css_value
      model.document.skipsCss = true
      visuals._get_css_value = function(name) {
        return this.obj.model.document?.skipsCss ? "" : lookUp.call(this, name)
      }
    }
    """


def merge_layouts(page: "pmui.Page") -> None:
    """Lay the page out once for a burst of widgets that appear or change size, not once for each.

    Saves 30% of the browser's time for opening the dashboard (3.1 to 2.2 s), and 76% for a second page (4.7 to 1.1 s).
    """
    page.header[0].insert(0, LayoutMerger(margin=0))


def skip_unused_scripts(page: "pmui.Page") -> None:
    """Load no script for a Panel extension that is merely imported, as Panel's table is under `panel serve`.

    Saves 525 kB of download on a first visit, and no CPU time that could be measured.
    """
    pn.state._extensions_.setdefault(pn.state.curdoc, [])


def load_frame_early(page: "pmui.Page") -> None:
    """Load the window's own script while the browser waits for the page's content, and not only after that.

    It saves no CPU time. With `while_scripts_load`, the first page opens about 8% sooner.
    """
    address = pn.state.curdoc.template_variables["frame_script"] = page._render_esm(server=True)
    page.template, script = PRELOADING, f"importShim({address!r}) //"
    page.config.js_modules = page.config.js_modules | {"frame": f"data:text/javascript,{quote(script)}"}


PROCESS_SPEEDUPS: list[Callable[[], None]] = [remember_defaults, skip_compiling]
PAGE_SPEEDUPS: list[Callable[["pmui.Page"], None]] = [
    skip_css_lookups,
    merge_layouts,
    skip_unused_scripts,
    load_frame_early,
]


@cache
def speedups_allowed() -> bool:
    """Whether the speed-ups may be applied. If not, log the reason, once."""
    reasons = [
        f"they were tested with {name} {tested}, not {version(name)}"
        for name, tested in TESTED_VERSIONS.items()
        if not version(name).startswith(f"{tested}.")
    ]
    if os.environ.get(SWITCH_VARIABLE) == "0":
        reasons = [f"{SWITCH_VARIABLE} is 0"]
    if reasons:
        logging.getLogger(__name__).warning("Running without the speed patches: %s.", "; ".join(reasons))
    return not reasons


def while_scripts_load(fill: Callable[[], None]) -> None:
    """Fill the present tab's page after its HTML has gone out, while the browser is busy with the scripts.

    The browser's request for the page's content waits for that, so one that has connected already is sent none of the
    changes. Panel would put each of them off until the page has loaded, so it is told that it has.
    """
    document = pn.state.curdoc

    async def later() -> None:
        await asyncio.sleep(SCRIPT_SECONDS)
        session, pn.state._connected[document] = document.session_context.session, True
        connections, session._subscribed_connections = session._subscribed_connections, set()
        try:
            with set_curdoc(document), document.models.freeze():
                fill()
        finally:
            session._subscribed_connections = connections
            del pn.state._connected[document]

    document.add_next_tick_callback(later) if speedups_allowed() else fill()


def document_speedups() -> list[JSComponent]:
    """Invisible components that speed up the document that holds them, such as a cell's output, and no other."""
    return [LayoutMerger(margin=0), CssLookupSkipper(margin=0)] if speedups_allowed() else []


def patch_process() -> None:
    """Apply the speed-ups that change Bokeh for the whole process. Never call this in a user's kernel."""
    for speedup in PROCESS_SPEEDUPS if speedups_allowed() else ():
        speedup()


def patch_page(page: "pmui.Page") -> None:
    """Apply the repairs and speed-ups that affect only `page`, while its tab is connecting."""
    _repair_page(page)
    for speedup in PAGE_SPEEDUPS if speedups_allowed() else ():
        speedup(page)
