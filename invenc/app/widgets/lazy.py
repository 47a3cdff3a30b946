"""Layouts that send the browser only what it can show. Each model that a page does without makes it open sooner."""

from collections.abc import Callable
from typing import Any

import panel as pn
from panel.custom import JSComponent

from invenc.app.server.screens import in_one_message


class _OnceVisible:
    objects: list[Any]

    def __init__(self, *parts: Any, **options: Any) -> None:
        super().__init__(*(part for part in parts if part.visible), **options)
        self._parts, self._waiting = parts, [part for part in parts if not part.visible]
        for part in self._waiting:
            part.param.watch(self._admit, "visible")

    def _admit(self, event: Any) -> None:
        if event.new and event.obj in self._waiting:
            self._waiting.remove(event.obj)
            place = sum(part not in self._waiting for part in self._parts[: self._parts.index(event.obj)])
            self.objects = [*self.objects[:place], event.obj, *self.objects[place:]]

    def select(self, selector: Any = None) -> list[Any]:
        """It finds the parts that are waiting too."""
        waiting = (each for part in self._waiting for each in part.select(selector))
        return [*super().select(selector), *waiting]  # type: ignore[misc]


class SparseRow(_OnceVisible, pn.Row):
    """A hidden part joins the row when it first becomes visible."""


class SparseColumn(_OnceVisible, pn.Column):
    """A hidden part joins the column when it first becomes visible."""


class Lookout(JSComponent):
    """Empty room, which reports when it is about to be scrolled to, or printed. It waits until the page is drawn."""

    _esm = """
    // Bokeh takes what has just arrived for the browser's own work, and would send it back with a quick first click.
    function forgetArrivals(doc) {
      const patch = doc.apply_json_patch.bind(doc)
      doc.forgetsArrivals = true
      doc.apply_json_patch = (...message) => {
        const own = new Set(doc._new_models)
        patch(...message)
        for (const each of doc._new_models) if (!own.has(each)) doc._new_models.delete(each)
      }
    }

    export function render({model, view}) {
      if (!model.document.forgetsArrivals) forgetArrivals(model.document)
      const pause = () => new Promise((later) => setTimeout(later, 1500))
      const begin = () => requestAnimationFrame(() => view.el.isConnected && watcher.observe(view.el))
      const report = () => {
        watcher.disconnect()
        if (view.el.isConnected) model.send_msg({})
        pause().then(begin)  // If it is still here by then, it asks again.
      }
      const seen = (entries) => entries.some((each) => each.isIntersecting) && report()
      const watcher = new IntersectionObserver(seen, {rootMargin: "150px", scrollMargin: "150px"})
      addEventListener("beforeprint", report)
      // The limit is for a page that never says that it is drawn.
      Promise.race([view.root.ready, pause()]).then(() => requestAnimationFrame(() => watcher.observe(view.el)))
    }
    """

    def __init__(self, seen: Callable[[], None], height: int) -> None:
        super().__init__(height=height, sizing_mode="stretch_width", margin=0)
        self._seen = seen

    def _handle_msg(self, data: object) -> None:
        self._seen()


class Later(pn.Column):
    """Keeps `height` pixels free, until they are scrolled to. It then holds what `build` gives."""

    objects: list[Any]

    def __init__(self, build: Callable[[], Any], height: int) -> None:
        super().__init__(Lookout(self.arrive, height), sizing_mode="stretch_width", margin=0)
        self._build = build

    def arrive(self) -> None:
        if isinstance(self.objects[0], Lookout):
            with in_one_message():
                self.objects = [self._build()]
