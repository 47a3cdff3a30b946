"""Figures that compare an encoder's leading vectors with the data's."""

import numpy as np

from invenc.analysis import Alignment
from invenc.plots.base import BLUE, GREEN, PURPLE, label_ticks, send
from invenc.plots.weights import BarPlot


class _PerVectorPlot(BarPlot):
    def _places(self, count: int, top: float) -> np.ndarray:
        self.fit([0.5, count + 0.5], [0, top])
        label_ticks(self.figure.xaxis[0], {place: str(place) for place in range(1, count + 1, 1 + count // 11)})
        return np.arange(1.0, count + 1)


class CosinePlot(_PerVectorPlot):
    """The cosine of each of an encoder's vectors with its principal vector."""

    def __init__(self) -> None:
        caption = (
            "1 means the same direction. Vectors whose variances lie within 2% can mix freely, "
            "so the dots score those against their shared span."
        )
        super().__init__("Cosines", "vector", "|cos|", caption)
        self._bars = self.bars("with its own", BLUE, 0.7)
        self._tied = self.series("scatter", "with near ties", color=GREEN, size=8)

    def update(self, alignment: Alignment) -> None:
        places = self._places(len(alignment.cosines), 1)
        send(self._bars, {"x": places, "top": alignment.cosines.numpy()})
        self._tied.set(places, alignment.tied_cosines)


class AnglePlot(_PerVectorPlot):
    """The principal angles between the span of an encoder's vectors and that of the principal vectors."""

    def __init__(self) -> None:
        caption = (
            "All near 0° means the encoder spans the right subspace, even if its vectors are mixed or out of order."
        )
        super().__init__("Subspace angles", "angle, smallest first", "degrees", caption)
        self._bars = self.bars(None, PURPLE, 0.7)

    def update(self, alignment: Alignment) -> None:
        send(self._bars, {"x": self._places(len(alignment.angles), 90), "top": alignment.angles.numpy()})
