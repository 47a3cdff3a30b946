"""Retake the manual's pictures.

It needs the extra `benchmarks`.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from huggingface_hub import hf_hub_download

import invenc

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))
from tests.browser import Tab, chromium, serving  # noqa: E402

PICTURES = {
    "train": "page=train",
    "map": "page=map",
    "prior": "page=prior&problem.operator.kind=motion",
    "regularise": "dark=true&problem.operator.kind=motion&regularise.lam=0.005",
    "robustness": "page=robustness",
    "representers": "page=representers",
    "restore": "page=restore&problem.operator.kind=motion&problem.operator.length=15",
    "compare": "page=compare&compare.group=k-and-depth&compare.setting=model.k",
}
SWEEP = """
format_version = 1
[grid]
model.k = [1.25, 2, 4]
model.depth = [2, 3]
train.seed = [0, 1, 2]
"""

with tempfile.TemporaryDirectory() as folder, chromium() as browser:
    report = invenc.inspect(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    report.title, page = "timm/resnet18.a1_in1k", browser.new_page(viewport={"width": 1280, "height": 800})
    page.goto(report.save(Path(folder) / "report.html").as_uri())
    page.wait_for_timeout(3000)
    page.screenshot(path=ROOT / "docs" / "inspect.png")

with (
    tempfile.TemporaryDirectory() as runs,
    serving(variables={"INVENC_RESULTS": runs}) as server,
    chromium() as browser,
):
    (grid := Path(runs) / "grid.toml").write_text(SWEEP)
    subprocess.run(
        [Path(sys.executable).with_name("invenc"), "sweep", grid, "--out", f"{runs}/k-and-depth"], check=True
    )
    for name, query in PICTURES.items():
        tab = Tab(browser, f"{server.url}?{query}", (1440, 885))
        if name in ("map", "prior"):  # They open untrained.
            tab.press("Train")
            tab.wait_for_text("Finished")
        tab.page.locator(".tile, tbody tr").first.wait_for()
        tab.page.wait_for_timeout(3000)
        tab.page.screenshot(path=ROOT / "docs" / f"{name}.png")
