"""A page of the dashboard in a frame. The kernel itself serves it, on the loopback address."""

import asyncio
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cache
from html import escape
from typing import Any


@dataclass(frozen=True)
class View:
    """A page of the dashboard, which Jupyter shows in a frame when it is a cell's last value.

    Attributes:
        url: The page's address, which also opens in a browser tab of its own.
        height: The frame's height in pixels.
    """

    url: str
    height: int

    def _repr_html_(self) -> str:
        style = f"width: 100%; height: {self.height:d}px; border: 1px solid #8886; border-radius: 8px"
        whole = escape(self.url.replace("&embedded=true", "").replace("embedded=true", ""))
        return (
            f'<iframe src="{escape(self.url)}" title="invenc" style="{style}"></iframe>'
            f'<p>☰ opens more settings. <a href="{whole}" target="_blank">Open the whole dashboard.</a></p>'
        )


@cache
def _port(wanted: int) -> int:
    """Start a server on a thread of its own, once for each `wanted` port, and return the port that it got."""
    from invenc.app.server import startup

    started: Future[int] = Future()

    async def serve() -> None:
        try:
            running = startup.listening(wanted, show=False)
            running.start()
        except Exception as error:
            started.set_exception(error)
            return
        started.set_result(running.port)
        await asyncio.Event().wait()

    threading.Thread(target=asyncio.run, args=[serve()], name="invenc-dashboard", daemon=True).start()
    return started.result()


def dashboard(page: str, settings: Mapping[str, Any] | None = None, height: int = 700, port: int = 0) -> View:
    """Show a live page of the dashboard below a notebook cell.

    The first call starts a server inside the kernel, which only this machine can reach and which ends with the kernel.
    It offers the parts that you have registered. It changes nothing else in the kernel: Bokeh, Panel, the warning
    filters and the number of threads that torch uses stay as they are.

    Args:
        page: The page to show: "regularise", "train", "weights", "principal", "robustness", "generate",
            "representers", "restore" or "compare".
        settings: Settings to open with, by their keys in the dashboard's address, such as `{"model.k": 3}`.
        height: The frame's height in pixels.
        port: The port to serve on. 0 takes a free one; name one if you have to forward it from a remote kernel.

    Returns:
        An object that Jupyter shows as a frame. Its `url` is the page's address.

    Raises:
        ValueError: If the page or a setting is unknown or out of range, or the port is taken.
    """
    from invenc.app.state.settings import from_query, to_query

    query = {"page": page, "embedded": True, **(settings or {})}
    config, refused = from_query({path: str(value) for path, value in query.items()})
    if refused:
        raise ValueError("; ".join(refused) + ".")
    return View(f"http://localhost:{_port(port)}/?{to_query(config)}", height)
