"""A `Watch` in a notebook's cell.

While the training loop runs, the kernel can send but not listen. So each new step goes to the browser as a small
script. When the cell ends, the output is written again with all its steps, which a saved notebook then keeps.
"""

import json
import uuid
from typing import Any

from invenc._thinning import evenly_thinned
from invenc.inspection import Report, Watch
from invenc.views import cell_output
from invenc.views.viewer import frame_of, viewer_html

SAVED_WEIGHTS = 600
"""Over all the steps of an output. Each takes about 10 kB."""


class WatchDisplay:
    def __init__(self, watch: Watch, shell: Any) -> None:
        self._watch, self._shell, self._channel = watch, shell, f"invenc-{uuid.uuid4().hex}"
        self._shown_in: int | None = None
        self._waiting = False

    def _publish(self, name: str, html: str, update: bool) -> None:
        content = {"text/html": html, "text/plain": repr(self._watch) if name == "view" else ""}
        self._shell.display_pub.publish(content, transient={"display_id": f"{self._channel}-{name}"}, update=update)

    def _write(self, update: bool) -> None:
        reports = self._watch.reports
        most = SAVED_WEIGHTS // max([1, *(len(each.weights) for each in reports.values())])
        self._publish("view", viewer_html(evenly_thinned(reports, most), self._channel), update)
        self._publish("news", "", update)

    def show(self) -> None:
        """Once in a cell, although it may both be made there and be its last value."""
        if self._shown_in != (count := self._shell.execution_count):
            self._shown_in = count
            cell_output.load_scripts()
            self._write(update=False)

    def expect(self) -> None:
        """The loop is running, so there will be more to write when its cell ends."""
        if not self._waiting:
            self._waiting = True
            self._shell.events.register("post_run_cell", self._finish)

    def add(self, step: int, report: Report) -> None:
        channel, frame = json.dumps(self._channel), json.dumps(frame_of(step, report))
        code = f"((window.invencFrames ??= {{}})[{channel}] ??= []).push({frame});"
        code += f"document.dispatchEvent(new Event({channel}))"
        self._publish("news", cell_output.script(code), update=True)

    def _finish(self, _: Any) -> None:
        self._shell.events.unregister("post_run_cell", self._finish)
        self._waiting = False
        self._write(update=True)


def shown(watch: Watch, display: WatchDisplay | None) -> WatchDisplay | None:
    """Show it in the present cell, if this is a notebook."""
    if (shell := cell_output.shell()) is None:
        return None
    (display := display or WatchDisplay(watch, shell)).show()
    return display
