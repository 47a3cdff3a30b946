"""`invenc reproduce`."""

import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from invenc.cli.arguments import Device
from invenc.cli.progress import Meter, interruptible
from invenc.experiments.recipes import choose, examples, recipes

if TYPE_CHECKING:
    from invenc.experiments.outcomes import Outcome


def reproduce(
    identifiers: Annotated[
        list[str] | None,
        typer.Argument(metavar="ID...", help="Such as 8.R, 8.R:PIE,AE or all; or the table 2.1, 3.1 or 8.3."),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The folder for the runs and the report.")] = None,
    data_dir: Annotated[
        Path | None, typer.Option(help="A folder with EMNIST, CIFAR-100 or COCO. Downloaded sets need none.")
    ] = None,
    fraction: Annotated[float, typer.Option(help="The share of the published steps to take.")] = 1.0,
    seed: Annotated[int | None, typer.Option(help="In place of the published one.")] = None,
    device: Device = "auto",
    listing: Annotated[bool, typer.Option("--list", help="Print the experiments and their models.")] = False,
) -> None:
    """Run the thesis's experiments, and report them beside the published figures."""
    if listing:
        _print_experiments()
        return
    if not identifiers or out is None:
        raise ValueError("Name an experiment and a folder, as in `invenc reproduce 8.R --out runs/thesis`. See --list.")
    choose(identifiers)
    import torch

    from invenc.experiments.report import write_report
    from invenc.experiments.reproduction import Reproduction

    work = Reproduction(identifiers, out, data_dir, fraction, seed, device)
    with interruptible() as stop, Meter("steps") as meter, closing(work.run()) as events, ExitStack() as after:
        torch.set_flush_denormal(True)  # The gradients of EMNIST's blank pixels decay into tiny, slow numbers.
        after.callback(torch.set_flush_denormal, False)
        for event in events:
            if event.outcome is not None:
                _print_headlines(event.outcome)
                write_report(out)
            else:
                doing = "training" if event.step < event.steps else "scoring"
                meter.show(f"{event.label} ({event.job + 1} of {len(work.jobs)}), {doing}", event.step, event.steps)
            if stop.status:
                print("invenc: stopped. The same command goes on from here.", file=sys.stderr)
                raise typer.Exit(stop.status)
    print(f"Report: {write_report(out)}")


def _print_experiments() -> None:
    for key, example in examples().items():
        print(f"{key:6}{example.title} (Table {example.table})")
    for key, models in recipes().items():
        first = next(iter(models.values()))
        print(f"{key:6}{first.title}; {first.corpus.title}, {first.config.train.steps:,} steps: {', '.join(models)}")


def _print_headlines(outcome: "Outcome") -> None:
    from invenc.experiments.report import lines_of, number

    for line in lines_of(outcome):
        if line.metric != next(iter(outcome.figures[line.model])):
            continue
        ours, theirs = number(line.ours.value), number(line.theirs.value)
        print(f"{outcome.experiment} {line.model} ({line.budget}): {line.label} {ours}, published {theirs}", flush=True)
