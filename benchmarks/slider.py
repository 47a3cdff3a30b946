"""Slider to pixels on the Regularise page (256×256), idle and while a model trains."""

import statistics
import sys
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.browser import Tab, chromium, serving

MOVES = 24
# From the key press until the frame after the reconstruction's figure has been painted with new data.
ARM = """() => {
  const find = (name) => Bokeh.documents[0].get_model_by_name(name)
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


def measure(tab: Any, path: str, label: str) -> None:
    times = []
    tab.control(path).locator("input[type=range]").focus()
    for move in range(MOVES + 1):
        tab.page.evaluate(ARM)
        tab.page.keyboard.press("ArrowLeft" if move // 6 % 2 else "ArrowRight")
        times.append(tab.page.evaluate("window.latency"))
        tab.page.wait_for_timeout(200)
    print(f"{label}: median {statistics.median(times[1:]):.0f} ms, slowest {max(times[1:]):.0f} ms")


with serving() as server, chromium() as browser:
    tab = Tab(browser, f"{server.url}?train.steps=50000")
    tab.data("Reconstruction x̂/image")
    tab.page.wait_for_timeout(3000)
    measure(tab, "regularise.lam", "λ, idle")
    measure(tab, "regularise.rank", "K, idle")
    tab.open("Train")
    tab.wait_for_text("Untrained")
    tab.press("Train")
    tab.wait_for_text("Training: step")
    tab.open("Regularise")
    tab.page.wait_for_timeout(3000)
    measure(tab, "regularise.lam", "λ, while training")
    measure(tab, "regularise.rank", "K, while training")
    tab.open("Train")
    tab.wait_for_text("Training: step")
    print(tab.page.locator(".run-status:visible").first.locator("[role]").inner_text())
    if tab.errors or server.errors():
        sys.exit(f"{tab.errors}\n{server.errors()}")
