"""Where results are drawn. A browser tab of the server is one such place, and a notebook's cell another."""

import asyncio
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

import panel as pn
from panel.io.state import set_curdoc

Draw = Callable[[], None]


def in_one_message() -> AbstractContextManager[Any]:
    """Gather the changes to the present tab. In a notebook it does nothing, since Panel would drop them."""
    return pn.io.hold() if getattr(pn.state.curdoc, "session_context", None) else nullcontext()


class Screen(ABC):
    """Any thread may call its methods."""

    @abstractmethod
    def show(self, draw: Draw, then: Callable[[], None]) -> None:
        """Call `draw` as soon as the page may be changed, send its changes in one message, and call `then`."""

    @abstractmethod
    def later(self, seconds: float, wanted: Callable[[], bool], draw: Draw) -> None:
        """Call `draw` after a while, if it is still wanted."""

    def expect(self) -> None:  # noqa: B027
        """Something is being worked out, and a call of `show` will follow."""


class TabScreen(Screen):
    """Draws on the server's event loop, on which it must be made."""

    def __init__(self, document: Any = None) -> None:
        self._document, self._loop = document or pn.state.curdoc, asyncio.get_running_loop()

    def _on_loop(self, action: Callable[..., Any], *arguments: Any) -> None:
        """Added from another thread, a callback could fall into a hold on the document and be lost."""
        if self._document is not None and not self._loop.is_closed():
            self._loop.call_soon_threadsafe(action, *arguments)

    def _next_tick(self, action: Callable[[], None]) -> None:
        if self._document.session_context is not None:  # A closed tab's document may have been destroyed meanwhile.
            self._document.add_next_tick_callback(action)

    def later(self, seconds: float, wanted: Callable[[], bool], draw: Draw) -> None:
        def check() -> None:
            if wanted():
                self._next_tick(lambda: draw() if wanted() else None)

        self._on_loop(self._loop.call_later, seconds, check)

    def show(self, draw: Draw, then: Callable[[], None]) -> None:
        self._on_loop(self._next_tick, partial(self._finish, draw, then))

    def _finish(self, draw: Draw, then: Callable[[], None]) -> None:
        document = self._document
        with set_curdoc(document):
            if not pn.state.loaded:  # Panel drops changes made while the browser is still building the page.
                pn.state.onload(lambda: self._next_tick(partial(self._finish, draw, then)))
                return
        try:
            if document.session_context.session.connection_count:  # A closed tab's session lingers for a while.
                with set_curdoc(document), pn.io.hold(document):
                    draw()
        finally:
            then()


class OpeningScreen(TabScreen):
    """A tab's screen, whose first quick results are drawn before the page is sent. The browser then paints once."""

    def __init__(self) -> None:
        super().__init__()
        self._first: SimpleQueue[tuple[Draw, Callable[[], None]]] | None = SimpleQueue()
        self._expected, self._lock = threading.Semaphore(0), threading.Lock()

    def expect(self) -> None:
        if self._first is not None:
            self._expected.release()

    def show(self, draw: Draw, then: Callable[[], None]) -> None:
        with self._lock:
            if self._first is not None:
                return self._first.put((draw, then))
        super().show(draw, then)

    def draw_first(self, seconds: float) -> None:
        """Wait so long at most for what is being worked out. It holds up the server, so it must be brief."""
        first, deadline = self._first, time.monotonic() + seconds
        assert first is not None
        with suppress(Empty):
            while time.monotonic() < deadline and self._expected.acquire(blocking=False):
                draw, then = first.get(timeout=max(0, deadline - time.monotonic()))
                draw()
                then()
        with self._lock:
            self._first = None
        while not first.empty():
            self.show(*first.get())
