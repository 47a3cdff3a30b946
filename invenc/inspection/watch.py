"""Inspecting a network again and again, while its owner trains it."""

import sys
import time
import warnings
from collections.abc import Sequence
from numbers import Integral
from operator import index
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from invenc._progress import progress
from invenc._thinning import evenly_thinned
from invenc.config.registry import on_first_use
from invenc.inspection.modules import input_sizes, module_weights
from invenc.inspection.reading import check_options, not_finite, report_of
from invenc.inspection.report import Report, frame_of
from invenc.inspection.weight import Effort

if TYPE_CHECKING:
    import pandas as pd

SHARE = 0.025
"""Of the training's time, what recording may take by default."""
KEPT_STEPS, KEPT_WEIGHTS = 60, 2000
"""The most steps whose figures are kept, and the most weights over all of them."""


class Watch:
    """Records how orthogonal each weight of a network is while you train it, as `inspect` would measure it.

    Make it before your loop, and call `record` in it. In a notebook it shows itself at once and follows the training,
    with a slider over the steps. Recording changes neither the network nor torch's random numbers.

    Args:
        module: Any `torch.nn.Module`.
        input_shape: The shape of one input, as in `inspect`. Without it, convolutions are taken on small inputs.
        every: The least number of steps between two records. By default it records as often as it can within 2.5% of
            the time, so which steps those are varies from run to run.
        heads: The number of attention heads, as in `inspect`.
        operators: False leaves out the convolutions as operators, which take most of the time.
        show: False keeps it from showing itself in a notebook, until you make it a cell's last value.

    Attributes:
        seconds: The time that recording and drawing have taken so far.

    Example:
        >>> network = torch.nn.Linear(4, 4)
        >>> watch = Watch(network, every=10)
        >>> for step in range(25):
        ...     _ = watch.record(step)  # after the optimiser's step
        >>> watch.table["step"].tolist()
        [0, 10, 20, 24]
    """

    def __init__(
        self,
        module: torch.nn.Module,
        input_shape: Sequence[int] | None = None,
        every: int | None = None,
        heads: int | None = None,
        operators: bool = True,
        show: bool = True,
    ) -> None:
        if not isinstance(module, torch.nn.Module):
            raise ValueError(f"Watch takes the torch module that you train, not a {type(module).__name__}.")
        if every is not None and not (isinstance(every, Integral) and every >= 1):
            raise ValueError(f"every is a whole number of steps, at least 1, not {every!r}.")
        check_options(input_shape, heads)
        self._module, self._every, self._heads = module, every, heads
        self._sizes, self._effort = input_sizes(module, input_shape), Effort(64, assumed=1e6)
        self._effort = self._effort if operators else self._effort._replace(known=0)
        self._parameters = list(module.parameters())
        self._reports: dict[int, Report] = {}
        self._rows: dict[int, list[dict[str, Any]]] = {}
        self._step: int | None = None
        self._offset, self._due, self.seconds = 0, 0.0, 0.0
        self._passed_by: list[int] | None = None
        """The parameters' versions at the last call, if that made no record."""
        self._display: Any = None
        if show and "ipykernel" in sys.modules:
            self._display = on_first_use("views.watch_display:shown")(self, None)

    def _versions(self) -> list[int]:
        return [each._version for each in self._parameters]

    def _counted(self, step: int | None) -> int:
        if step is None:
            return 0 if self._step is None else self._step + 1
        if self._step is not None and index(step) + self._offset < self._step:
            if not self._offset:
                warnings.warn(f"The step fell to {step}, so Watch counts on from {self._step + 1}.", stacklevel=3)
            self._offset = self._step + 1 - index(step)
        return index(step) + self._offset

    def record(self, step: int | None = None, force: bool = False) -> None:
        """Measure the weights, if a record is due. Otherwise it takes microseconds, so call it at every step.

        The last step is recorded too when you ask for the results, provided that the weights are still the same. So
        call it after the optimiser's step, not before.

        Args:
            step: The number of the step, or of the epoch. By default the calls are counted, from 0.
            force: Whether to record even if none is due.
        """
        if step is not None and not hasattr(step, "__index__"):
            raise ValueError(f"A step is a whole number, not {step!r}. Leave it out to have the calls counted.")
        self._step = self._counted(step)
        last = next(reversed(self._rows), None)
        if self._display is not None:
            self._display.expect()
        if (
            force
            or last is None
            or (self._step >= last + self._every if self._every else time.monotonic() >= self._due)
        ):
            self._measure(self._step)
        else:
            self._passed_by = self._versions()

    def _measure(self, step: int) -> None:
        began, earlier = time.monotonic(), next(reversed(self._reports.values()), None)
        with progress(None):
            found = module_weights(self._module, self._sizes)
            report = report_of(found, type(self._module).__name__, self._effort, self._heads)
        if not_finite(report) and not (earlier and not_finite(earlier)):
            warnings.warn(f"At step {step}, some weights hold NaN or infinite values.", stacklevel=3)
        most = min(KEPT_STEPS, KEPT_WEIGHTS // max(len(report.weights), 1))
        self._reports, self._passed_by = evenly_thinned(self._reports | {step: report}, most), None
        self._rows[step] = [{"step": step} | row for row in report.rows]
        if self._display is not None:
            self._display.add(step, report)
        self.seconds += (spent := time.monotonic() - began)
        self._due = began + spent / SHARE

    def _record_last_step(self) -> None:
        if self._step is not None and self._passed_by == self._versions():
            self._measure(self._step)

    @property
    def reports(self) -> dict[int, Report]:
        """The `Report` of each recorded step. Of a long run, up to 60 evenly spread ones are kept."""
        self._record_last_step()
        return dict(self._reports)

    @property
    def table(self) -> "pd.DataFrame":
        """A pandas DataFrame with a row for each weight and recorded step: `step`, `name`, and a report's columns."""
        self._record_last_step()
        return frame_of([row for rows in self._rows.values() for row in rows], "step")

    def _recorded(self) -> dict[int, Report]:
        if not (reports := self.reports):
            raise ValueError("Nothing is recorded yet. Call watch.record(step) in your training loop.")
        return reports

    def timeline(self, column: str = "reid", names: Sequence[str] | None = None) -> Any:
        """Draw one column of `table` against the step, with a curve for each weight.

        Args:
            column: Such as "reid", "operator_reid", "stable_rank" or "largest".
            names: The weights to draw. By default, all.

        Returns:
            A HoloViews overlay.
        """
        last = list(self._recorded().values())[-1]
        chosen = None if names is None else [last[name].name for name in ([names] if isinstance(names, str) else names)]
        return on_first_use("views.inspection:timeline")(self.table, column, chosen)

    def save(self, path: str | Path) -> Path:
        """Write one HTML file that needs no network, with the slider over the steps.

        Args:
            path: The file, ending in `.html`. One that exists is replaced.

        Returns:
            The file's path.
        """
        return on_first_use("views.report_page:save")(self._recorded(), path)

    def _ipython_display_(self) -> None:
        self._display = on_first_use("views.watch_display:shown")(self, self._display)
        if self._display is None:  # IPython in a terminal.
            print(self)

    def __repr__(self) -> str:
        return f"Watch({type(self._module).__name__}: {len(self._rows)} steps recorded)"
