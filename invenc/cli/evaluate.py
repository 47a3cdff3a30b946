"""`invenc evaluate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from invenc.cli.arguments import Data, Measured, print_scores


def evaluate(
    run: Annotated[Path, typer.Argument(help="A run folder or a .safetensors file.")],
    data: Data = None,
    measured: Measured = None,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Score a model on held-out images."""
    from invenc.models import load
    from invenc.training.devices import choose_device
    from invenc.training.folders import json_ready
    from invenc.workflows import evaluate as workflow

    scores = workflow.evaluate(load(run).to(choose_device(device)), data or (), measured or ())
    if as_json:
        print(json.dumps(json_ready(scores)))
    else:
        print_scores(scores)
