"""Retake the manual's pictures. Compare's needs the sweep of benchmarks/k_and_lambda.toml in runs/k-and-lambda."""

import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))
from tests.browser import Tab, chromium, serving  # noqa: E402

PICTURES = {
    "train": "page=train",
    "regularise": "dark=true&problem.operator.kind=motion&regularise.lam=0.005",
    "robustness": "page=robustness",
    "representers": "page=representers",
    "restore": "page=restore&problem.operator.kind=motion&problem.operator.length=15",
    "compare": "page=compare&compare.group=k-and-lambda&compare.setting=model.k",
}

with serving(variables={"INVENC_RESULTS": str(ROOT / "runs")}) as server, chromium() as browser:
    for name, query in PICTURES.items():
        tab = Tab(browser, f"{server.url}?{query}", (1440, 885))
        tab.page.locator(".tile, tbody tr").first.wait_for()
        tab.page.wait_for_timeout(3000)
        tab.page.screenshot(path=ROOT / "docs" / f"{name}.png")
