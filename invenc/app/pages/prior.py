"""Prior: a regulariser that learns by denoising, and meanwhile restores a photograph."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import panel as pn
import torch

from invenc import nn
from invenc._thinning import evenly_thinned
from invenc.app.pages.base import RunPage
from invenc.app.server.refresh import Draw, Refresher
from invenc.app.state.exports import Export, model_bytes, portable
from invenc.app.state.runs import RunSlot
from invenc.app.state.session import Session
from invenc.app.state.studies import best_variation, study_of, trained_on
from invenc.app.widgets.cards import Card
from invenc.app.widgets.controls import Control
from invenc.app.widgets.layout import Text, Tiles, action, bar, column, decibels, grid, heading, pair, words
from invenc.config import RunConfig
from invenc.config.dashboard import DashboardConfig
from invenc.models import Encoder, Prior
from invenc.plots.images import PhotoPlot
from invenc.plots.priors import ContestPlot, FilterGramianPlot, FiltersPlot, SplinesPlot
from invenc.training.background import Frame
from invenc.workflows import scripts
from invenc.workflows.inversion import Trial
from invenc.workflows.study import Study

HEIGHT = "clamp(205px, 16vw, 340px)"
EARLIER_POINTS, KEPT_CURVES = 8, 16
ABOUT = (
    "The prior is one tied layer, Wᵀφ(Wx). It learns only to denoise the data above, and never meets the operator. "
    "So change the operator or the noise, and the same prior serves."
)
GUARANTEE = (
    "The result is the minimum of a convex energy. So at a fixed λ, two measurements give ‖A(x₁ − x₂)‖ ≤ ‖y₁ − y₂‖. "
    "A free prior trains beside it."
)


def _file(session: Session) -> tuple[str, bytes]:
    for run in session.prior.models()[:1]:
        return "prior.safetensors", model_bytes(portable(run))
    raise ValueError("The prior is not ready yet.")


def _controls(session: Session) -> pn.Column:
    settings = session.settings

    def widget(name: str, **options: Any) -> Any:
        return Control(settings, f"prior.{name}", **options).widget

    def own_image() -> str:
        return "" if settings["problem.data"] == "photos" else "The image comes from the chosen data."

    return column(
        heading("Truth"),
        widget("photo", why_unused=own_image),
        widget("size"),
        heading("Prior"),
        words(ABOUT, "13px"),
        pair(widget("width"), widget("kernel_size")),
        pair(widget("start"), widget("steps")),
        action("Save the prior", lambda _: session.download(lambda: _file(session))),
    )


@dataclass(frozen=True)
class _Contest:
    """One picture, restored with one λ and K by the priors of one run, and of its twin if it has one."""

    study: Study
    lam: float | None
    rounds: int
    runs: tuple[RunConfig, ...]
    scores: tuple[dict[int, float], ...] = field(default_factory=lambda: ({}, {}), compare=False)
    """For each prior, the PSNR by step, as far as it is known."""

    def trial(self, prior: Encoder | nn.Ridge) -> Trial:
        return self.study.trial("prior", prior=prior, lam=self.lam, rounds=self.rounds)

    @cached_property
    def cosines(self) -> float:
        """The PSNR with the first prior's architecture, at its cosine start."""
        own = self.runs[0].model.prior
        assert own is not None
        return self.trial(nn.Ridge(own.width, own.kernel_size, own.k, own.convex, "cosine", torch.Generator())).psnr


class PriorPage(RunPage):
    controls = staticmethod(_controls)

    def slot(self) -> RunSlot:
        return self.session.prior

    def layout(self) -> list[Any]:
        self._tiles, self._curve, self._note = Tiles(), ContestPlot(), Text(tone="info")
        self._filters, self._splines, self._gramian = FiltersPlot(), SplinesPlot(), FilterGramianPlot()
        self._given = PhotoPlot("Measurement", "Or its back-projection. Drag to zoom.")
        self._variation = PhotoPlot("Total variation (TV)", "At its best weight.", linked=self._given)
        self._restored = PhotoPlot("With the prior", "As far as it has learned.", linked=self._given)
        self._contest = lru_cache(KEPT_CURVES)(_Contest)  # So that Undo brings a run's curve back with it.
        self._latest: tuple[_Contest, Frame] | None = None
        self._earlier = Refresher(self._prepare_earlier, self.report, screen=self.session.screen)

        def widget(name: str) -> Any:
            return Control(self.settings, f"prior.{name}").widget

        self._solved_with = self.settings["problem.noise"] ** 2
        self._weight = Control(
            self.settings, "prior.lam", shown=lambda: min(max(float(f"{self._solved_with:.2g}"), 1e-6), 0.1)
        )
        self._automatic = action("Automatic λ", lambda _: self.settings.update({"prior.lam": None}))

        pictures = (Card(plot, HEIGHT).view for plot in (self._given, self._variation, self._restored, self._curve))
        parts = (Card(plot, HEIGHT).view for plot in (self._filters, self._splines, self._gramian))
        return [
            column(
                bar("auto 1fr 120px", self.run_controls.buttons, self.run_controls.status, widget("convex")),
                bar("1fr 124px 1fr 1fr", self._weight.widget, self._automatic, widget("k"), widget("rounds")),
            ),
            self._note,
            self._tiles,
            grid("1fr 1fr 1fr 1.6fr", *pictures),
            grid("1fr 1fr 1fr", *parts),
        ]

    def activate(self) -> None:
        self._automatic.disabled = self.settings["prior.lam"] is None
        super().activate()

    def prepare_frame(self, config: DashboardConfig, frame: Frame) -> Draw:
        chosen, snapshots = config.prior, frame.snapshots
        study = study_of(config.problem, chosen.photo, "rows", chosen.size, True)
        contest = self._contest(study, chosen.lam, chosen.rounds, tuple(each.config for each in snapshots))
        trials, variation = [contest.trial(each.model) for each in snapshots], best_variation(study)
        for scores, snapshot, trial in zip(contest.scores, snapshots, trials, strict=False):
            scores[snapshot.latest.step] = trial.psnr
        prior = snapshots[0].model
        assert isinstance(prior, Prior)
        ridge = prior.denoiser
        assert isinstance(ridge, nn.Ridge)
        figures, self._latest = _figures(contest, frame, trials, variation), (contest, frame)
        notes = [trained_on(prior, config.problem.data[0], chosen.photo), GUARANTEE * ridge.convex]

        def draw() -> None:
            self._tiles.rows, self._note.text = figures, " ".join(filter(None, notes))
            if chosen.lam is None and (found := trials[0].solution.parameter) != self._solved_with:
                self._solved_with = found
                self._weight.sync()
            for plot, image in (
                (self._given, study.naive),
                (self._variation, variation.x),
                (self._restored, trials[0].x),
            ):
                plot.update(image)
            self._filters.show_filters(ridge)
            self._gramian.show_filters(ridge)
            self._splines.update(ridge)
            self._draw_curve(contest, frame)
            if any(len(scores) < min(len(frame.past), EARLIER_POINTS) for scores in contest.scores[: len(snapshots)]):
                self._earlier.abandon()
                self._earlier.request()

        return draw

    def _draw_curve(self, contest: _Contest, frame: Frame) -> None:
        runs = [
            {step: psnr for step, psnr in scores.copy().items() if step <= snapshot.latest.step}
            for scores, snapshot in zip(contest.scores, frame.snapshots, strict=False)
        ]
        steps = max(contest.runs[0].train.steps, *runs[0])
        self._curve.update(runs, steps, best_variation(contest.study).psnr, contest.cosines)

    def _prepare_earlier(self) -> Draw:
        """A new λ, K or problem leaves only the curve's last point. The others follow, so that the picture is quick."""
        assert self._latest is not None
        contest, frame = self._latest
        for models in reversed(evenly_thinned(dict(frame.past), EARLIER_POINTS).values()):
            for scores, model in zip(contest.scores, models, strict=False):
                if (step := model.progress.step if model.progress else 0) not in scores:
                    scores[step] = contest.trial(model).psnr
        return lambda: self._draw_curve(contest, frame) if self._latest and self._latest[0] is contest else None

    def script(self, config: DashboardConfig, export: Export, then: str = "") -> str:
        return super().script(config, export, scripts.prior_score(export.problem(config.problem), config.prior))

    def leave(self) -> None:
        self._earlier.abandon()
        super().leave()

    def close(self) -> None:
        self._earlier.close()
        super().close()


def _figures(contest: _Contest, frame: Frame, trials: list[Trial], variation: Trial) -> list[tuple[str, str, str]]:
    (trial, *free), solution = trials, trials[0].solution
    work = f"{solution.iterations} steps{', not converged' * (solution.status != 'solved')}" if free else ""
    last = "Denoising", decibels(frame.snapshots[0].latest.psnr_x), "held-out patches at σ = 0.1"
    if free:
        beside = f"free: {decibels(free[0].psnr)} at step {frame.snapshots[1].latest.step:,}"
        last = "The guarantee costs", f"{free[0].psnr - trial.psnr:.2f} dB", beside
    return [
        (
            "With the prior",
            decibels(trial.psnr),
            f"{'automatic ' * (contest.lam is None)}λ = {solution.parameter:.2g}, {work or f'K = {contest.rounds}'}",
        ),
        ("Total variation", decibels(variation.psnr), f"the prior is at {trial.psnr - variation.psnr:+.2f} dB"),
        ("Untrained cosines", decibels(contest.cosines), f"the prior is at {trial.psnr - contest.cosines:+.2f} dB"),
        (
            "Measurement",
            decibels(contest.study.psnr_input),
            "as it is" if contest.study.y_is_image else "back-projected",
        ),
        last,
    ]
