"""A page of the dashboard in a frame. The kernel itself serves it, on the loopback address."""

import asyncio
import threading
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cache
from html import escape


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


def served(query: str, height: int, port: int) -> View:
    """The page with these settings, from a server that only this machine can reach and that ends with the kernel."""
    return View(f"http://localhost:{_port(port)}/?{query}", height)
