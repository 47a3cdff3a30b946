"""The dashboard in headless Chromium, which shares the machine with the server.

One tab is real. The others are clients that receive every frame but draw nothing, as their own computers would do that.
"""

import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import psutil

from benchmarks.speed.timing import Row, Rows, Setting
from invenc.register import PLUGIN_VARIABLE
from tests.browser import Tab, chromium, serving
from tests.clients import Classroom

IMAGE = "Reconstruction x̂/image"
MOVES = 24
HEAVY = "model.width=48&model.depth=4&problem.patch=64&twin.on=true&train.steps=50000"
"""96% of the limit on arithmetic, twice over."""
CROWDS = {
    "training": [f"page=train&{HEAVY}"] * 4,
    "on four pages": [
        f"page=robustness&{HEAVY}",
        f"page=principal&principal.source=train&principal.count=16&{HEAVY}",
        "page=restore&viewer.using=trained&" + HEAVY,
        "regularise.size=512&regularise.method=tv&problem.operator=motion:31:30&problem.edges=real"
        "&regularise.unobserved=true",
    ],
}
# From the key press until the frame after the reconstruction's figure has been painted with new data.
ARM = """() => {
  const find = (name) => Bokeh.documents.at(-1).get_model_by_name(name)
  const view = Bokeh.index.find_one(find("Reconstruction x̂")), source = find("Reconstruction x̂/image")
  const old = source.data
  window.latency = new Promise((resolve, reject) => {
    setTimeout(() => reject(new Error("no repaint")), 20000)
    let began
    document.addEventListener("keydown", (event) => began = event.timeStamp, {capture: true, once: true})
    const painted = () => {
      if (source.data === old) return
      view.repainted.disconnect(painted)
      requestAnimationFrame(() => resolve(performance.now() - began))
    }
    view.repainted.connect(painted)
  })
}"""
# The time, once the figure that draws this source has painted it at its size, and is under no veil.
PAINTED = """(name) => {
  const doc = window.Bokeh?.documents[0], source = doc?.is_idle && doc.get_model_by_name(name)
  if (!source || !source.get_length()) return false
  const drawsIt = (model) => model.renderers?.some?.((each) => each.data_source === source) && model.toolbar
  const plot = Bokeh.index.find_one([...doc.all_models].find(drawsIt))
  const painted = plot?.frame.bbox.width > 50 && plot.has_finished() && !plot._needs_paint
  return painted && !document.getElementById("loader")?.checkVisibility() && performance.now()
}"""
# From the click until the frame after the loss curve has a second point.
FIRST_FRAME = """() => {
  window.latency = new Promise((resolve) => document.addEventListener("click", (event) => {
    const look = () => Bokeh.documents[0].get_model_by_name("Training loss/model").get_length() > 1
      ? requestAnimationFrame(() => resolve(performance.now() - event.timeStamp)) : setTimeout(look, 10)
    look()
  }, {capture: true, once: true}))
}"""


def within(work: str, times: list[float], most: float) -> Row:
    middle = statistics.median(times)
    return Row(work, f"{middle:.0f} ms (slowest {max(times):.0f})", f"≤ {most:,} ms", middle <= most)


def slider_times(tab: Tab, paths: tuple[str, ...] = ("regularise.lam", "regularise.rank")) -> list[float]:
    times = []
    for path in paths:
        tab.control(path).locator("input[type=range]").focus()
        for move in range(MOVES // 2):
            tab.page.evaluate(ARM)
            tab.page.keyboard.press("ArrowLeft" if move // 6 % 2 else "ArrowRight")
            times.append(tab.page.evaluate("window.latency"))
            tab.page.wait_for_timeout(200)
    return times


def slider(tab: Tab, work: str, most: int) -> Row:
    return within(f"Slider to pixels, {work}", slider_times(tab), most)


def opening(browser: Any, url: str, source: str = IMAGE) -> float:
    """With an empty cache, until the page has painted a picture."""
    tab = Tab(browser, url)
    taken = tab.page.wait_for_function(PAINTED, arg=source, polling="raf").json_value()
    tab.page.close()
    return taken


def first_frame(tab: Tab) -> float:
    tab.press("Reset")
    tab.wait_for_text("Untrained")
    tab.page.wait_for_timeout(1500)
    tab.page.evaluate(FIRST_FRAME)
    tab.press("Train")
    return tab.page.evaluate("window.latency")


def beside_heavy_tabs(browser: Any, work: str, queries: list[str]) -> Row:
    """The heavy tabs are opened afresh for each timing, so that their first scoring falls within it."""
    idle, beside, loads = [], [], []
    brief = "--check-unused-sessions", "1000", "--unused-session-lifetime", "8000"
    with serving(("panel", "serve", "dashboards/", *brief)) as server:
        train, process = (
            (f"{server.url}?page=train", "Inverse direction: decoding/image"),
            psutil.Process(server.process.pid),
        )
        opening(browser, *train)
        for turn in range(5):
            idle.append(opening(browser, *train))
            with ExitStack() as crowd:
                for place, query in enumerate(queries):  # Another noise level for each, so that nothing is cached.
                    url = f"{server.url}?{query}&problem.noise={0.02 + (4 * turn + place) / 1000}"
                    crowd.enter_context(Classroom(url, 1, ready="")).press_train()
                beside.append(opening(browser, *train))
                loads.append(process.cpu_percent(1))
            time.sleep(12)
            assert process.cpu_percent(1) < 20, "The closed tabs' work has not ended."
        assert min(loads) > 50, "The heavy tabs were not working."
        assert not server.errors(), server.errors()
    usual, crowded = statistics.median(idle), statistics.median(beside)
    result = f"{crowded / usual:.2f}×: {crowded:,.0f} ms (slowest {max(beside):,.0f}) against {usual:,.0f}"
    return Row(f"Opening Train beside four of the heaviest tabs, {work}", result, "≤ 2× idle", crowded <= 2 * usual)


def memory() -> Row:
    with tempfile.TemporaryDirectory() as folder:
        # A closed tab's run is kept for half an hour, in case of a reload.
        (plugin := Path(folder) / "brief.py").write_text(
            "from invenc.app.server.window import SESSIONS; SESSIONS.seconds = 1"
        )
        brief = "--check-unused-sessions", "1000", "--unused-session-lifetime", "5000"
        with serving(("panel", "serve", "dashboards/", *brief), variables={PLUGIN_VARIABLE: str(plugin)}) as server:
            sizes = []
            for _ in range(6):
                with Classroom(f"{server.url}?page=train&train.steps=30", 5) as room:
                    room.press_train()
                    room.wait_for("Finished at")
                time.sleep(12)
                sizes.append(psutil.Process(server.process.pid).memory_info().rss / 1e6)
    result = f"{sizes[-1]:.0f} MB against {sizes[0]:.0f}"
    return Row("Server memory after 30 tabs, and after 5", result, "≤ 100 MB more", sizes[-1] - sizes[0] <= 100)


def rows(setting: Setting) -> Rows:
    with serving() as server, chromium() as browser:
        tab = Tab(browser, f"{server.url}?train.steps=50000")
        tab.data(IMAGE)
        tab.page.wait_for_timeout(3000)
        yield slider(tab, "idle", 150)
        tab.open("Train")
        yield within("First training frame after the click", [first_frame(tab) for _ in range(5)], 1000)
        tab.open("Regularise")
        for count, most in ((5, 400), (30, 1000)):
            with Classroom(f"{server.url}?page=train&train.steps=50000", count - 1) as room:
                room.press_train()
                room.wait_for("Training: step")
                room.wait_for("in the queue")
                yield slider(tab, f"{count} tabs training", most)
        assert not tab.errors
        assert not server.errors(), server.errors()
    with chromium() as browser:
        yield from (beside_heavy_tabs(browser, *crowd) for crowd in CROWDS.items())
    yield memory()
