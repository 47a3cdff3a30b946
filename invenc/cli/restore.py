"""`invenc restore`."""

import json
import math
import sys
from collections.abc import Iterable
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from invenc._files import identity
from invenc.cli.arguments import Bead, Plugins, SolvingDevice
from invenc.config import RestoreConfig, explain, limits, specs
from invenc.config.parts.methods import METHODS, ROUNDS
from invenc.config.restore import Dtype
from invenc.register import run_plugins

if TYPE_CHECKING:
    from invenc.workflows import Restoration
    from invenc.workflows.advice import Advised

FORMAT_VERSION = 1


def restore(
    image: Annotated[Path, typer.Argument(help="A blurred image, or a folder of them.")],
    out: Annotated[str, typer.Option("--out", "-o", metavar="PATH", help="The file or folder/ to write.")],
    psf: Annotated[
        str | None,
        typer.Option("--psf", "--operator", metavar="FILE|SPEC", help="The blur, as a file; or a spec such as airy:2."),
    ] = None,
    bead: Bead = False,
    method: Annotated[str | None, typer.Option(metavar="SPEC", help=f"{', '.join(METHODS)}; tv by default.")] = None,
    lam: Annotated[float | None, typer.Option(help="For tv, tikhonov and prior. Automatic if left out.")] = None,
    rank: Annotated[int | None, typer.Option(help="For tsvd. Automatic if left out.")] = None,
    noise: Annotated[float | None, typer.Option(help="Sets the automatic weight. Estimated if left out.")] = None,
    steps: Annotated[int | None, typer.Option(help="For richardson-lucy (30 if left out) and cgls (8).")] = None,
    positive: Annotated[bool, typer.Option("--positive", help="Constrain tv to non-negative values.")] = False,
    prior: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE", help="For prior: photographs (if left out), ridge, or a folder of your own."),
    ] = None,
    rounds: Annotated[int | None, typer.Option(help=f"For prior ({ROUNDS} if left out).")] = None,
    model: Annotated[Path | None, typer.Option(help="A trained model to use in place of a method.")] = None,
    dtype: Annotated[Dtype, typer.Option(help="The result's type. float32 is neither rounded nor clipped.")] = "same",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace existing results.")] = False,
    skip_existing: Annotated[bool, typer.Option("--skip-existing", help="Keep them, and do the rest.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Report on each file in one line of JSON.")] = False,
    plugins: Plugins = None,
    device: SolvingDevice = None,
) -> None:
    """Restore your own images."""
    with redirect_stdout(sys.stderr if as_json else sys.stdout):  # What a plugin prints is no JSON.
        run_plugins(plugins or ())
    options = {"method": method, "lam": lam, "rank": rank, "noise": noise, "steps": steps, "positive": positive or None}
    options |= {"prior": prior, "rounds": rounds, "method": method or ("prior" if prior and not model else None)}
    given = {name: value for name, value in options.items() if value is not None}
    config = RestoreConfig.model_validate(given)
    if idle := [name for name in given if model or name in config.unused()]:
        raise ValueError(f"--{idle[0]} plays no part with {'--model' if model else 'these options'}. Leave it out.")
    if method and ":" in method and (twice := given.keys() & specs.read(method, type(config.settings))):
        raise ValueError(f"--{min(twice)} is given in {method} too. Leave one out.")
    if overwrite and skip_existing:
        raise ValueError("Give --overwrite or --skip-existing, not both.")

    from invenc.workflows.restore_files import jobs

    restorer, report = _restorer(psf, bead, model, config, device), _Report(sys.stdout if as_json else None)
    pairs = jobs(image, out, overwrite or skip_existing, [Path(each) for each in (psf, model, prior) if each], dtype)
    report.warn(restorer.warnings)
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        if skip_existing:  # Results are written atomically, so one that exists is whole.
            report.skipped([(source, target) for source, target in pairs if identity(target)], len(pairs))
            pairs = [(source, target) for source, target in pairs if not identity(target)]
        _restore_each(pairs, restorer, dtype, report)
    if report.any_failed:
        raise typer.Exit(1)


def _restorer(psf: str | None, bead: bool, model: Path | None, config: RestoreConfig, device: str | None) -> "Advised":
    from invenc.models.files import read_model
    from invenc.workflows.psf import load_operator
    from invenc.workflows.restore import by_method, by_model

    operator = None if psf is None else load_operator(psf, bead)
    if model is not None:
        return by_model(read_model(model, limits.MODEL_WEIGHTS), model, operator, device)
    if operator is None:
        raise ValueError("Give --psf FILE or SPEC (such as gaussian:1.5), or --model DIR.")
    return by_method(operator, config, device=device)


def _restore_each(pairs: list[tuple[Path, Path]], restorer: "Advised", dtype: Dtype, report: "_Report") -> None:
    from rich.console import Console
    from rich.progress import Progress

    from invenc.workflows.restoration import part_of
    from invenc.workflows.restore_files import read_measurement, restore_into

    console = Console(stderr=True)
    with Progress(console=console, disable=not console.is_terminal, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task("Restoring", total=1)
        for index, (source, target) in enumerate(pairs):
            progress = part_of(lambda share: bar.update(task, completed=share), index, len(pairs))
            try:
                outcome = restore_into(read_measurement(source), target, restorer, dtype, progress)
            except (ValueError, OSError) as error:  # One bad file does not cost the rest of a folder.
                report.failed(source, target, explain(error))
            else:
                report.restored(source, target, outcome)
            progress(1)


class _Report:
    """Says what became of each file: in words, or as JSON to `records`. Errors and warnings go to standard error."""

    def __init__(self, records: TextIO | None) -> None:
        self._records, self._said, self.any_failed = records, set[str](), False

    def warn(self, warnings: Iterable[str]) -> None:
        for warning in warnings:
            if warning not in self._said:
                self._said.add(warning)
                print("invenc: warning:", *warning.splitlines(), file=sys.stderr)

    def skipped(self, pairs: list[tuple[Path, Path]], count: int) -> None:
        print(f"Skipping {len(pairs)} of {count} images, whose results exist.")
        for source, target in pairs:
            self._record("skipped", source, target)

    def failed(self, source: Path, target: Path, cause: str) -> None:
        self.any_failed, named = True, str(source) in cause or str(target) in cause
        print(f"invenc: {cause if named else f'{source}: {cause}'}", file=sys.stderr)
        self._record("failed", source, None, error=cause)

    def restored(self, source: Path, target: Path, outcome: "Restoration") -> None:
        from invenc.workflows.advice import about_file

        if self._records is None:
            print(f"{target}: {outcome}")
        self._record("restored", source, target, outcome)
        self.warn(about_file(source, outcome.warnings))

    def _record(
        self,
        status: str,
        source: Path,
        target: Path | None,
        done: "Restoration | None" = None,
        error: str | None = None,
    ) -> None:
        if self._records is None:
            return
        record = {
            "format_version": FORMAT_VERSION,
            "source": str(source),
            "result": target and str(target),
            "status": status,
            "error": error,
            "method": done and done.method,
            "parameters": _numbers(done.parameters if done else ()),
            "noise": _numbers(done.noise if done else ()),
            "noise_kinds": done.noise_kinds if done else (),
            "converged": done and bool(done.converged),
            "warnings": done.warnings if done else (),
        }
        print(json.dumps(record, allow_nan=False), file=self._records, flush=True)


def _numbers(values: Iterable[float]) -> list[float | None]:
    """JSON has no NaN and no infinity."""
    return [each if isinstance(each, int) else float(each) if math.isfinite(each) else None for each in values]
