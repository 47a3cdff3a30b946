"""A report's main columns in words, for a terminal, a notebook and a page."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from invenc._words import figure_text

if TYPE_CHECKING:
    from invenc.inspection.report import Report

HEADINGS = {
    "name": "weight",
    "shape": "shape",
    "largest": "largest",
    "smallest": "smallest",
    "condition": "condition",
    "stable_rank": "stable rank",
    "reid": "REID",
    "reid_random": "random REID",
    "cosine": "cosine",
    "dead": "dead",
}
OPERATOR_HEADINGS = {"name": "weight", "stride": "stride", "input_size": "input size"} | {
    f"operator_{name}": heading for name, heading in list(HEADINGS.items())[2:-2]
}
MATRICES = "As matrices, with each convolution as a bank of filters"
OPERATORS = "Convolutions as operators, with a circular boundary"
KEY = (
    "Largest and smallest are singular values, and condition is their ratio. The stable rank is about how many of "
    "them matter. REID is the relative error with respect to the identity, with the scale removed: 0 is orthogonal, "
    "and a weight above its random REID is less orthogonal than chance. Cosine is that of the two most nearly parallel "
    "units, and dead counts the units whose weights are nearly 0."
)
Table = tuple[str, Mapping[str, str], Sequence[Mapping[str, Any]]]
"""A title, the heading of each column, and the rows."""


def cell(value: Any) -> str:
    """A value in few characters. Control characters in a name are spelled out."""
    if isinstance(value, float):
        return "" if math.isnan(value) else figure_text(value)
    text = "×".join(map(str, value)) if isinstance(value, tuple) else "" if value is None else str(value)
    return text if text.isprintable() else repr(text)


def tables(report: "Report") -> list[Table]:
    rows = report.rows
    both: list[Table] = [
        (MATRICES, HEADINGS, rows),
        (OPERATORS, OPERATOR_HEADINGS, [row for row in rows if row["input_size"]]),
    ]
    return [table for table in both if table[2]]


def skipped_by_reason(report: "Report") -> dict[str, list[str]]:
    reasons: dict[str, list[str]] = {}
    for name, reason in report.skipped.items():
        reasons.setdefault(reason, []).append(name)
    return reasons


def some(names: Sequence[str], most: int = 3) -> str:
    return ", ".join(map(cell, names[:most])) + f" and {len(names) - most:,} more" * (len(names) > most)


def remarks(report: "Report") -> list[str]:
    """What was assumed, and what was skipped."""
    skipped = (f"Skipped {some(names)}. {reason}" for reason, names in skipped_by_reason(report).items())
    return [*report.notes, *skipped]


def table_text(table: Table) -> str:
    title, headings, rows = table
    lines = [list(headings.values()), *([cell(row[name]) for name in headings] for row in rows)]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    aligned = ("  ".join([name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in lines)
    return "\n".join([title, *aligned])


def report_text(report: "Report") -> str:
    body = [*map(table_text, tables(report)), KEY] if report.weights else ["There is no matrix or kernel to measure."]
    return "\n\n".join([*body, "\n".join(remarks(report))]).rstrip()
