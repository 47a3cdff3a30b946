"""A browser tab without a browser: its session and its pages, driven one finished action at a time."""

import asyncio
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import parse_qsl

from invenc.app.pages import PAGE_TYPES
from invenc.app.server.scratch_files import Files
from invenc.app.state.exports import Export
from invenc.app.state.session import Session
from invenc.app.state.settings import DEFAULTS, from_query, to_query
from invenc.app.widgets import upload_handlers
from invenc.app.widgets.lazy import Later
from tests.browser import run_script

TINY = {"problem.data": "digits", "model.depth": 2, "model.width": 2, "train.steps": 6}


class WaitingSession(Session):
    """It finishes each piece of work before it returns, and raises what a page would say."""

    def perform(self, work):
        work()()


class Headless:
    def __init__(self, settings=TINY):
        self.session, self._pages = WaitingSession(DEFAULTS.with_values(settings), "0" * 32), {}

    def __getitem__(self, path):
        return self.session.settings[path]

    @property
    def slot(self):
        """The run of the page in view, or else the Train page's."""
        return self.page.slot() if self["page"] in ("prior", "principal", "generate") else self.session.encoder

    @property
    def page(self):
        async def built():  # A page belongs to an event loop.
            for later in (page := PAGE_TYPES[self["page"]](self.session)).view.select(Later):
                later.arrive()
            return page

        if self["page"] not in self._pages:
            with ThreadPoolExecutor(1) as apart:  # Playwright may have a loop running on this thread.
                self._pages[self["page"]] = apart.submit(asyncio.run, built()).result()
        return self._pages[self["page"]]

    def settle(self):
        """The run's frame, once no other is on its way."""
        self.slot.wake()
        deadline = time.monotonic() + 120
        while self.slot.busy:
            assert time.monotonic() < deadline
            time.sleep(0.002)
        return self.slot.frame

    @property
    def latest(self):
        return self.settle().snapshots[0].latest

    def set(self, changes):
        self.session.settings.update(changes)
        self.settle()

    def press(self, button, times=1):
        for _ in range(times):
            self.settle()
            getattr(self.slot, {"Train": "toggle"}.get(button, button.lower()))()
        self.settle()

    def train_map(self):
        self.page._toggle()
        deadline = time.monotonic() + 120
        while self.session.map.busy:
            assert time.monotonic() < deadline
            time.sleep(0.002)

    def upload(self, handler, contents, **options):
        """`contents` gives each file's bytes by its name."""
        files = Files(list(contents))
        for path, content in zip(files.paths, contents.values(), strict=True):
            path.write_bytes(content)
        getattr(upload_handlers, handler)(self.session, files, **options)()
        self.settle()

    def saved_model(self):
        return upload_handlers.model_file(self.session)[1]

    def open_model(self, content):
        self.upload("trained_model", {"model.safetensors": content})

    def open_pin(self, pin):
        here = self["page"]
        self.set({"page": "compare"})
        self.page._open(pin.result)()
        self.set({"page": here})

    def reload(self):
        old, query = self.session, dict(parse_qsl(to_query(self.session.settings.config)))
        self.session, self._pages = WaitingSession(from_query(query)[0]), {}
        assert self.session.take_over(old, query) == []
        self.settle()

    def drawn(self):
        """The page in view, up to date."""
        self.settle()
        self.page.prepare(self.session.settings.config)()
        return self.page

    def tiles(self):
        return {label: value for label, value, _ in self.drawn()._tiles.rows}

    def status(self):
        return self.drawn().run_controls.status.text

    def export(self):
        """The download's name and content."""
        export = Export()
        return export.packed("invenc_page", self.page.script(self.session.settings.config, export))

    def exported(self, times=1):
        """What the export prints, the last of so many times that it is run in a folder of its own."""
        self.settle()
        name, content = self.export()
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder) / name).write_bytes(content)
            try:
                return [run_script(path) for _ in range(times)][-1]
            except Exception as error:  # The caller's assertion then shows it beside what was expected.
                return f"The export crashed: {error!r}"

    def close(self):
        self.session.close()
