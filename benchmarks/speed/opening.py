"""The dashboard's first page, beside a bare Panel page with one picture. They take turns, each with an empty cache."""

import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.speed.serving import IMAGE, opening
from benchmarks.speed.timing import Row, Rows, Setting
from tests.browser import chromium, serving

BARE = f"""
import numpy as np
import panel as pn
from bokeh.models import ColumnDataSource
from bokeh.plotting import figure

source = ColumnDataSource({{"image": [np.random.rand(256, 256).astype("float32")]}}, name={IMAGE!r})
plot = figure()
plot.image("image", x=0, y=0, dw=1, dh=1, source=source)
pn.pane.Bokeh(plot).servable()
"""
TURNS = 7


def rows(setting: Setting) -> Rows:
    with tempfile.TemporaryDirectory() as folder:
        (script := Path(folder) / "bare.py").write_text(BARE, encoding="utf-8")
        with serving() as ours, serving(("panel", "serve", str(script)), path="/bare") as bare, chromium() as browser:

            def rested(url: str) -> float:
                time.sleep(1)  # The last page may have left its server something to do.
                return opening(browser, url)

            times = [[rested(each.url) for each in (ours, bare)] for _ in range(1 + TURNS)][1:]
    first, least = map(statistics.median, zip(*times, strict=True))
    result = f"{first / least:.2f}×: {first:,.0f} ms against {least:,.0f}"
    yield Row("Opening the first page, beside a bare one", result, "≤ 2×", first <= 2 * least)
