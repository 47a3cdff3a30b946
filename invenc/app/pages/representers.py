"""Representers: the same points under different norms."""

from functools import lru_cache
from typing import Any

import numpy as np
import panel as pn

from invenc.app.pages.base import Page
from invenc.app.server.refresh import Draw
from invenc.app.state.exports import Export
from invenc.app.state.session import Session
from invenc.app.state.settings import DEFAULTS, POINTS, URL_POINTS
from invenc.app.widgets import upload_handlers
from invenc.app.widgets.cards import Card, cards
from invenc.app.widgets.controls import Control
from invenc.app.widgets.layout import Text, Tiles, action, bar, column, grid, heading, words
from invenc.config import RepresenterConfig, explain
from invenc.config.dashboard import DashboardConfig
from invenc.config.representer import points_of, points_text
from invenc.plots.norms import BallPlot, DualityPlot, SensingPlot
from invenc.plots.representer_fits import FitPlots
from invenc.workflows import scripts
from invenc.workflows.representers import Fits, compressed_sensing, fit_all

FIT_SETTINGS = ("points", "lam", "kernel", "width", "order")
TALL = "clamp(290px, 24vw, 440px)"
_fitted, _sensed = lru_cache(maxsize=16)(fit_all), lru_cache(maxsize=16)(compressed_sensing)


def _controls(session: Session) -> pn.Column:
    def widget(name: str) -> Any:
        return Control(session.settings, f"representer.{name}").widget

    return column(
        heading("Points"),
        words(
            "Click in any of the three plots to add a point, and drag one to move it. "
            "To delete one, click it and press Backspace."
        ),
        upload_handlers.button(
            session, upload_handlers.points, "Upload a table", "Columns x and y, or the first two, as CSV or text."
        ),
        heading("Norms"),
        *map(widget, ("kernel", "width", "order")),
    )


class RepresentersPage(Page):
    controls = staticmethod(_controls)

    def layout(self) -> list[Any]:
        def widget(name: str) -> Any:
            return Control(self.settings, f"representer.{name}").widget

        self._tiles, self._fits, self._errors = Tiles(), FitPlots(), Text(margin=(2, 6), css_classes=["recovery"])
        self._ball, self._duality, self._sensing = BallPlot(), DualityPlot(), SensingPlot()
        self._fits.points.on_change("data", self._edited)
        self._showing = False
        self._own: str | None = None  # The points as the plots last had them. Any others are a new table.
        sensing = Card(self._sensing)
        sensing.view.append(self._errors)
        buttons = (
            action("Delete the selected point", self._delete),
            action("Reset the points", self._reset),
        )
        return [
            bar("1fr 200px 150px", widget("lam"), *buttons),
            self._tiles,
            cards(275, *(Card(plot, TALL) for plot in (self._fits.rkhs, self._fits.sparse, self._fits.splines))),
            grid("1fr", Card(self._fits.certificate, "220px").view),
            bar("1fr 1fr", widget("p"), widget("slope")),
            cards(400, Card(self._ball, TALL), Card(self._duality, TALL)),
            bar("1fr 1fr", widget("measurements"), widget("spikes")),
            grid("1fr", sensing.view),
        ]

    def _reset(self, _: Any) -> None:
        if self.settings[POINTS] != DEFAULTS.representer.points:
            self.session.jump(self.settings.preview({POINTS: DEFAULTS.representer.points}))
            self.session.say("The points were reset. The browser's Back button brings yours back.")

    def _store(self, x: list[float], y: list[float]) -> None:
        try:
            self.settings.update({POINTS: points_text(x, y)})
            self._own = self.settings[POINTS]
        except ValueError as error:
            self.session.say(explain(error))
            self.activate()

    def _edited(self, attr: str, old: Any, new: Any) -> None:
        if not self._showing:
            known = points_of(self.settings[POINTS])
            self._store(*(_tidied(new[name], before) for name, before in zip("xy", known, strict=True)))

    def _delete(self, _: Any) -> None:
        if not (chosen := self._fits.points.selected.indices) or self._own != self.settings[POINTS]:
            self.session.say("Click a point first, to select it.")
            return
        self._fits.points.selected.indices = []
        x, y = ([v for place, v in enumerate(each) if place not in chosen] for each in points_of(self.settings[POINTS]))
        self._store(x, y)

    def script(self, config: DashboardConfig, export: Export) -> str:
        return scripts.representers(config.representer)

    def prepare(self, config: DashboardConfig) -> Draw:
        chosen = config.representer
        recovery = _sensed(RepresenterConfig(p=chosen.p, measurements=chosen.measurements, spikes=chosen.spikes))
        fits, problem = None, ""
        try:
            fits = _fitted(RepresenterConfig(**{name: getattr(chosen, name) for name in FIT_SETTINGS}))
        except ValueError as error:
            problem = explain(error)
        if fits and max(_gap(fits.rkhs), _gap(fits.sparse)) > 1e-3:
            problem = (
                "A kernel fit stopped short of the optimum, as its duality gap shows: wide, smooth kernels need huge "
                "cancelling weights to pass this close to the points. Raise λ, or narrow the kernel."
            )
        if len(chosen.points) > URL_POINTS:
            problem += (
                f" A link to this page will not hold these {len(points_of(chosen.points)[0]):,} points: they are too "
                "many for an address. To share them, send the table or the exported script."
            )

        def draw() -> None:
            self.report(problem.strip(), stale=False)
            if self.settings[POINTS] == chosen.points:  # Otherwise this would undo a newer edit.
                self._showing = True
                try:
                    self._fits.show_points(*points_of(chosen.points), edited=chosen.points == self._own)
                    self._own = chosen.points
                finally:
                    self._showing = False
            self._fits.update(fits)
            self._tiles.rows = _figures(fits) if fits else []
            self._ball.update(chosen.p, chosen.slope)
            self._duality.update(chosen.p)
            self._sensing.update(recovery, chosen.p)
            errors = (f"ℓ{p:g}: {recovery.error(p):.1%}" for p in sorted(recovery.estimates))
            self._errors.text = f"Relative error of {', '.join(errors)}"

        return draw


def _tidied(values: list[float], before: list[float]) -> list[float]:
    """A value from the pointer keeps the digits that a pixel can tell apart. The others stay as they are."""
    span, known = float(np.ptp(values)) if len(values) else 0.0, set(before)
    digits = 4 - int(np.floor(np.log10(span or 1)))
    return [value if value in known else round(float(value), digits) for value in values]


def _gap(fit: Any) -> float:
    return fit.duality_gap_ / (fit.objective_ or 1)


def _figures(fits: Fits) -> list[tuple[str, str, str]]:
    def note(fit: Any) -> str:
        return f"duality gap {_gap(fit):.0e} of the objective"

    return [
        ("Points M", str(len(fits.x)), f"kernel width {fits.width:.3g}"),
        ("Atoms, Hilbert norm", str(len(fits.rkhs.coef_)), note(fits.rkhs)),
        ("Atoms, total variation", str(len(fits.sparse.coef_)), note(fits.sparse)),
        ("Knots, squared norm", str(len(fits.smooth.knots_)), note(fits.smooth)),
        ("Knots, TV⁽²⁾", str(len(fits.spline.knots_)), note(fits.spline)),
    ]
