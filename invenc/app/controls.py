"""Widgets made from the fields of the config, and kept in step with it."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, Literal, get_args, get_origin

import panel_material_ui as pmui

from invenc.app.settings import CAPS, FIELDS, Settings, value_at
from invenc.config.dashboard import DashboardConfig

# Logarithmic sliders stop at these multiples of each power of ten.
COARSE = (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8)
FINE = tuple(sorted({round(10 ** (step / 30), 1) for step in range(30)}))
STOPS = {
    "model.width": (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256, 512, 1024, 2048, 4096),
    "model.lam": (1.01, 1.02, 1.05, 1.1, 1.15, 1.25, 1.33, 1.5, 1.75, 2, 2.5, 3, 4, 6, 10),
    "model.terms": (0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, 256),
    "train.batch": tuple(2**power for power in range(11)),
    "train.seed": tuple(range(21)),
}
STOPS["model.bottleneck"] = (0, *STOPS["model.width"])
ZERO_NAMES = {
    "model.terms": "exact",
    "model.bottleneck": "none",
    "train.parseval": "off",
    "train.weight_penalty": "off",
}
LABEL_STYLE = {"& .MuiFormLabel-root": {"fontSize": "0.82rem"}, "& .MuiSlider-root": {"py": "9px"}}


def _extra(path: str) -> dict[str, Any]:
    extra = FIELDS[path].json_schema_extra
    return extra if isinstance(extra, dict) else {}


@cache
def _stops(path: str) -> list[float]:
    if path in STOPS:
        return list(STOPS[path])
    field = FIELDS[path]
    low, high = field.metadata[0].ge, CAPS.get(path, field.metadata[1].le)
    if step := _extra(path)["step"]:
        return [round(low + step * index, 6) for index in range(round((high - low) / step) + 1)]
    multiples = FINE if path in ("regularise.rank", "regularise.vector") else COARSE
    powers = range(math.floor(math.log10(low or (1e-4 if path == "problem.noise" else 1e-7))), 8)
    stops = [float(f"{multiple}e{power}") for power in powers for multiple in multiples]
    stops = [low, *(stop for stop in stops if low < stop < high), high]
    return sorted(set(map(round, stops))) if field.annotation is int else stops


def _choices(path: str) -> dict[Any, str]:
    annotation, names = FIELDS[path].annotation, _extra(path).get("names", {})
    literals = [part for part in (annotation, *get_args(annotation)) if get_origin(part) is Literal]
    values = get_args(literals[0]) if literals else names
    return {value: names.get(value, value.capitalize()) for value in values if value != "kernel"}


def _number_label(path: str, value: float) -> str:
    if value == 0 and path in ZERO_NAMES:
        return ZERO_NAMES[path]
    return f"{int(value):,}" if value == int(value) else f"{value:.6g}"


class Control:
    """One setting's widget: a switch, a list or a slider, by the field's type.

    `shown` gives the value to display when the setting is unset, `highest` a slider's present upper end,
    `why_unused` a reason to disable the widget, and `why_impossible` one to disable a single option.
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
    ) -> None:
        self._settings, self._path, self._field = settings, path, FIELDS[path]
        self._shown, self._highest, self._also, self._hide_unused = shown, highest, also or {}, hide_unused
        self._why_unused, self._why_impossible = why_unused, why_impossible
        self._odd_stops: set[float] = set()
        self._syncing, self._state = False, self._wanted()
        common = {"description": self._field.description, "css_classes": [path.replace(".", "-")]}
        common |= {"sizing_mode": "stretch_width", "size": "small", **self._state}
        if self._field.annotation is bool:
            self.widget = pmui.Switch(
                margin=(2, 8), sx={"& .MuiTypography-root": {"fontSize": "0.85rem"}}, **common
            )
        elif "step" in _extra(path):
            self.widget = pmui.DiscreteSlider(margin=(2, 8), sx=LABEL_STYLE, **common)
        else:
            self.widget = pmui.Select(margin=(7, 8), sx={"fontSize": "0.88rem"}, **common)
        self.widget.param.watch(self._edited, "value")
        settings.listen(self.sync)

    def _edited(self, event: Any) -> None:
        if not self._syncing:
            self._state["value"] = event.new
            self._settings.update({self._path: event.new, **self._also})

    def _reason(self) -> str:
        section, _, name = self._path.rpartition(".")
        own = value_at(self._settings.config, section).unused().get(name, "")
        return own or (self._why_unused() if self._why_unused else "")

    def _wanted(self) -> dict[str, Any]:
        value, reason, label = self._settings[self._path], self._reason(), self._field.title
        if value is None and self._shown is not None:
            value = self._shown()
        state = {"value": value, "label": label, "disabled": bool(reason)}
        if self._hide_unused:
            state["visible"], reason = not reason, ""
        if self._field.annotation is bool:
            return state | {"label": f"{label}. {reason}" if reason else label}
        if "step" not in _extra(self._path):
            return state | self._options(value) | {"helper_text": reason}
        highest = math.inf if self._highest is None else self._highest()
        state["value"] = value = min(value, highest)
        stops = {stop for stop in _stops(self._path) if stop <= highest} | {highest} - {math.inf}
        # A value from a rule or a URL joins the stops, and stays until the next one, so that a drag is steady.
        if value not in stops:
            self._odd_stops = {value}
        stops |= {stop for stop in self._odd_stops if stop <= highest}
        options = {_number_label(self._path, stop): stop for stop in [*sorted(stops), value]}
        return state | {
            "options": options,
            "show_value": not reason,
            "label": f"{label}. {reason}" if reason else label,
        }

    def _options(self, current: Any) -> dict[str, Any]:
        options, disabled = {}, []
        for value, name in _choices(self._path).items():
            reason = ""
            if self._why_impossible is not None and value != current:
                reason = self._why_impossible(self._settings.preview({self._path: value}), self._path)
            options[f"{name}. {reason}" if reason else name] = value
            disabled += [value] if reason else []
        return {"options": options, "disabled_options": disabled}

    def sync(self) -> None:
        wanted = self._wanted()
        changes = {name: value for name, value in wanted.items() if value != self._state.get(name)}
        if not changes:
            return
        self._syncing, self._state = True, wanted
        try:
            self.widget.param.update(**changes)
            if "options" in changes:  # The browser holds the value as a position among the options.
                self.widget.param.trigger("value")
        finally:
            self._syncing = False
