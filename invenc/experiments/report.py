"""A folder's reproductions beside the published figures, as a page and as a table."""

import base64
from collections.abc import Iterator
from importlib import resources
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from invenc import __version__
from invenc._csv import csv_bytes
from invenc._files import refresh_file
from invenc.experiments.outcomes import OUTCOME_FILE, SHEET_FILE, Figure, Outcome, read_outcome
from invenc.experiments.published import Published, published
from invenc.experiments.recipes import examples, recipes

FORMAT_VERSION = 1
PAGE_FILE, TABLE_FILE = "report.html", "report.csv"
COLUMNS = "experiment model metric ours low high published difference printed share run remarks"
REDUCED = "A run at a reduced budget can neither confirm nor refute a published figure."
METRICS = {
    "PSNR_x": "PSNR of x̂, the inverse alone (dB)",
    "PSNR_y": "PSNR of ŷ (dB)",
    "PSNR": "PSNR (dB)",
    "PSNR_noisy": "PSNR, noisy (dB)",
    "PSNR_held_out": "PSNR of held-out images (dB)",
    "PSNR_held_out_noisy": "PSNR of held-out images, noisy (dB)",
    "SSIM": "SSIM, zero-padded",
    "SSIM_x": "SSIM of x̂, zero-padded",
    "SSIM_y": "SSIM of ŷ, zero-padded",
    "SSIM_noisy": "SSIM, zero-padded, noisy",
    "RE": "Relative error",
    "RE_percent": "Relative error, mean of x̂ and ŷ (%)",
    "ACC": "Accuracy",
    "AC5": "Top-5 accuracy",
    "CNA_x": "CNA of the round trip",
    "CNA_y": "CNA of the decoder",
}


class Line(NamedTuple):
    """One score of one model, beside the published one."""

    model: str
    metric: str
    ours: Figure
    theirs: Published
    outcome: Outcome

    @property
    def difference(self) -> float | None:
        """Ours less the published figure, if there is one."""
        return None if self.theirs.value is None else self.ours.value - self.theirs.value

    @property
    def label(self) -> str:
        """The score's name in words."""
        if self.metric == "PSNR" and "PSNR_x" in self.outcome.figures[self.model]:
            return "PSNR, mean of x̂ and ŷ (dB)"
        return METRICS.get(self.metric, self.metric.replace("_", " of "))

    @property
    def budget(self) -> str:
        """The word "full", or how the steps differed from the published ones."""
        share = self.outcome.share
        percent = f"{100 * share:.2g}" if share < 0.1 else f"{100 * share:.4g}"
        if self.outcome.diverged:
            return f"diverged, {percent}%"
        return "full" if share == 1 else f"{'reduced' if share < 1 else 'extended'}, {percent}%"


def lines_of(outcome: Outcome) -> list[Line]:
    """A line for each score of an outcome. The first of each model is its headline."""
    return [
        Line(model, metric, ours, published(outcome.experiment, model, metric), outcome)
        for model, figures in outcome.figures.items()
        for metric, ours in figures.items()
    ]


def _found(out: Path) -> list[tuple[Path, Outcome]]:
    found = [(path.parent, read_outcome(path.parent)) for path in sorted(out.glob(f"*/*/{OUTCOME_FILE}"))]

    def place(outcome: Outcome) -> tuple[str, int, float]:
        models = list(recipes().get(outcome.experiment, outcome.figures))
        return outcome.experiment, models.index(next(iter(outcome.figures))), -outcome.share

    return sorted(found, key=lambda each: place(each[1]))


def _unfinished(out: Path) -> list[str]:
    """The runs that have begun, and have no figures yet."""
    begun = (path.parent for path in sorted(out.glob("*/*/run.json")))
    return [folder.relative_to(out).as_posix() for folder in begun if not (folder / OUTCOME_FILE).exists()]


def _chart(lines: list[Line]) -> str:
    """The first score that was published, ours beside theirs, as an SVG file in Base64. Empty if none was."""
    if not (known := [line for line in lines if line.theirs.value is not None]):
        return ""
    from invenc.experiments.report_figures import Pair, drawn  # It loads HoloViews.

    same = (line for line in known if line.metric == known[0].metric)
    pairs = tuple(Pair(line.model, line.ours, line.theirs.value or 0, line.outcome.share < 1) for line in same)
    return base64.b64encode(drawn(known[0].label, pairs)).decode()


def _section(experiment: str, found: list[tuple[Path, Outcome]]) -> dict[str, Any]:
    if example := examples().get(experiment):
        title, corpus, notes = f"{example.title} (Table {example.table})", example.corpus, (example.note,)
    else:
        _, _, title, corpus, _, _, notes = next(iter(recipes()[experiment].values()))  # type: ignore[assignment]
    lines = [line for _, outcome in found for line in lines_of(outcome)]
    return {
        "experiment": experiment,
        "title": title,
        "data": corpus.title,
        "notes": notes,
        "differences": list(dict.fromkeys(each for _, outcome in found for each in outcome.differences)),
        "models": [list(own) for _, own in groupby(lines, lambda line: (line.model, id(line.outcome)))],
        "chart": _chart(lines),
        "sheets": [
            (outcome, base64.b64encode((folder / SHEET_FILE).read_bytes()).decode())
            for folder, outcome in found
            if (folder / SHEET_FILE).exists()
        ],
    }


def _rows(section: dict[str, Any]) -> Iterator[tuple[str, ...]]:
    for line in (line for model in section["models"] for line in model):
        numbers = *line.ours, line.theirs.value, line.difference, line.theirs.printed, line.outcome.share
        remarks = " ".join([*[REDUCED] * (line.outcome.share < 1), *line.outcome.differences, *section["notes"]])
        cells = ("" if each is None else f"{each:.6g}" for each in numbers)
        run = line.outcome.budget + ", diverged" * line.outcome.diverged
        yield section["experiment"], line.model, line.metric, *cells, run, remarks


def number(value: float | None, signed: bool = False) -> str:
    """A score as the report prints it."""
    if value is None:
        return "–"
    return f"{value:{'+' * signed}z.{0 if abs(value) >= 1000 else 2 if abs(value) >= 10 else 3}f}".replace("-", "−")


def write_report(out: str | Path) -> Path:
    """Write `report.html` and `report.csv`, which set all the reproductions in a folder beside the published figures.

    The page needs no other file, and draws each experiment's first score beside the published one.
    Runs at a reduced budget have a table of their own, marked as confirming nothing.
    Runs that diverged or are unfinished are named as such. If another program holds one of the two files open, so that
    it cannot be replaced, you get a warning.

    Args:
        out: The folder that a `Reproduction` wrote to.

    Returns:
        The page's path.
    """
    found = _found(out := Path(out))
    sections = [_section(key, list(own)) for key, own in groupby(found, lambda each: each[1].experiment)]
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    template = environment.from_string((resources.files(__package__) / "report.html").read_text(encoding="utf-8"))
    versions = {"version": __version__, "format_version": FORMAT_VERSION}
    page = template.render(sections=sections, unfinished=_unfinished(out), number=number, reduced=REDUCED, **versions)
    refresh_file(out / PAGE_FILE, page.encode())
    refresh_file(out / TABLE_FILE, csv_bytes(COLUMNS.split(), (row for each in sections for row in _rows(each))))
    return out / PAGE_FILE
