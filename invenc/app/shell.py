"""The frame round the pages: the header, the sidebar and the guide."""

from collections.abc import Callable, Mapping
from functools import partial

from invenc._devices import choose_device, label, working_device
from invenc.app.pages import PAGE_TYPES, Page
from invenc.app.pages.base import RunPage
from invenc.app.server.refresh import Draw, Refresher
from invenc.app.server.screens import in_one_message
from invenc.app.state.exports import Export
from invenc.app.state.session import Session
from invenc.app.widgets import sidebar
from invenc.app.widgets.file_widgets import Downloads
from invenc.app.widgets.guide import Guide, scenario_config
from invenc.app.widgets.layout import Text, column, sparse_column
from invenc.app.widgets.menu import Header
from invenc.config.dashboard import PAGES
from invenc.config.scenarios import SCENARIOS

HEADER_COLOUR = "#1d3a75"
SIDEBAR_WIDTH = 280


def _device_line() -> Text:
    training, solving = label(choose_device()), label(working_device())
    said = f"Computing on {training}." if training == solving else f"Training on {training}, and solving on {solving}."
    return Text(text=said, margin=(6, 8, 0, 8), css_classes=["device"])


class Shell:
    """Builds each page, and each group of controls, when it first comes into view.

    A subclass lays out `header`, `sidebar`, `main` and the invisible `downloads`, and then calls `open`.

    Args:
        session: The state that the pages share.
        pages: The titles of the pages that the header lists, by their names.
        actions: What the header's further buttons do, by their labels.
        guided: Whether the strip of scenarios is open.
    """

    def __init__(
        self, session: Session, pages: Mapping[str, str], actions: Mapping[str, Callable[[], None]], guided: bool
    ) -> None:
        self.session, self._settings = session, session.settings
        self._pages: dict[str, Page] = {}
        self._in_view: Page | None = None
        self._bodies = {name: column(visible=False) for name in PAGES}
        self._groups = {page.controls: column(visible=False) for page in PAGE_TYPES.values()}
        self._notice, self.downloads = Text(tone="warning"), Downloads(margin=0)
        self._news = Refresher(self._prepare_news, self._say, screen=session.screen)
        session.say, session.send, session.on_frame = self._say, self.downloads.send, self._on_frame
        working = Text(tone="working")
        session.working = partial(setattr, working, "text")
        self._guide = Guide(self._follow_guide, visible=guided)
        self.header = Header(session, pages, {**actions, "Export script": self._export})
        self.sidebar = column(margin=(0, 2, 24, 2))
        self.main = column(self._guide, self._notice, sparse_column(*self._bodies.values()), working, margin=8)

    def open(self) -> None:
        """Show the page that the settings name, and follow them from now on."""
        self._show()
        self._settings.listen(self._changed)

    def _scroll_to_top(self) -> None:
        pass

    def _say(self, message: str) -> None:
        self._notice.text = message
        if message:
            self._scroll_to_top()

    def _on_frame(self) -> None:
        if (page := self._in_view) is not None:
            page.on_frame()
        if self._has_news():
            self._news.request()

    def _has_news(self) -> bool:
        return (job := self.session.job) is not None and job.is_due

    def _tell_news(self) -> None:
        pass

    def _prepare_news(self) -> Draw:
        """A restoration is delivered whichever page is in view."""
        job = self.session.job
        result = job.result if job is not None and job.is_due else None
        content = result and result.read_bytes()

        def draw() -> None:
            self._tell_news()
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
        self._scroll_to_top()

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

    def _export(self) -> None:
        config = self._settings.config
        page, export = self._pages[config.page], Export()
        self.session.download(lambda: export.packed(f"invenc_{config.page}", page.script(config, export)))

    def _changed(self) -> None:
        with in_one_message():  # So that the browser lays a new page out once.
            self._notice.text = ""
            self._show()

    def _show_controls(self) -> None:
        wanted = PAGE_TYPES[self._settings["page"]].controls
        if self.sidebar.visible and not self.sidebar.objects:
            self.sidebar.objects = [
                _device_line(),
                sidebar.problem_controls(self.session),
                sparse_column(*self._groups.values()),
            ]
        if self.sidebar.visible and not self._groups[wanted].objects:
            self._groups[wanted].objects = [wanted(self.session)]
        for controls, group in self._groups.items():
            group.visible = controls is wanted

    def _show(self) -> None:
        name = self.header.page = self._settings["page"]
        self._guide.follow(self._settings.config)
        if name not in self._pages:
            self._pages[name] = PAGE_TYPES[name](self.session)
            self._bodies[name].objects = [self._pages[name].view]
        self._show_controls()
        for key, body in self._bodies.items():
            body.visible = key == name
        if self._in_view is not None and self._in_view is not self._pages[name]:
            self._in_view.leave()
        self._in_view = self._pages[name]
        self._in_view.activate()

    def close(self) -> None:
        """Stop drawing. The session stays as it is."""
        self._news.close()
        for page in self._pages.values():
            page.close()
        self._pages.clear()
        self._in_view = None
