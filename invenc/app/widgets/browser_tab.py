"""Invisible components that act on the browser itself."""

from collections.abc import Callable

import param
from panel.custom import JSComponent


class Address(JSComponent):
    """Keeps the browser's query string equal to `query`, without adding to its history.

    It also scrolls to the top whenever `page` changes.
    """

    query = param.String()
    page = param.String()

    _esm = """
    export function render({model, view}) {
      let timer
      const write = () => {
        history.replaceState(null, "", location.pathname + (model.query && "?" + model.query))
      }
      model.on("query", () => { clearTimeout(timer); timer = setTimeout(write, 250) })
      const scroll = (sidebar) => {
        for (const box of view.root.shadow_el.querySelectorAll("div")) {
          if (sidebar || !box.closest(".sidebar")) box.scrollTop = 0
        }
      }
      model.on("page", () => scroll(true))
      model.on("msg:custom", () => scroll(false))
      write()
    }
    """

    def scroll_to_top(self) -> None:
        self._send_msg({})


class TabMemory(JSComponent):
    """Passes `token` on to the next page in this browser tab, and reports the one that the last page left.

    It is stored only while no page is open, since a duplicated tab gets a copy of the storage.
    """

    token = param.String()

    _esm = """
    export function render({model}) {
      const key = "invenc-tab", doc = model.document, earlier = sessionStorage.getItem(key)
      const report = () => { sessionStorage.removeItem(key); if (earlier) model.send_msg(earlier) }
      const leave = () => addEventListener("pagehide", () => sessionStorage.setItem(key, model.token))
      const ready = () => { report(); leave() }
      if (doc.is_idle) ready()
      else doc.idle.connect(ready)
    }
    """

    def __init__(self, token: str, returned: Callable[[str], None]) -> None:
        super().__init__(token=token, margin=0)
        self._returned = returned

    def _handle_msg(self, data: object) -> None:
        self._returned(str(data))
