"""A table that the browser sorts, and whose rows can be picked."""

from collections.abc import Callable

import param
from panel.custom import JSComponent

from invenc.app.widgets.field import ASSETS


class RowTable(JSComponent):
    content = param.Dict({"columns": [], "rows": []})
    picked = param.String()

    _esm = (ASSETS / "table.js").read_text(encoding="utf-8")
    _stylesheets = [(ASSETS / "table.css").read_text(encoding="utf-8")]  # noqa: RUF012

    def __init__(self, pick: Callable[[str], None]) -> None:
        super().__init__(sizing_mode="stretch_width", margin=0)
        self._pick = pick

    def _handle_msg(self, data: str) -> None:
        self._pick(str(data))
