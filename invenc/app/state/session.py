"""All the state of one browser tab."""

import threading
import weakref
from collections.abc import Callable, Mapping
from typing import NamedTuple
from urllib.parse import urlencode

from invenc.app.server.refresh import Draw, Refresher
from invenc.app.server.scratch_files import Files
from invenc.app.server.screens import Screen
from invenc.app.state import datasets, pins
from invenc.app.state.checkpoint import Checkpoint
from invenc.app.state.kept_runs import KeptRun, KeptRuns
from invenc.app.state.map_runs import MapRun
from invenc.app.state.own_problem import OwnProblem
from invenc.app.state.restore_jobs import Job
from invenc.app.state.run_configs import (
    encoder_configs,
    generator_configs,
    principal_configs,
    prior_configs,
    upscaler_configs,
)
from invenc.app.state.runs import RunSlot
from invenc.app.state.settings import LAYOUT, POINTS, WITHOUT, Settings, beyond_address, from_query, to_query, value_at
from invenc.config import limits
from invenc.config.dashboard import DashboardConfig
from invenc.data.psf import Psf
from invenc.models import Encoder

BOOKMARKS = 50


class NamedModel(NamedTuple):
    """An uploaded model, with its file's name."""

    name: str
    model: Encoder


class UploadedPsf(NamedTuple):
    """The PSF that was last uploaded, with its file. The settings hold only its kernel."""

    psf: Psf
    files: Files
    bead: bool


def _nothing(*_: object) -> None:
    pass


class Session:
    """One tab's settings, runs, uploads and pins. Its pages share it.

    `browser` is the secret that owns its uploads, and `screen` where it is drawn if that is not a tab of the server.
    """

    on_frame: Callable[[], None]
    """Called from another thread whenever a run or a job has something new."""
    say: Callable[[str], None]
    """Shows a warning above the page."""
    working: Callable[[str], None]
    """Shows in the page's corner how far some slow work has come."""
    send: Callable[[str, bytes], None]
    """Has the browser save a file."""
    mark: Callable[[], None]
    """Adds the present address to the browser's history."""

    def __init__(self, config: DashboardConfig, browser: str = "", screen: Screen | None = None) -> None:
        self.settings, self.browser, self.screen = Settings(config), browser, screen
        self.on_frame = self.say = self.working = self.send = self.mark = _nothing
        self.encoder = RunSlot(self.settings, encoder_configs, ("problem", "model", "train", "twin"), self.notify)
        principal = ("problem.data", "problem.patch", "principal.ordering", "principal.family", "principal.count")
        self.principal = RunSlot(self.settings, principal_configs, principal, self.notify)
        self.generator = RunSlot(self.settings, generator_configs, ("problem.data", "generate.head"), self.notify)
        self.upscaler = RunSlot(self.settings, upscaler_configs, ("problem.data", "generate.factor"), self.notify)
        prior = (f"prior.{name}" for name in ("k", "convex", "width", "kernel_size", "start", "steps"))
        self.prior = RunSlot(self.settings, prior_configs, ("problem.data", *prior), self.notify)
        self.slots = self.encoder, self.principal, self.generator, self.upscaler, self.prior
        self.dataset: datasets.Dataset | None = None
        """The uploaded data that was last chosen."""
        self.images: Files | None = None
        self.model: NamedModel | None = None
        self.psf: UploadedPsf | None = None
        self.checkpoint: Checkpoint | None = None
        self.job: Job | None = None
        self.map: MapRun | None = None
        self.own_problem, self.own_lock = OwnProblem(), threading.Lock()
        """It is replaced on a worker, under the lock, so that uploads which arrive together all count."""
        self.pins = KeptRuns(limits.PINS, limits.PINNED_WEIGHTS)
        self._pinning = threading.Lock()
        self._performing: weakref.WeakSet[Refresher] = weakref.WeakSet()
        self._bookmarks: dict[str, tuple[DashboardConfig, datasets.Dataset | None]] = {}
        self._hold_upload()
        self.settings.listen(self._hold_upload)

    def _hold_upload(self) -> None:
        if (key := self.settings["problem.data"]).startswith(datasets.UPLOAD):
            self.dataset = datasets.find(key)

    @property
    def query(self) -> str:
        """The tab's address, after the question mark."""
        return to_query(self.settings.config, self.images is not None)

    def psf_in_use(self, config: DashboardConfig) -> UploadedPsf | None:
        """The uploaded PSF, unless these settings have another operator, such as the kernel of an opened model."""
        operator, uploaded = config.problem.operator, self.psf
        same = (
            uploaded
            and operator.kind == "kernel"
            and operator.kernel == tuple(map(tuple, uploaded.psf.kernel.tolist()))
        )
        return uploaded if same else None

    def notify(self) -> None:
        """Call whatever `on_frame` is by now."""
        self.on_frame()

    def perform(self, work: Callable[[], Draw]) -> None:
        """Do `work` off the event loop and what it returns on it. A failure is shown, and changes nothing."""
        self.say("")
        self._performing.add(refresher := Refresher(work, self.say, self.working, self.screen))
        refresher.request()

    def replace_map(self, run: MapRun | None) -> None:
        """Let go of the tab's map, and keep this one."""
        if self.map is not None:
            self.map.close()
        self.map = run
        if run is not None:
            run.notify = self.notify

    def pin(self) -> None:
        """Keep the Train page's models for the Compare page."""
        models = self.encoder.models()

        def work() -> Draw:
            with self._pinning:
                pins.pin(self.pins, models)
            return self.settings.announce

        self.perform(work)

    def unpin(self, pin: KeptRun | None) -> None:
        """Take a model off the Compare page. It goes into the Train page's history, so that Undo can bring it back."""
        self.pins.remove(pin)
        if pin is not None:
            self.encoder.remember(pin)

    def download(self, make: Callable[[], tuple[str, bytes]]) -> None:
        """Make a file's name and content off the event loop, and have the browser save it."""

        def work() -> Draw:
            name, content = make()
            return lambda: self.send(name, content)

        self.perform(work)

    def jump(self, config: DashboardConfig) -> None:
        """Take settings that replace much at once, in such a way that the browser's Back button undoes it."""
        if config != self.settings.config:
            self._bookmark()
            self.mark()
            self.settings.replace(config)

    def _bookmark(self) -> None:
        """Remember the settings, with what their address cannot hold, for the browser's Back and Forward."""
        self._bookmarks.pop(self.query, None)
        self._bookmarks[self.query] = self.settings.config, self.dataset
        self._bookmarks = dict(list(self._bookmarks.items())[-BOOKMARKS:])

    def go_to(self, address: str, query: Mapping[str, str]) -> None:
        """Take the settings of an earlier address of this tab. The theme stays."""
        now = self.settings.config
        config, _ = self._bookmarks.get(address) or from_query(query, now.problem.operator.kernel, self.browser)
        self._bookmark()
        self.settings.replace(config.replace(dark=now.dark))

    def take_over(self, old: "Session", query: Mapping[str, str] | None = None) -> list[str]:
        """Carry on from the session that this tab had before a reload. Returns what is still wrong with `query`.

        With no address to go by, as in a notebook's cell, it takes the old settings as they are.
        """
        self.dataset, self.images, self.model = self.dataset or old.dataset, old.images, old.model
        self.psf, self.own_problem, self.checkpoint = old.psf, old.own_problem, old.checkpoint
        old._bookmark()
        self.replace_map(old.map)
        old.map = None
        self.job, old.job, self._bookmarks = old.job, None, old._bookmarks
        if self.job is not None:
            self.job.notify = self.notify
        config, refused = (old.settings.config, []) if query is None else self._settings_after(old, query)
        self.browser, self.pins.runs = old.browser, old.pins.runs
        self.settings.replace(config)
        for ours, theirs in zip(self.slots, old.slots, strict=True):
            ours.take_over(theirs)
        old.close()
        self.settings.announce()
        return refused

    def _settings_after(self, old: "Session", query: Mapping[str, str]) -> tuple[DashboardConfig, list[str]]:
        # The address may be another's link, which is owed its notice unless this tab has what it lacks.
        lacking, own = set(query.get(WITHOUT, "").split()), beyond_address(old.settings.config, old.images is not None)
        held = {**query, WITHOUT: " ".join(lacking - own)}
        config, refused = from_query(held, old.settings.config.problem.operator.kernel, old.browser)
        same_family = all(value_at(config, path) == old.settings[path] for path in ("model.family", "model.layer"))
        carried = {"points": POINTS} | ({"layout": LAYOUT} if same_family else {})
        config = config.with_values(
            {path: old.settings[path] for name, path in carried.items() if name in lacking & own}
        )
        bookmarked = self._bookmarks.get(urlencode(query))
        return (bookmarked[0], []) if bookmarked else (config, refused)

    def memory(self) -> dict[int, int]:
        """The bytes worth keeping for a reload, by block. It is empty if the address alone would do."""
        blocks = {key: size for each in (self.pins, *self.slots) for key, size in each.memory().items()}
        kernel = self.settings.config.problem.operator.kernel
        if self.map is not None:
            blocks |= self.map.memory()
        if self.model is not None:
            blocks[id(self.model)] = 4 * self.model.model.parameter_count
        if self.checkpoint is not None:
            blocks[id(self.checkpoint)] = self.checkpoint.memory
        if self.own_problem.uploads:
            blocks[id(self.own_problem)] = self.own_problem.memory
        if kernel or self.dataset or self.images or self.job or beyond_address(self.settings.config):
            blocks[id(self)] = 32 * sum(map(len, kernel or ()))
        return blocks

    def suspend(self) -> None:
        """The page has gone. Stop all work, but keep its results."""
        self.on_frame = self.say = self.working = self.send = self.mark = _nothing
        self.settings.close()
        for slot in self.slots:
            slot.pause()
        for refresher in list(self._performing):
            refresher.close()
        if self.map is not None:
            self.map.pause()
        if self.job is not None:
            self.job.cancel()

    def close(self) -> None:
        """Stop all work, and let go of everything."""
        self.suspend()
        for slot in self.slots:
            slot.close()
        self.replace_map(None)
        self.dataset = self.images = self.model = self.psf = self.job = self.checkpoint = None
        self.pins.runs, self._bookmarks, self.own_problem = (), {}, OwnProblem()
