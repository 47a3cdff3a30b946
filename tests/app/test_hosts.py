"""The dashboard behind a password, and inside JupyterLab."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.browser import Tab, serving

pytestmark = pytest.mark.browser
CELLS = [
    "from invenc import notebook\nnotebook.start()",
    'notebook.curves("across", "up", {"rising": ([0, 1], [0, 1])})',
    'notebook.dashboard("regularise", {"regularise.size": 64}, height=400)',
    'notebook.dashboard("train", {"problem.data": "digits", "train.steps": 40}, height=400)',
]


def test_a_password_keeps_strangers_out(browser, tmp_path):
    with serving(("invenc", "serve"), tmp_path, "/?page=compare", {"INVENC_PASSWORD": "ς & ω"}) as server:
        tab = Tab(browser, server.url)
        for password, seen in (("guess", "not the password"), ("ς & ω", "Nothing to compare yet")):
            tab.page.goto(server.url)
            tab.page.get_by_label("Password").fill(password)
            tab.press("Enter")
            tab.wait_for_text(seen)
        tab.page.close()
        assert (tab.errors, server.errors()) == ([], "")


def test_figures_sliders_and_training_work_in_jupyterlab(browser, tmp_path):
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
        page = (tab := Tab(browser, lab.url, (1300, 1700))).page
        page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status == 'idle'"
        )
        page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
        page.locator(".jp-OutputArea .bk-Figure canvas").first.wait_for()
        sliders, training = (page.frame_locator(f"iframe[src*='{part}']") for part in ("size=64", "page=train"))
        (score := sliders.locator(".tile b").first).wait_for()
        before = score.inner_text()
        sliders.locator(".regularise-lam input[type=range]").press("End")
        expect(score).not_to_have_text(before, timeout=120_000)
        training.get_by_text("Untrained").wait_for()
        training.get_by_role("button", name=re.compile("Train$")).click()
        training.get_by_text("Finished at step 40").wait_for()
        page.close()
        assert [error for error in tab.errors if "tried to fetch" in error] == []


@pytest.mark.thorough
def test_a_browser_slower_than_its_session_still_needs_no_internet(browser):
    brief = "--check-unused-sessions", "100", "--unused-session-lifetime", "1"
    with serving(("panel", "serve", "dashboards/", *brief)) as server:
        tab = Tab(browser, f"{server.url}?page=compare")
        tab.wait_for_text("Nothing to compare yet")
        tab.page.close()
        assert tab.errors == []


def test_a_narrow_frame_with_the_sidebar_open_keeps_its_figures_in_view(browser, server):
    tab = Tab(browser, f"{server.url}?page=generate&generate.source=train", (900, 700))
    tab.wait_for_text("gives one answer for each input")
    tab.wait_for_text("Trained beforehand")
    assert tab.page.locator(".run-status").bounding_box()["height"] < 60
    tab.page.close()
