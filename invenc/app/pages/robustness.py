"""Robustness: what a small change of the input can do, measured and guaranteed."""

import math
import time
from typing import Any

import torch
from torch import Tensor

from invenc import analysis
from invenc._words import figure_text
from invenc.analysis import Assessment, Condition, NearestFilter, TradeOff
from invenc.analysis.filters import PENALTIES
from invenc.analysis.maps import Direction, evaluate
from invenc.analysis.stability import NOISE_LEVELS
from invenc.app.pages.base import RunPage
from invenc.app.server.refresh import Draw
from invenc.app.state import model_ranking
from invenc.app.state.datasets import problem_for
from invenc.app.state.exports import Export
from invenc.app.state.kept_runs import KeptRun
from invenc.app.state.run_configs import require_examinable
from invenc.app.widgets import sidebar
from invenc.app.widgets.cards import Card, cards
from invenc.app.widgets.controls import Control
from invenc.app.widgets.layout import Text, Tiles, bar, grid, words
from invenc.config.dashboard import DashboardConfig
from invenc.models import Encoder
from invenc.nn.base import Bounds
from invenc.plots import robustness as plots
from invenc.plots.images import SheetPlot
from invenc.plots.robustness import bounds_text
from invenc.plots.series import most_detailed, square_layout
from invenc.training.background import Frame
from invenc.training.trainer import WATCHED_IMAGES
from invenc.workflows import scripts

SHOWN_IMAGES = 7
TALL = "clamp(290px, 22vw, 420px)"
CERTIFIED: dict[Direction, str] = {"forward": "Encoder", "inverse": "Decoder", "round_trip": "Round trip"}
TERMS = (
    "A condition number says how many times a map magnifies a relative change of its input. CNJ finds it by the "
    "Jacobian, and CNA by an adversarial perturbation δ. PSNR is the peak signal-to-noise ratio, in decibels (dB), and "
    "TSVD the truncated singular value decomposition (SVD). TV is total variation."
)
FILTER_LINES = {
    None: "TSVD, K = {:,}",
    "identity": "Tikhonov, λ = {:.2g}",
    "gradient": "Tikhonov ∇ (gradient penalty), λ = {:.2g}",
}
"""How the nearest classical filters are listed, by their penalty."""
REST = 2.0
"""While a model trains, the page waits this many times as long as it last worked, so as not to starve the run."""
OTHER_INPUT = "This model's CNJ is measured on the back-projection of y, and theirs would be on y itself."


def _direction(config: DashboardConfig) -> Direction:
    train, chosen = config.train, config.robustness.direction
    if chosen is None or (chosen == "classify" and not train.uses_labels):
        return "classify" if train.uses_labels else "inverse" if train.uses_operator else "round_trip"
    return chosen


def _needs_labels(config: DashboardConfig, _: str) -> str:
    wanted = config.robustness.direction == "classify"
    return "Only a classifier has them." if wanted and not config.train.uses_labels else ""


class RobustnessPage(RunPage):
    """Shows a model's `Assessment`, beside the tab's earlier models and the classical filters."""

    controls = staticmethod(sidebar.model_controls)

    def layout(self) -> list[Any]:
        self._tiles, self._certificate, self._spectrum = Tiles(), plots.CertificatePlot(), plots.JacobianPlot()
        self._noise, self._trade_off, self._filter = plots.NoisePlot(), plots.TradeOffPlot(), plots.LearnedFilterPlot()
        self._attack = SheetPlot(
            "Worst perturbation found",
            "The δ of the chosen radius that moves the output most. δ itself is drawn at full contrast, "
            "and a code or a set of probabilities is folded into a square.",
            "held-out image",
            "signal",
        )
        self._certificate_card, self._filter_card = Card(self._certificate, TALL), Card(self._filter)
        trade_off, self._entrants, self._nearest = Card(self._trade_off), _lines("entrants"), _lines("nearest")
        trade_off.view.append(self._entrants)
        self._filter_card.view.append(self._nearest)
        self._ranking, self._resume = model_ranking.Ranking(), 0.0
        self._assessed: tuple[Frame, list[Assessment]] = Frame(), []
        self._drawn: tuple[object, Draw] | None = None

        def widget(name: str, **options: Any) -> Any:
            return Control(self.settings, f"robustness.{name}", **options).widget

        def no_twin() -> str:
            return "" if self.settings["twin.on"] else "No second model is being trained."

        direction = widget("direction", shown=lambda: _direction(self.settings.config), why_impossible=_needs_labels)
        return [
            bar("auto 1fr 230px", self.run_controls.buttons, self.run_controls.status, widget("radius")),
            bar("repeat(3, minmax(0, 1fr))", direction, widget("shared"), widget("second", why_unused=no_twin)),
            self._tiles,
            words(TERMS, padding="0 0 8px"),
            grid("minmax(0, 3fr) minmax(0, 2fr)", Card(self._attack, TALL).view, self._certificate_card.view),
            cards(420, trade_off, self._filter_card),
            cards(420, Card(self._noise), Card(self._spectrum)),
        ]

    def script(self, config: DashboardConfig, export: Export, then: str = "") -> str:
        return super().script(config, export, scripts.robustness_scores(_direction(config), config.robustness.radius))

    def prepare_frame(self, config: DashboardConfig, frame: Frame) -> Draw:
        require_examinable(frame)
        began, last = time.monotonic(), self._assessed[0]
        same_run = bool(last.snapshots) and last.snapshots[0].start is frame.snapshots[0].start
        fresh = frame is not last and not (same_run and frame.state == "training" and began < self._resume)
        # A model that meets no noise in training is still tried with the kind that the sidebar names.
        wanted = frame.snapshots[0].config.problem.replace(noise_kind=config.problem.noise_kind)
        if fresh := fresh or wanted.noise_kind != self._assessed[1][0].problem.config.noise_kind:
            problem = problem_for(wanted)
            self._assessed = frame, [Assessment(each.model, problem, WATCHED_IMAGES) for each in frame.snapshots]
        (frame, assessments), archived = self._assessed, self.slot().history.runs
        key = frame, config.robustness, archived
        if self._drawn is None or self._drawn[0] != key:
            judged = assessments[-1 if config.robustness.second else 0]
            # The settings may be a moment ahead of the frame.
            direction = _direction(config.replace(train=frame.snapshots[0].config.train))
            parts = (
                self._prepare_attack(config, judged, direction),
                self._prepare_noise(assessments),
                self._prepare_trade_off(frame, assessments, archived),
                self._prepare_filter(judged),
            )

            def draw() -> None:
                for part in parts:
                    part()

            self._drawn = key, draw
        if fresh:
            self._resume = (now := time.monotonic()) + REST * (now - began)
        return self._drawn[1]

    def _prepare_attack(self, config: DashboardConfig, judged: Assessment, direction: Direction) -> Draw:
        radius = config.robustness.radius
        attacks = [judged.cna(direction, radius, shared) for shared in (False, True)]
        sheet = _sheet(judged, direction, attacks[config.robustness.shared])
        proofs = judged.norm_product, judged.certificate
        rows = {
            name: (getattr(proofs[0], each), getattr(proofs[1], each), judged.measured(each))
            for each, name in CERTIFIED.items()
        }
        product, certified = (getattr(proof, direction, (0.0, math.inf)) for proof in proofs)
        spectrum, largest = judged.spectrum(direction), max(float(each.gains.max()) for each in attacks)
        if direction in CERTIFIED:  # A finite δ can find a steeper place than the image's own.
            least, most = judged.measured(direction)
            rows[CERTIFIED[direction]] = product, certified, (least, max(most, largest))
        figures = [
            _figure("CNJ", judged.cnj(direction)),
            _figure("CNA, a δ for each image", attacks[0]),
            _figure("CNA, one δ for all", attacks[1]),
            ("Largest gain by a δ", figure_text(largest), f"at radius {radius:g}"),
            ("Certified gain", bounds_text(certified), _certified_note(judged.model, direction, certified)),
            ("Product of norms", bounds_text(product), "the simpler guarantee"),
        ]

        def draw() -> None:
            self._tiles.rows = figures
            self._attack.update(sheet)
            self._certificate.update(rows)
            self._spectrum.update(spectrum, certified)

        return draw

    def _prepare_noise(self, assessments: list[Assessment]) -> Draw:
        first = assessments[0]
        curves = {
            name: [_shown(first, quality) for quality in each.noise_curve.values()]
            for name, each in zip(plots.MODEL_COLOURS, assessments, strict=False)
        }
        noise = 0.0
        if first.main == "inverse":
            noise = first.problem.config.noise
            curves |= model_ranking.reference_curves(first.problem.config)
        return lambda: self._noise.update(NOISE_LEVELS, curves, noise, _unit(first))

    def _prepare_trade_off(self, frame: Frame, assessments: list[Assessment], archived: tuple[KeptRun, ...]) -> Draw:
        first, present = assessments[0], self.slot().models(frame)
        scores = self._ranking.scores([run for run in archived if not any(map(run.repeats, present))], first)
        scores |= {run: each.trade_off for run, each in zip(present, assessments, strict=True)}
        unit, points, lines, absent = "%" if first.main == "classify" else " dB", [], [], []
        for run, score in scores.items():
            name = run.describe(present[0].config)
            if isinstance(score, TradeOff):
                points.append(point := TradeOff(_shown(first, score.quality), score.cnj))
                lines.append(f"{len(points)}. {name}: {point.quality:.2f}{unit}, CNJ {figure_text(point.cnj)}")
            else:
                absent.append(f"Not drawn: {name}; {score}")
        lines += absent
        reason = first.why_no_filter or OTHER_INPUT * first.problem.back_projected
        paths = {} if reason else model_ranking.classical_paths(first.problem.config)
        if reason:
            lines.append(f"No TSVD or Tikhonov curves. {reason}")
        if first.main == "inverse" and not first.problem.back_projected:
            paths = paths | {"TV": model_ranking.variation_path(first.problem.config)}

        def draw() -> None:
            self._trade_off.update(paths, points[: -len(present)], points[-len(present) :], _unit(first))
            self._entrants.text = "\n".join(lines)

        return draw

    def _prepare_filter(self, judged: Assessment) -> Draw:
        reason = judged.why_no_filter
        nearest = {} if reason else analysis.nearest_filters(judged.learned_filter, judged.operator)
        ranked = sorted(nearest.items(), key=lambda item: item[1].distance)

        def draw() -> None:
            self._filter_card.withdraw(reason)
            self._nearest.text = "\n".join(_filter_line(*item) for item in ranked)
            if nearest:
                self._filter.update(judged.learned_filter, nearest)

        return draw


def _lines(name: str) -> Text:
    return Text(margin=(2, 6), styles={"white-space": "pre-line"}, css_classes=[name])


def _unit(judged: Assessment) -> str:
    return "accuracy (%)" if judged.main == "classify" else "PSNR (dB)"


def _shown(judged: Assessment, quality: float) -> float:
    return 100 * quality if judged.main == "classify" else quality


def _figure(label: str, condition: Condition) -> tuple[str, str, str]:
    mean, low, high = map(figure_text, condition.interval())
    return label, mean, f"95% interval {low} to {high}"


def _filter_line(name: str, found: NearestFilter) -> str:
    return f"{FILTER_LINES[PENALTIES.get(name)].format(found.parameter)}: {found.distance:.3f} away (root mean square)"


def _certified_note(model: Encoder, direction: Direction, bounds: Bounds) -> str:
    if direction == "classify":
        return "only the code is certified"
    if bounds[1] < math.inf:
        return "for any two inputs"
    return "a flow has no bounds" if model.config.traits.unbounded else "a layer states no bound"


def _pictures(*batches: Tensor, as_images: bool) -> list[Tensor]:
    """Anything but an image is folded into a square, with zero as mid-grey and one scale for all."""
    if as_images:
        return list(batches)
    peak = max(float(batch.abs().max()) for batch in batches) or 1.0
    return [0.5 + square_layout(batch.flatten(1))[:, None] / (2 * peak) for batch in batches]


def _sheet(judged: Assessment, direction: Direction, attack: Condition) -> dict[str, Tensor]:
    function, inputs = judged.map(direction)
    picked, coded = most_detailed(judged.probed.x, SHOWN_IMAGES), judged.model.y_shape is None
    inputs, delta = inputs[picked], attack.perturbation.expand_as(inputs)[picked]
    image_in = not (coded and direction == "inverse")
    image_out = not (coded and direction in ("forward", "classify"))
    peaks = torch.stack([each / each.abs().max() for each in delta])
    [change] = _pictures(0.5 + peaks / 2 if image_in else peaks, as_images=image_in)
    [moved] = _pictures(inputs + delta, as_images=image_in)
    before, after = _pictures(evaluate(function, inputs), evaluate(function, inputs + delta), as_images=image_out)
    return {"δ": change, "input + δ": moved, "its output": after, "without δ": before}
