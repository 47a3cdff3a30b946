"""Starting the server, by `invenc serve` or by `panel serve dashboards/`."""

import gc
import logging
import os
import secrets
import threading
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import bokeh.server.server
import panel as pn
import torch
from bokeh.server.util import bind_sockets
from sklearn.exceptions import ConvergenceWarning
from tornado.websocket import WebSocketClosedError

from invenc.app.server import bokeh_patches
from invenc.app.shell import create_page
from invenc.app.state import datasets, pins, runs
from invenc.app.state.settings import DEFAULTS
from invenc.app.widgets.field import ASSETS
from invenc.register import PLUGIN_VARIABLE, run_plugins

LOOPBACK = "127.0.0.1"
LOGIN_NAME = "class"


def listen_on_loopback_by_default() -> None:
    """`panel serve` listens on every interface while it prints "localhost". `--address` still overrides this."""

    def bind(address: str | None, port: int) -> Any:
        return bind_sockets(address or LOOPBACK, port)

    bokeh.server.server.bind_sockets = bind


def _is_news(record: logging.LogRecord) -> bool:
    """A tab may close while a frame is on its way to it, and Panel then leaves the failed write unread."""
    return not (record.exc_info and isinstance(record.exc_info[1], WebSocketClosedError))


def run_named_plugins() -> None:
    """`panel serve` takes no options of ours, so a variable names them."""
    run_plugins(filter(None, os.environ.get(PLUGIN_VARIABLE, "").split(os.pathsep)))


def prepare() -> None:
    logging.getLogger("asyncio").addFilter(_is_news)
    warnings.filterwarnings("ignore", category=ConvergenceWarning)  # The Representers page shows each gap.
    # Small models gain little from a second thread, and two threads crawl once a browser wants a core too.
    torch.set_num_threads(1)
    bokeh_patches.install()
    gc.freeze()  # Otherwise every full collection walks through all of torch, while every tab waits.
    datasets.offered()  # A folder that is wrong stops the server now, not at the first visit.
    pins.results_folder()
    runs.most_runs()
    threading.Thread(target=datasets.problem_for, args=(DEFAULTS.problem,)).start()


def _login(password: str | None) -> dict[str, Any]:
    if password is None:
        return {}
    if not password.strip():
        raise ValueError("The password is empty. Give one, or leave it out to serve without a login.")
    return {
        "basic_auth": {LOGIN_NAME: password},
        "login_template": str(ASSETS / "login.html"),
        "cookie_secret": secrets.token_urlsafe(32),
        "secret_key": secrets.token_urlsafe(32),
        "sign_sessions": True,
    }


def listening(port: int, address: str = LOOPBACK, origins: Sequence[str] = (), **options: Any) -> Any:
    """A server that has its socket and has yet to start. Port 0 takes a free one, for `localhost` alone."""
    prepare()
    allowed = [*(f"{host}:{port}" for host in ("localhost", LOOPBACK, address)), *origins] if port else None
    try:
        return pn.serve(create_page, port, address, allowed, title="invenc", start=False, verbose=False, **options)
    except OSError as error:
        raise ValueError(f"Cannot listen on {address}:{port} ({error.strerror}). Choose another --port.") from error


def serve(
    port: int,
    address: str,
    origins: list[str],
    show: bool,
    data_dir: Path | None = None,
    results: Path | None = None,
    password: str | None = None,
    max_runs: int | None = None,
) -> None:
    named = {datasets.FOLDER_VARIABLE: data_dir, pins.FOLDER_VARIABLE: results, runs.RUNS_VARIABLE: max_runs}
    os.environ.update({variable: str(value) for variable, value in named.items() if value is not None})
    server = listening(port, address, origins, show=show, **_login(password))
    print(
        f"invenc is at http://{'localhost' if address == LOOPBACK else address}:{port}/ (Ctrl-C stops it)",
        flush=True,
    )
    server.start()
    server.run_until_shutdown()
