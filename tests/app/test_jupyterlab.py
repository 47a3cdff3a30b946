"""Figures, and the dashboard in a frame on a port of its own, inside JupyterLab."""

import json
import re

import pytest

from tests.browser import Tab, serving

pytestmark = [pytest.mark.browser, pytest.mark.thorough]
CELLS = [
    "from invenc import notebook\nnotebook.start()",
    'notebook.curves("across", "up", {"rising": ([0, 1], [0, 1])})',
    'notebook.dashboard("train", {"problem.data": "digits", "train.steps": 40}, height=400, port=0)',
]


def test_figures_sliders_and_training_work_in_jupyterlab(windows, tmp_path):
    blank = {"cell_type": "code", "execution_count": None, "metadata": {}, "outputs": []}
    book = {"cells": [blank | {"source": source} for source in CELLS], "nbformat": 4, "nbformat_minor": 4}
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    (tmp_path / "book.ipynb").write_text(json.dumps(book | {"metadata": kernel}))
    options = "--no-browser --allow-root --IdentityProvider.token=test --LabApp.expose_app_in_browser=True"
    quiet = "--LabApp.news_url=None --LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"
    homes = {
        f"JUPYTER{name}_DIR": str(tmp_path / name) for name in ("_CONFIG", "_DATA", "LAB_WORKSPACES", "LAB_SETTINGS")
    }
    command = "jupyter-lab", *options.split(), *quiet.split(), "--LabApp.extension_manager=readonly"
    with serving(command, tmp_path, "/doc/tree/book.ipynb?token=test", homes) as lab:
        page = (tab := Tab(windows, lab.url, (1300, 1200))).page
        page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status == 'idle'"
        )
        page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
        page.locator(".jp-OutputArea .bk-Figure canvas").first.wait_for()
        frame = page.frame_locator("iframe[src*='page=train']")
        frame.get_by_text("Untrained").wait_for()
        frame.get_by_role("button", name=re.compile("Train$")).click()
        frame.get_by_text("Finished at step 40").wait_for()
        frame.locator(".model-k input[type=range]:visible").first.press("End")
        frame.get_by_text("Untrained").wait_for()
        page.close()
        assert [error for error in tab.errors if "tried to fetch" in error] == []
