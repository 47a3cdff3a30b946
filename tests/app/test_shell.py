"""The frame round the pages: bad addresses, moving between pages, and leaving."""

import re
import time

import pytest
from playwright.sync_api import expect

from tests.browser import Tab, serving
from tests.clients import Classroom

pytestmark = pytest.mark.browser
ESTIMATE = "Reconstruction x̂/image"


@pytest.mark.thorough
def test_trouble_gives_a_message_and_a_working_page(visit):
    tab = visit("?page=train&model.k=<img src=x onerror=alert(1)>&model.layer=dense&model.width=4096&dark=true")
    tab.wait_for_text("<img src=x")
    tab.wait_for_text("past the limit")
    tab.choose("model.layer", "Convolution")
    tab.wait_for_text("Trained beforehand")
    tab.slide("train.rate", "End")
    expect(tab.page).to_have_url(re.compile("train.rate=10"))
    tab.press("Train")
    tab.wait_for_text("Training diverged")
    tab.open("Regularise")
    with tab.changing(ESTIMATE):
        tab.slide("regularise.lam")


@pytest.mark.thorough
def test_a_new_page_opens_at_its_top_and_leaving_mid_run_stops_the_run_quietly(windows):
    """The server has room for one run, so a second tab can train only once the first tab's session has ended."""
    brief = "--check-unused-sessions", "200", "--unused-session-lifetime", "3000"
    with serving(("panel", "serve", "dashboards/", *brief), variables={"INVENC_MAX_RUNS": "1"}) as server:
        tab = Tab(windows, f"{server.url}?train.steps=50000")
        tab.data(ESTIMATE)
        tab.figure("L-curve")
        tab.open("Train")
        tab.wait_for_text("Untrained")
        expect(tab.page.get_by_role("button", name="Reset")).to_be_in_viewport()
        tab.press("Train")
        tab.wait_for_text("Training: step")
        with Classroom(f"{server.url}?page=train&problem.data=digits&train.steps=50000", 1) as room:
            room.press_train()
            room.wait_for("at its limit")
            windows.take_back(tab)

            def second_tab_trains():
                room.clients[0].statuses.clear()
                room.press_train()
                time.sleep(1)
                return any("Training: step" in text for text in room.clients[0].statuses)

            assert any(second_tab_trains() for _ in range(60))
        assert (tab.errors, server.errors()) == ([], "")
