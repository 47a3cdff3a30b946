"""`invenc train`."""

import math
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from invenc.cli.arguments import Bead, Data, Measured, Plugins, Psf, print_scores
from invenc.cli.progress import Meter, Stop, interruptible
from invenc.config import PRESETS, RunConfig, read_config
from invenc.config.problem import absolute_sources
from invenc.register import run_plugins

if TYPE_CHECKING:
    from invenc.training import Trainer

SCORE_EVERY = 1.0
"""Seconds between the points of the training curves."""


def train(
    out: Annotated[Path, typer.Option(help="The run folder to write.")],
    source: Annotated[str | None, typer.Argument(metavar="PRESET|FILE.toml", help=", ".join(PRESETS))] = None,
    data: Data = None,
    measured: Measured = None,
    grey: Annotated[bool, typer.Option("--grey", help="Turn colour .npz and CIFAR-100 images grey.")] = False,
    patch: Annotated[int | None, typer.Option(help="The side that larger images are cut to.")] = None,
    operator: Annotated[
        str | None, typer.Option(metavar="SPEC", help="Such as box:3, gaussian:1.5:reflect or downsample:2.")
    ] = None,
    psf: Psf = None,
    bead: Bead = False,
    noise: Annotated[float | None, typer.Option(metavar="SIGMA", help="On the 0-1 scale.")] = None,
    steps: Annotated[int | None, typer.Option(help="How many steps to train for.")] = None,
    seconds: Annotated[float | None, typer.Option(help="Turned into steps by a short trial.")] = None,
    seed: Annotated[int | None, typer.Option(help="Fixes the start, the batches and the noise.")] = None,
    device: Annotated[str | None, typer.Option(help="auto, cpu, cuda or cuda:N.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the run in --out.")] = False,
    plugins: Plugins = None,
) -> None:
    """Train an encoder and write a run folder."""
    run_plugins(plugins or ())
    if steps is not None and seconds is not None:
        raise ValueError("Give --steps or --seconds, not both.")
    if operator is not None and psf is not None:
        raise ValueError("Give --operator or --psf, not both.")
    options: dict[str, Any] = {
        "problem.data": absolute_sources(data, Path.cwd()) if data else None,
        "problem.measured": absolute_sources(measured, Path.cwd()) if measured else None,
        "problem.grey": grey or None,
        "problem.patch": patch,
        "problem.operator": operator if psf is None else _measured_blur(psf, bead, out if resume else None),
        "problem.noise": noise,
        "train.steps": steps,
        "train.seconds": seconds,
        "train.seed": seed,
    }
    changes = {path: value for path, value in options.items() if value is not None}
    if steps is not None:
        changes["train.seconds"] = None
    if source is None and (changes or not resume):
        raise ValueError(f"Name a preset ({', '.join(PRESETS)}) or a .toml file, or give only --resume and --out.")
    config = None if source is None else read_config(source).with_values(changes)
    simulated = bool(operator or psf or noise is not None)
    if config is not None and not config.train.uses_operator and simulated:
        raise ValueError("This run learns from clean images, so an operator and noise would play no part.")
    _train(config, out, device, resume, simulated)


def _measured_blur(psf: str, bead: bool, resumed: Path | None) -> dict[str, Any]:
    """A run that is `resumed` keeps its own kernel, if only empty margins set the two apart."""
    from invenc.data.psf import psf_from
    from invenc.training.folders import run_in
    from invenc.workflows.psf import load_psf

    kernel = load_psf(psf, bead)
    if resumed and (saved := run_in(resumed).problem.operator.kernel):
        own = psf_from(saved, mend=False).kernel
        if own.shape == kernel.shape and own.allclose(kernel):
            return {"kind": "kernel", "kernel": saved}
    return {"kind": "kernel", "kernel": kernel.tolist()}


def _train(config: RunConfig | None, out: Path, device: str | None, resume: bool, simulated: bool) -> None:
    from invenc.analysis import score_model
    from invenc.training.folders import save_run
    from invenc.workflows import train as workflow

    if resume or config is None:
        opened = workflow.resumed(out, config, device)
    else:
        opened = workflow.started(config.with_values({"train.device": device or config.train.device}), out, simulated)
    with opened as trainer:
        stop = _follow(trainer, out)
        if trainer.status == "diverged":
            raise ValueError(trainer.divergence)
        if trainer.status == "ready":
            command = f"invenc train --resume --out {out}"
            print(f"invenc: stopped at step {trainer.step_count}. Continue: {command}", file=sys.stderr)
            raise typer.Exit(stop.status)
        scores = score_model(trainer.model, trainer.problem, baselines=True)
        save_run(trainer, out, scores)
    print_scores(scores)
    print(f"Saved to {out}, at step {trainer.step_count:,}")
    if (given := scores.get("psnr_input")) is not None and (scores["psnr_x"] or 0) < given < math.inf:
        print("invenc: warning: the model does worse than its input. Train it for longer.", file=sys.stderr)


def _follow(trainer: "Trainer", out: Path) -> Stop:
    """Train under a progress bar. A signal ends it between steps, where the state is whole."""
    from invenc.workflows import train as workflow

    trainer.snapshot()
    shown, total = None, trainer.config.train.steps
    with interruptible() as stop, Meter("steps") as meter, closing(workflow.train(trainer, out, SCORE_EVERY)) as steps:
        for _ in steps:
            if (last := trainer.history[-1]) is not shown:
                quality = f"{last.psnr_x:.2f} dB" if last.accuracy is None else f"{last.accuracy:.1%}"
                meter.show(quality, last.step, total)
                shown = last
            if stop.status:
                break
    return stop
