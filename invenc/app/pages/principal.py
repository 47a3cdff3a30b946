"""Principal vectors: what a linear encoder finds, beside the SVD of the data."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import panel as pn
from torch import Tensor

from invenc import analysis, metrics
from invenc.analysis.principal import project
from invenc.app.pages.base import RunPage
from invenc.app.server.refresh import Draw
from invenc.app.state.datasets import problem_for
from invenc.app.state.exports import Export
from invenc.app.state.runs import RunSlot
from invenc.app.state.session import Session
from invenc.app.widgets import sidebar
from invenc.app.widgets.cards import Card
from invenc.app.widgets.controls import Control
from invenc.app.widgets.layout import Tiles, bar, column, grid, heading, words
from invenc.config import ProblemConfig, limits
from invenc.config.dashboard import DashboardConfig
from invenc.config.parts.families import FAMILIES
from invenc.models import Encoder
from invenc.plots.images import SheetPlot
from invenc.plots.principal import AnglePlot, CosinePlot
from invenc.plots.series import each_to_its_peak, most_detailed
from invenc.training.background import Frame
from invenc.workflows import scripts

SHOWN_IMAGES = 8
TALL = "clamp(290px, 21vw, 420px)"


@lru_cache(maxsize=2)
def _components(config: ProblemConfig) -> analysis.PrincipalComponents:
    return analysis.principal_components(problem_for(config).images.train)


def _cannot_order(config: DashboardConfig, _: str) -> str:
    masked = config.principal.ordering == "masked" and not FAMILIES[config.principal.family].free
    return "An orthogonal weight's rows cannot be trained one at a time." if masked else ""


def _controls(session: Session) -> pn.Column:
    settings = session.settings
    return column(
        sidebar.patch_control(settings),
        heading("Encoder"),
        Control(settings, "principal.source").widget,
        Control(settings, "principal.family", why_impossible=_cannot_order).widget,
        Control(settings, "principal.ordering", why_impossible=_cannot_order).widget,
        Control(settings, "principal.count").widget,
        words(
            "A linear autoencoder finds the subspace of the leading principal vectors, but in any mixture. "
            "An ordering pulls them apart. It learns from the clean images, so the operator and noise play no part."
        ),
    )


def _finder(config: DashboardConfig) -> Callable[[Encoder, Tensor, int], Tensor]:
    return analysis.code_vectors if config.principal.source == "linear" else analysis.jacobian_vectors


class PrincipalPage(RunPage):
    """Sets an encoder's leading vectors beside the data's principal vectors."""

    controls = staticmethod(_controls)

    def slot(self) -> RunSlot:
        return self.session.principal if self.settings["principal.source"] == "linear" else self.session.encoder

    def layout(self) -> list[Any]:
        self._tiles, self._cosines, self._angles = Tiles(), CosinePlot(), AnglePlot()
        self._vectors = SheetPlot(
            "Leading vectors",
            "The encoder's vectors above those from the data's singular value decomposition (SVD), signs aligned. "
            "With an ordering they match, left to right.",
            "vector",
            "found by",
        )
        self._rebuilt = SheetPlot(
            "Reconstruction from the first K",
            "Each image projected onto K vectors. On the training images, no K vectors can do better than the SVD's. "
            "The tiles give the peak signal-to-noise ratio (PSNR).",
            "held-out image",
            "vectors of",
        )
        rank = Control(self.settings, "principal.rank", highest=lambda: self.settings["principal.count"]).widget
        return [
            bar("auto 1fr 230px", self.run_controls.buttons, self.run_controls.status, rank),
            self._tiles,
            grid("2fr 1fr", Card(self._vectors).view, Card(self._cosines).view),
            grid("2fr 1fr", Card(self._rebuilt, TALL).view, Card(self._angles, TALL).view),
        ]

    def script(self, config: DashboardConfig, export: Export, then: str = "") -> str:
        chosen = config.principal
        return super().script(
            config, export, scripts.principal_score(_finder(config).__name__, chosen.count, chosen.rank)
        )

    def prepare_frame(self, config: DashboardConfig, frame: Frame) -> Draw:
        assert frame.watched is not None
        snapshot, images, count = frame.snapshots[0], frame.watched.x, config.principal.count
        limits.require_live_decomposition(images[0].numel(), images[0].numel(), "Lower the training patch to 40.")
        components = _components(snapshot.config.problem)
        alignment = analysis.align(_finder(config)(snapshot.model, components.mean, count), components)
        count = len(alignment.vectors)
        rank = min(config.principal.rank, count)
        bases = {"encoder": alignment.vectors, "SVD": components.vectors[:count]}
        rebuilt = {name: project(images, basis[:rank], components.mean) for name, basis in bases.items()}
        picked = most_detailed(images, SHOWN_IMAGES)
        share = components.variances[:rank].sum() / components.variances.sum()
        matched = int((alignment.tied_cosines >= 0.95).sum())
        figures = [
            ("Vectors matched", f"{matched} of {count}", "|cos| ≥ 0.95, near ties shared"),
            ("Largest subspace angle", f"{alignment.angles[-1]:.1f}°", "0° is the same span"),
            (f"Encoder's first {rank}", f"{metrics.psnr(rebuilt['encoder'], images):.2f} dB", "held-out PSNR"),
            (f"SVD's first {rank}", f"{metrics.psnr(rebuilt['SVD'], images):.2f} dB", "held-out PSNR"),
            (f"Variance in the first {rank}", f"{share:.1%}", "of the training images"),
        ]

        def draw() -> None:
            self._tiles.rows = figures
            self._vectors.update({name: each_to_its_peak(basis) for name, basis in bases.items()}, -1, 1, "diverging")
            self._cosines.update(alignment)
            self._angles.update(alignment)
            self._rebuilt.update({name: rows[picked] for name, rows in ({"image": images} | rebuilt).items()})

        return draw
