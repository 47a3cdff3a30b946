"""The frame round the pages: header, sidebar, address and theme."""

import asyncio
from typing import Any

import panel as pn
import panel_material_ui as pmui

from invenc.app.pages import PAGE_TYPES, Page
from invenc.app.pages.base import RunPage
from invenc.app.server.bokeh_patches import patch_page
from invenc.app.server.session_cache import SessionCache
from invenc.app.state.session import Session
from invenc.app.state.settings import from_query, to_query
from invenc.app.widgets import sidebar
from invenc.app.widgets.browser_tab import Address, TabMemory
from invenc.app.widgets.file_widgets import Downloads
from invenc.app.widgets.guide import Guide, scenario_query
from invenc.app.widgets.layout import Text, column
from invenc.config.dashboard import PAGES
from invenc.config.scenarios import SCENARIOS

THEME = {
    "light": {"palette": {"primary": {"main": "#28509e"}}, "shape": {"borderRadius": 7}},
    "dark": {"palette": {"primary": {"main": "#8fb4ff"}}, "shape": {"borderRadius": 7}},
}
TABS_STYLE = {
    "maxWidth": "max(220px, 100vw - 450px)",  # In a narrow window they scroll, and leave the buttons in reach.
    "& .MuiTab-root": {
        "color": "#ffffffc0",
        "textTransform": "none",
        "fontSize": "1rem",
        "minHeight": "56px",
        "minWidth": 0,
        "padding": "12px 11px",
        "letterSpacing": 0,
    },
    "& .MuiTab-root.Mui-selected": {"color": "#fff"},
    "& .MuiTabs-indicator": {"backgroundColor": "#fff", "height": "3px"},
}
SCRIPT_STYLE = {"color": "#fff", "borderColor": "#ffffff80", "textTransform": "none", "whiteSpace": "nowrap"}
SESSIONS = SessionCache()


def _ignored(reasons: list[str]) -> str:
    return f"Part of the address was ignored. {'; '.join(reasons[:5])}." if reasons else ""


class Shell:
    """Builds each page, and each group of controls, on its first visit."""

    def __init__(self, query: dict[str, str]) -> None:
        config, refused = from_query(query)
        self.session = Session(config)
        self._settings, self._query, self._token = self.session.settings, query, SESSIONS.add(self.session)
        self._loop = asyncio.get_running_loop()
        self._pages: dict[str, Page] = {}
        self._bodies = {name: column(visible=False) for name in PAGES}
        self._groups = {page.controls: column(visible=False) for page in PAGE_TYPES.values()}
        self._notice = Text(text=_ignored(refused), tone="warning")
        self._address = Address(query=to_query(config), margin=0)
        self._tabs = pmui.TabMenu(
            items=list(PAGES.values()),
            active=list(PAGES).index(config.page),
            variant="scrollable",
            sx=TABS_STYLE,
            margin=(0, 12),
        )
        downloads = Downloads(margin=0)
        self.session.say, self.session.send = self._say, downloads.send
        script = pmui.Button(
            label="Export script", icon="code", variant="outlined", size="small", sx=SCRIPT_STYLE, align="center"
        )
        script.on_click(self._export)
        self._guide = Guide(self._follow_guide, visible=config.guide is not None or not query.keys() - {"dark"})
        guide = pmui.Button(
            label="Guide", icon="explore", variant="text", size="small", sx=SCRIPT_STYLE, align="center"
        )
        guide.on_click(lambda _: self._follow_guide("") if self._guide.visible else self._open_guide())
        title = pn.pane.HTML(PAGES[config.page], align="center", styles={"font-size": "1rem", "color": "#fff"})
        menus = [title, pn.HSpacer()] if config.embedded else [self._tabs, pn.HSpacer(), guide]
        unseen = self._address, downloads, TabMemory(self._token, self._reloaded)
        self.page = pmui.Page(
            title="invenc",
            header=[*unseen, *menus, script],
            sidebar=[column(sidebar.problem_controls(self.session), *self._groups.values(), margin=(0, 6, 24, 6))],
            main=[column(self._guide, self._notice, *self._bodies.values(), margin=(10, 12))],
            sidebar_width=320,
            sidebar_open=not config.embedded,
            sidebar_resizable=False,
            theme_config=THEME,
            dark_theme=config.dark,
            busy_indicator=None,
            site_url="",
            sx={"& .header": {"backgroundColor": "#1d3a75", "color": "#fff", "backgroundImage": "none"}},
        )
        self._tabs.param.watch(lambda event: self._settings.update({"page": list(PAGES)[event.new]}), "active")
        self.page.param.watch(lambda event: self._settings.update({"dark": event.new}), "dark_theme")
        self._show()
        self._settings.listen(self._changed)

    def _say(self, message: str) -> None:
        self._notice.text = message
        if message:
            self._address.scroll_to_top()

    def _open_guide(self) -> None:
        self._guide.visible = True
        self._address.scroll_to_top()

    def _follow_guide(self, key: str) -> None:
        if not key:
            self._guide.visible = False
            self._settings.update({"guide": None})
            return
        old = self._settings.config
        config = from_query(scenario_query(key), old.problem.operator.kernel)[0]
        self._settings.replace(config.replace(dark=old.dark))
        if SCENARIOS[key].trains and isinstance(page := self._pages[config.page], RunPage):
            page.run_controls.play()

    def _export(self, _: Any) -> None:
        name = self._settings["page"]
        self.session.download(f"invenc_{name}.py", lambda: self._pages[name].script(self._settings.config).encode())

    def _reloaded(self, token: str) -> None:
        if token != self._token and (old := SESSIONS.take(token)):
            self._notice.text = _ignored(self.session.take_over(old, self._query))

    def _changed(self) -> None:
        with pn.io.hold():  # In one message, so that the browser lays a new page out once.
            self._notice.text, self._address.query = "", to_query(self._settings.config)
            self._show()

    def _show(self) -> None:
        name = self._settings["page"]
        page_type, self._tabs.active = PAGE_TYPES[name], list(PAGES).index(name)
        self._address.page, self._guide.chosen = name, self._settings["guide"] or ""
        if name not in self._pages:
            self._pages[name] = page_type(self.session)
            self._bodies[name].objects = [self._pages[name].view]
        if not self._groups[page_type.controls].objects:
            self._groups[page_type.controls].objects = [page_type.controls(self.session)]
        for key, body in self._bodies.items():
            body.visible = key == name
        for controls, group in self._groups.items():
            group.visible = controls is page_type.controls
        self.session.on_frame = self._pages[name].on_frame
        self._pages[name].activate()

    def close(self, _: Any) -> None:
        SESSIONS.leave(self._token)
        self._loop.call_soon_threadsafe(self._loop.call_later, SESSIONS.seconds + 1, SESSIONS.tidy)
        for page in self._pages.values():
            page.close()
        self._pages.clear()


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
    shell = Shell(query)
    patch_page(shell.page)
    pn.state.on_session_destroyed(shell.close)
    return shell.page
