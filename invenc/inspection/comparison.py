"""Two checkpoints of one network, side by side."""

import re
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from invenc.config.registry import on_first_use
from invenc.inspection.text import some, table_text
from invenc.inspection.weight import SUMMARY

if TYPE_CHECKING:
    import pandas as pd

    from invenc.inspection.report import Report

WRAPPERS = re.compile(r"^((module|_orig_mod)\.)+")
"""What DistributedDataParallel and torch.compile put before each name."""
COMPARED = (*SUMMARY, "cosine", "dead", *(f"operator_{name}" for name in SUMMARY))


class Comparison:
    """Two reports of one network, as `Report.compare` gives them. Weights are matched by name and shape.

    `print` gives the main columns as text.

    Args:
        before: The report of the earlier checkpoint.
        after: That of the later one.

    Attributes:
        before: The report of the earlier checkpoint.
        after: That of the later one.
        pairs: The two `WeightReport`s of each weight that both have, by its name in `before`.
        unmatched: The names that only one has, or that have another shape in the other.

    Raises:
        ValueError: If they have no weight in common.
    """

    def __init__(self, before: "Report", after: "Report") -> None:
        self.before, self.after = before, after
        later = {(WRAPPERS.sub("", name), each.shape): each for name, each in after.weights.items()}
        found = {name: later.pop((WRAPPERS.sub("", name), each.shape), None) for name, each in before.weights.items()}
        self.pairs = {name: (before.weights[name], each) for name, each in found.items() if each}
        lone = [name for name, each in found.items() if not each] + [each.name for each in later.values()]
        self.unmatched = tuple(dict.fromkeys(lone))
        if not self.pairs:
            names = (some(list(each.weights), 2) or "no weights" for each in (before, after))
            raise ValueError("No weight has the same name and shape in both: one has {}, the other {}.".format(*names))

    @property
    def rows(self) -> list[dict[str, Any]]:
        """The rows of `table` as dictionaries, each with its `name`."""
        rows = []
        for first, second in self.pairs.values():
            old, new = first.row, second.row
            row = {column: old[column] for column in ("name", "shape")}
            for column in COMPARED:
                alike = first.geometry == second.geometry or not column.startswith("operator_")
                change = new[column] - old[column] if alike else float("nan")
                row |= {f"{column}_before": old[column], f"{column}_after": new[column], f"{column}_change": change}
            rows.append(row | {"reid_random": old["reid_random"]})
        return rows

    @cached_property
    def table(self) -> "pd.DataFrame":
        """A pandas DataFrame with a row for each weight, indexed by its name.

        Its columns come in threes, such as `reid_before`, `reid_after` and `reid_change`.
        An operator's change is left empty if the two reports took it at different strides or sizes.
        """
        import pandas as pd

        return pd.DataFrame(self.rows).set_index("name")

    def overview(self, operator: bool = False) -> Any:
        """Draw how far each weight is from orthogonal in both, and its stable rank.

        Args:
            operator: Whether to take convolutions as operators, where both reports took them alike.

        Returns:
            A HoloViews layout.
        """
        return on_first_use("views.inspection:compared")(self, operator)

    def layer(self, name: str) -> Any:
        """Draw one weight's Gramian in both, and its singular values.

        Args:
            name: The weight's name in `table`.

        Returns:
            A HoloViews layout.
        """
        if (found := self.before[name].name) not in self.pairs:
            raise KeyError(f"Only one of the two has {found} in this shape.")
        return on_first_use("views.inspection:compared_layer")(*self.pairs[found])

    def save(self, path: str | Path) -> Path:
        """Write one HTML file that needs no network, with a slider from the one checkpoint to the other.

        Args:
            path: The file, ending in `.html`. One that exists is replaced.

        Returns:
            The file's path.
        """
        both = {f"before: {self.before.title}": self.before, f"after: {self.after.title}": self.after}
        return on_first_use("views.report_page:save")(both, path, [self._summary()])

    def _summary(self) -> Any:
        headings = {"name": "weight", "shape": "shape"}
        for name, label in (("reid", "REID"), ("stable_rank", "stable rank"), ("largest", "largest")):
            headings |= {f"{name}_before": f"{label} before", f"{name}_after": "after"}
        return "Before and after, with each convolution as a bank of filters", headings, self.rows

    def __str__(self) -> str:
        return table_text(self._summary()) + f"\n\nNot in both: {some(self.unmatched)}." * bool(self.unmatched)

    def __repr__(self) -> str:
        return f"Comparison({len(self.pairs)} weights, {len(self.unmatched)} unmatched)"

    def _repr_html_(self) -> str:
        return on_first_use("views.report_page:tables_html")(
            [self._summary()], [f"Not in both: {some(self.unmatched)}."] * bool(self.unmatched)
        )
