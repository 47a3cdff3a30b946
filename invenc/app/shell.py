"""The frame round the pages: header, sidebar, address and theme."""

import asyncio
import re
import secrets
from typing import Any
from urllib.parse import parse_qsl

import panel as pn
import panel_material_ui as pmui

from invenc.app.pages import PAGE_TYPES, Page
from invenc.app.pages.base import RunPage
from invenc.app.server.bokeh_patches import patch_page
from invenc.app.server.refresh import Draw, Refresher
from invenc.app.server.session_cache import SessionCache
from invenc.app.state.exports import Export
from invenc.app.state.session import Session
from invenc.app.state.settings import from_query
from invenc.app.widgets import sidebar
from invenc.app.widgets.browser_tab import COOKIE, Address, Connection, Enlarger, TabMemory
from invenc.app.widgets.file_widgets import Downloads
from invenc.app.widgets.guide import Guide, scenario_config, scenario_query
from invenc.app.widgets.layout import Text, column
from invenc.app.widgets.menu import Header
from invenc.config.dashboard import PAGES
from invenc.config.scenarios import SCENARIOS

THEME = {
    "light": {"palette": {"primary": {"main": "#28509e"}}, "shape": {"borderRadius": 7}},
    "dark": {"palette": {"primary": {"main": "#8fb4ff"}}, "shape": {"borderRadius": 7}},
}
PAGE_STYLE = {
    "& .header": {"backgroundColor": "#1d3a75", "color": "#fff", "backgroundImage": "none"},
    "& .MuiToolbar-root": {"minHeight": "48px", "padding": "0 8px 0 16px"},
    "& .MuiToolbar-root > .MuiIconButton-root": {"marginRight": "2px"},
    "& .main-content": {"padding": 0},
}
SIDEBAR_WIDTH = 280
WORK_GONE = (
    "Your settings are back, but this tab's models and uploads are not: the server was restarted, or could keep "
    "them no longer."
)
SESSIONS = SessionCache()


def _ignored(reasons: list[str]) -> str:
    return f"Part of the address could not be used: {'; '.join(reasons)}." if reasons else ""


class Shell:
    """Builds each page, and each group of controls, on its first visit. `browser` is the secret from its cookie."""

    def __init__(self, query: dict[str, str], browser: str = "") -> None:
        browser = browser if re.fullmatch("[0-9a-f]{32}", browser) else secrets.token_hex(16)
        if query.keys() - {"dark"} == {"guide"} and query["guide"] in SCENARIOS:  # Its sentence needs its settings.
            query = query | scenario_query(query["guide"])
        config, self._refused = from_query(query, browser=browser)
        self.session = Session(config, browser)
        self._settings, self._query, self._token = self.session.settings, query, SESSIONS.add(self.session)
        self._loop = asyncio.get_running_loop()
        self._pages: dict[str, Page] = {}
        self._in_view: Page | None = None
        self._bodies = {name: column(visible=False) for name in PAGES}
        self._groups = {page.controls: column(visible=False) for page in PAGE_TYPES.values()}
        self._notice = Text(tone="warning")
        self._address = Address(self.session.query, self._went_back)
        self._memory = TabMemory(self._token, browser, self._arrived)
        self.session.mark = self._address.mark
        downloads = Downloads(margin=0)
        self._news = Refresher(self._prepare_news, self._say)
        self.session.say, self.session.send, self.session.on_frame = self._say, downloads.send, self._on_frame
        self._guide = Guide(self._follow_guide, visible=config.guide is not None or not query.keys() - {"dark"})
        actions = {"Guide": self._toggle_guide} if not config.embedded else {}
        pages = {name: title for name, title in PAGES.items() if name == config.page or not config.embedded}
        self._header = Header(self.session, pages, actions | {"Export script": self._export})
        self.page = pmui.Page(
            title="invenc",
            header=[self._address, downloads, self._memory, Connection(margin=0), Enlarger(margin=0), self._header],
            sidebar=[column(sidebar.problem_controls(self.session), *self._groups.values(), margin=(0, 2, 24, 2))],
            main=[column(self._guide, self._notice, *self._bodies.values(), margin=8)],
            sidebar_width=SIDEBAR_WIDTH,
            sidebar_open=not config.embedded,
            sidebar_resizable=False,
            theme_config=THEME,
            dark_theme=config.dark,
            busy_indicator=None,
            site_url="",
            sx=PAGE_STYLE,
        )
        self.page.param.watch(lambda event: self._settings.update({"dark": event.new}), "dark_theme")
        self._show()
        self._settings.listen(self._changed)

    def _say(self, message: str) -> None:
        self._notice.text = message
        if message:
            self._address.scroll_to_top()

    def _on_frame(self) -> None:
        if (page := self._in_view) is not None:
            page.on_frame()
        job = self.session.job
        if (job is not None and job.is_due) or (not self._memory.has_work and self.session.memory()):
            self._news.request()

    def _prepare_news(self) -> Draw:
        """A restoration is delivered whichever page is in view."""
        job = self.session.job
        result = job.result if job is not None and job.is_due else None
        content = result and result.read_bytes()

        def draw() -> None:
            self._memory.has_work = bool(self.session.memory())
            if job is not None and result and content and job.is_due:
                job.delivered = True
                self.session.send(result.name, content)
                if job.warnings and self.session.settings["page"] != "restore":
                    self.session.say(f"{result.name} has warnings. They are on the Restore page.")

        return draw

    def _toggle_guide(self) -> None:
        if self._guide.visible:
            return self._follow_guide("")
        self._guide.visible = True
        self._address.scroll_to_top()

    def _follow_guide(self, key: str) -> None:
        if not key:
            self._guide.visible = False
            self._settings.update({"guide": None})
            return
        self.session.jump(scenario_config(key, self._settings.config))
        self._play(key)

    def _play(self, scenario: str) -> None:
        if SCENARIOS[scenario].trains and isinstance(self._in_view, RunPage):
            self._in_view.run_controls.play()

    def _went_back(self, address: str) -> None:
        self.session.go_to(address, dict(parse_qsl(address)))

    def _export(self) -> None:
        config = self._settings.config
        page, export = self._pages[config.page], Export()
        self.session.download(lambda: export.packed(f"invenc_{config.page}", page.script(config, export)))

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
        with pn.io.hold():  # In one message, so that the browser lays a new page out once.
            self._notice.text, self._address.query = "", self.session.query
            self._memory.has_work = self._memory.has_work or bool(self.session.memory())
            self._show()

    def _show(self) -> None:
        name = self._address.page = self._header.page = self._settings["page"]
        page_type = PAGE_TYPES[name]
        self._guide.follow(self._settings.config)
        if name not in self._pages:
            self._pages[name] = page_type(self.session)
            self._bodies[name].objects = [self._pages[name].view]
        if not self._groups[page_type.controls].objects:
            self._groups[page_type.controls].objects = [page_type.controls(self.session)]
        for key, body in self._bodies.items():
            body.visible = key == name
        for controls, group in self._groups.items():
            group.visible = controls is page_type.controls
        if self._in_view is not None and self._in_view is not self._pages[name]:
            self._in_view.leave()
        self._in_view = self._pages[name]
        self._in_view.activate()

    def close(self, _: Any) -> None:
        SESSIONS.leave(self._token)
        self._loop.call_soon_threadsafe(self._loop.call_later, SESSIONS.seconds + 1, SESSIONS.tidy)
        self._news.close()
        for page in self._pages.values():
            page.close()
        self._pages.clear()
        self._in_view = None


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
    shell = Shell(query, pn.state.cookies.get(COOKIE, ""))
    # The page reconnects by loading itself again, which Bokeh's own attempts and notices would get in the way of.
    pn.state.curdoc.config.update(reconnect_session=False, notify_connection_status=False)
    patch_page(shell.page)
    pn.state.on_session_destroyed(shell.close)
    return shell.page
