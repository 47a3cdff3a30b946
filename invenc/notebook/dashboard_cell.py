"""The dashboard as a cell's output."""

import secrets
from collections.abc import Mapping
from typing import Any

import panel as pn

from invenc.app.server.screens import Screen
from invenc.app.shell import HEADER_COLOUR, SIDEBAR_WIDTH, Shell
from invenc.app.state.session import Session
from invenc.app.state.settings import from_query, to_query
from invenc.app.widgets.field import ASSETS
from invenc.app.widgets.layout import column
from invenc.app.widgets.sheet import Display
from invenc.config.dashboard import PAGES, DashboardConfig
from invenc.notebook import frame
from invenc.notebook.live import Live


class _NoPort(int):
    """The default of `port`: a 0 that can be told from one that the caller gave."""


NO_PORT = _NoPort(0)


class _CellShell(Shell, Display):
    def __init__(self, config: DashboardConfig, height: int, screen: Screen, earlier: "_CellShell | None") -> None:
        session = Session(config, secrets.token_hex(16), screen)
        if earlier is not None:
            session.take_over(earlier.session)
        super().__init__(session, PAGES, {"More settings": self._toggle_sidebar}, guided=config.guide is not None)
        self.dark = config.dark
        self.header.stylesheets = [(ASSETS / "cell_header.css").read_text(encoding="utf-8")]
        scrolls = {
            "overflow-y": "auto",
            "overflow-x": "hidden",
            "height": f"{height - 48}px",
            "box-sizing": "border-box",
        }
        self.sidebar.param.update(visible=False, width=SIDEBAR_WIDTH, sizing_mode=None, margin=0)
        self.sidebar.styles = scrolls | {"flex": "none", "border-right": "1px solid var(--mui-palette-divider)"}
        self.main.param.update(margin=0, styles=scrolls | {"padding": "8px", "min-width": "0"})
        self.view = column(
            column(self.header, self.downloads, styles={"background": HEADER_COLOUR}),
            pn.Row(self.sidebar, self.main, sizing_mode="stretch_width", margin=0),
            styles={"border": "1px solid #8886", "border-radius": "8px", "overflow": "clip"},
        )
        self.open()

    def _toggle_sidebar(self) -> None:
        self.sidebar.visible = not self.sidebar.visible
        self._show_controls()

    @property
    def busy(self) -> bool:
        return any(slot.frame.state == "preparing" and slot.busy for slot in self.session.slots)

    def close(self) -> None:
        super().close()
        self.session.close()


class Dashboard(Live):
    """The dashboard, which works in the cell that shows it.

    Attributes:
        height: Its height in pixels.
    """

    def __init__(self, config: DashboardConfig, height: int) -> None:
        super().__init__()
        self._config, self.height = config, height

    @property
    def url(self) -> str:
        """An address that opens the same page in a browser on the kernel's machine. Asking for it starts a server."""
        return frame.served(to_query(self._config), self.height, 0).url

    def _display(self, screen: Screen, earlier: Any) -> Display:
        return _CellShell(self._config, self.height, screen, earlier)

    def __repr__(self) -> str:
        return f"Dashboard({self._config.page!r})"


def dashboard(page: str, settings: Mapping[str, Any] | None = None, height: int = 700, port: int = NO_PORT) -> Any:
    """Show the dashboard below a notebook cell, opened at one of its pages.

    It talks to the browser over Jupyter's own channel, so it opens no port and works on JupyterHub. It offers the parts
    that you have registered. The settings of Panel and torch, and the warning filters, stay as they are.

    Args:
        page: The page to show: "regularise", "train", "map", "prior", "weights", "principal", "robustness",
            "generate", "representers", "restore" or "compare".
        settings: Settings to open with, by their keys in the dashboard's address, such as `{"model.k": 3}`.
        height: Its height in pixels.
        port: If you give one, the kernel serves the dashboard on that port of its own machine, and the cell shows it in
            a frame. 0 takes a free port.

    Returns:
        A Panel object, which Jupyter shows as a cell's last value and which has `servable()`; or with a `port`, the
        frame. The `url` of either opens the page in a browser on the kernel's machine.

    Raises:
        ValueError: If the page or a setting is unknown or out of range, or the port is taken.
    """
    query = {"page": page, "embedded": True, **(settings or {})}
    config, refused = from_query({path: str(value) for path, value in query.items()})
    if refused:
        raise ValueError("; ".join(refused) + ".")
    return Dashboard(config, height) if port is NO_PORT else frame.served(to_query(config), height, port)
