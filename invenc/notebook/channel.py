"""Drawing into a cell, over Jupyter's own channel to the browser.

A kernel has no event loop to spare: while a cell runs, it may answer the browser on one thread, and workers draw from
others. So whoever changes a live view does it inside `changing`, which lets one thread in at a time and sends all of
its changes as one message.
"""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import panel as pn
from bokeh.models import ImportedStyleSheet, InlineStyleSheet, UIElement
from panel.io.model import patch_cds_msg
from panel.io.notebook import push, replace_inline_css
from panel.models.comm_manager import CommManager
from pyviz_comms import JupyterCommManager

from invenc.app.server.screens import Draw, Screen

HELD = "embedded"
"""While a root has this tag, Panel sends none of its changes."""
PATIENCE_SECONDS = 60
"""A first picture that takes longer than this is not waited for. It arrives when it is ready."""
_LOCK = threading.RLock()
_CONNECTED: list["CellScreen"] = []
_depth = 0


@contextmanager
def changing() -> Iterator[None]:
    """Change live views from any thread."""
    global _depth
    with _LOCK:
        screens = [] if _depth else list(_CONNECTED)
        for screen in screens:
            screen.hold()
        _depth += 1
        try:
            yield
        finally:
            try:
                for screen in screens:
                    screen.call_back()
            finally:
                _depth -= 1
                for screen in screens:
                    screen.release()


class CellScreen(Screen):
    """One output of a cell. Results are drawn at once until it is sent, and then wait until the browser has it."""

    def __init__(self) -> None:
        self._expected = 0
        self._waiting: list[tuple[Draw, Callable[[], None]]] | None = None
        self._document: Any = None
        self._root: Any = None
        self._comm: Any = None
        self._sheets: dict[str, InlineStyleSheet] = {}

    def expect(self) -> None:
        with _LOCK:
            self._expected += 1

    def show(self, draw: Draw, then: Callable[[], None]) -> None:
        with changing():
            if self._waiting is not None:
                return self._waiting.append((draw, then))
            try:
                draw()
            finally:
                then()
                self._expected -= 1

    def later(self, seconds: float, wanted: Callable[[], bool], draw: Draw) -> None:
        def check() -> None:
            with changing():
                if self._waiting is None and wanted():
                    draw()

        timer = threading.Timer(seconds, check)
        timer.daemon = True
        timer.start()

    def settle(self, busy: Callable[[], bool]) -> None:
        """Wait for the first picture, which is then part of the output that a saved notebook keeps."""
        deadline, quiet = time.monotonic() + PATIENCE_SECONDS, 0
        while quiet < 3 and time.monotonic() < deadline:  # A run asks for its drawing just after it stops being busy.
            quiet = 0 if self._expected or busy() else quiet + 1
            time.sleep(0.01)

    def attach(self, document: Any, root: Any, model: Any, comm: Any) -> None:
        """The output is about to be sent. With no `comm`, as under ipywidgets, the document sends its own changes."""
        self._document, self._root, self._comm, self._waiting = document, root, comm, []
        self._write_in_styles(model.references())
        if comm is not None:
            self.hold()

    def _write_in_styles(self, models: Iterable[Any]) -> None:
        """Panel's style sheets would come from the internet. Each is sent once, however many widgets use it."""

        def shared(sheet: Any) -> Any:
            sheet = replace_inline_css(sheet) if isinstance(sheet, ImportedStyleSheet) else sheet
            css = getattr(sheet, "css", sheet)
            if isinstance(css, str) and css not in self._sheets:
                self._sheets[css] = InlineStyleSheet(css=css)
            return self._sheets[css] if isinstance(css, str) else sheet

        for model in models:
            if isinstance(model, UIElement) and model.stylesheets:
                model.stylesheets = list(map(shared, model.stylesheets))

    def forget_styles(self) -> None:
        """A page that was loaded again lacks those that were sent after the output itself."""
        self._sheets.clear()

    def connect(self) -> bool:
        """The browser has spoken. Return whether drawing can begin, or it has to speak once more.

        Its first message comes through Panel, which drops the changes that other threads make meanwhile.
        """
        if self._comm is not None and self not in _CONNECTED:
            self._take_over_messages()
            _CONNECTED.append(self)
            self.release()
            return False
        waiting, self._waiting = self._waiting or [], None
        for draw, then in waiting:
            self.show(draw, then)
        return True

    def _take_over_messages(self) -> None:
        manager = next(root for root in self._document.roots if isinstance(root, CommManager))
        client = JupyterCommManager._comms[manager.client_comm_id]
        document, root, comm = self._document, self._root, self._comm

        def received(message: Any) -> None:
            try:
                with changing():
                    patch_cds_msg(root, content := client.decode(message))
                    manager.assemble(content).apply_to_document(document, comm.id)
            finally:
                client.send(metadata={"msg_type": "Ready", "content": ""})

        client._handle_msg = received  # For the channel that a reloaded page opens.
        client._comm.on_msg(received)

    def hold(self) -> None:
        list.append(self._root.tags, HELD)  # The list's own method would tell the browser.

    def call_back(self) -> None:
        """Run the callbacks of what the browser has changed, and keep those changes from going back to it."""
        callbacks = self._document.callbacks
        theirs = [event for event in callbacks._held_events if getattr(event, "setter", None) == self._comm.id]
        callbacks._held_events = [event for event in callbacks._held_events if event not in theirs]
        for event in theirs:
            if event.callback_invoker is not None:
                event.callback_invoker()

    def _prepare_new_models(self) -> None:
        known, callbacks = self._document.models, self._document.callbacks
        restyled = {each.model for each in callbacks._held_events if getattr(each, "attr", "") == "stylesheets"}
        if (new := set(known._new_models)) or restyled:
            with known.freeze():
                self._write_in_styles(new | restyled)
            # A new model is sent whole, as it now is, so the changes that were made to it can be left out.
            events = callbacks._held_events
            callbacks._held_events = [each for each in events if getattr(each, "model", None) not in new]

    def release(self) -> None:
        list.remove(self._root.tags, HELD)
        if HELD not in self._root.tags and self in _CONNECTED and self._root.ref["id"] in pn.state._views:
            self._prepare_new_models()
            # An image's buffer would be a message of its own, which could fall between those of another cell's.
            push(self._document, self._comm, binary=False)

    def close(self) -> None:
        """The output is gone."""
        if self in _CONNECTED:
            _CONNECTED.remove(self)
