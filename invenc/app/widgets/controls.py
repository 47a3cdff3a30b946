"""Widgets made from the fields of the config, and kept in step with it."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any

from pydantic.fields import FieldInfo

from invenc.app.state.settings import FIELDS, Settings, cap_of
from invenc.app.widgets.field import Field
from invenc.config.base import Config, extra_of, is_whole, names_of, range_of, registry_of
from invenc.config.dashboard import DashboardConfig
from invenc.config.with_parts import same_setting, settings_of_parts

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
    "inspect.heads": (0, 1, 2, 3, 4, 5, 6, 8, 9, 10, 12, 14, 16, 20, 24, 25, 28, 32, 40, 48, 64, 96, 128),
    "train.seed": tuple(range(21)),
}
STOPS["model.bottleneck"] = (0, *STOPS["model.width"])
MOST_STOPS = 10_001
ZERO_NAMES = {
    "model.terms": "exact",
    "inspect.heads": "not split",
    "model.bottleneck": "none",
    "train.parseval": "off",
    "train.tv2": "off",
    "representer.lam": "0: interpolate",
    "train.weight_penalty": "off",
}


def log_stops(low: float, high: float, multiples: Sequence[float] = COARSE, least: float = 1e-7) -> list[float]:
    """The ends of a slider, and between them these multiples of each power of ten. After 0 comes `least`."""
    powers = range(math.floor(math.log10(low or least)), math.ceil(math.log10(high)))
    stops = (float(f"{multiple}e{power}") for power in powers for multiple in multiples)
    return [low, *(stop for stop in stops if low < stop < high), high]


@cache
def _stops(path: str, field: FieldInfo) -> list[float]:
    if path in STOPS:
        return list(STOPS[path])
    low, high = range_of(field)[0], cap_of(path, field)
    even = low < 0 or (low == 0 and (field.default or 0) >= high / 10)
    if step := extra_of(field)["step"] or even * (high - low) / 100:
        step *= math.ceil((high - low) / step / MOST_STOPS)
        stops = [float(f"{low + step * index:.9g}") for index in range(math.floor((high - low) / step + 1e-6) + 1)]
    else:
        multiples = FINE if path in ("regularise.rank", "regularise.vector") else COARSE
        stops = log_stops(low, high, multiples, 1e-4 if path.endswith(".noise") else 1e-7)
    return sorted(set(map(round, stops))) if is_whole(field) else stops


@lru_cache(maxsize=4096)
def number_label(path: str, value: float) -> str:
    if value == 0 and path in ZERO_NAMES:
        return ZERO_NAMES[path]
    return f"{int(value):,}" if value == int(value) else f"{value:.6g}"


class Control:
    """One setting's widget: a switch, a list or a slider, by the field's type.

    Args:
        settings: The tab's settings.
        path: The setting's dotted path.
        field: Its declaration, if it belongs to a part. The widget is then hidden while it is not that part's.
        shown: Gives the value to display when the setting is unset or unused.
        highest: Gives a slider's present upper end.
        why_unused: Gives a reason to disable the widget.
        why_impossible: Gives a reason to disable one option of a list.
        also: Further changes that an edit makes.
        shared: Gives another section that reads the same setting, so that either can have a use for it.
        hide_unused: Hide the widget in place of disabling it.
        visible: Decides when to show the widget, in place of the config's own `unused`.
        more: Gives a list's options beyond the field's own.
    """

    def __init__(
        self,
        settings: Settings,
        path: str,
        field: FieldInfo | None = None,
        shown: Callable[[], Any] | None = None,
        highest: Callable[[], float] = lambda: math.inf,
        why_unused: Callable[[], str] = str,
        why_impossible: Callable[[DashboardConfig, str], str] | None = None,
        also: dict[str, Any] | None = None,
        shared: Callable[[], Config | None] = lambda: None,
        hide_unused: bool = False,
        visible: Callable[[], bool] | None = None,
        more: Callable[[], dict[str, str]] = dict,
    ) -> None:
        self._settings, self._path, self._field = settings, path, field or FIELDS[path]
        self._shown, self._highest, self._also, self._hide_unused = shown, highest, also or {}, hide_unused
        self._why_unused, self._why_impossible, self._visible, self._more = why_unused, why_impossible, visible, more
        self._shared, self._odd_stops = shared, set[float]()
        parts = [part for part in (registry_of(self._field) or {}).values() if part.listed]
        self._choices = {part.name: part.label for part in parts} or names_of(self._field)
        self.widget = Field(
            self._edited,
            kind="switch"
            if self._field.annotation is bool
            else "slider"
            if "step" in extra_of(self._field)
            else "list",
            label=self._field.title,
            about="\n".join([self._field.description or "", *(f"{part.label}. {part.about}" for part in parts)]),
            css_classes=[path.replace(".", "-")],
        )
        self.sync()
        settings.listen(self.sync)

    def _edited(self, value: Any) -> None:
        before = self._settings.config
        # A click may still arrive for a control, or an option, that an earlier click has just ruled out.
        if self.widget.visible and not self.widget.reason and not self._refusal(value):
            self._settings.update({self._path: value, **self._also})
        if self._settings.config is before:
            self.sync()

    def _refusal(self, value: Any) -> str:
        if self._why_impossible is None or value == self._settings[self._path]:
            return ""
        return self._why_impossible(self._settings.preview({self._path: value}), self._path)

    def sync(self) -> None:
        parent, _, name = self._path.rpartition(".")
        section = self._settings[parent]
        if not same_setting(section.declared().get(name), self._field) or (self._visible and not self._visible()):
            self.widget.visible = False
            return
        value = self._settings[self._path]
        reason = "" if self._visible else section.unused().get(name, "")
        if reason and (other := self._shared()) is not None and name not in other.unused():
            reason = ""
        reason = reason or self._why_unused()
        if (value is None or reason) and self._shown is not None:
            value = self._shown()
        state: dict[str, Any] = {"visible": not reason} if self._hide_unused else {"reason": reason}
        state |= {"visible": True} if self._visible else {}
        if self.widget.kind == "switch":
            options: dict[Any, str] = {False: "off", True: "on"}
        elif self.widget.kind == "list":
            options = ({None: "Automatic"} if value is None else {}) | self._choices | self._more()
            state["refusals"] = [self._refusal(option) for option in options]
        else:
            stops, highest = _stops(self._path, self._field), self._highest()
            if value is not None:
                value = min(value, highest)
                # A value from a rule or a URL joins the stops, and stays until the next, so that a drag is steady.
                if value not in (*stops, highest):
                    self._odd_stops = {value}
            options = {None: "automatic"} if self._field.default is None and self._shown is None else {}
            stops = sorted({*stops, *self._odd_stops, highest} - {math.inf})
            options |= {stop: number_label(self._path, stop) for stop in stops if stop <= highest}
        self.widget.display(options, value, **state)


def part_widgets(settings: Settings, section: str, own: Mapping[str, Any] | None = None, **options: Any) -> list[Field]:
    """A widget for each setting of each part that a section can name. Only the chosen part's are shown.

    `options` are those of every `Control`, and `own` holds more for some, by the setting's name.
    """
    found = settings_of_parts(type(settings[section]))
    return [
        Control(settings, f"{section}.{name}", field, hide_unused=True, **options, **(own or {}).get(name, {})).widget
        for name, field in found
        if extra_of(field)
    ]
