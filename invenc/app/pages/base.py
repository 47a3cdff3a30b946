"""What pages share: they compute on a worker, and draw the result."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import panel as pn

from invenc.app.server.refresh import Draw, Refresher
from invenc.app.state.exports import Export
from invenc.app.state.runs import RunSlot
from invenc.app.state.session import Session
from invenc.app.widgets.cards import PlotPane
from invenc.app.widgets.layout import Text, column
from invenc.app.widgets.run_controls import RunControls
from invenc.config.dashboard import DashboardConfig
from invenc.training.background import Frame
from invenc.workflows import scripts

FADING = {"opacity": "0.3", "transition": "opacity 0.2s 0.5s"}
"""After a delay, so that a model that is quickly built causes no flicker."""


class Page(ABC):
    controls: ClassVar["staticmethod[[Session], pn.Column]"]
    """Builds the page's part of the sidebar. Pages that name the same function share one."""

    def __init__(self, session: Session) -> None:
        self.session, self.settings = session, session.settings
        self.notice = Text(tone="warning", css_classes=["notice"])
        self._working = Text(tone="working")
        self._refresher = Refresher(
            lambda: self.prepare(self.settings.config), self._failed, self._show_working, session.screen
        )
        self._subject: object = None
        top, *rest = self.layout()
        self._results = column(*rest, css_classes=["results"])
        self.view = column(
            column(top, self.notice, self._results, styles={"container-type": "inline-size"}), self._working
        )
        self.let_save(self._results)

    def let_save(self, *rows: Any) -> None:
        """Have the figures in these rows save their files through the session."""
        for pane in (pane for row in rows for pane in row.select(PlotPane)):
            pane.export = self.session.download

    @abstractmethod
    def layout(self) -> list[Any]:
        """The bar of main controls, then the rows of results."""

    @abstractmethod
    def prepare(self, config: DashboardConfig) -> Draw:
        """Do the slow work, off the event loop, and return what draws it."""

    @abstractmethod
    def script(self, config: DashboardConfig, export: Export) -> str:
        """A Python program that repeats what the page shows. The files that it needs are added to `export`."""

    def report(self, message: str, stale: bool = True) -> None:
        """Show a message, or clear it. `stale` fades results that no longer belong to the settings."""
        self.notice.text = message
        self._results.styles = {"opacity": "0.3" if message and stale else "1", "transition": "none"}

    def _failed(self, message: str) -> None:
        self.report(message)

    def _show_working(self, words: str) -> None:
        self._working.text = words

    def activate(self) -> None:
        """The page is in view, and the settings may have changed."""
        config = self.settings.config
        if (subject := (config.problem, config.model, config.train)) != self._subject:
            self._subject = subject
            self._refresher.abandon(only_if_slow=True)
        self._refresher.request()

    def leave(self) -> None:
        """The page is out of view."""
        self._refresher.abandon()

    def on_frame(self) -> None:  # noqa: B027
        """A run has something new. Called from its thread."""

    def close(self) -> None:
        self._refresher.close()


class RunPage(Page):
    """A page that follows a training run."""

    def __init__(self, session: Session) -> None:
        self.run_controls = RunControls(self.slot, lambda message: session.say(message), self._follow_run)
        self._announced: Frame | None = None
        self._place = Refresher(
            lambda: lambda: self.run_controls.show(self.slot().frame), session.say, screen=session.screen
        )
        super().__init__(session)

    def slot(self) -> RunSlot:
        return self.session.encoder

    @abstractmethod
    def prepare_frame(self, config: DashboardConfig, frame: Frame) -> Draw:
        """As `prepare`, for a frame that has snapshots."""

    def prepare(self, config: DashboardConfig) -> Draw:
        frame = self.slot().frame
        results = self.prepare_frame(config, frame) if frame.snapshots else None

        def draw() -> None:
            self.run_controls.show(frame)
            if frame.state != "preparing":
                self.report(frame.message, stale=frame.state == "failed")
            if results is not None:
                results()

        return draw

    def _failed(self, message: str) -> None:
        self.run_controls.show(self.slot().frame)
        super()._failed(message)

    def script(self, config: DashboardConfig, export: Export, then: str = "") -> str:
        frame = self.slot().frame
        if not frame.snapshots:
            raise ValueError(frame.message or "The model is not ready yet.")
        return scripts.training([export.run(each) for each in self.slot().models(frame)], then)

    def activate(self) -> None:
        self.slot().wake()
        self._follow_run()
        super().activate()

    def _follow_run(self) -> None:
        """If the run has been replaced, what is drawn or being worked out belongs to the last one."""
        frame = self.slot().frame
        self.run_controls.show(frame)
        if frame.state == "preparing":
            self.notice.text, self._results.styles = "", FADING
            self._refresher.abandon(only_if_slow=True)
            self._refresher.request()

    def on_frame(self) -> None:
        frame, before, self._announced = self.slot().frame, self._announced, self.slot().frame
        (self._place if frame is before else self._refresher).request()

    def close(self) -> None:
        self._place.close()
        super().close()
