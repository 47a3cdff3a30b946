"""A figure's data as a CSV file."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

FORMAT_VERSION = 1


class Table(NamedTuple):
    """The data that a figure draws, as named columns and rows."""

    columns: tuple[str, ...]
    rows: Iterable[tuple[Any, ...]]

    def csv(self) -> bytes:
        """Write it as CSV in UTF-8, with the byte-order mark without which Excel garbles the Greek."""
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(("format_version", *self.columns))
        writer.writerows((FORMAT_VERSION, *row) for row in self.rows)
        return text.getvalue().encode("utf-8-sig")


def pixel_table(images: Mapping[str, Tensor]) -> Table:
    """One row for each entry of each matrix, counted from 0. NaN marks a gap, and is left out."""

    def rows() -> Iterator[tuple[Any, ...]]:
        for name, image in images.items():
            values = image.detach().cpu().numpy()
            down, across = np.nonzero(~np.isnan(values))
            yield from zip([name] * len(down), down.tolist(), across.tolist(), values[down, across], strict=True)

    return Table(("series", "row", "column", "value"), rows())
