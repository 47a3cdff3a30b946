"""`invenc evaluate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from invenc.cli.arguments import Data, Device, Measured, Plugins, print_scores
from invenc.register import run_plugins


def evaluate(
    run: Annotated[Path, typer.Argument(help="A run folder or a .safetensors file.")],
    data: Data = None,
    measured: Measured = None,
    device: Device = "auto",
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    plugins: Plugins = None,
) -> None:
    """Score a model on held-out images."""
    run_plugins(plugins or ())
    from invenc._devices import attempt
    from invenc.models import load
    from invenc.training.folders import json_ready
    from invenc.workflows import evaluate as workflow

    model = load(run)
    scores = attempt(device, lambda on: workflow.evaluate(model.frozen().to(on), data or (), measured or ()))
    if as_json:
        print(json.dumps(json_ready(scores)))
    else:
        print_scores(scores)
