"""Starting the server, by `invenc serve` or by `panel serve dashboards/`."""

import gc
import logging
import os
import threading
import warnings
from pathlib import Path
from typing import Any

import bokeh.server.server
import panel as pn
import torch
from bokeh.server.util import bind_sockets
from sklearn.exceptions import ConvergenceWarning
from tornado.websocket import WebSocketClosedError

from invenc.app import datasets, pins, quicker
from invenc.app.settings import DEFAULTS
from invenc.app.shell import create_page
from invenc.register import PLUGIN_VARIABLE, run_plugins

LOOPBACK = "127.0.0.1"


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
    quicker.install()
    gc.freeze()  # Otherwise every full collection walks through all of torch, while every tab waits.
    datasets.offered()  # A folder that is wrong stops the server now, not at the first visit.
    pins.results_folder()
    threading.Thread(target=datasets.problem_for, args=(DEFAULTS.problem,)).start()


def serve(
    port: int, address: str, origins: list[str], show: bool, data_dir: Path | None = None, results: Path | None = None
) -> None:
    named = {datasets.FOLDER_VARIABLE: data_dir, pins.FOLDER_VARIABLE: results}
    os.environ.update({variable: str(folder) for variable, folder in named.items() if folder is not None})
    prepare()
    local = [f"{host}:{port}" for host in ("localhost", LOOPBACK, address)]
    try:
        server = pn.serve(
            create_page,
            port,
            address,
            websocket_origin=local + origins,
            title="invenc",
            show=show,
            start=False,
            verbose=False,
        )
    except OSError as error:
        raise ValueError(f"Cannot listen on {address}:{port} ({error.strerror}). Choose another --port.") from error
    print(
        f"invenc is at http://{'localhost' if address == LOOPBACK else address}:{port}/ (Ctrl-C stops it)",
        flush=True,
    )
    server.start()
    server.run_until_shutdown()
