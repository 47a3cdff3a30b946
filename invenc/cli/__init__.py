"""The `invenc` command. Heavy imports wait until a command runs, so that `--help` is quick."""

import io
import sys
import warnings
from functools import partial
from typing import Any

import typer

from invenc.cli import data, devices, evaluate, inspect, notebooks, reproduce, restore, serve, sweep, train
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
app.command()(inspect.inspect)
app.command()(reproduce.reproduce)
app.command()(sweep.sweep)
app.command()(devices.devices)
app.command()(notebooks.notebooks)
app.add_typer(data.app, name="data")


def _show_warning(otherwise: Any, message: Warning | str, category: type[Warning], *place: Any) -> None:
    """A warning for the user is one line, with no place in the source."""
    if issubclass(category, UserWarning):
        print(f"invenc: warning: {message}", file=sys.stderr)
    else:
        otherwise(message, category, *place)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # Redirected output on Windows has no λ. It is then written \u03bb.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = partial(_show_warning, warnings.showwarning)
            sys.exit(app(sys.argv[1:] or ["--help"], standalone_mode=False) or 0)
    except typer.TyperException as error:
        print(f"invenc: {error.format_message()} See `invenc COMMAND --help`.", file=sys.stderr)
        sys.exit(2)
    except (ValueError, OSError) as error:
        print(f"invenc: {explain(error)}", file=sys.stderr)
        sys.exit(1)
