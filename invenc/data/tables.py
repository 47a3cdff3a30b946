"""Tables of numbers, as spreadsheets, scripts and people save them."""

import csv
import re
from itertools import takewhile
from pathlib import Path

import numpy as np

TABLE_BYTES = 32 * 2**20
Rows = dict[int, list[str]]
"""The cells of each line that has any, by its number."""
NUMERIC = re.compile(r"[\s\"',;|]*[-+]?[.,]?\d")
SPACED_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([ \u00a0\u202f\u2009'\u2019]\d{3})+([.,]\d*)?")
GROUPED = {point: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([{point}]\d*)?") for point, mark in (".,", ",.")}


def _lines(path: Path) -> list[str]:
    if path.stat().st_size > TABLE_BYTES:
        raise ValueError(f"{path} is past the limit of {TABLE_BYTES // 2**20} MB for a table.")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise ValueError(
            f'{path} is of no known kind, and is not UTF-8 text. If it is a workbook or UTF-16 ("Unicode text"), '
            'save it as "CSV UTF-8".'
        )
    # A comment's mark is followed by a space, unlike a spreadsheet's #DIV/0!.
    return [re.sub(r"#+(\s.*|$)", "", line).replace("−", "-") for line in text.splitlines()]


def _delimiter(lines: list[str]) -> str:
    """Commas part the cells, unless something else does."""
    text = "\n".join(line for line in lines if NUMERIC.match(line))
    for delimiter in ";\t|":
        if delimiter in text:
            return delimiter
    bare = re.sub(r'"[^"\n]*"', "0", text)
    return " " if "," not in bare or re.search(r"\d +[-+]?\d", bare) else ","


def _rows(lines: list[str]) -> tuple[Rows, str]:
    """The rectangle of cells that are in use, and what parts them."""
    stated = re.fullmatch(r'"?sep=(.)"?\1*\s*', lines[0], re.I) if lines else None
    delimiter = stated[1] if stated else _delimiter(lines)
    lines = ["", *lines[1:]] if stated else lines
    rows = {}
    for number, line in enumerate(lines, 1):
        cells = next(csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True))
        if any(cells := [cell.strip() for cell in cells]):
            rows[number] = cells
    used = sorted({place for row in rows.values() for place, cell in enumerate(row) if cell})
    return {n: (row + [""] * (used[-1] + 1))[used[0] : used[-1] + 1] for n, row in rows.items()}, delimiter


def _is_numbering(cells: list[str], prefix: str = "") -> bool:
    """Whether the cells count up from 0 or from 1."""
    return any(cells == [f"{prefix}{first + place}" for place in range(len(cells))] for first in (0, 1))


def _without_headings(rows: Rows, path: Path) -> Rows:
    """Drop a title, and numbering that cannot be data. Refuse numbering that could be."""
    rows = dict(rows)
    for number, row in list(rows.items()):
        if len(row) < 2 or any(row[1:]) or not re.match(r"[^\W\d]\D", row[0]):
            break
        del rows[number]
    if len(rows) < 2:
        return rows
    (number, top), *rest = rows.items()
    side, prefix = [row[0] for _, row in rest], top[-1].rstrip("0123456789")
    prefix = prefix if prefix[:1].isalpha() else ""
    if not top[0] and len(top) > 1 and _is_numbering(top[1:], prefix) and _is_numbering(side):
        return {n: row[1:] for n, row in rest}
    if prefix and len(top) > 1 and _is_numbering(top, prefix):
        return _without_headings(dict(rest), path)
    for cells, where in ((top, f"line {number}"), ([top[0], *side], "the first column")):
        if len(cells) > 2 and len(top) > 1 and _is_numbering(cells):
            raise ValueError(
                f"{path}: {where} counts {', '.join(cells[:3])}…, like a header or an index. Remove it, or write "
                f"{cells[0]}.0 if these are values."
            )
    return rows


def _number(cell: str, point: str) -> float:
    """NaN unless the cell is a number with this decimal mark."""
    mark = "," if point == "." else "."
    if SPACED_THOUSANDS.fullmatch(cell):
        cell = re.sub(r"[^-\d.,]", "", cell)
    elif mark in cell and GROUPED[point].fullmatch(cell):
        cell = cell.replace(mark, "")
    try:
        return np.nan if mark in cell else float(cell.replace(point, "."))
    except ValueError:
        return np.nan


def _read_rows(path: Path) -> tuple[Rows, str]:
    try:
        return _rows(_lines(path))
    except csv.Error as error:
        raise ValueError(f"{path} is not a table: {error}.") from error


def _values(rows: Rows, delimiter: str, path: Path, any_scale: bool) -> np.ndarray:
    """One decimal mark serves the whole table. If either could, and that matters, it is refused."""
    if not rows:
        raise ValueError(f"{path} holds no numbers.")
    commas = any("," in cell for row in rows.values() for cell in row)
    points = ".," if commas or delimiter in ";\t" else "."
    readings = [np.array([[_number(cell, point) for cell in row] for row in rows.values()]) for point in points]
    values, other = sorted(readings, key=lambda each: np.isnan(each).sum())[0], readings[-1]

    def first(marked: np.ndarray) -> tuple[str, str]:
        row, column = np.argwhere(marked)[0]
        number = list(rows)[row]
        return f"{path}, line {number}", rows[number][column][:40]

    if not np.isfinite(values).all():
        where, cell = first(~np.isfinite(values))
        raise ValueError(
            f"{where}: expected {values.shape[1]} numbers, but found {repr(cell) if cell else 'a gap'}. "
            f"The table must be full, with one kind of decimal mark and no {'headings' if any_scale else 'text'} in it."
        )
    ours, theirs = (abs(each).max() if any_scale else 1 for each in (values, other))
    if np.isfinite(other).all() and not np.allclose(values * theirs, other * ours, atol=0):
        where, cell = first(values != other)
        raise ValueError(
            f"{where}: {cell} may hold a thousands separator or a decimal mark. Save the table without thousands "
            "separators, or with four decimals."
        )
    return values


def read_table(path: Path) -> np.ndarray:
    """A kernel's numbers, whose scale does not matter."""
    rows, delimiter = _read_rows(path)
    return _values(_without_headings(rows, path), delimiter, path, any_scale=True)


def read_points(path: str | Path) -> tuple[np.ndarray, np.ndarray]:
    """Read points (x, y) from a text table of two columns, as a spreadsheet or a script saves it.

    The table has any of the forms that `read_kernel` takes. Titles, headings, blank rows and an index column with no
    heading are left out. Columns that are headed `y` and `x` are taken by their names.

    Args:
        path: The file.

    Returns:
        x and y, as float64 vectors.

    Raises:
        ValueError: If the table does not have two full columns of numbers, or could be read in two ways.
    """
    rows, delimiter = _read_rows(path := Path(path))

    def numeric(cell: str) -> bool:
        return any(not np.isnan(_number(cell, point)) for point in ".,")

    headings = list(takewhile(lambda row: not any(map(numeric, row)), rows.values()))
    rows = dict(list(rows.items())[len(headings) :])
    used = sorted({place for row in rows.values() for place, cell in enumerate(row) if cell})
    if len(used) == 3 and headings and not headings[-1][used[0]] and all(headings[-1][place] for place in used[1:]):
        used = used[1:]
    if rows and len(used) != 2:
        hint = " If its commas are decimal, save it with semicolons between the columns." * (delimiter == ",")
        raise ValueError(f"{path} has {len(used)} column{'s' * (len(used) > 1)}, not two: x and y.{hint}")
    x, y = _values({number: [row[place] for place in used] for number, row in rows.items()}, delimiter, path, False).T
    swapped = headings and [headings[-1][place].lower() for place in used] == ["y", "x"]
    return (y, x) if swapped else (x, y)
