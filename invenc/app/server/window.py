"""The dashboard as a whole browser tab: its address, its theme, and its memory across a reload."""

import asyncio
import re
import secrets
from typing import Any
from urllib.parse import parse_qsl

import panel as pn
import panel_material_ui as pmui

from invenc.app.server.bokeh_patches import patch_page, while_scripts_load
from invenc.app.server.screens import OpeningScreen
from invenc.app.server.session_cache import SessionCache
from invenc.app.shell import HEADER_COLOUR, SIDEBAR_WIDTH, Shell
from invenc.app.state.session import Session
from invenc.app.state.settings import from_query
from invenc.app.widgets.browser_tab import COOKIE, Address, Connection, Enlarger, TabMemory
from invenc.app.widgets.guide import scenario_config, scenario_query
from invenc.config.dashboard import PAGES
from invenc.config.scenarios import SCENARIOS

THEME = {
    "light": {"palette": {"primary": {"main": "#28509e"}}, "shape": {"borderRadius": 7}},
    "dark": {"palette": {"primary": {"main": "#8fb4ff"}}, "shape": {"borderRadius": 7}},
}
PAGE_STYLE = {
    "& .header": {"backgroundColor": HEADER_COLOUR, "color": "#fff", "backgroundImage": "none"},
    "& .MuiToolbar-root": {"minHeight": "48px", "padding": "0 8px 0 16px"},
    "& .MuiToolbar-root > .MuiIconButton-root": {"marginRight": "2px"},
    "& .main-content": {"padding": 0},
}
OPENING_STYLE = """
#loader:not(.error) { display: none !important }
body::before { content: "Opening invenc…"; position: fixed; z-index: -1; top: 45%; width: 100%; text-align: center;
               font: 16px sans-serif; color: #888 }
"""
"""A still line, which the page covers. Without a GPU, each turn of a spinner has the CPU draw the whole window."""
WORK_GONE = (
    "Your settings are back, but this tab's models and uploads are not: the server was restarted, or could keep "
    "them no longer."
)
FIRST_DRAW_SECONDS = 0.1
SESSIONS = SessionCache()


def _ignored(reasons: list[str]) -> str:
    return f"Part of the address could not be used: {'; '.join(reasons)}." if reasons else ""


class Window(Shell):
    """`query` is the tab's address, and `browser` the secret from its cookie."""

    def __init__(self, query: dict[str, str], browser: str = "") -> None:
        browser = browser if re.fullmatch("[0-9a-f]{32}", browser) else secrets.token_hex(16)
        if query.keys() - {"dark"} == {"guide"} and query["guide"] in SCENARIOS:  # Its sentence needs its settings.
            query = query | scenario_query(query["guide"])
        config, self._refused = from_query(query, browser=browser)
        self._screen = OpeningScreen()
        session = Session(config, browser, self._screen)
        self._query, self._token, self._loop = query, SESSIONS.add(session), asyncio.get_running_loop()
        self._address = Address(session.query, self._went_back)
        self._memory = TabMemory(self._token, browser, self._arrived)
        session.mark = self._address.mark
        pages = {name: title for name, title in PAGES.items() if name == config.page or not config.embedded}
        actions = {} if config.embedded else {"Guide": self._toggle_guide}
        super().__init__(session, pages, actions, guided=config.guide is not None or not query.keys() - {"dark"})
        self._bar = pn.Row(sizing_mode="stretch_width", margin=0)
        self.page = pmui.Page(
            title="invenc",
            header=[self._bar],
            sidebar_width=SIDEBAR_WIDTH,
            sidebar_open=not config.embedded,
            sidebar_resizable=False,
            theme_config=THEME,
            dark_theme=config.dark,
            busy_indicator=None,
            site_url="",
            sx=PAGE_STYLE,
            raw_css=[OPENING_STYLE],
        )
        self.page.param.watch(lambda event: self._settings.update({"dark": event.new}), "dark_theme")

    def open(self) -> None:
        super().open()
        self._screen.draw_first(FIRST_DRAW_SECONDS)
        invisible = self._address, self.downloads, self._memory, Connection(margin=0), Enlarger(margin=0)
        self._bar.extend([*invisible, self.header])
        page = self.page  # The caller of `create_page` may have added to it meanwhile.
        page.param.update(sidebar=[self.sidebar, *page.sidebar], main=[self.main, *page.main])

    def _scroll_to_top(self) -> None:
        self._address.scroll_to_top()

    def _has_news(self) -> bool:
        return super()._has_news() or (not self._memory.has_work and bool(self.session.memory()))

    def _tell_news(self) -> None:
        self._memory.has_work = bool(self.session.memory())

    def _went_back(self, address: str) -> None:
        self.session.go_to(address, dict(parse_qsl(address)))

    def _arrived(self, token: str, had_work: bool) -> None:
        """The page is ready. Only now is it known whether it was a reload, and so what the address really lacks."""
        if token != self._token and (old := SESSIONS.take(token)):
            self._notice.text = _ignored(self.session.take_over(old, self._query))
        else:
            self._notice.text = " ".join([WORK_GONE] * had_work + [_ignored(self._refused)]).strip()
            config = self._settings.config
            if config.guide and config == scenario_config(config.guide, config):
                self._play(config.guide)
        self._address.write()
        self._news.request()

    def _changed(self) -> None:
        with pn.io.hold():
            self._address.query = self.session.query
            self._memory.has_work = self._memory.has_work or bool(self.session.memory())
            super()._changed()

    def _show(self) -> None:
        self._address.page = self._settings["page"]
        super()._show()

    def leave(self, _: Any) -> None:
        """The tab has gone. Its session waits for a reload."""
        SESSIONS.leave(self._token)
        self._loop.call_soon_threadsafe(self._loop.call_later, SESSIONS.seconds + 1, SESSIONS.tidy)
        self.close()


def create_page() -> pmui.Page:
    """Build the dashboard for the browser tab that is connecting.

    Call it once for each tab, inside a Panel server: hand it to `panel.serve`, or write `create_page().servable()` in a
    script for `panel serve`. The tab's settings come from the query string of its address, such as
    `?page=train&model.k=3`. A value that is not allowed is ignored, and the page says why.

    Returns:
        The whole dashboard, with its header, its sidebar and the page that the address names.
    """
    own = {name: values for name, values in pn.state.session_args.items() if not name.startswith(("bokeh-", "utm_"))}
    query = {name: values[-1].decode(errors="replace") for name, values in own.items()}
    if "theme" in query:  # Panel's own way to ask for a theme.
        query["dark"] = str(query.pop("theme") == "dark")
    window = Window(query, pn.state.cookies.get(COOKIE, ""))
    # The page reconnects by loading itself again, which Bokeh's own attempts and notices would get in the way of.
    pn.state.curdoc.config.update(reconnect_session=False, notify_connection_status=False)
    patch_page(window.page)
    while_scripts_load(window.open)
    pn.state.on_session_destroyed(window.leave)
    return window.page
