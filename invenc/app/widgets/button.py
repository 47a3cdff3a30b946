"""A button. It is the browser's own, so that it needs no design library and no font of icons."""

from collections.abc import Callable
from typing import Any

import param
from panel.custom import JSComponent

from invenc.app.widgets.field import ASSETS

ICONS = {
    "play": "M4 2l10 6l-10 6z",
    "pause": "M3 2h3.5v12h-3.5zM9.5 2h3.5v12h-3.5z",
    "step": "M2 3l8 5l-8 5zM11 3h2.5v10h-2.5z",
    "reset": "M14 3l-8 5l8 5zM2.5 3h2.5v10h-2.5z",
    "pin": "M4.5 1h7v1.5h-1v4l2.5 2.5v1h-4.3v5h-1.4v-5h-4.3v-1l2.5 -2.5v-4h-1z",
}
"""SVG paths, in a square of side 16."""


class Button(JSComponent):
    label = param.String()
    icon = param.String(doc="One of `ICONS`, or empty.")
    look = param.Selector(objects=["plain", "tall", "filled", "prominent"], doc="Prominent is both tall and filled.")
    disabled = param.Boolean()
    once = param.Boolean(doc="Whether a double click counts as one, as it must if the first changes the meaning.")

    _esm = (ASSETS / "button.js").read_text(encoding="utf-8")
    _stylesheets = [(ASSETS / "button.css").read_text(encoding="utf-8")]  # noqa: RUF012

    def __init__(self, pressed: Callable[[], None], **parameters: Any) -> None:
        super().__init__(**parameters)
        self._pressed = pressed

    def _handle_msg(self, data: object) -> None:
        if not self.disabled:
            self._pressed()
