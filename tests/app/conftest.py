import os
import time

import numpy as np
import pytest

from tests.browser import Tab, chromium, find_chromium, serving


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    offered = tmp_path_factory.mktemp("offered")
    np.savez(offered / "Grains_train.npz", np.random.default_rng(0).integers(0, 256, (40, 12, 12), dtype=np.uint8))
    with serving(variables={"INVENC_DATA_DIR": str(offered)}) as running:
        yield running


@pytest.fixture(scope="session")
def browser():
    if not find_chromium() and not os.environ.get("CI"):
        pytest.skip("needs Chromium on PATH")
    with chromium() as running:
        yield running


@pytest.fixture
def visit(browser, server):
    tabs = []

    def open_tab(query=""):
        tabs.append(Tab(browser, f"{server.url}{query}"))
        return tabs[-1]

    yield open_tab
    for tab in tabs:
        tab.page.close()
    assert [error for tab in tabs for error in tab.errors] == []
    assert server.errors() == ""


@pytest.fixture
def wait():
    def until(predicate):
        for _ in range(1200):
            if predicate():
                return
            time.sleep(0.05)
        pytest.fail("gave up waiting")

    return until
