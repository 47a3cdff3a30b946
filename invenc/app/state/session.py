"""All the state of one browser tab."""

import threading
from collections.abc import Callable, Mapping
from typing import NamedTuple

from invenc.app.server.refresh import Draw, Refresher
from invenc.app.server.scratch_files import Files
from invenc.app.state import datasets, pins
from invenc.app.state.kept_runs import KeptRuns
from invenc.app.state.restore_jobs import Job
from invenc.app.state.runs import RunSlot, encoder_configs, generator_configs, principal_configs, upscaler_configs
from invenc.app.state.settings import LAYOUT, POINTS, URL_POINTS, Settings, from_query, value_at
from invenc.config import limits
from invenc.config.dashboard import DashboardConfig
from invenc.models import Encoder

ARCHIVED_MODELS = 32
ARCHIVED_WEIGHTS = 20_000_000


class NamedModel(NamedTuple):
    """An uploaded model, with its file's name."""

    name: str
    model: Encoder


def _nothing(*_: object) -> None:
    pass


class Session:
    """One tab's settings, runs, uploads and pins. Its pages share it."""

    on_frame: Callable[[], None]
    """Called from another thread whenever a run or a job has something new."""
    say: Callable[[str], None]
    """Shows a warning above the page."""
    send: Callable[[str, bytes], None]
    """Has the browser save a file."""

    def __init__(self, config: DashboardConfig) -> None:
        self.settings = Settings(config)
        self.on_frame = self.say = self.send = _nothing
        self.encoder = RunSlot(self.settings, encoder_configs, ("problem.", "model.", "train.", "twin."), self.notify)
        self.archive = self.encoder.archive = KeptRuns(ARCHIVED_MODELS, ARCHIVED_WEIGHTS)
        """The Train page's earlier models, which the Robustness page ranks."""
        principal = ("problem.data", "problem.patch", "principal.ordering", "principal.family", "principal.count")
        self.principal = RunSlot(self.settings, principal_configs, principal, self.notify)
        self.generator = RunSlot(self.settings, generator_configs, ("problem.data", "generate.head"), self.notify)
        self.upscaler = RunSlot(self.settings, upscaler_configs, ("problem.data", "generate.factor"), self.notify)
        self._slots = self.encoder, self.principal, self.generator, self.upscaler
        key = self.settings["problem.data"]
        self.dataset = datasets.find(key) if key.startswith("upload:") else None
        self.images: Files | None = None
        self.model: NamedModel | None = None
        self.job: Job | None = None
        self.pins = KeptRuns(limits.PINS, limits.PINNED_WEIGHTS)
        self._pinning = threading.Lock()

    def notify(self) -> None:
        """Call whatever `on_frame` is by now."""
        self.on_frame()

    def perform(self, work: Callable[[], Draw]) -> None:
        """Do `work` off the event loop and what it returns on it. A failure is shown, and changes nothing."""
        self.say("")
        Refresher(work, self.say).request()

    def pin(self) -> None:
        """Keep the Train page's models for the Compare page."""
        snapshots, opened = self.encoder.frame.snapshots, self.encoder.opened

        def work() -> Draw:
            with self._pinning:
                pins.pin(self.pins, snapshots, opened)
            return self.settings.announce

        self.perform(work)

    def download(self, name: str, make: Callable[[], bytes]) -> None:
        """Make a file's content off the event loop, and have the browser save it."""

        def work() -> Draw:
            content = make()
            return lambda: self.send(name, content)

        self.perform(work)

    def take_over(self, old: "Session", query: Mapping[str, str]) -> list[str]:
        """Carry on from the session that this tab had before a reload. Returns what is still wrong with `query`."""
        self.dataset, self.images, self.model = self.dataset or old.dataset, old.images, old.model
        self.job, old.job = old.job, None
        if self.job is not None:
            self.job.notify = self.notify
        config, refused = from_query(query, old.settings.config.problem.operator.kernel)
        if all(value_at(config, path) == old.settings[path] for path in ("model.family", "model.layer")):
            config = config.with_values({LAYOUT: old.settings[LAYOUT]})
        if POINTS not in query and len(old.settings[POINTS]) > URL_POINTS:
            config = config.with_values({POINTS: old.settings[POINTS]})
        self.settings.replace(config)
        for ours, theirs in zip(self._slots, old._slots, strict=True):
            ours.take_over(theirs)
        self.archive.runs, self.pins.runs = old.archive.runs, old.pins.runs
        old.close()
        self.settings.announce()
        return refused

    def memory(self) -> dict[int, int]:
        """The bytes worth keeping for a reload, by block. It is empty if the address alone would do."""
        blocks = {key: size for each in (self.archive, self.pins, *self._slots) for key, size in each.memory().items()}
        kernel = self.settings.config.problem.operator.kernel
        if self.model is not None:
            blocks[id(self.model)] = 4 * self.model.model.parameter_count
        if kernel or self.dataset or self.images or len(self.settings[POINTS]) > URL_POINTS:
            blocks[id(self)] = 32 * sum(map(len, kernel or ()))
        return blocks

    def suspend(self) -> None:
        """The page has gone. Stop all work, but keep its results."""
        self.on_frame = self.say = self.send = _nothing
        self.settings.close()
        for slot in self._slots:
            slot.pause()
        if self.job is not None:
            self.job.cancel()

    def close(self) -> None:
        """Stop all work, and let go of everything."""
        self.suspend()
        for slot in self._slots:
            slot.close()
        self.dataset = self.images = self.model = self.job = None
        self.archive.runs = self.pins.runs = ()
