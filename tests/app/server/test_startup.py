"""Where the two commands listen, and whom they let in."""

import psutil
import pytest

from tests.browser import Tab, serving

pytestmark = pytest.mark.browser
ESTIMATE = "Reconstruction x̂/image"


def listening_addresses(server):
    sockets = psutil.Process(server.process.pid).net_connections("tcp")
    return {tuple(each.laddr) for each in sockets if each.status == psutil.CONN_LISTEN}


@pytest.fixture
def packaged(tmp_path):
    """`invenc serve`, outside the checkout, with a password."""
    variables = {"INVENC_PASSWORD": "ς & ω"}
    with serving(("invenc", "serve"), tmp_path, "/?regularise.size=64", variables) as running:
        yield running


def test_panel_serve_listens_on_loopback_only(server):
    assert listening_addresses(server) == {("127.0.0.1", server.port)}


def test_invenc_serve_listens_on_loopback_only_and_a_password_keeps_strangers_out(windows, packaged):
    assert listening_addresses(packaged) == {("127.0.0.1", packaged.port)}
    tab = Tab(windows, packaged.url)
    tab.page.get_by_label("Password").fill("guess")
    tab.press("Enter")
    tab.wait_for_text("not the password")
    tab.page.goto(packaged.url)
    tab.page.get_by_label("Password").fill("ς & ω")
    tab.press("Enter")
    with tab.changing(ESTIMATE):
        tab.slide("regularise.lam")
    windows.take_back(tab)
    assert (tab.errors, packaged.errors()) == ([], "")


@pytest.mark.thorough
def test_a_browser_slower_than_its_session_still_needs_no_internet(browser):
    """Even without the speed patches."""
    brief = "--check-unused-sessions", "100", "--unused-session-lifetime", "1"
    with serving(("panel", "serve", "dashboards/", *brief), variables={"INVENC_PATCHES": "0"}) as server:
        tab = Tab(browser, f"{server.url}?page=compare")
        tab.wait_for_text("Nothing to compare yet")
        tab.page.close()
        assert tab.errors == []
        assert server.log.read_text().count("without the speed patches") == 1
