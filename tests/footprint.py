"""Finds what the dashboard changes in the process that runs it. Run it where invenc has not been imported yet."""

import gc
import json
import logging
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from unittest import mock
from urllib.request import urlopen

import bokeh.server.server  # noqa: F401
import panel as pn
import panel.custom
import panel.io.server
import panel_material_ui  # noqa: F401
import psutil
import torch

filters_of_invenc = []


def add_filter(*item, append, add=warnings._add_filter):
    if sys._getframe(2).f_globals["__name__"].startswith("invenc"):
        filters_of_invenc.append(item)
    add(*item, append=append)


def callables():
    """Each function, class and property that the modules and classes of Bokeh and Panel hold."""
    modules = [module for name, module in sys.modules.copy().items() if name.startswith(("bokeh", "panel"))]
    classes = {each for module in modules for each in vars(module).values() if isinstance(each, type)}
    owners = [*modules, *(each for each in classes if each.__module__.startswith(("bokeh", "panel")))]
    return {
        f"{getattr(owner, '__module__', '')}:{owner.__name__}.{name}": value
        for owner in owners
        for name, value in vars(owner).copy().items()
        if callable(value) or isinstance(value, property) or name in ("_debounce", "__javascript_raw__", "__css_raw__")
    }


def on_a_new_thread(function):
    """What the server's thread tells torch reaches later threads, but not those that are running."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def state():
    """Of the warning filters, only those count that invenc sets, since libraries add their own as they load."""
    return (
        callables()
        | {f"pn.config.{name}": repr(getattr(pn.config, name)) for name in pn.config.param}
        | {
            "frozen objects": gc.get_freeze_count() > 0,
            "torch's threads": (torch.get_num_threads(), on_a_new_thread(torch.get_num_threads)),
            "warning filters": len(filters_of_invenc),
            "log filters": len(logging.getLogger("asyncio").filters),
            "followers of the busy flag": len(pn.state.param.watchers.get("busy", {}).get("value", [])),
        }
    )


def changed_by(action):
    before = state()
    action()
    after = state()
    return sorted(name.split(":")[-1] for name in before if after.get(name) != before[name])


def listening():
    return {each.laddr for each in psutil.Process().net_connections("tcp") if each.status == psutil.CONN_LISTEN}


def report():
    found, sockets, threads = {}, listening(), torch.get_num_threads()

    def serve():
        from invenc import notebook

        notebook.dashboard("train", port=0)
        page = urlopen(notebook.dashboard("compare", {"dark": True}).url).read().decode()
        found["page has its scripts"] = "data:text/javascript" in page

    def show():
        from invenc import notebook

        output, _ = notebook.dashboard("regularise", {"regularise.size": 64})._repr_mimebundle_()
        found["cell has its picture"] = json.dumps("Tikhonov, λ = 0.02") in output["text/html"]

    torch.set_num_threads(3)
    with mock.patch("warnings._add_filter", add_filter):
        found["importing"] = changed_by(lambda: import_module("invenc.app.server.startup"))
        found["showing"] = changed_by(show)
        found["addresses of a cell"] = [address.ip for address in listening() - sockets]
        found["serving"] = changed_by(serve)
        found["addresses"] = [address.ip for address in listening() - sockets]
    torch.set_num_threads(threads)
    return json.dumps(found)
