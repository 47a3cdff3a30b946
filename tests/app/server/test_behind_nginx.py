"""A lesson behind nginx, with the configuration and the command that docs/serving.md prints."""

import os
import re
import shlex
import shutil
import socket
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np
import pytest
import skimage.data
import tifffile

from tests.browser import ROOT, Tab, serving

pytestmark = pytest.mark.browser
NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
ESTIMATE = "Reconstruction x̂/image"
# What a system's nginx.conf would hold. One process, which writes only in its own folder.
AROUND_THE_SITE = """
daemon off; master_process off; pid pid; error_log stderr;
events {}
http {
    log_format paths $request_uri; access_log requests paths;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    include site.conf;
}
"""


def advised(language, replacements):
    """The manual's block in that language about the proxy, with our own ports and paths."""
    section = (ROOT / "docs/serving.md").read_text(encoding="utf-8").split("## Behind a proxy")[1]
    block = re.search(rf"```{language}\n(.*?)```", section, re.S)[1]
    for old, new in replacements.items():
        assert old in block
        block = block.replace(old, new)
    return block


@contextmanager
def proxying(folder, port, server_port, wait):
    certificate = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    files = "-keyout localhost.key -out localhost.crt"
    subprocess.run(["openssl", *certificate.split(), *files.split()], cwd=folder, check=True, capture_output=True)
    ours = {"listen 443": f"listen 127.0.0.1:{port}", ":5006": f":{server_port}", "/etc/ssl": str(folder)}
    (folder / "site.conf").write_text(advised("nginx", {"myhost": "localhost"} | ours), encoding="utf-8")
    (folder / "nginx.conf").write_text(AROUND_THE_SITE)
    with subprocess.Popen([NGINX, "-p", folder, "-c", folder / "nginx.conf"]) as process:
        try:
            wait(lambda: process.poll() is not None or (folder / "pid").exists())
            assert process.poll() is None
            yield
        finally:
            process.kill()


@contextmanager
def behind_nginx(folder, wait):
    """The server, its address in a browser, and its password."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    setting, *command = shlex.split(advised("sh", {"myhost": f"localhost:{port}"}))
    variable, password = setting.split("=")
    with serving(command, folder, variables={variable: password}) as server, proxying(folder, port, server.port, wait):
        yield server, f"https://localhost:{port}/course/", password


def log_in(tab, password):
    tab.page.get_by_label("Password").fill(password)
    tab.press("Enter")


@pytest.mark.skipif(not NGINX and not os.environ.get("CI"), reason="needs nginx")
def test_a_lesson_works_under_a_sub_path_with_https_and_a_password(browser, tmp_path, wait):
    image = skimage.data.camera()[::8, ::6]
    tifffile.imwrite(tmp_path / "cells.tif", image)
    with behind_nginx(tmp_path, wait) as (server, home, password), browser.new_context(ignore_https_errors=True) as own:
        requested = []
        own.on("request", lambda request: requested.append(request.url))
        link = f"{home.rstrip('/')}?regularise.size=64&regularise.lam=0.25"
        tab = Tab(SimpleNamespace(new_page=lambda viewport: own.new_page()), link)
        log_in(tab, "guess")
        tab.wait_for_text("not the password")
        log_in(tab, password)
        tab.data(ESTIMATE)
        assert urlsplit(tab.page.url).path == "/course/"
        assert {"regularise.size=64", "regularise.lam=0.25"} <= set(tab.query()[1:].split("&"))
        assert {(cookie["path"], cookie["secure"]) for cookie in own.cookies()} == {("/course", True)}
        with tab.changing(ESTIMATE):
            tab.slide("regularise.lam")

        tab.open("Restore")
        with tab.changing("Before/image"):
            tab.upload("Upload images", tmp_path / "cells.tif")
        uploaded = tab.data("Before/image")
        tab.reload()
        wait(lambda: tab.data("Before/image") == uploaded)
        restored = tifffile.imread(tab.download("Restore and download", tmp_path))
        assert (restored.shape, restored.dtype) == (image.shape, np.uint8)

        tab.page.goto(f"{home}logout")
        tab.page.get_by_role("link", name="Log in again").click()
        tab.page.get_by_label("Password").wait_for()
        assert [cookie["name"] for cookie in own.cookies()] == ["invenc-browser"]  # It owns uploads, and is no login.
        assert (tab.errors, server.errors()) == ([], "")
    assert [url for url in requested if not url.startswith((home, link, "blob:", "data:"))] == []
    assert [path for path in (tmp_path / "requests").read_text().split() if not re.match("/course[/?]", path)] == []
