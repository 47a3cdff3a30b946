"""Restoring a visitor's images at full size, in turns with the server's other work."""

import logging
import threading
import time
import zipfile
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Literal, NamedTuple

from invenc._turns import Task, give_way, holding
from invenc.app.server.refresh import WORKERS
from invenc.app.server.scratch_files import Files, hiding
from invenc.config import explain, limits
from invenc.config.restore import Dtype
from invenc.data.picture import Picture
from invenc.workflows.advice import about_file
from invenc.workflows.restoration import Restorer, part_of
from invenc.workflows.restore_files import restore_into, result_names

EXPLAINED_FAILURES = 5
_PLACES = threading.BoundedSemaphore(limits.LIVE_RESTORES)
_TURN = threading.Lock()
"""One job runs at a time, since a large image takes much memory."""


class Original(NamedTuple):
    name: str
    read: Callable[[], Picture]


class Job:
    """`result` is the restored image, or a zip of them. `key` says what it was made from.

    `message` says how it ended, and `warnings` are those of all its results.
    """

    def __init__(
        self,
        originals: Sequence[Original],
        restorer: Restorer,
        key: object,
        notify: Callable[[], None],
        dtype: Dtype = "same",
    ) -> None:
        if not _PLACES.acquire(blocking=False):
            raise ValueError(f"{limits.LIVE_RESTORES} restorations are under way on this server. Try again soon.")
        self.key, self.notify, self._dtype = key, notify, dtype
        self.first_shown: object = None
        """The key of the settings under which the visitor first saw how it ended."""
        self.warnings: tuple[str, ...] = ()
        self.state: Literal["waiting", "running", "done", "stopped"] = "waiting"
        self.share, self.message, self.delivered = 0.0, "", False
        self.result: Path | None = None
        self._files, self._told = Files(), 0.0
        self._task = Task(WORKERS, lambda: self._run(originals, restorer))

    @property
    def busy(self) -> bool:
        return self.state in ("waiting", "running")

    @property
    def is_due(self) -> bool:
        """Whether it has a result that the browser has yet to get."""
        return self.state == "done" and not self.delivered

    def cancel(self) -> None:
        self._task.cancel()

    def _progress(self, share: float) -> None:
        give_way()
        self.state, self.share = "running", share
        if time.monotonic() - self._told > 0.5:
            self._told = time.monotonic()
            self.notify()

    def _run(self, originals: Sequence[Original], restorer: Restorer) -> None:
        try:
            with holding(_TURN):
                self._restore(originals, restorer)
        except CancelledError:
            self.message = "Cancelled."
        except Exception as error:
            logging.getLogger(__name__).exception("A restoration failed")
            self.message = explain(error)
        _PLACES.release()
        self.state = "stopped" if self.result is None else "done"
        self.notify()

    def _restore(self, originals: Sequence[Original], restorer: Restorer) -> None:
        written, outcomes, failures = [], {}, {}
        names = result_names([each.name for each in originals], self._dtype)
        for index, (name, read) in enumerate(originals):
            progress = part_of(self._progress, index, len(originals))
            progress(0)
            target = self._files.folder / names[name]
            try:
                with hiding(self._files.folder):
                    outcomes[name] = restore_into(read(), target, restorer, self._dtype, progress)
            except ValueError as error:  # One bad file does not cost the rest.
                failures[name] = str(error) if name in str(error) else f"{name}: {error}"
            else:
                written.append(target)
        said = (line for name, outcome in outcomes.items() for line in about_file(name, outcome.warnings))
        self.warnings = tuple(dict.fromkeys(said))
        if len(originals) == 1 and written:
            self.result = written[0].rename(written[0].with_stem(f"{written[0].stem}-restored"))
            self.message = f"Saved {self.result.name} ({outcomes[originals[0].name]})."
        elif written:
            with zipfile.ZipFile(packed := self._files.folder / "restored.zip", "w") as archive:
                for path in written:
                    archive.write(path, path.name)
                    path.unlink()
            self.result, self.message = packed, f"Saved {len(written)} of {len(originals)} images as restored.zip."
        self._files.size = self.result.stat().st_size if self.result else 0
        reasons, others = list(failures.values())[:EXPLAINED_FAILURES], list(failures)[EXPLAINED_FAILURES:]
        reasons += [f"Also not restored: {', '.join(others)}. Choose one under Image to see why."] * bool(others)
        self.message = " ".join([self.message, *reasons]).strip()
