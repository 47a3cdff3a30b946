"""Drives the real server in Chromium. The browser tests and the benchmarks share it."""

import io
import os
import re
import runpy
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, contextmanager, redirect_stdout
from pathlib import Path
from urllib.parse import urlsplit

import psutil
from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-gpu",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost",
]
# For tests, not benchmarks: a page that lives for seconds never repays the optimising compilers, or 60 frames a second.
FRUGAL_FLAGS = [
    "--js-flags=--max-optimized-bytecode-size=0 --no-maglev --min-semi-space-size=64",
    "--fake-vsync-rate=15",
]
FILE_MENU = "Upload data", "Add measurements", "Upload a PSF", "Upload a bead", "Open a model", "Save the model"
TIMEOUT_MS = int(os.environ.get("BROWSER_TIMEOUT_MS", 120_000))
# A digest of a named ColumnDataSource, as the browser holds it; null while it is missing, empty or not yet drawn.
# A figure that waits to be scrolled to is asked for, as printing does.
DIGEST = """(name) => {
  if (!(window.wasDrawn ||= window.Bokeh?.documents[0]?.is_idle)) return null
  const source = Bokeh.documents[0].get_model_by_name(name)
  if (!source) dispatchEvent(new Event("beforeprint"))
  if (!source || !source.get_length()) return null
  let sum = 0, place = 0
  const add = (v) => v.forEach ? v.forEach(add) : sum += (+v || 0) * (1 + place++ % 97)
  Object.values(source.data).forEach(add)
  return String(sum)
}"""
DRAWN = """(name) => {
  const model = Bokeh.documents[0].get_model_by_name(name)
  if (!model) dispatchEvent(new Event("beforeprint"))
  return model && Bokeh.index.find_one(model)?.has_finished()
}"""
# The query string, once it has caught up with the settings: the page writes it a moment after they change.
QUERY = """() => {
  const address = [...Bokeh.documents[0].all_models].find((model) => model.properties.query && model.properties.page)
  return location.search.slice(1) === address.query && "?" + address.query
}"""
expect.set_options(timeout=TIMEOUT_MS)


def run_script(path):
    """What an export prints when it is unpacked and run in its folder. A new interpreter would take seconds."""
    if path.suffix == ".zip":
        shutil.unpack_archive(path, path.parent)
        path = path.with_suffix(".py")
    with chdir(path.parent), redirect_stdout(io.StringIO()) as printed:
        runpy.run_path(str(path), run_name="__main__")
    return printed.getvalue()


def find_chromium():
    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, names)), None)


class Server:
    def __init__(self, process, port, log, path):
        self.process, self.port, self.log = process, port, log
        self.url = f"http://localhost:{port}{path}"

    def errors(self):
        # Bokeh notes a write to a tab that has just closed; that is the visitor's doing, not a fault.
        closed = r"(WARNING:bokeh\.server\.views\.ws:)?Failed sending message as connection was closed"
        text = re.sub(closed, "", self.log.read_text())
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
def chromium(*flags):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=[*CHROMIUM_FLAGS, *flags])
        yield browser
        browser.close()


class Windows:
    """Stands in for a browser, and hands out its pages again. A new one costs seconds, and has no scripts cached."""

    def __init__(self, browser):
        self._browser, self._spare = browser, []

    def new_page(self, viewport):
        if self._spare:
            self._spare[-1].set_viewport_size(viewport)
            return self._spare.pop()
        page = self._browser.new_page(viewport=viewport)
        return page

    def take_back(self, tab):
        """Leave the tab's page, and forget its login and the token with which a reload would get its session back."""
        tab.stop_listening()
        if not tab.page.is_closed():
            tab.page.route("**/blank", lambda route: route.fulfill(content_type="text/html", body=""), times=1)
            tab.page.goto(f"http://{urlsplit(tab.url).netloc}/blank")
            tab.page.evaluate("sessionStorage.clear()")
            tab.page.mouse.move(0, 0)  # Otherwise it would open a tooltip on the next page.
            tab.page.context.clear_cookies()
            self._spare.append(tab.page)


class Tab:
    """A page that records browser errors, and any request to another host, which `chromium` cannot reach."""

    def __init__(self, browser, url, size=(1366, 768)):
        self.page, self.url = browser.new_page(viewport={"width": size[0], "height": size[1]}), url
        self.page.set_default_timeout(TIMEOUT_MS)
        self.errors = []
        self._listeners = {
            "pageerror": lambda error: self.errors.append(str(error)),
            "console": lambda line: line.type == "error" and self.errors.append(line.text),
            "request": self._note_request,
        }
        for event, listener in self._listeners.items():
            self.page.on(event, listener)
        self.page.goto(url)

    def _note_request(self, request):
        if urlsplit(request.url).hostname not in ("localhost", None):
            self.errors.append(f"tried to fetch {request.url}")

    def stop_listening(self):
        for event, listener in self._listeners.items():
            self.page.remove_listener(event, listener)

    def data(self, name):
        return self.page.wait_for_function(DIGEST, arg=name, polling=50).json_value()

    def query(self):
        return self.page.wait_for_function(QUERY, polling=50).json_value()

    def reload(self):
        self.query()
        # An idle page pings the server. While the server builds the new page those pings would queue, and their
        # answers would race the closing socket, which Panel logs as a warning.
        self.page.evaluate("void Object.defineProperty(Bokeh.documents[0], 'is_idle', {value: false})")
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
        """Press the button whose name ends so. If it is in the File menu and nowhere else, open that first."""
        button = self.page.get_by_role("button", name=re.compile(rf"\b{name}$", re.I))
        if name in FILE_MENU:
            (menu := self.page.get_by_role("button", name="File", exact=True)).wait_for()
            if not button.count():
                menu.click()
        button.first.click()

    def upload(self, label, *paths):
        with self.page.expect_file_chooser() as chooser:
            self.press(label)
        chooser.value.set_files(paths)

    def download(self, click, folder):
        """The file that the browser saves after `click`, which is a button's name or a function."""
        with self.page.expect_download(timeout=2 * TIMEOUT_MS) as saving:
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

    def decibels(self, label):
        return float(self.tile(label).removesuffix(" dB"))

    def exported(self, folder):
        """What the page's exported script prints."""
        return run_script(self.download("Export script", folder))

    def figure(self, name):
        """The figure's box on the page, after scrolling to it."""
        script = """(name) => {
          const view = Bokeh.index.find_one(Bokeh.documents[0].get_model_by_name(name))
          view.el.scrollIntoView({block: "center"})
          const outer = view.el.getBoundingClientRect(), frame = view.frame.bbox
          return {x: outer.x + frame.left, y: outer.y + frame.top, width: frame.width, height: frame.height}
        }"""
        self.page.wait_for_function(DRAWN, arg=name, polling=50)
        return self.page.evaluate(script, name)
