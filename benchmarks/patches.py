"""What each speed patch to Bokeh and Panel saves: python -m benchmarks.patches [PATCH…] [--repeats N].

One server has every patch, one has none, and each of the others lacks one. They take turns, so that a slow spell of the
machine hits them all. A turn opens the first page with an empty cache, moves the λ slider, and goes to the Train page.
The figures are medians of CPU time, which other work on the machine disturbs far less than it does the clock: that of
the server's process, and that of the page's main thread in Chromium. Only the last column is by the clock, since a wait
takes no CPU: it is the least time from a key press to the arrival of the new image.
"""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import psutil

from invenc.app.server import bokeh_patches
from invenc.register import PLUGIN_VARIABLE
from tests.browser import Server, chromium, serving

PATCHES = [patch.__name__ for patch in (*bokeh_patches.PROCESS_SPEEDUPS, *bokeh_patches.PAGE_SPEEDUPS)]
MOVES = 6
LEAVE_OUT = """
from invenc.app.server import bokeh_patches
for patches in (bokeh_patches.PROCESS_SPEEDUPS, bokeh_patches.PAGE_SPEEDUPS):
    patches[:] = [patch for patch in patches if patch.__name__ != {name!r}]
"""
FILLED = """(name) => {
  try { return Bokeh.documents[0].is_idle && Bokeh.documents[0].get_model_by_name(name).get_length() } catch {}
}"""
SETTLED = "new Promise((done) => setTimeout(() => requestAnimationFrame(() => requestIdleCallback(done)), 150))"
AWAIT_IMAGE = """() => {
  const source = Bokeh.documents[0].get_model_by_name("Reconstruction x̂/image")
  window.arrival = new Promise((done) => document.addEventListener("keydown", (event) => {
    source.properties.data.change.connect(() => done(performance.now() - event.timeStamp))
  }, {capture: true, once: true}))
}"""


def one_turn(browser: Any, server: Server) -> dict[str, float]:
    """Milliseconds, by column of the table."""
    page, process, taken, waits = browser.new_page(), psutil.Process(server.process.pid), {}, []
    page.set_viewport_size({"width": 1366, "height": 768})
    page.set_default_timeout(120_000)
    page.goto(f"http://localhost:{server.port}/favicon.ico")  # Chromium picks the page's process now.
    devtools = page.context.new_cdp_session(page)
    devtools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def clocks() -> dict[str, float]:
        metrics = {each["name"]: each["value"] for each in devtools.send("Performance.getMetrics")["metrics"]}
        return {"server": sum(process.cpu_times()[:2]), "browser": metrics["ThreadTime"]}

    @contextmanager
    def counting(work: str, times: int = 1) -> Iterator[None]:
        before = clocks()
        yield
        for _ in range(3):
            page.evaluate(SETTLED)
        taken.update({f"{work}, {side}": 1000 * (now - before[side]) / times for side, now in clocks().items()})

    with counting("Opening"):
        page.goto(server.url)
        page.wait_for_function(FILLED, arg="Reconstruction x̂/image", polling=200)
    page.locator(".regularise-lam input[type=range]").focus()
    with counting("Slider move", MOVES):
        for _ in range(MOVES):
            page.evaluate(AWAIT_IMAGE)
            page.keyboard.press("ArrowRight")
            waits.append(page.evaluate("window.arrival"))
            page.evaluate(SETTLED)
    with counting("Second page"):
        page.get_by_text("Train", exact=True).click()
        page.wait_for_function(FILLED, arg="Inverse direction: decoding/image", polling=200)
    page.close()
    return taken | {"Least wait": min(waits)}


def measure(names: list[str], repeats: int) -> dict[str, dict[str, float]]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        variants: dict[str, dict[str, str]] = {"Every patch": {}}
        if names == PATCHES:
            variants["No patch"] = {bokeh_patches.SWITCH_VARIABLE: "0"}
        for name in names:
            (plugin := folder / f"without_{name}.py").write_text(LEAVE_OUT.format(name=name))
            variants[f"Without `{name}`"] = {PLUGIN_VARIABLE: str(plugin)}
        servers = {name: stack.enter_context(serving(variables=variables)) for name, variables in variants.items()}
        browser = stack.enter_context(chromium())
        turns: dict[str, list[dict[str, float]]] = {name: [] for name in servers}
        for server in servers.values():  # A server's first page takes longer.
            urlopen(f"{server.url}?page=train").close()
        for _ in range(repeats):
            for name, server in servers.items():
                turns[name].append(one_turn(browser, server))
                print(name, *(round(each) for each in turns[name][-1].values()), file=sys.stderr, flush=True)
    return {
        name: {column: statistics.median(turn[column] for turn in own) for column in own[0]}
        | {"Least wait": min(turn["Least wait"] for turn in own)}
        for name, own in turns.items()
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.patches", description=__doc__)
    parser.add_argument("patches", nargs="*", help=f"Some of {', '.join(PATCHES)}. All by default.")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    if unknown := set(arguments.patches) - set(PATCHES):
        parser.error(f"There is no patch {unknown.pop()}.")
    rows = measure(arguments.patches or PATCHES, arguments.repeats)
    patched = rows["Every patch"]
    print("Milliseconds. In brackets, the share of that time which the missing patches save.\n")
    print(f"| | {' | '.join(patched)} |\n|---{'|---' * len(patched)}|")
    for name, row in rows.items():
        cells = [
            f"{ms:.0f}" if row is patched else f"{ms:.0f} ({1 - patched[column] / ms:.0%})"
            for column, ms in row.items()
        ]
        print(f"| {name} | {' | '.join(cells)} |")
