"""`invenc restore`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from invenc.cli.arguments import Bead, Plugins, Psf
from invenc.config import RestoreConfig, explain
from invenc.register import run_plugins


def restore(
    image: Annotated[Path, typer.Argument(help="A blurred image, or a folder of them.")],
    out: Annotated[str, typer.Option("--out", "-o", metavar="PATH", help="The file or folder/ to write.")],
    psf: Psf = None,
    bead: Bead = False,
    method: Annotated[str | None, typer.Option(help="tv (the default), tikhonov, tsvd or richardson-lucy.")] = None,
    lam: Annotated[float | None, typer.Option(help="The weight, for tv and tikhonov. Automatic if left out.")] = None,
    rank: Annotated[int | None, typer.Option(help="For tsvd. Automatic if left out.")] = None,
    noise: Annotated[float | None, typer.Option(help="Sets tv's automatic weight. Estimated if left out.")] = None,
    steps: Annotated[int | None, typer.Option(help="For richardson-lucy; 30 if left out.")] = None,
    positive: Annotated[bool, typer.Option("--positive", help="Constrain tv to non-negative values.")] = False,
    model: Annotated[Path | None, typer.Option(help="A trained model to use in place of a method.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace existing results.")] = False,
    skip_existing: Annotated[bool, typer.Option("--skip-existing", help="Keep them, and do the rest.")] = False,
    plugins: Plugins = None,
) -> None:
    """Deblur your own images."""
    run_plugins(plugins or ())
    options = {"method": method, "lam": lam, "rank": rank, "noise": noise, "steps": steps, "positive": positive or None}
    given = {name: value for name, value in options.items() if value is not None}
    config = RestoreConfig.model_validate(given)
    if idle := [name for name in given if model or name in config.unused()]:
        raise ValueError(f"--{idle[0]} plays no part with {'--model' if model else 'these options'}. Leave it out.")
    if overwrite and skip_existing:
        raise ValueError("Give --overwrite or --skip-existing, not both.")

    from rich.console import Console
    from rich.progress import Progress

    from invenc.models import load
    from invenc.workflows import restore as workflow

    kernel = None if psf is None else workflow.load_psf(psf, bead)
    if kernel is not None and not bead and (warning := workflow.psf_background(kernel)):
        print(f"invenc: warning: {warning} If the file shows a bead, add --bead.", file=sys.stderr)
    if model is not None:
        encoder = load(model)
        restorer = workflow.learned(encoder)
        if kernel is not None and (warning := workflow.psf_mismatch(encoder, kernel)):
            print(f"invenc: warning: {warning}", file=sys.stderr)
    elif kernel is not None:
        restorer = workflow.classical(kernel, config)
    else:
        raise ValueError("Give --psf FILE or SPEC (such as gaussian:1.5), or --model DIR.")
    console, failed = Console(stderr=True), False
    pairs = workflow.jobs(image, out, overwrite or skip_existing)
    if skip_existing:  # Results are written atomically, so one that exists is whole.
        count, pairs = len(pairs), [(source, target) for source, target in pairs if not target.exists()]
        print(f"Skipping {count - len(pairs)} of {count} images, whose results exist.")
    with Progress(console=console, disable=not console.is_terminal) as bar:
        task = bar.add_task("Restoring", total=1)
        for index, (source, target) in enumerate(pairs):
            progress = workflow.part_of(lambda share: bar.update(task, completed=share), index, len(pairs))
            try:
                print(f"{target}: {workflow.restore_file(source, target, restorer, overwrite, progress)}")
            except (ValueError, OSError) as error:  # One bad file does not cost the rest of a folder.
                cause, failed = explain(error), True
                print(f"invenc: {cause if str(source) in cause else f'{source}: {cause}'}", file=sys.stderr)
            progress(1)
    if failed:
        raise typer.Exit(1)
