"""The widget behind every setting.

It is the browser's own slider, list or switch. A sidebar of forty Material widgets took seconds to appear,
and they have no place for the reason that a control, or one of its options, is disabled.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import param
from panel.custom import JSComponent

from invenc.app.server.screens import in_one_message

ASSETS = Path(__file__).parents[1] / "assets"


class Field(JSComponent):
    kind = param.Selector(objects=["slider", "list", "switch"])
    label = param.String()
    about = param.String()
    reason = param.String(doc="Why the field is disabled; empty if it is not.")
    options = param.List()
    refusals = param.List(doc="For each option of a list, why it cannot be chosen; empty if it can.")
    index = param.Integer(doc="Only the server sets it. The browser asks for a change by a message.")
    answered = param.Integer(doc="The number of the browser's last message that has been dealt with.")

    _esm = (ASSETS / "field.js").read_text(encoding="utf-8")
    _stylesheets = [(ASSETS / "field.css").read_text(encoding="utf-8")]  # noqa: RUF012

    def __init__(self, on_edit: Callable[[Any], None], **parameters: Any) -> None:
        super().__init__(sizing_mode="stretch_width", margin=(4, 8), **parameters)
        self.offered: Mapping[Any, str] = {}
        self._on_edit, self._showing = on_edit, False
        self.param.watch(self._edited, "index")

    def _handle_msg(self, data: dict[str, Any]) -> None:
        """The options may have changed since the browser drew them, so the choice is known by its text."""
        places = [place for place, text in enumerate(self.options) if text == data["text"]]
        with in_one_message():
            self.answered = data.get("asked", self.answered + 1)
            if places:
                self.index = data["index"] if data["index"] in places else places[0]

    def _edited(self, event: Any) -> None:
        if not self._showing and 0 <= event.new < len(self.offered):
            self._on_edit(list(self.offered)[event.new])

    def display(self, options: Mapping[Any, str], value: Any, **parameters: Any) -> None:
        """Show `value` among `options`, which maps each value to its name. This is not an edit."""
        self.offered, self._showing = options, True
        wanted = {"options": list(options.values()), "index": list(options).index(value)} | parameters
        try:
            if changes := {name: new for name, new in wanted.items() if getattr(self, name) != new}:
                self.param.update(**changes)
        finally:
            self._showing = False


class TextField(JSComponent):
    """A line of text, which is sent at Enter or when the cursor leaves it."""

    label = param.String()
    about = param.String()
    text = param.String(doc="Only the server sets it.")
    hint = param.String(doc="What is shown, faintly, while it is empty.")

    _esm = """
    export function render({model}) {
      const field = Object.assign(document.createElement("label"), {textContent: model.label, title: model.about})
      const input = field.appendChild(Object.assign(document.createElement("input"), {type: "text", maxLength: 200}))
      const draw = () => Object.assign(input, {value: model.text, placeholder: model.hint})
      input.onchange = () => model.send_msg({text: input.value})
      model.on(["text", "hint"], draw)
      draw()
      return field
    }
    """
    _stylesheets = Field._stylesheets

    def __init__(self, on_edit: Callable[[str], None], **parameters: Any) -> None:
        super().__init__(sizing_mode="stretch_width", margin=(4, 8), **parameters)
        self._on_edit = on_edit

    def _handle_msg(self, data: dict[str, Any]) -> None:
        self._on_edit(str(data["text"]))
