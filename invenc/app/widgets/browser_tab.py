"""Invisible components that act on the browser itself."""

from collections.abc import Callable

import param
from panel.custom import JSComponent

from invenc.app.widgets.field import ASSETS

COOKIE = "invenc-browser"


class Address(JSComponent):
    """Keeps the browser's query string equal to `query`, and reports the one that Back or Forward leads to.

    It adds to the browser's history only at `mark`. It also scrolls to the top whenever `page` changes.
    """

    query = param.String()
    page = param.String()

    _esm = (ASSETS / "address.js").read_text(encoding="utf-8")

    def __init__(self, query: str, moved: Callable[[str], None]) -> None:
        super().__init__(query=query, margin=0)
        self._moved = moved

    def _handle_msg(self, data: object) -> None:
        self._moved(str(data))

    def write(self) -> None:
        """Begin to keep the address. Until then it stays as it came, since a reload may need all of it."""
        self._send_msg({"do": "write"})

    def mark(self) -> None:
        """Let Back return to the present address."""
        self._send_msg({"do": "mark", "query": self.query})

    def scroll_to_top(self) -> None:
        self._send_msg({"do": "scroll"})


class TabMemory(JSComponent):
    """Passes `token` on to the next page in this browser tab, and reports the one that the last page left.

    It is stored only while no page is open, since a duplicated tab gets a copy of the storage. `browser` goes into a
    cookie, by which every tab of this browser is known as the owner of its uploads.
    """

    token = param.String()
    browser = param.String()
    has_work = param.Boolean(doc="Whether the tab holds anything that its address does not.")

    _esm = """
    export function render({model}) {
      const key = "invenc-tab", doc = model.document, earlier = sessionStorage.getItem(key)
      const keep = () => sessionStorage.setItem(key, `${model.token} ${model.has_work}`)
      const ready = () => {
        sessionStorage.removeItem(key)
        model.send_msg(earlier ?? "")
        addEventListener("pagehide", keep)
      }
      const secure = location.protocol == "https:" ? "; secure" : ""
      document.cookie = `COOKIE=${model.browser}; max-age=31536000; samesite=lax${secure}`
      if (doc.is_idle) ready()
      else doc.idle.connect(ready)
    }
    """.replace("COOKIE", COOKIE)

    def __init__(self, token: str, browser: str, arrived: Callable[[str, bool], None]) -> None:
        """`arrived` gets the last page's token, or an empty one, and whether that page had work."""
        super().__init__(token=token, browser=browser, margin=0)
        self._arrived = arrived

    def _handle_msg(self, data: object) -> None:
        token, _, had_work = str(data).partition(" ")
        self._arrived(token, had_work == "true")


class Connection(JSComponent):
    """Says when the server does not answer, and loads the page again once a lost connection can be had back."""

    _esm = (ASSETS / "connection.js").read_text(encoding="utf-8")

    def _handle_msg(self, data: object) -> None:
        self._send_msg({})


class Enlarger(JSComponent):
    """Lets any `Card` fill the window, saves a figure's picture at that size, and passes on the choice of a format."""

    _esm = (ASSETS / "enlarge.js").read_text(encoding="utf-8")
