"""A real JupyterHub on the loopback address, and a notebook of it in Chromium. A test and a benchmark share it."""

import json
import os
import shutil
import socket
from contextlib import contextmanager

import nbformat

from tests.browser import BIN, CHROMIUM_FLAGS, Tab, find_chromium, serving

PROXY = "configurable-http-proxy"
USER = "student"
CONFIG = """
c.JupyterHub.ip = c.JupyterHub.hub_ip = "127.0.0.1"
c.JupyterHub.hub_port = {hub}
c.ConfigurableHTTPProxy.api_url = "http://127.0.0.1:{api}"
c.JupyterHub.authenticator_class, c.Authenticator.allow_all = "dummy", True
c.JupyterHub.spawner_class, c.SimpleLocalProcessSpawner.home_dir_template = "simple", {home!r}
c.Spawner.http_timeout = c.Spawner.start_timeout = 300
c.Spawner.env_keep = ["PATH", "PYTHONPATH", "OMP_NUM_THREADS", "LANG"]
c.Spawner.args = [
    "--allow-root", "--LabApp.expose_app_in_browser=True", "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate", "--LabApp.extension_manager=readonly",
]
"""
WIDGET = "window.jupyterapp?.shell.currentWidget"
# A digest of the named source in whichever output has it. As `browser.DIGEST`, which looks in the first alone.
DIGEST = """(name) => {
  const figures = [...Bokeh.index.query((view) => view.model.type == "Figure" && view.el.isConnected)]
  const sources = figures.flatMap((view) => view.model.renderers.map((each) => each.data_source))
  const source = sources.findLast((each) => each.name == name)
  if (!source?.get_length()) return null
  let sum = 0, place = 0
  const add = (v) => v.forEach ? v.forEach(add) : sum += (+v || 0) * (1 + place++ % 97)
  Object.values(source.data).forEach(add)
  return String(sum)
}"""


def has_proxy():
    return shutil.which(PROXY) is not None


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def hub(folder):
    """`folder` is the user's home. The server has `other_port`, on which its own programming interface listens."""
    other = free_port()
    (folder / "jupyterhub_config.py").write_text(CONFIG.format(hub=other, api=free_port(), home=str(folder)))
    (settings := folder / ".jupyter/lab/user-settings/@jupyterlab/apputils-extension").mkdir(parents=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    # Only Debian's own build of Node looks where Debian keeps the proxy's libraries.
    paths = {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "NODE_PATH": "/usr/share/nodejs"}
    with serving(("jupyterhub",), folder, "", paths) as server:
        server.other_port = other
        yield server


def confined(browser_type, port, *flags):
    """A browser that can reach this one port, and nothing else."""
    rules = f"--host-resolver-rules=MAP localhost:{port} 127.0.0.1:{port}, MAP * ~NOTFOUND"
    others = [flag for flag in CHROMIUM_FLAGS if "host-resolver" not in flag]
    return browser_type.launch(executable_path=find_chromium(), args=[*others, rules, *flags])


def write_notebook(path, cells):
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)), metadata=kernel), path)


class Notebook(Tab):
    """Logs in, and opens the notebook of this name."""

    def __init__(self, browser, server, name, size=(1280, 800)):
        super().__init__(browser, f"{server.url}/hub/health", size)
        while "hub/health" in self.page.url and not self.page.reload().ok:
            self.page.wait_for_timeout(300)
        self.page.goto(f"{server.url}/hub/login?next=/user/{USER}/doc/tree/{name}")
        self.page.get_by_label("Username").fill(USER)
        self.page.get_by_label("Username").press("Enter")
        self.page.wait_for_function(f"{WIDGET} || void document.querySelector('#start')?.click()", polling=300)
        self.wait_for_kernel()
        self.page.evaluate("jupyterapp.shell.collapseLeft()")
        self.errors.clear()

    def wait_for_kernel(self):
        self.page.wait_for_function(f"{WIDGET}?.sessionContext?.session?.kernel?.status == 'idle'", polling=100)

    def cell(self, index):
        return self.page.locator(".jp-CodeCell").nth(index)

    def command(self, name):
        self.page.evaluate("(name) => jupyterapp.commands.execute(name).then(() => null)", name)

    def run(self, index):
        """Run a cell, and return the text that it printed."""
        self.page.evaluate(f"({WIDGET}).content.activeCellIndex = {index}")
        self.command("notebook:run-cell")
        outputs = self.page.evaluate(
            f"""{WIDGET}.content.widgets[{index}].model.outputs.toJSON()
                .map((each) => each.traceback ?? each.text ?? [])"""
        )
        return "".join("".join(each) for each in outputs)

    def data(self, name):
        return self.page.wait_for_function(f"(name) => window.Bokeh && ({DIGEST})(name)", arg=name).json_value()

    @contextmanager
    def changing(self, name):
        before = self.data(name)
        yield
        self.page.wait_for_function(
            f"![{json.dumps(before)}, null].includes(({DIGEST})({json.dumps(name)}))", polling=50
        )

    def reload(self):
        self.command("docmanager:save")
        self.page.reload()
        self.wait_for_kernel()
