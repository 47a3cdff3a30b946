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
    """`settings` are those of the dashboard's address. Give a `port` if you have to forward it."""
    from invenc.app.state.settings import from_query, to_query

    query = {"page": page, "embedded": True, **(settings or {})}
    config, refused = from_query({path: str(value) for path, value in query.items()})
    if refused:
        raise ValueError(refused.removeprefix("Part of the address was ignored. "))
    return View(f"http://localhost:{_port(port)}/?{to_query(config)}", height)
