"""Drives the real server in Chromium. The browser tests and the benchmarks share it."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psutil
from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-gpu",
]
# A digest of a named ColumnDataSource, as the browser holds it; null while it is missing or empty.
DIGEST = """(name) => {
  const source = window.Bokeh?.documents[0]?.get_model_by_name(name)
  if (!source || !source.get_length()) return null
  let sum = 0, place = 0
  const add = (v) => v.forEach ? v.forEach(add) : sum += (+v || 0) * (1 + place++ % 97)
  Object.values(source.data).forEach(add)
  return String(sum)
}"""
# The query string, once it has caught up with the settings: the page writes it a moment after they change.
QUERY = """() => {
  const address = [...Bokeh.documents[0].all_models].find((model) => model.properties.query && model.properties.page)
  return location.search.slice(1) === address.query && "?" + address.query
}"""


def find_chromium():
    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, names)), None)


class Server:
    def __init__(self, process, port, log, path):
        self.process, self.port, self._log = process, port, log
        self.url = f"http://localhost:{port}{path}"

    def errors(self):
        # Bokeh notes a write to a tab that has just closed; that is the visitor's doing, not a fault.
        text = self._log.read_text().replace("Failed sending message as connection was closed", "")
        return text if re.search(r"Traceback|Error|ERROR|Warning|WARNING|[Ff]ailed", text) else ""


@contextmanager
def serving(command=("panel", "serve", "dashboards/"), cwd=ROOT, path="/dashboards", variables=None):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder, (log := Path(folder) / "log").open("w") as output:
        arguments = [BIN / command[0], *command[1:], "--port", str(port)]
        process = subprocess.Popen(
            arguments,
            cwd=cwd,
            env=os.environ | {"TMPDIR": folder} | (variables or {}),
            stdout=output,
            stderr=subprocess.STDOUT,
        )
        try:
            for _ in range(600):
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                assert process.poll() is None, log.read_text()
                time.sleep(0.2)
            yield Server(process, port, log, path)
        finally:
            for child in psutil.Process(process.pid).children(recursive=True) if process.poll() is None else ():
                child.kill()
            process.kill()
            process.wait()


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=CHROMIUM_FLAGS)
        yield browser
        browser.close()


class Tab:
    """A page that records browser errors, and blocks and records any request to another host."""

    def __init__(self, browser, url, size=(1366, 768)):
        self.page = browser.new_page(viewport={"width": size[0], "height": size[1]})
        self.page.set_default_timeout(int(os.environ.get("BROWSER_TIMEOUT_MS", 120_000)))
        self.errors = []
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("console", lambda line: line.type == "error" and self.errors.append(line.text))
        self.page.route(lambda address: urlsplit(address).hostname != "localhost", self._block)
        self.page.goto(url)

    def _block(self, route):
        self.errors.append(f"tried to fetch {route.request.url}")
        route.abort()

    def data(self, name):
        return self.page.wait_for_function(DIGEST, arg=name, polling=50).json_value()

    def query(self):
        return self.page.wait_for_function(QUERY, polling=50).json_value()

    def reload(self):
        self.query()
        self.page.reload()

    @contextmanager
    def changing(self, *names):
        """Fails unless each named source's data changes after the block."""
        before = {name: self.data(name) for name in names}
        yield
        for name, digest in before.items():
            changed = f"([name, old]) => ![old, null].includes(({DIGEST})(name))"
            self.page.wait_for_function(changed, arg=[name, digest], polling=50)

    def control(self, path):
        return self.page.locator(f".{path.replace('.', '-')}:visible").first

    def slide(self, path, key="ArrowRight", times=1):
        handle = self.control(path).locator("input[type=range]")
        for _ in range(times):
            handle.press(key)

    def choose(self, path, option):
        self.control(path).get_by_role("combobox").select_option(label=option)

    def press(self, name):
        self.page.get_by_role("button", name=re.compile(rf"\b{name}$", re.I)).click()

    def upload(self, label, *paths):
        with self.page.expect_file_chooser() as chooser:
            self.press(label)
        chooser.value.set_files(paths)

    def download(self, click, folder):
        """The file that the browser saves after `click`, which is a button's name or a function."""
        with self.page.expect_download(timeout=600_000) as saving:
            self.press(click) if isinstance(click, str) else click()
        saving.value.save_as(path := folder / saving.value.suggested_filename)
        return path

    def use_tool(self, name, title):
        box = self.figure(name)
        self.page.mouse.move(box["x"] + 20, box["y"] + 20)
        self.page.locator(f"[title^='{title}']:visible").first.click()

    def open(self, name):
        self.page.get_by_role("tab", name=name).click()

    def wait_for_text(self, text):
        self.page.get_by_text(text).locator("visible=true").first.wait_for()

    def tile(self, label):
        return self.page.locator(".tile:visible", has_text=label).first.locator("b").inner_text()

    def figure(self, name):
        """The figure's box on the page, after scrolling to it."""
        script = """(name) => {
          const view = Bokeh.index.find_one(Bokeh.documents[0].get_model_by_name(name))
          view.el.scrollIntoView({block: "center"})
          const outer = view.el.getBoundingClientRect(), frame = view.frame.bbox
          return {x: outer.x + frame.left, y: outer.y + frame.top, width: frame.width, height: frame.height}
        }"""
        return self.page.evaluate(script, name)
