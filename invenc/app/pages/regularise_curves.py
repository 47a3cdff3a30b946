"""The Regularise page's two rows of curves, below its pictures."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

from invenc.app.server.screens import Screen
from invenc.app.state.settings import DEFAULTS
from invenc.app.widgets.cards import Card, cards
from invenc.app.widgets.spectrum_cards import SpectrumCards
from invenc.config.dashboard import DashboardConfig, RegulariseConfig
from invenc.config.parts.methods import Method
from invenc.plots.spectra import FilterPlot, LCurvePlot, QualityPlot
from invenc.workflows.inversion import Sweep, Trial
from invenc.workflows.study import Study

NO_SQUARE_SYSTEM = (
    "With the border unknown too, no fast transform diagonalises the blur, so the solver iterates instead."
)
NO_SYSTEM = (
    "No fast transform diagonalises this blur with this boundary, so the solver iterates instead. "
    "Assume a circular boundary to see its singular values."
)
NO_STRUCTURE = "No fast transform diagonalises this operator, and at this size it is too large for a dense SVD."
NO_PARAMETER = "This method names no parameter to follow. register.method takes one, as parameter=."
NOT_A_FILTER = "This method has none: it does not scale each singular component by a factor of its own."
NO_FACTORS = "The gradient penalty mixes this operator's singular vectors. Choose the identity penalty, or TSVD."


class Results(NamedTuple):
    """What the page has worked out. `chosen` has the method that stands in for one that cannot be used."""

    config: DashboardConfig
    chosen: RegulariseConfig
    study: Study
    trial: Trial
    sweeps: Mapping[Method, Sweep | None]


class Curves:
    """`pick` is given the index of a singular value that was clicked."""

    def __init__(self, screen: Screen | None, pick: Callable[[int], None]) -> None:
        self.spectrum = spectrum = SpectrumCards(screen, pick)
        self._factors, self._l_curve, self._quality = FilterPlot(), LCurvePlot(), QualityPlot()
        self._factor_card, self._sweep_cards = Card(self._factors), [Card(self._quality), Card(self._l_curve)]
        self.rows = [
            cards(275, spectrum.values, self._factor_card, self._sweep_cards[0]),
            cards(275, spectrum.vector, spectrum.picard, self._sweep_cards[1]),
        ]

    def show(self, results: Results) -> None:
        config, chosen, study, trial, sweeps = results
        method = chosen.part
        no_system = NO_SQUARE_SYSTEM if chosen.unobserved and config.problem.real_edges else NO_SYSTEM
        no_system = no_system if config.problem.operator.is_blur else NO_STRUCTURE
        for card in self._sweep_cards:
            card.withdraw("" if sweeps else NO_PARAMETER)
        if sweep := sweeps.get(method):
            name, field = method.slider
            value = trial.solution.parameter if method.is_filter else getattr(chosen, name) or math.nan
            self._quality.update(sweep, field.title or name, value, trial.psnr, study.psnr_input)
            self._l_curve.update(sweep, trial.residual_norm, trial.penalty_norm)
        why_none = NOT_A_FILTER if not method.is_filter else NO_FACTORS if study.spectral else no_system
        self._factor_card.withdraw(why_none if trial.factors is None else "")
        if trial.factors is not None:
            self._factors.update(trial.factors)
        cut = min(chosen.rank, study.spectral.rank) if study.spectral and method.is_filter else math.nan
        # A signal's hundredth vector is a blur of ink, so until one is clicked it shows an early one.
        unpicked = config.on_signal and chosen.vector == DEFAULTS.regularise.vector
        self.spectrum.show(study, no_system, cut, 5 if unpicked else chosen.vector)
