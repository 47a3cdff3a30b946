"""The queue in which runs wait for a worker."""

import threading
import weakref
from concurrent.futures import Executor
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from invenc.training.background import BackgroundRun

NEWS_SECONDS = 2.0
FRONT = 4
"""So many runs hear of every move. Those behind them hear of their place every `NEWS_SECONDS`."""


class Line:
    """The runs that wait for one executor. The urgent ones go first."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.waiting: list[BackgroundRun] = []
        self.served: list[BackgroundRun] = []

    def join(self, run: "BackgroundRun") -> None:
        """Put a run at the back."""
        with self._lock:
            self.waiting.append(run)

    def ordered(self) -> list["BackgroundRun"]:
        """The waiting runs, in the order in which they will be served."""
        return sorted(self.waiting, key=lambda run: run.urgent, reverse=True)

    def serve(self) -> None:
        """Give the first run its turn, and tell the others that they have moved up."""
        with self._lock:
            run, *others = self.ordered()
            self.waiting, self.served = [each for each in self.waiting if each is not run], [*self.served, run]
        for place, each in enumerate([run, *others] if others else ()):
            each.tell(NEWS_SECONDS * (place > FRONT))
        try:
            run.take_turn()
        finally:
            with self._lock:
                self.served.remove(run)


_LINES: "weakref.WeakKeyDictionary[Executor, Line]" = weakref.WeakKeyDictionary()


def line_for(executor: Executor) -> Line:
    """The one queue of an executor."""
    return _LINES.setdefault(executor, Line())
