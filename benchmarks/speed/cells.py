"""A slider in a notebook's cell, under JupyterHub, beside the same slider in the dashboard. Both restore 256×256."""

import statistics
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.speed.serving import IMAGE, slider_times
from benchmarks.speed.timing import Row, Rows, Setting
from tests.browser import Tab, serving
from tests.jupyter import Notebook, confined, has_proxy, hub, write_notebook

PROBLEM = """
import invenc
from invenc.config import ProblemConfig
study = invenc.workflows.Study(ProblemConfig(), invenc.data.photograph("camera", 256))
"""
CELLS = {
    "`explore`": (
        PROBLEM + "invenc.explore(study.operator, study.y, study.truth)",
        ("explore.tikhonov.lam", "explore.tsvd.rank"),
    ),
    "`notebook.dashboard`": (
        PROBLEM + "invenc.notebook.dashboard('regularise')",
        ("regularise.lam", "regularise.rank"),
    ),
}


def median_time(tab: Tab, paths: tuple[str, ...]) -> float:
    tab.data(IMAGE)
    tab.page.wait_for_timeout(5000)
    return statistics.median(slider_times(tab, paths))


def rows(setting: Setting) -> Rows:
    if not has_proxy():
        yield Row("Slider to pixels in a cell", "Not run: it needs JupyterHub's configurable-http-proxy on the PATH")
        return
    with sync_playwright() as playwright:
        with serving() as server:
            browser = confined(playwright.chromium, server.port)
            usual = median_time(Tab(browser, server.url, (1280, 800)), ("regularise.lam", "regularise.rank"))
            browser.close()
        for name, (code, paths) in CELLS.items():
            with tempfile.TemporaryDirectory() as folder, hub(Path(folder)) as server:
                write_notebook(Path(folder) / "book.ipynb", [code])
                book = Notebook(browser := confined(playwright.chromium, server.port), server, "book.ipynb")
                assert book.run(0) == ""
                taken = median_time(book, paths)
                browser.close()
            result = f"{taken / usual:.2f}×: {taken:.0f} ms against {usual:.0f}"
            yield Row(f"Slider to pixels in a cell, {name}", result, "≤ 2× the dashboard", taken <= 2 * usual)
