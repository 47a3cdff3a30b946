"""Starting the server, by `invenc serve` or by `panel serve dashboards/`."""

import ctypes
import gc
import os
import platform
import secrets
import sys
import threading
import warnings
import webbrowser
from collections.abc import Sequence
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

import panel as pn
import torch
from sklearn.exceptions import ConvergenceWarning

from invenc._devices import working_device
from invenc.app.server.addresses import LOOPBACK, bare_address, origin_spellings, url_host, url_prefix
from invenc.app.server.bokeh_patches import patch_process
from invenc.app.server.server_repairs import ignore_closed_tabs, repair_server
from invenc.app.server.window import create_page
from invenc.app.state import datasets, pins, runs
from invenc.app.state.settings import DEFAULTS
from invenc.register import PLUGIN_VARIABLE, run_plugins

LOGIN_NAME = "class"
M_ARENA_MAX = -8


def run_named_plugins() -> None:
    """Run the plugin files that `INVENC_PLUGINS` names, since `panel serve` takes no options of ours."""
    run_plugins(filter(None, os.environ.get(PLUGIN_VARIABLE, "").split(os.pathsep)))


def tune_process() -> None:
    """Set up a process that exists only to serve the dashboard. A user's kernel must be left as it is."""
    warnings.filterwarnings("ignore", category=ConvergenceWarning)  # The Representers page shows each gap.
    # Small models gain little from a second thread, and two threads crawl once a browser wants a core too.
    torch.set_num_threads(1)
    if platform.libc_ver()[0] == "glibc":  # Otherwise each of many threads keeps freed memory in a heap of its own.
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 2)
    repair_server()
    patch_process()
    gc.freeze()  # Otherwise every full collection walks through all of torch, while every tab waits.


def _unlock_cached_properties() -> None:
    """Python 3.11 gives each cached property one lock for all objects, so visitors would wait for each other."""
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("invenc.")]
    classes = {each for module in modules for each in vars(module).values() if isinstance(each, type)}
    for owner in (each for each in classes if each.__module__.startswith("invenc.")):
        for attribute in vars(owner).values():
            if isinstance(attribute, cached_property):
                vars(attribute)["lock"] = nullcontext()


def prepare() -> None:
    """Check the server's environment variables, and start loading the first page's data."""
    datasets.offered()  # A folder that is wrong stops the server now, not at the first visit.
    pins.results_folder()
    runs.most_runs()
    runs.starters()
    working_device()
    _unlock_cached_properties()
    threading.Thread(target=datasets.problem_for, args=(DEFAULTS.problem,)).start()


def _login(password: str | None, prefix: str) -> dict[str, Any]:
    if password is None:
        return {}
    if not password.strip():
        raise ValueError("The password is empty. Give one, or leave it out to serve without a login.")
    return {
        "basic_auth": {LOGIN_NAME: password},
        "cookie_path": prefix or "/",
        "use_xheaders": True,  # If a proxy says that the visitor uses HTTPS, the cookie is marked as secure.
        "cookie_secret": secrets.token_urlsafe(32),
        "secret_key": secrets.token_urlsafe(32),
        "sign_sessions": True,
    }


def listening(port: int, address: str = LOOPBACK, origins: Sequence[str] = (), **options: Any) -> Any:
    """A server that has its socket and has yet to start. Port 0 takes a free one, for `localhost` alone."""
    prepare()
    own = f"{url_host(address)}:{port}"
    allowed = [f"localhost:{port}", f"{LOOPBACK}:{port}", own, *origins] if port else None
    try:
        server = pn.serve(create_page, port, address, allowed, title="invenc", start=False, verbose=False, **options)
    except OSError as error:
        raise ValueError(f"Cannot listen on {own} ({error.strerror}). Choose another --port or --address.") from error
    ignore_closed_tabs(server.io_loop.asyncio_loop)
    return server


def serve(
    port: int,
    address: str,
    origins: list[str],
    show: bool,
    data_dir: Path | None = None,
    results: Path | None = None,
    password: str | None = None,
    max_runs: int | None = None,
    prefix: str = "",
) -> None:
    """Serve the dashboard until the process is stopped. The arguments are the options of `invenc serve`."""
    address, prefix = bare_address(address), url_prefix(prefix)
    allowed = [name for origin in [f"[::1]:{port}", *origins] for name in origin_spellings(origin)]
    named = {datasets.FOLDER_VARIABLE: data_dir, pins.FOLDER_VARIABLE: results, runs.RUNS_VARIABLE: max_runs}
    os.environ.update({variable: str(value) for variable, value in named.items() if value is not None})
    tune_process()
    server = listening(port, address, allowed, show=False, prefix=prefix, **_login(password, prefix))
    url = f"http://{'localhost' if address == LOOPBACK else url_host(address)}:{port}{prefix}/"
    print(f"invenc is at {url} (Ctrl-C stops it)", flush=True)
    if show:  # Panel would leave the brackets off an IPv6 address.
        server.io_loop.add_callback(webbrowser.open, url)
    server.start()
    server.run_until_shutdown()
