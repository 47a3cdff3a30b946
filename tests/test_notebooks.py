"""A code cell's `claims`, in its metadata, are what the prose round it says. They and the solutions run here."""

import json
import re
from itertools import pairwise
from pathlib import Path

import nbformat
import pytest
from jupyter_client.manager import start_new_kernel

from tests.cli.conftest import run  # noqa: F401

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
LIVE_VIEW = "application/vnd.holoviews_exec.v0+json"
OFFLINE = """
def only_this_machine(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] not in (None, "localhost", "127.0.0.1"):
        raise OSError(f"tried to reach {arguments[0]}")
__import__("sys").addaudithook(only_this_machine)
"""


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    """One kernel serves all, since starting it takes longer than most of them."""
    manager, client = start_new_kernel(startup_timeout=300, cwd=str(tmp_path_factory.mktemp("kernel")))

    def outputs(code, mime_types=None):
        """The last HTML that the code displays. The types of all its outputs are added to the set `mime_types`."""
        messages = []
        reply = client.execute_interactive(code, timeout=600, output_hook=messages.append)["content"]
        assert reply["status"] == "ok", "\n".join([code, *reply["traceback"]])
        contents = [message["content"] for message in messages]
        assert [each["text"] for each in contents if each.get("name") == "stderr"] == []
        # A figure that cannot be drawn leaves the cell's status at "ok".
        assert [line for each in contents for line in each.get("traceback", ())] == [], code
        if mime_types is not None:
            mime_types.update(name for each in contents for name in each.get("data", ()))
        return next((each["data"]["text/html"] for each in contents[::-1] if "text/html" in each.get("data", ())), "")

    outputs(OFFLINE)
    yield outputs
    client.stop_channels()
    manager.shutdown_kernel(now=True)


@pytest.fixture(scope="module")
def footprint(kernel):
    """What the dashboard changes in a kernel that has run nothing else."""
    kernel(f"%run {Path(__file__).with_name('footprint.py')}")
    return json.loads(kernel("display({'text/html': report()}, raw=True)"))


@pytest.fixture(scope="module")
def execute(kernel, footprint):
    """The kernel, once the footprint has been taken."""
    return kernel


def test_importing_and_serving_the_dashboard_leave_the_kernel_as_it_was(footprint):
    assert footprint["importing"] == footprint["showing"] == footprint["serving"] == []
    assert (footprint["cell has its picture"], footprint["addresses of a cell"]) == (True, [])
    assert footprint["addresses"] == ["127.0.0.1"], "both frames share one server, on the loopback address"
    assert footprint["page has its scripts"]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_bears_out_its_prose(path, execute):
    nbformat.validate(book := nbformat.read(path, 4))
    execute("%reset -f")
    shown, claims, solutions = set(), 0, 0
    for cell in book.cells:
        if cell.cell_type == "code":
            assert (cell.outputs, cell.execution_count) == ([], None)
            execute(cell.source, shown)
            claims += len([execute(claim) for claim in cell.metadata.get("claims", ())])
        elif "solution" in cell.metadata.get("tags", ()):
            assert cell.source.startswith("<details>")
            solutions += len([execute(code) for code in re.findall(r"```python\n(.*?)```", cell.source, re.S)])
    assert (claims >= 3, solutions, LIVE_VIEW in shown) == (True, 3, True)
    answers = [then.cell_type for cell, then in pairwise(book.cells) if cell.source.startswith("**Predict.**")]
    assert len(answers) >= 2
    assert set(answers) == {"code"}, "the answer comes from running a cell"


def test_the_notebooks_are_copied_with_or_without_solutions(run, tmp_path):  # noqa: F811
    assert run("notebooks teacher")[0] == run("notebooks class --no-solutions")[0] == 0
    assert len(NOTEBOOKS) == 11
    for path in NOTEBOOKS:
        assert json.loads((tmp_path / "teacher" / path.name).read_bytes()) == json.loads(path.read_bytes())
        text = (tmp_path / "class" / path.name).read_text(encoding="utf-8")
        assert ("Exercises" in text, "Solution" in text, "claims" in text) == (True, False, False)
    (edited := tmp_path / "class" / NOTEBOOKS[3].name).write_text("my answers")
    code, _, errors = run("notebooks class")
    assert (code, "--overwrite" in errors, edited.read_text()) == (1, True, "my answers")
