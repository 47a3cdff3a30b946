"""The tiles, curves and sheets of images that follow a training run."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from invenc import nn
from invenc.analysis import reconstruct
from invenc.app.server.refresh import Draw
from invenc.app.widgets.cards import Card
from invenc.app.widgets.layout import Tiles
from invenc.models import Encoder
from invenc.operators import Operator
from invenc.plots.images import SheetPlot
from invenc.plots.learning import LossPlot, PsnrPlot
from invenc.plots.series import most_detailed, round_up, square_layout
from invenc.problems import Baselines, Pairs
from invenc.problems.pairs import needs_back_projection
from invenc.training import Snapshot
from invenc.training.background import Frame

SHOWN_IMAGES = 6
SHEET_SHAPE = 1.8
UNTRAINED_DECODER = "Classifying trains no decoder. Choose the objective 'Classify and generate'."


class RunFigures:
    """`shape` is the width over the height of the card with the decoded images."""

    def __init__(self, shape: float | str = SHEET_SHAPE) -> None:
        self.tiles, self.loss, self.psnr = Tiles(), LossPlot(), PsnrPlot()
        self._inverse = SheetPlot(
            "Inverse direction: decoding",
            "The job that matters. x̂ should look like x. It is decoded from y, or by an autoencoder from its code.",
            "held-out image",
            "signal",
        )
        self.forward = SheetPlot(
            "Forward direction: encoding",
            "The encoder imitates the operator: ŷ should look like y without its noise. An autoencoder shows its code.",
            "held-out image",
            "signal",
        )
        self.decoding = Card(self._inverse, shape)

    def prepare(self, frame: Frame, reference: Baselines | None, op: Operator | None) -> Draw:
        """Do the slow work for a frame that has snapshots, and return what draws it."""
        assert frame.watched is not None
        first = frame.snapshots[0]
        picked = most_detailed(frame.watched.x, SHOWN_IMAGES)
        pairs = Pairs(*(part[picked] for part in frame.watched))
        inverse, forward = _sheets(frame.snapshots, pairs, op)
        histories = [list(zip(*snapshot.history, strict=True)) for snapshot in frame.snapshots]
        labelled = bool(first.model.classes)
        qualities = [(each[0], [100 * share for share in each[-1]] if labelled else each[3]) for each in histories]
        horizon = min(first.config.train.steps, int(round_up(max(500, first.latest.step))))

        def draw() -> None:
            self.tiles.rows = _figures(frame.snapshots, reference)
            self.loss.update([(steps, losses) for steps, _, losses, *_ in histories], horizon)
            self.psnr.update(qualities, horizon, reference, labelled)
            self.decoding.withdraw(UNTRAINED_DECODER * (first.config.train.objective == "classify"))
            self._inverse.update(inverse)
            self.forward.update(forward)

        return draw


def _sheets(snapshots: tuple[Snapshot, ...], pairs: Pairs, op: Operator | None) -> tuple[dict[str, Tensor], ...]:
    results = dict(zip(("", " (2nd)"), (reconstruct(snapshot.model, pairs) for snapshot in snapshots), strict=False))
    decoded = {f"x̂{name}": result.x for name, result in results.items()}
    if snapshots[0].model.y_shape is None:
        codes = {f"code{name}": square_layout(result.y.flatten(1))[:, None] for name, result in results.items()}
        scaled = {name: 0.5 + code / (2 * code.nan_to_num(0).abs().max() + 1e-12) for name, code in codes.items()}
        return decoded | {"x": pairs.x}, {"x": pairs.x} | scaled
    back_projected = needs_back_projection(op, snapshots[0].model.config)
    drawn = op.picture_of if op and not back_projected else torch.clone
    encoded = {f"ŷ{name}": drawn(result.y) for name, result in results.items()}
    given = {"back-projection" if back_projected else "y": drawn(pairs.y)}
    return given | decoded | {"x": pairs.x}, {"x": pairs.x} | encoded | given


def _round_trip_note(model: Encoder) -> str:
    if model.classes:
        return "by way of its label and style"
    if model.exact:
        return "exact, given z" if model.config.latent else "exact to rounding"
    if model.config.traits.has_error_bound:
        bound = max(layer.error_bound for layer in model.modules() if isinstance(layer, nn.Linear))
        return f"series bound {bound:.1e} a layer"
    spare = model.config.square and any(isinstance(layer, nn.Split) for layer in model.network)
    return "its spare width is cropped" if spare and not model.config.latent else "approximate"


def _figures(snapshots: tuple[Snapshot, ...], reference: Baselines | None) -> list[tuple[str, str, str]]:
    def tile(label: str, value: Callable[[Snapshot], float | None], form: str, note: str) -> tuple[str, str, str]:
        texts = ("–" if v is None else "exact" if math.isinf(v) else form.format(v) for v in map(value, snapshots))
        return label, " | ".join(texts), note

    against = "of the round trip; no operator"
    if reference is not None:
        as_is = "exact" if math.isinf(reference.psnr_input) else f"{reference.psnr_input:.1f}"
        best = "your pairs, as given"
        if reference.psnr_tv is not None:
            best = f"Tikhonov {reference.psnr_tikhonov:.1f}, TV {reference.psnr_tv:.1f}"
        against = f"input {as_is}, {best}"
    paired = not snapshots[0].config.problem.operator.part.known
    families = " | ".join(snapshot.config.model.traits.label for snapshot in snapshots)
    exactness = " | ".join(_round_trip_note(snapshot.model) for snapshot in snapshots)
    note = "against measured y" if paired else "against noise-free y"
    forward = tile("Held-out PSNR of ŷ (dB)", lambda s: s.latest.psnr_y, "{:.2f}", note)
    if classes := snapshots[0].model.classes:
        forward = tile("Held-out accuracy", lambda s: s.latest.accuracy, "{:.1%}", f"of {len(classes)} classes")
    decodes = snapshots[0].config.train.objective != "classify"
    return [
        tile("Held-out PSNR of x̂ (dB)", lambda s: s.latest.psnr_x if decodes else None, "{:.2f}", against),
        forward,
        tile("Training loss", lambda s: s.latest.loss, "{:.1e}", "mean since the curve's last point"),
        tile("Round-trip error", lambda s: s.latest.round_trip_error if decodes else None, "{:.1e}", exactness),
        tile("Parameters", lambda s: s.model.parameter_count, "{:,}", families),
    ]
