"""`invenc inspect`."""

import json
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from invenc.cli.arguments import Plugins, SolvingDevice
from invenc.register import run_plugins


def _shape(text: str | None) -> tuple[int, ...] | None:
    if text is not None and not re.fullmatch(r"\(?\d+( *[,x×] *\d+)*\)?", text.strip()):
        raise ValueError(f"--input-shape takes whole numbers, as in 3,224,224, not {text!r}.")
    return None if text is None else tuple(map(int, re.findall(r"\d+", text)))


def inspect(
    file: Annotated[Path, typer.Argument(help="A .safetensors or .pt file, an index of shards, or their folder.")],
    against: Annotated[
        Path | None, typer.Option(metavar="FILE", help="An earlier checkpoint to compare it with.")
    ] = None,
    heads: Annotated[
        int | None, typer.Option(min=1, help="Also split attention's weights among so many heads.")
    ] = None,
    input_shape: Annotated[
        str | None, typer.Option(metavar="C,H,W", help="Take every convolution at this size. By default, a small one.")
    ] = None,
    operators: Annotated[bool, typer.Option(help="Whether to measure convolutions as operators too.")] = True,
    as_json: Annotated[bool, typer.Option("--json", help="Print a list of the table's rows.")] = False,
    out: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Also write the report, with figures.")] = None,
    plugins: Plugins = None,
    device: SolvingDevice = None,
) -> None:
    """Measure how orthogonal each weight of a checkpoint is."""
    shape = _shape(input_shape)
    if out is not None and out.suffix.lower() != ".html":
        raise ValueError(f"--out writes HTML, so end its name in .html, not {out.name!r}.")
    run_plugins(plugins or ())
    from invenc import inspection
    from invenc.inspection.text import remarks
    from invenc.training.folders import json_ready

    report = inspection.inspect(file, shape, heads, operators, device)
    result = report if against is None else inspection.inspect(against, shape, heads, operators, device).compare(report)
    print(json.dumps(list(map(json_ready, result.rows))) if as_json else result)
    for remark in remarks(report) if as_json or against else ():
        print(f"invenc: {remark}", file=sys.stderr)
    if out is not None:
        print(f"invenc: wrote {result.save(out)}", file=sys.stderr)
