"""HoloViews keeps a set of options for each backend. This says a view's Bokeh options again, for matplotlib."""

from importlib import import_module
from typing import Any

import holoviews as hv

RENAMED = {
    "line_width": "linewidth",
    "line_dash": "linestyle",
    "line_alpha": "alpha",
    "fill_alpha": "alpha",
    "text_color": "color",
    "text_align": "horizontalalignment",
}
FILLED = {"fill_color": "facecolor", "line_color": "edgecolor"}
DASH = (-1, -0.1), (1, -0.1), (1, 0.1), (-1, 0.1), (-1, -0.1)
MARKERS = {"circle": "o", "triangle": "^", "square": "s", "diamond": "D", "cross": "P", "dash": DASH, "star": "*"}
"""All are filled shapes, since HoloViews gives every marker an edge, and matplotlib warns if it can have none."""
NO_WIDTH = "\u200b"
DASHES = {"dotdash": "dashdot"}
BOKEH_ALONE = {"hooks", "legend_opts", "colorbar_opts", "backend_opts", "aspect"}
"""Both backends have options of these names, but mean other things by them."""


def bokeh_options(view: Any) -> dict[str, Any]:
    """The options that were set on this very object, by invenc or by the user."""
    return view.opts.get(backend="bokeh", defaults=False).kwargs


def points(size: str | float) -> float:
    """A size of text, such as 12, "12pt" or "16px"."""
    return float(str(size).removesuffix("pt").removesuffix("px")) * (0.75 if str(size).endswith("px") else 1)


def _translated(name: str, value: Any, view: Any, allowed: set[str]) -> tuple[str, Any]:
    if name in FILLED:
        own = next((each for each in (f"{FILLED[name]}s", FILLED[name]) if each in allowed), "color")
        return own, "none" if value is None else value
    if name == "fontsize":
        return name, {part: points(size) for part, size in value.items()} if isinstance(value, dict) else points(value)
    if name == "clipping_colors":
        return name, {case: (0, 0, 0, 0) if colour == "transparent" else colour for case, colour in value.items()}
    if name == "size":
        return "s", value**2 * (0.2 if bokeh_options(view).get("marker") == "diamond" else 0.5)
    if name == "line_width":
        return "linewidth", value * 0.8
    if name in ("marker", "line_dash") and isinstance(value, str):
        return RENAMED.get(name, name), (MARKERS | DASHES).get(value, value)
    if name == "line_dash" and isinstance(value, list | tuple):
        return "linestyle", (0, tuple(value)) if value else "solid"
    return RENAMED.get(name, name), value


def with_matplotlib_options(view: Any, **overrides: Any) -> Any:
    """A copy that looks the same under matplotlib, keeping options that were given for matplotlib itself."""
    import_module("holoviews.plotting.mpl")
    known = hv.Store.options("matplotlib")
    # In Bokeh an overlay's options win over those of its parts. In matplotlib, each part would set its own again.
    shared = bokeh_options(view) if isinstance(view, hv.Overlay | hv.NdOverlay) else {}

    def restyled(part: Any) -> Any:
        if (kind := type(part).__name__) not in known:
            return part
        allowed = {name for group in known[kind].groups.values() for name in group.allowed_keywords}
        given = {name: value for name, value in (bokeh_options(part) | shared).items() if name not in BOKEH_ALONE}
        options = {"show_values": False} | dict(_translated(*each, part, allowed) for each in given.items())
        if options.get("facecolors") == "none":  # In Bokeh, a hollow marker's edge has its colour.
            options.setdefault("edgecolors", options.get("color"))
        if isinstance(part, hv.Element) and part.get_dimension(part.label):  # It would be taken for that column.
            part = part.relabel(part.label + NO_WIDTH)
        own = part.opts.get(backend="matplotlib", defaults=False).kwargs
        usable = {name: value for name, value in (options | own | overrides).items() if name in allowed}
        return part.opts(backend="matplotlib", clone=True, **usable) if usable else part

    return view.map(restyled, [hv.Element, hv.Overlay, hv.NdOverlay])
