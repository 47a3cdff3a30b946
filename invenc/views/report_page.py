"""A report as HTML: its tables for a notebook, and a whole page with its figures."""

from collections.abc import Mapping, Sequence
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2

from invenc._files import write_file
from invenc.inspection import Report, text
from invenc.views.saving import page
from invenc.views.viewer import viewer_html


@cache
def _macros() -> Any:
    source = (resources.files(__package__) / "report_page.html").read_text(encoding="utf-8")
    return jinja2.Environment(autoescape=True, trim_blocks=True).from_string(source, {"cell": text.cell}).module


def tables_html(tables: Sequence[text.Table], remarks: Sequence[str]) -> str:
    return str(_macros().listed(tables, remarks))


def table_html(report: Report) -> str:
    return tables_html(text.tables(report), [text.KEY, *text.remarks(report)])


def report_file(reports: Mapping[Any, Report], first: Sequence[text.Table] = ()) -> bytes:
    """The figures of all `reports`, by their steps or names. Then the tables `first`, and those of the last report."""
    key, last = list(reports.items())[-1]
    title = f"The weights of {last.title}"
    which = "" if len(reports) == 1 else f"step {key:,}" if isinstance(key, int) else key
    tables = [(f"{name} ({which})" if which else name, *rest) for name, *rest in text.tables(last)]
    body = _macros().whole(
        title, viewer_html(reports), [*first, *tables], [text.KEY, *last.notes], text.skipped_by_reason(last)
    )
    return page(str(body), title)


def save(reports: Mapping[Any, Report], path: str | Path, first: Sequence[text.Table] = ()) -> Path:
    if (path := Path(path).expanduser()).suffix.lower() != ".html":
        raise ValueError(f"A report is saved as HTML, so end its name in .html, not {path.name!r}.")
    write_file(path, report_file(reports, first))
    return path
