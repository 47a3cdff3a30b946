"""Live views under a real JupyterHub, in a browser that can reach the hub's one port and nothing else."""

import os
import subprocess

import pytest

from tests.browser import BIN, FRUGAL_FLAGS, Tab, serving
from tests.jupyter import USER, WIDGET, Notebook, confined, has_proxy, hub, write_notebook

pytestmark = pytest.mark.browser
PROBLEM = """
import invenc
from invenc import notebook, operators, views
op, x, y = operators.shaw(32)
y = operators.gaussian_noise(y, 0.01, generator=0)
"""
TRAIN = "run = notebook.train(invenc.config.RunConfig().with_values({'problem.data': 'digits', 'train.steps': 5}))\nrun"
# A figure that was painted while its layout was being rebuilt has no line for its vertical axis.
WITHOUT_AXIS = """async () => {
  await new Promise((later) => setTimeout(later, 1000))
  const hasAxis = ({canvas_view, frame: {bbox}}) => {
    const {data} = canvas_view.primary.ctx.getImageData(bbox.left - 1, bbox.vcenter, 3, 1)
    return [0, 4, 8].some((at) => data[at] < 100 && data[at + 3] > 100)
  }
  return [...Bokeh.index.query((view) => view.model.type == "Figure" && !hasAxis(view))].map((view) => view.model.name)
}"""
ESTIMATE, SILENT = "Reconstruction x̂/x̂", "The kernel is not answering"


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a notebook of these cells."""
    if not has_proxy() and not os.environ.get("CI"):
        pytest.skip("needs JupyterHub's configurable-http-proxy on PATH")
    with hub(tmp_path) as server, confined(browser.browser_type, server.port, *FRUGAL_FLAGS) as own:

        def open_notebook(*cells):
            write_notebook(tmp_path / "book.ipynb", cells)
            (book := Notebook(own, server, "book.ipynb")).server = server
            return book

        yield open_notebook


def test_a_slider_and_training_work_and_the_next_cell_reads_the_model(opened):
    read = "print(live.settings['lam'], run.model.progress.step)"
    book = opened("import panel" + PROBLEM + "live = invenc.explore(op, y, x, lam=0.01)\nlive", TRAIN, read)
    assert f"/user/{USER}/" in book.page.url
    assert book.run(0) == ""
    with book.changing(ESTIMATE):
        book.slide("explore.tikhonov.lam")
    with book.changing(ESTIMATE):
        book.choose("explore.method", "TSVD")
    assert book.page.evaluate(WITHOUT_AXIS) == []
    book.choose("explore.method", "Tikhonov")
    assert book.run(1) == ""
    book.press("Train")
    book.wait_for_text("Finished at step 5")
    assert book.run(2) == "0.012 5\n"
    assert book.errors == []
    reach = "(port) => fetch(`http://localhost:${port}/hub/api`, {mode: 'no-cors'}).then(() => true, () => false)"
    assert [book.page.evaluate(reach, port) for port in (book.server.port, book.server.other_port)] == [True, False]
    book.page.evaluate(f"{WIDGET}.sessionContext.shutdown()")
    book.cell(1).hover()
    book.wait_for_text(SILENT)


@pytest.mark.thorough
def test_figures_and_live_views_outlast_a_reload_and_an_export(opened, tmp_path):
    loop = "for gain in (1, 2): notebook.matrices({'A': gain * op.matrix()})"
    book = opened(PROBLEM + "views.spectrum(op)", loop, "notebook.dashboard('regularise', {'regularise.size': 64})")
    assert [book.run(index) for index in (0, 1, 0, 2)] == [""] * 4
    with book.changing("Reconstruction x̂/image"):
        book.slide("regularise.lam")
    book.press("More settings")
    book.control("problem.noise").wait_for()
    for page, words in (("Weights", "Is W2 orthogonal?"), ("Regularise", "Noise in the solution")):
        book.page.get_by_label("Page", exact=True).select_option(label=page)
        book.wait_for_text(words)
    book.reload()
    book.wait_for_text("λ = 0.025")
    with book.changing("Reconstruction x̂/image"):
        book.slide("regularise.lam")
    assert [error for error in book.errors if "tried to fetch" in error or "isn't known" in error] == []
    subprocess.run([BIN / "jupyter-nbconvert", "--to", "html", "book.ipynb"], cwd=tmp_path, check=True)
    for url in (None, (tmp_path / "book.html").as_uri()):
        if url:
            book.page.goto(url)
        for index in range(3):
            book.cell(index).scroll_into_view_if_needed()
            book.cell(index).locator(".bk-Figure").first.wait_for()
    book.wait_for_text(SILENT)


@pytest.mark.thorough
@pytest.mark.parametrize("first", [True, False], ids=["before", "after"])
@pytest.mark.parametrize(
    "theirs", ["import panel as pn; pn.extension()", "import holoviews as hv; hv.extension('bokeh')"]
)
def test_the_users_own_extension_may_come_before_or_after(theirs, first, opened):
    ours = PROBLEM + "views.spectrum(op)"
    inside = "import panel as pn; pn.Column('Mine', invenc.explore(op, y))"
    book = opened(*([theirs, ours] if first else [ours, theirs]), "views.picard(op, y)", inside)
    assert [book.run(index) for index in range(4)] == [""] * 4
    with book.changing(ESTIMATE):
        book.slide("explore.tikhonov.lam")
    for index in (int(first), 2):
        book.cell(index).scroll_into_view_if_needed()
        book.cell(index).locator(".bk-Figure").wait_for()


@pytest.mark.thorough
def test_each_live_view_is_servable(browser, tmp_path):
    views = (
        "invenc.explore(op, y, x)",
        TRAIN.split(" = ")[1].removesuffix("\nrun"),
        "notebook.dashboard('representers')",
    )
    (tmp_path / "own.py").write_text(PROBLEM + "".join(f"{each}.servable()\n" for each in views))
    with serving(("panel", "serve", "own.py", "--address", "127.0.0.1"), tmp_path, "/own") as server:
        tab = Tab(browser, server.url)
        with tab.changing(ESTIMATE):
            tab.slide("explore.tikhonov.lam")
        tab.press("Train")
        tab.wait_for_text("Finished at step 5")
        with tab.changing("Splines/TV⁽²⁾"):
            tab.slide("representer.lam", times=3)
        assert (tab.errors, server.errors()) == ([], "")
        tab.page.close()


LOOP = """
import pathlib, time, torch, invenc
network = torch.nn.Sequential(torch.nn.Conv2d(2, 4, 3), torch.nn.Linear(6, 6))
watch = invenc.Watch(network, every=2)
for step in range(4):
    network[0].weight.data = torch.nn.init.dirac_(network[0].weight.data) * (step + 1)
    watch.record(step)
while not pathlib.Path("stop").exists():
    time.sleep(0.05)
"""


@pytest.mark.thorough
def test_a_watch_answers_its_slider_while_the_loop_runs_and_is_saved_whole(opened, tmp_path):
    def slide_back_to(value):
        book.page.locator(".noUi-handle").press("ArrowLeft")
        book.wait_for_text(f"Largest singular value: {value} ")

    book = opened(LOOP)
    book.page.evaluate("void jupyterapp.commands.execute('notebook:run-cell')")
    book.wait_for_text("Largest singular value: 3 ")
    slide_back_to(1)
    (tmp_path / "stop").touch()
    book.wait_for_text("Largest singular value: 4 ")
    book.reload()
    book.wait_for_text("Largest singular value: 4 ")
    slide_back_to(3)
    assert book.errors == []
