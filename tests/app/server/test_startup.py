"""Where the two commands listen, whom they let in, and where a visitor lands."""

import asyncio
import re
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlencode, urljoin, urlsplit

import psutil
import pytest
from tornado.httpclient import HTTPClientError, HTTPRequest
from tornado.websocket import websocket_connect

from tests.browser import BIN, ROOT, Tab, serving
from tests.cli.conftest import run  # noqa: F401

pytestmark = pytest.mark.browser
ESTIMATE = "Reconstruction x̂/image"
PASSWORD = "ς & ω"
LESSON = "?regularise.size=64&regularise.lam=0.25"
ORIGINS = "myhost:443", "LAB-PC:5006", "plain"


def listening_addresses(process):
    sockets = psutil.Process(process.pid).net_connections("tcp")
    return {tuple(each.laddr) for each in sockets if each.status == psutil.CONN_LISTEN}


def ask(url, cookie="", **form):
    """The headers and the text that answer one request, even if it is redirected."""
    parts, headers = urlsplit(url), {"Content-Type": "application/x-www-form-urlencoded", "Cookie": cookie}
    with closing(HTTPConnection(parts.netloc)) as connection:
        path = parts._replace(scheme="", netloc="").geturl()
        connection.request("POST" if form else "GET", path, urlencode(form), headers)
        answer = connection.getresponse()
        return answer.headers, answer.read().decode()


def redirected(url, **form):
    return urljoin(url, ask(url, **form)[0]["Location"])


def cookies_from(url, **form):
    return "; ".join(each.split(";")[0] for each in ask(url, **form)[0].get_all("Set-Cookie", []))


def admitted(url, origins, cookie=""):
    """Those of `origins` whose pages may open the websocket of the dashboard at `url`."""
    token = re.search(r'"token":\s*"([^"]+)"', ask(f"{url}?page=compare", cookie)[1])[1]

    async def admits(origin):
        request = HTTPRequest(f"ws{url[4:].rstrip('/')}/ws", headers={"Origin": origin, "Cookie": cookie})
        try:
            websocket = await websocket_connect(request, subprotocols=["bokeh", token])
        except HTTPClientError:
            return False
        for _ in ("header", "metadata", "content"):
            await websocket.read_message()
        websocket.close()
        return await websocket.read_message() is None

    with ThreadPoolExecutor(1) as pool:  # Playwright's event loop has this thread.
        return [origin for origin in origins if pool.submit(asyncio.run, admits(origin)).result()]


@contextmanager
def launched(wait, command, *arguments):
    """A command's process, once it listens or has stopped."""
    piped = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([BIN / command, *arguments], cwd=ROOT, **piped) as process:
        try:
            wait(lambda: process.poll() is not None or listening_addresses(process))
            yield process
        finally:
            for child in psutil.Process(process.pid).children() if process.poll() is None else ():
                child.kill()
            process.kill()


@pytest.fixture(scope="module")
def packaged(tmp_path_factory):
    """`invenc serve`, outside the checkout, with a password."""
    command = "invenc", "serve", *(f"--origin={origin}" for origin in ORIGINS)
    with serving(command, tmp_path_factory.mktemp("elsewhere"), "/", {"INVENC_PASSWORD": PASSWORD}) as running:
        yield running


@pytest.fixture(scope="module")
def checked_out():
    """`panel serve`, under a prefix, with a password."""
    options = "--basic-auth", PASSWORD, "--cookie-secret", "secret", "--prefix", "course"
    command = "panel", "serve", "dashboards/", *options, *(f"--allow-websocket-origin={origin}" for origin in ORIGINS)
    with serving(command, path="/course/dashboards") as running:
        yield running


@pytest.fixture(params=["packaged", "checked_out"])
def guarded(request):
    return request.getfixturevalue(request.param)


def test_panel_serve_listens_on_loopback_only(server):
    assert listening_addresses(server.process) == {("127.0.0.1", server.port)}


def test_invenc_serve_listens_on_loopback_only_and_a_password_keeps_strangers_out(windows, packaged):
    assert listening_addresses(packaged.process) == {("127.0.0.1", packaged.port)}
    packaged.log.write_text("")  # Another test has it refuse some origins.
    tab = Tab(windows, packaged.url + LESSON)
    tab.page.get_by_label("Password").fill("guess")
    tab.press("Enter")
    tab.wait_for_text("not the password")
    tab.page.get_by_label("Password").fill(PASSWORD)
    tab.press("Enter")
    tab.data(ESTIMATE)
    assert "regularise.lam=0.25" in tab.query()
    with tab.changing(ESTIMATE):
        tab.slide("regularise.lam")
    windows.take_back(tab)
    assert (tab.errors, packaged.errors()) == ([], "")


def test_mistyped_passwords_keep_the_link_whatever_another_tab_opens(guarded):
    login = redirected(guarded.url + LESSON)
    for _ in range(2):
        login = redirected(login, username="class", password="guess")
    cookie = cookies_from(redirected(f"{guarded.url}?page=train"))
    assert redirected(login, cookie=cookie, username="class", password=PASSWORD) == guarded.url + LESSON


def test_the_way_through_the_login_stays_under_a_path_that_a_proxy_strips(guarded):
    def outside(url):
        return url.replace(f":{guarded.port}/", f":{guarded.port}/stripped/")

    login = redirected(guarded.url + LESSON)
    headers, _ = ask(login, cookies_from(login), username="class", password=PASSWORD)
    assert urljoin(outside(login), headers["Location"]) == outside(guarded.url + LESSON)


@pytest.mark.parametrize("path", ["/course", "/course/", "/course/dashboards/"])
def test_every_spelling_of_the_address_leads_to_the_login(checked_out, path):
    url = urljoin(checked_out.url, path)
    while (onward := redirected(url)) != url:
        url = onward
    assert urlsplit(url).path == "/course/login"


@pytest.mark.parametrize("link", ["", "//example.invalid/", "https://example.invalid/", "/course/../x", "/courses"])
def test_a_login_leads_nowhere_but_to_the_dashboard(checked_out, link):
    login = urljoin(checked_out.url, f"login?{urlencode({'next': link})}")
    assert redirected(login, username="class", password=PASSWORD) == urljoin(checked_out.url, "/course/")


def test_a_login_outranks_an_old_one_for_the_whole_host(checked_out):
    """A browser sends the cookie for the longer path first."""
    cookie = cookies_from(urljoin(checked_out.url, "login"), username="class", password=PASSWORD)
    headers, _ = ask(f"{checked_out.url}?page=compare", f"{cookie}; user=old")
    assert headers["Location"] is None


def test_panel_serve_passes_a_link_to_the_bare_address_on_with_its_settings(server):
    assert redirected(f"http://localhost:{server.port}/{LESSON}") == server.url + LESSON


@pytest.mark.parametrize("page", ["login", "logout"])
def test_logging_in_and_out_needs_no_other_host(guarded, page):
    _, text = ask(urljoin(guarded.url, page))
    assert re.findall(r"""(?:src=|href=|url\()["']?((?:\w+:)?//[^"')]+)""", text) == []
    assert "invenc" in text


def test_an_origin_is_matched_as_a_browser_sends_it(guarded):
    cookie = cookies_from(urljoin(guarded.url, "login"), username="class", password=PASSWORD)
    named = ["https://myhost", "http://lab-pc:5006", "http://plain", "https://plain"]
    others = ["https://myhost:8443", "http://lab-pc", "http://plain:5006", "https://other"]
    assert admitted(guarded.url, named + others, cookie) == named


@pytest.mark.thorough
def test_an_ipv6_address_is_served_and_an_origin_may_be_a_url(wait):
    try:
        with socket.create_server(("::1", 0), family=socket.AF_INET6) as probe:
            port = probe.getsockname()[1]
    except OSError:
        pytest.skip("needs the IPv6 loopback address")
    options = "--address", "::1", "--port", str(port), "--origin", "https://Pasted:8443/invenc/?page=train"
    with launched(wait, "invenc", "serve", *options) as process:
        assert f"is at http://[::1]:{port}/ " in process.stdout.readline()
        assert listening_addresses(process) == {("::1", port)}
        named = [f"http://[::1]:{port}", "https://pasted:8443"]
        assert admitted(f"http://[::1]:{port}/", [*named, f"http://[::2]:{port}"]) == named


def test_panel_serve_refuses_several_processes_and_says_why(wait):
    with launched(wait, "panel", "serve", "dashboards/", "--port", "0", "--num-procs", "2") as process:
        assert process.poll() == 1
        assert re.search("one process.*Leave out --num-procs", process.stdout.read())


@pytest.mark.parametrize("option", ["--origin=myhost:port", "--prefix=https://a/b", "--address=127.0.0.1:5006"])
def test_a_bad_origin_prefix_or_address_is_named(option, run):  # noqa: F811
    with socket.create_server(("127.0.0.1", 0)) as taken:  # So that no server can start in this process.
        code, _, errors = run(f"serve --port {taken.getsockname()[1]} {option}")
    assert code == 1
    assert repr(option.split("=")[1]) in errors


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
