"""The `invenc` command. Heavy imports wait until a command runs, so that `--help` is quick."""

import sys

import typer

from invenc.cli import data, evaluate, notebooks, reproduce, restore, serve, sweep, train
from invenc.cli.arguments import ManyValuesCommand
from invenc.config import explain

app = typer.Typer(
    help="Inverse problems, regularisation and invertible encoders.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(serve.serve)
app.command(cls=ManyValuesCommand)(train.train)
app.command(cls=ManyValuesCommand)(evaluate.evaluate)
app.command()(restore.restore)
app.command()(reproduce.reproduce)
app.command()(sweep.sweep)
app.command()(notebooks.notebooks)
app.add_typer(data.app, name="data")


def main() -> None:
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], standalone_mode=False) or 0)
    except typer.TyperException as error:
        print(f"invenc: {error.format_message()} See `invenc COMMAND --help`.", file=sys.stderr)
        sys.exit(2)
    except (ValueError, OSError) as error:
        print(f"invenc: {explain(error)}", file=sys.stderr)
        sys.exit(1)
