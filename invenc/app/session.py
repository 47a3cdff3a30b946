"""All the state of one browser tab."""

from collections.abc import Callable

from invenc.app.runs import RunSlot, encoder_configs, principal_configs
from invenc.app.settings import Settings
from invenc.config.dashboard import DashboardConfig


class Session:
    def __init__(self, config: DashboardConfig) -> None:
        self.settings = Settings(config)
        self.on_frame: Callable[[], None] = lambda: None
        """Called from a training thread whenever a run has something new."""
        self.encoder = RunSlot(self.settings, encoder_configs, ("problem.", "model.", "train.", "twin."), self._notify)
        principal = (
            "problem.data",
            "problem.patch",
            "principal.ordering",
            "principal.family",
            "principal.count",
        )
        self.principal = RunSlot(self.settings, principal_configs, principal, self._notify)

    def _notify(self) -> None:
        self.on_frame()

    def close(self) -> None:
        self.on_frame = lambda: None
        self.settings.close()
        self.encoder.close()
        self.principal.close()
