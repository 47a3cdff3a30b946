"""Figures that follow a training run."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from bokeh.core.properties import value
from numpy.typing import ArrayLike

from invenc import nn
from invenc.config import ModelConfig
from invenc.config.parts.activations import ACTIVATIONS
from invenc.models import Encoder
from invenc.models.assembly import activation
from invenc.nn.layers.non_invertible import Rectifier
from invenc.plots.base import BLUE, GREEN, GREY, ORANGE, PINK, Plot
from invenc.problems import Baselines

Line = tuple[ArrayLike, ArrayLike]


class _RunPlot(Plot):
    def __init__(self, title: str, y_label: str, caption: str, y_log: bool = False) -> None:
        super().__init__(title, "step", y_label, caption, y_log=y_log)
        self._runs = [self.line_and_dots("model", BLUE, size=7), self.line_and_dots("second", ORANGE, size=7)]

    def _draw(self, lines: Sequence[Line]) -> np.ndarray:
        padded = [*lines, ((), ())]
        for (curve, head), (steps, values) in zip(self._runs, padded, strict=False):
            curve.set(steps, values)
            head.set(np.asarray(steps)[-1:], np.asarray(values)[-1:])
        values = np.concatenate([np.asarray(values, dtype=float) for _, values in lines])
        return values[np.isfinite(values)]


class LossPlot(_RunPlot):
    """The training loss against the step, for one or two runs."""

    def __init__(self) -> None:
        caption = (
            "The objective on fresh training batches. It should fall and level off; a climb means too high a rate."
        )
        super().__init__("Training loss", "loss", caption, y_log=True)

    def update(self, lines: Sequence[Line], steps: int) -> None:
        decades = np.log10(self._draw(lines).clip(1e-12))
        self.fit([0, steps], 10.0 ** np.array([np.floor(decades.min(initial=0)), np.ceil(decades.max(initial=-12))]))


class PsnrPlot(_RunPlot):
    """The held-out PSNR or accuracy against the step, for one or two runs, over the baselines."""

    def __init__(self) -> None:
        caption = (
            "The peak signal-to-noise ratio (PSNR) on images that the model never trained on. "
            "The dashes mark the measurement, and Tikhonov and total variation (TV) at their best."
        )
        super().__init__("Held-out PSNR", "PSNR of x̂ (dB)", caption)
        looks = {"input": GREY, "Tikhonov": GREEN, "TV": PINK}
        self._levels = [self.series("line", name, color=colour, line_dash="dashed") for name, colour in looks.items()]

    def update(self, lines: Sequence[Line], steps: int, reference: Baselines | None, accuracy: bool = False) -> None:
        self.figure.title.text = "Held-out accuracy" if accuracy else "Held-out PSNR"
        self.figure.yaxis.axis_label = "accuracy (%)" if accuracy else "PSNR of x̂ (dB)"
        values = self._draw(lines)
        known = (reference.psnr_input, reference.psnr_tikhonov, reference.psnr_tv) if reference else ()
        levels = [level for level in known if level is not None]
        for place, series in enumerate(self._levels):
            series.set(*(([0, steps], [levels[place]] * 2) if place < len(levels) else ()))
        latest = [float(np.asarray(line[1])[-1]) for line in lines]
        marks = [mark for mark in (*levels, *latest) if math.isfinite(mark)] or [0.0]
        # A random start is far below everything of interest, so the view follows the run up.
        bottom = max(min(values.min(initial=math.inf), *marks), min(marks) - (20 if accuracy else 4))
        top = max(values.max(initial=-math.inf), *marks)
        self.fit([0, steps], [2 * math.floor(bottom / 2), 2 * math.ceil(top / 2 + 0.1)])


class ActivationPlot(Plot):
    """A model's activation and its inverse, beside the ordinary activation that it replaces."""

    def __init__(self) -> None:
        caption = (
            "Its slope stays between 1/k and k, so it can be undone. If it is learned, faint lines are later layers', "
            "and dots are knots."
        )
        super().__init__("Activation and inverse", "input", "output", caption)
        self._plain = self.series("line", "plain", color=GREY, line_dash="dashed")
        self._later = self.series("line", export="later layers", color=BLUE, line_width=1, line_alpha=0.5)
        self._knots = self.series("scatter", export="knots", color=BLUE, size=5)
        self._forward = self.series("line", "γ", color=BLUE)
        self._inverse = self.series("line", "γ⁻¹", color=GREEN)
        self.fit([-2, 2], [-3, 3])

    @torch.no_grad()
    def update(self, config: ModelConfig, model: Encoder | None = None) -> None:
        """With a model, its activations as they have been learned: the first in full, and the later ones faintly."""
        x, fresh = torch.linspace(-2.2, 2.2, 177), activation(config)
        learned = [each for each in (model.modules() if model else ()) if fresh and isinstance(each, type(fresh))]
        layer, later = learned[0] if learned else fresh, learned[1:]
        gaps = [torch.cat([each(x), x[:1] * math.nan]) for each in later if each and list(each.parameters())]
        self._later.set(torch.cat([x, x[:1]]).repeat(len(gaps)), torch.cat([x[:0], *gaps]))
        knots = layer.knots[layer.slopes.diff().abs() > 0.02] if isinstance(layer, nn.BiSpline) else x[:0]
        self._knots.set(knots, layer(knots) if layer and len(knots) else knots)
        rectifier = ACTIVATIONS[config.activation].rectifier
        self._legend.items[0].label = value(rectifier or "identity")
        self._plain.set(x, Rectifier(rectifier.lower(), config.beta)(x) if rectifier else x)
        self._forward.set(x, x if layer is None else layer(x))
        self._inverse.set(x, x if layer is None else layer.inverse(x))
