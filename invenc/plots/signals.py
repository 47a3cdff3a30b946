"""One-dimensional signals."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import Tensor

from invenc.plots.base import Plot
from invenc.plots.series import outline


class SignalPlot(Plot):
    """Signals against their position. `styles` holds the glyph and the look of each, by its name in the legend."""

    def __init__(self, title: str, caption: str, styles: Mapping[str, Mapping[str, Any]]) -> None:
        super().__init__(title, "position", "value", caption)
        self._signals = [self.series(label=name, **{"glyph": "line"} | dict(look)) for name, look in styles.items()]

    def update(self, *signals: Tensor | None) -> None:
        """A signal that is None is left out."""
        drawn = []
        for series, signal in zip(self._signals, signals, strict=True):
            values = np.empty(0) if signal is None else signal.flatten().numpy()
            shown = outline(values, 500)
            series.set(shown + 1, values[shown], float)
            drawn.append(values)
        self.fit([1, max(map(len, drawn))], np.concatenate(drawn))
