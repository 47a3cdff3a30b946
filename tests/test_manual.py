"""The README and the pages under docs/ are run, as far as they can be without a network or hours to spare."""

import re
import shlex
from pathlib import Path

import pytest
import tifffile
import typer.main

from invenc import cli, metrics
from invenc.config import read_config
from invenc.experiments import choose, read_grid
from invenc.training import Trainer
from tests.cli.conftest import run  # noqa: F401

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
COMMANDS = typer.main.get_command(cli.app).commands


def text_of(page):
    return PAGES[page].read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", text_of(page), re.S)


def having(language):
    return [page for page in PAGES if blocks(page, language)]


def command_lines(page):
    lines = (shlex.split(line, comments=True) for block in blocks(page, "sh") for line in block.splitlines())
    return [words[at + 1 :] for words in lines for at, word in enumerate(words) if Path(word).name == "invenc"]


@pytest.mark.parametrize("page", having("python"))
def test_the_python_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(page, "python")), {})


@pytest.mark.parametrize("page", having("toml"))
def test_the_toml_trains(page, tmp_path):
    for block in blocks(page, "toml"):
        (file := tmp_path / "example.toml").write_text(block, encoding="utf-8")
        config = read_grid(file)[-1].config if "[grid]" in block else read_config(file)
        assert Trainer(config.with_values({"train.steps": 2})).fit().status == "finished"


@pytest.mark.parametrize("page", [page for page in PAGES if command_lines(page)])
def test_the_commands_are_understood(page):
    for name, *words in command_lines(page):
        command = COMMANDS[name].commands[words.pop(0)] if name == "data" else COMMANDS[name]
        given = command.make_context(name, words).params
        assert name != "reproduce" or choose(given["identifiers"])


def test_the_readmes_commands_work(run):  # noqa: F811
    exec(blocks("README.md", "python")[0], made := {})
    x, y = made["x"], made["y"]
    for words in command_lines("README.md"):
        assert run(" ".join(words).replace("--seconds 30", "--steps 2"))[0] == 0
    assert metrics.psnr(tifffile.imread("restored.tif")[16:-16, 16:-16], x[0, 16:-16, 16:-16]) > metrics.psnr(y, x) + 1


def test_every_option_is_in_the_manual():
    manual, commands = "".join(map(text_of, PAGES)), [*COMMANDS.values(), *COMMANDS["data"].commands.values()]
    names = (each.secondary_opts or each.opts for command in commands for each in command.params)
    options = {name for each in names for name in each if name[0] == "-"}
    assert [name for name in options if not re.search(rf"{name}(?![\w-])", manual)] == []


@pytest.mark.parametrize("page", PAGES)
def test_the_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([^) ]*)\)", text_of(page)):
        target = PAGES[page].parent / (file or page)
        assert target.exists()
        titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
