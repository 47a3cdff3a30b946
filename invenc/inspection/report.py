"""What `inspect` gives."""

import difflib
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from invenc.config.registry import on_first_use
from invenc.inspection.comparison import Comparison
from invenc.inspection.text import report_text
from invenc.inspection.weight import COLUMN_NAMES, WeightReport

if TYPE_CHECKING:
    import pandas as pd


def frame_of(rows: Sequence[Mapping[str, Any]], *first: str) -> "pd.DataFrame":
    import pandas as pd  # It takes a moment to load, and the dashboard does without it.

    return pd.DataFrame(list(rows), columns=[*first, *COLUMN_NAMES])


class Report:
    """How orthogonal each weight of a network is, as `inspect` found it.

    It holds all that it shows, so the network may change and its file may go. `print` gives the main columns as text,
    and a notebook shows them as a table. `report[name]` is the `WeightReport` of one weight.

    Args:
        title: The name of the network or of its file.
        weights: What was measured of each weight.
        skipped: Why each of the other tensors was not measured, by its name.

    Attributes:
        title: The name of the network or of its file.
        weights: What was measured of each weight, by its name.
        skipped: Why each of the other tensors was not measured, by its name.
        notes: What was assumed, in sentences.
    """

    def __init__(self, title: str, weights: Sequence[WeightReport], skipped: Mapping[str, str]) -> None:
        self.title, self.weights, self.skipped = title, {each.name: each for each in weights}, dict(skipped)
        self.notes = tuple(dict.fromkeys(note for each in weights for note in each.notes))

    @property
    def rows(self) -> list[dict[str, Any]]:
        """The rows of `table` as dictionaries, each with its `name`."""
        return [each.row for each in self.weights.values()]

    @cached_property
    def table(self) -> "pd.DataFrame":
        """A pandas DataFrame with a row for each weight, indexed by its name.

        | Columns | Hold |
        |---|---|
        | `kind`, `shape` | What it is |
        | `largest`, `smallest`, `condition`, `stable_rank`, `reid` | Its `Measures` as a matrix or bank of filters |
        | The same, beginning with `operator_` | A convolution's as an operator, with a circular boundary |
        | Any of those, ending in `_random` | The same for a random weight of its shape and norm |
        | `pair`, `cosine`, `cosine_random` | Its two most nearly parallel units, their absolute cosine, and chance's |
        | `dead` | The number of its dead units |
        | `stride`, `input_size` | Those at which the operator was measured |
        """
        return frame_of(self.rows).set_index("name")

    def __getitem__(self, name: str) -> WeightReport:
        for key in (name, f"{name}.weight"):
            if key in self.weights:
                return self.weights[key]
        if name in self.skipped:
            raise KeyError(f"{name} was skipped. {self.skipped[name]}")
        near = difflib.get_close_matches(str(name), self.weights, 3, 0)
        raise KeyError(f"There is no weight {name!r}. The nearest names are {', '.join(near) or 'none'}.")

    def overview(self, operator: bool = False) -> Any:
        """Draw all weights at a glance: how far each is from orthogonal, and the spread of its singular values.

        Args:
            operator: Whether to take convolutions as operators, and not as banks of filters.

        Returns:
            A HoloViews layout. Hovering gives a weight's name.
        """
        return on_first_use("views.inspection:overview")(self, operator)

    def layer(self, name: str) -> Any:
        """Draw one weight's Gramian, its spectrum against a random weight's, and its filters or principal vectors.

        Args:
            name: The weight's name in `table`. The ending ".weight" may be left out.

        Returns:
            A HoloViews layout. A convolution has one row as a bank of filters, and another as an operator.
        """
        return on_first_use("views.inspection:layer")(self[name])

    def compare(self, other: "Report") -> Comparison:
        """Set another checkpoint of the same network beside this one.

        Args:
            other: Its report. It counts as the later of the two.

        Returns:
            The `Comparison`.
        """
        if not isinstance(other, Report):
            raise ValueError(f"compare takes another report, not a {type(other).__name__}: call invenc.inspect first.")
        return Comparison(self, other)

    def save(self, path: str | Path) -> Path:
        """Write the report as one HTML file that needs no network, with the table and every weight's figures.

        Args:
            path: The file, ending in `.html`. One that exists is replaced.

        Returns:
            The file's path.
        """
        return on_first_use("views.report_page:save")({self.title: self}, path)

    def __str__(self) -> str:
        return report_text(self)

    def __repr__(self) -> str:
        return f"Report({self.title!r}: {len(self.weights)} weights, {len(self.skipped)} skipped)"

    def _repr_html_(self) -> str:
        return on_first_use("views.report_page:table_html")(self)
