"""Computing off the server's event loop, and drawing on it."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

import panel as pn
from panel.io.state import set_curdoc

from invenc.config import explain

WORKERS = ThreadPoolExecutor(4, "invenc-view")
Draw = Callable[[], None]


class Refresher:
    """Runs `prepare` on a worker, then the function that it returns on the document.

    Requests that arrive meanwhile merge into one more round, so a drag never builds a backlog.
    """

    def __init__(self, prepare: Callable[[], Draw], report: Callable[[str], None]) -> None:
        self._prepare, self._report = prepare, report
        self._document: Any = pn.state.curdoc
        self._loop = asyncio.get_running_loop()
        self._lock = threading.Lock()
        self._wanted = self._busy = False

    def request(self) -> None:
        """Safe to call from any thread."""
        with self._lock:
            start, self._busy, self._wanted = not self._busy, True, self._busy
        if start:
            with suppress(RuntimeError):  # The pool refuses work once the interpreter is exiting.
                WORKERS.submit(self._work)

    def close(self) -> None:
        self._document = None

    def _work(self) -> None:
        try:
            draw = self._prepare()
        except Exception as error:
            if not isinstance(error, ValueError):
                logging.getLogger(__name__).exception("A view failed")
            draw = partial(self._report, explain(error))
        if (document := self._document) is not None:
            # Added from this thread, the callback could fall into a hold on the document and be lost.
            self._loop.call_soon_threadsafe(self._schedule, document, draw)

    def _schedule(self, document: Any, draw: Draw) -> None:
        if document.session_context is not None:  # A closed tab's document may have been destroyed meanwhile.
            document.add_next_tick_callback(partial(self._finish, document, draw))

    def _finish(self, document: Any, draw: Draw) -> None:
        with set_curdoc(document):
            if not pn.state.loaded:  # Panel drops changes made while the browser is still building the page.
                pn.state.onload(lambda: self._schedule(document, draw))
                return
        try:
            if document.session_context.session.connection_count:  # A closed tab's session lingers for a while.
                with set_curdoc(document), pn.io.hold(document):
                    draw()
        finally:
            with self._lock:
                again, self._busy, self._wanted = self._wanted, False, False
            if again:
                self.request()
