"""Widgets made from the fields of the config, and kept in step with it."""

import math
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

from invenc.app.state.settings import CAPS, FIELDS, Settings, value_at
from invenc.app.widgets.field import Field
from invenc.config.base import extra_of, names_of
from invenc.config.dashboard import DashboardConfig

# Logarithmic sliders stop at these multiples of each power of ten.
COARSE = (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8)
FINE = tuple(sorted({round(10 ** (step / 30), 1) for step in range(30)}))
STOPS = {
    "model.width": (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256, 512, 1024, 2048, 4096),
    "model.lam": (1.01, 1.02, 1.05, 1.1, 1.15, 1.25, 1.33, 1.5, 1.75, 2, 2.5, 3, 4, 6, 10),
    "model.terms": (0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, 256),
    "representer.p": (1, 1.05, 1.1, 1.2, 1.3, 1.5, 1.75, 2, 2.5, 3, 4, 6, 10, 20, 50),
    "representer.lam": (0, *(float(f"{multiple}e{power}") for power in range(-4, 2) for multiple in COARSE), 100),
    "train.kl": (0, 0.001, 0.003, 0.01, 0.02, 0.03, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 1, 3, 10),
    "train.batch": tuple(2**power for power in range(11)),
    "train.seed": tuple(range(21)),
    "restore.lam": tuple(float(f"{multiple}e{power}") for power in range(-6, 1) for multiple in COARSE),
    "restore.rank": tuple(round(multiple * 10**power) for power in range(2, 8) for multiple in COARSE),
}
STOPS["model.bottleneck"] = (0, *STOPS["model.width"])
AUTOMATIC = ("restore.lam", "restore.rank", "restore.noise")
"""These sliders have a first stop that leaves the setting to the solver."""
ZERO_NAMES = {
    "model.terms": "exact",
    "model.bottleneck": "none",
    "train.parseval": "off",
    "train.tv2": "off",
    "representer.lam": "0: interpolate",
    "train.weight_penalty": "off",
}


@cache
def _stops(path: str) -> list[float]:
    if path in STOPS:
        return list(STOPS[path])
    field = FIELDS[path]
    low, high = field.metadata[0].ge, CAPS.get(path, field.metadata[1].le)
    if step := extra_of(field)["step"]:
        return [round(low + step * index, 6) for index in range(round((high - low) / step) + 1)]
    multiples = FINE if path in ("regularise.rank", "regularise.vector") else COARSE
    powers = range(math.floor(math.log10(low or (1e-4 if path.endswith(".noise") else 1e-7))), 8)
    stops = [float(f"{multiple}e{power}") for power in powers for multiple in multiples]
    stops = [low, *(stop for stop in stops if low < stop < high), high]
    return sorted(set(map(round, stops))) if field.annotation is int else stops


def _choices(path: str) -> dict[Any, str]:
    return {value: name for value, name in names_of(FIELDS[path]).items() if value not in ("kernel", "unknown")}


@lru_cache(maxsize=4096)
def _number_label(path: str, value: float) -> str:
    if value == 0 and path in ZERO_NAMES:
        return ZERO_NAMES[path]
    return f"{int(value):,}" if value == int(value) else f"{value:.6g}"


class Control:
    """One setting's widget: a switch, a list or a slider, by the field's type.

    `shown` gives the value to display when the setting is unset or unused, `highest` a slider's present upper end,
    `why_unused` a reason to disable the widget, and `why_impossible` one to disable a single option.
    `more` gives a list's options beyond the field's own.
    """

    def __init__(
        self,
        settings: Settings,
        path: str,
        shown: Callable[[], Any] | None = None,
        highest: Callable[[], float] | None = None,
        why_unused: Callable[[], str] | None = None,
        why_impossible: Callable[[DashboardConfig, str], str] | None = None,
        also: dict[str, Any] | None = None,
        hide_unused: bool = False,
        more: Callable[[], dict[str, str]] = dict,
    ) -> None:
        self._settings, self._path, self._field = settings, path, FIELDS[path]
        self._shown, self._highest, self._also, self._hide_unused = shown, highest, also or {}, hide_unused
        self._why_unused, self._why_impossible = why_unused, why_impossible
        self._more = more
        self._odd_stops: set[float] = set()
        kind = "switch" if self._field.annotation is bool else "slider" if "step" in extra_of(self._field) else "list"
        self.widget = Field(
            self._edited,
            kind=kind,
            label=self._field.title,
            about=self._field.description,
            css_classes=[path.replace(".", "-")],
        )
        self.sync()
        settings.listen(self.sync)

    def _edited(self, value: Any) -> None:
        self._settings.update({self._path: value, **self._also})

    def _reason(self) -> str:
        section, _, name = self._path.rpartition(".")
        own = value_at(self._settings.config, section).unused().get(name, "")
        return own or (self._why_unused() if self._why_unused else "")

    def _refusal(self, value: Any) -> str:
        if self._why_impossible is None or value == self._settings[self._path]:
            return ""
        return self._why_impossible(self._settings.preview({self._path: value}), self._path)

    def sync(self) -> None:
        value, reason = self._settings[self._path], self._reason()
        if (value is None or reason) and self._shown is not None:
            value = self._shown()
        state: dict[str, Any] = {"visible": not reason} if self._hide_unused else {"reason": reason}
        if self.widget.kind == "switch":
            options: dict[Any, str] = {False: "off", True: "on"}
        elif self.widget.kind == "list":
            options = _choices(self._path) | self._more()
            state["refusals"] = [self._refusal(option) for option in options]
        else:
            highest = math.inf if self._highest is None else self._highest()
            if value is not None:
                value = min(value, highest)
                # A value from a rule or a URL joins the stops, and stays until the next, so that a drag is steady.
                if value not in (*_stops(self._path), highest):
                    self._odd_stops = {value}
            stops = sorted({*_stops(self._path), *self._odd_stops, highest} - {math.inf})
            options = {None: "automatic"} if self._path in AUTOMATIC else {}
            options |= {stop: _number_label(self._path, stop) for stop in stops if stop <= highest}
        self.widget.display(options, value, **state)
