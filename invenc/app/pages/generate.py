"""Generate: images from a label, and the many images that one measurement allows."""

from functools import partial
from typing import Any

import panel as pn
import torch

from invenc import metrics
from invenc.app.pages.base import RunPage
from invenc.app.server.refresh import Draw
from invenc.app.state.datasets import problem_for
from invenc.app.state.exports import Export
from invenc.app.state.runs import RunSlot
from invenc.app.state.session import Session
from invenc.app.widgets.cards import Card
from invenc.app.widgets.controls import Control
from invenc.app.widgets.field import Field
from invenc.app.widgets.layout import Tiles, action, bar, column, grid, heading, words
from invenc.config.dashboard import DashboardConfig, GenerateConfig
from invenc.models import Classifier
from invenc.plots.images import ImagePlot, SheetPlot
from invenc.plots.series import most_detailed
from invenc.plots.simplex import SimplexPlots
from invenc.problems import Pairs, Problem
from invenc.training import Snapshot
from invenc.training.background import Frame
from invenc.workflows import scripts

ROWS, COLUMNS, SHOWN_CLASSES, DRAWS = 3, 8, 12, 32
JUDGING_IMAGES = 10_000
NOT_GENERATIVE = (
    "The Train page's model gives one answer for each input. There, switch on Latent z, or choose the digits and "
    "the objective 'Classify and generate'."
)


def _controls(session: Session) -> pn.Column:
    return column(
        heading("Model"),
        *(Control(session.settings, f"generate.{name}", hide_unused=True).widget for name in ("head", "factor")),
        words(
            "This page's own models learn from the chosen data, so the operator and noise above play no part. "
            "The photographs have no labels, and the digits stand in for them."
        ),
    )


class GeneratePage(RunPage):
    controls = staticmethod(_controls)

    def slot(self) -> RunSlot:
        slots = {"labels": self.session.generator, "upscale": self.session.upscaler, "train": self.session.encoder}
        return slots[self.settings["generate.source"]]

    def _widget(self, name: str) -> Any:
        return Control(self.settings, f"generate.{name}").widget

    def _set(self, name: str, value: int) -> None:
        self.settings.update({f"generate.{name}": value})

    def layout(self) -> list[Any]:
        self._tiles = Tiles()
        resample = action("Resample z", lambda _: self._set("draw", (self.settings["generate.draw"] + 1) % 10_000))
        self._labelled, self._latent = self._label_views(), self._latent_views()
        return [
            column(
                bar("auto 1fr 250px", self.run_controls.buttons, self.run_controls.status, self._widget("source")),
                bar("1fr 1fr 150px", self._widget("image"), self._widget("temperature"), resample),
            ),
            self._tiles,
            self._labelled,
            self._latent,
        ]

    def _label_views(self) -> pn.Column:
        self._labels = [
            Field(partial(self._set, name), kind="list", label=label, css_classes=[f"generate-{name}"])
            for name, label in (("first", "Label"), ("second", "Blended with"))
        ]
        self._samples = SheetPlot(
            "Samples of the label", "One label, or one blend of two, and a new style z for each image.", "", ""
        )
        self._blends = SheetPlot(
            "From one label to the other", "Each row keeps its z while the label moves.", "second label's share", "z"
        )
        self._styles = SheetPlot(
            "One style, other labels",
            "The first column is a held-out image. Its z is read off, and drawn again under each label.",
            "label",
            "held-out image",
        )
        self._simplex = SimplexPlots()
        return column(
            bar("1fr 1fr 1fr", *self._labels, self._widget("blend")),
            grid("1fr 1fr", Card(self._samples, 2.0).view, Card(self._blends, 2.0).view),
            grid("1fr", Card(self._styles).view),
            bar("minmax(0, 420px)", self._widget("alpha")),
            grid("1fr 1fr", Card(self._simplex.before, 1.6).view, Card(self._simplex.after, 1.6).view),
        )

    def _latent_views(self) -> pn.Column:
        self._given = SheetPlot(
            "The measurement, and the best guess", "z = 0 gives the closest guess, which is smooth.", "", ""
        )
        self._versions = SheetPlot(
            "Images that fit one measurement", "Each z fills in what was lost in another way.", "draw", ""
        )
        self._spread = ImagePlot(
            "Spread of each pixel", f"The standard deviation over {DRAWS} draws. Yellow is unsure."
        )
        sheets = (grid("1fr", Card(plot, 3.2).view) for plot in (self._given, self._versions))
        spread = grid("1fr", Card(self._spread, 0.95).view)
        return column(grid("2fr 1fr", column(*sheets), spread), visible=False)

    def script(self, config: DashboardConfig, export: Export, then: str = "") -> str:
        snapshots = self.slot().frame.snapshots
        if snapshots and not _generates(snapshots[0]):
            raise ValueError(NOT_GENERATIVE)
        return super().script(
            config, export, scripts.generation(config.generate, len(snapshots[0].model.classes) if snapshots else 0)
        )

    def prepare_frame(self, config: DashboardConfig, frame: Frame) -> Draw:
        assert frame.watched is not None
        snapshot = frame.snapshots[0]
        if not _generates(snapshot):
            raise ValueError(NOT_GENERATIVE)
        labelled = isinstance(snapshot.model, Classifier)
        results = (self._prepare_labels if labelled else self._prepare_latent)(config.generate, snapshot, frame.watched)

        def draw() -> None:
            self._labelled.visible, self._latent.visible = labelled, not labelled
            results()

        return draw

    def _prepare_labels(self, chosen: GenerateConfig, snapshot: Snapshot, watched: Pairs) -> Draw:
        model = snapshot.model
        assert isinstance(model, Classifier)
        count, draws = len(model.classes), torch.Generator().manual_seed(chosen.draw)
        ends, one_hot = (chosen.first % count, chosen.second % count), torch.eye(count)
        z = chosen.temperature * torch.randn(ROWS * COLUMNS, model.config.bottleneck, generator=draws)
        blend = one_hot[ends[0]].lerp(one_hot[ends[1]], chosen.blend)
        samples, shares = model.generate(blend, z), torch.linspace(0, 1, COLUMNS + 1)[:, None]
        path = one_hot[ends[0]].lerp(one_hot[ends[1]], shares)
        blends = {str(row + 1): model.generate(path, z[row]) for row in range(ROWS)}
        problem = problem_for(snapshot.config.problem)
        images, labels = problem.held_out_labelled(len(watched.x))
        shown = (torch.arange(min(count, SHOWN_CLASSES)) + ends[0] * (count > SHOWN_CLASSES)) % count
        styles = {
            str(place + 1): torch.cat(
                [images[place, None], model.generate(shown, model.style(images[place], labels[place]))]
            )
            for place in ((chosen.image - 1 + row) % len(images) for row in range(ROWS))
        }
        agreed = (_nearest_labels(samples, problem) == blend.argmax()).float().mean()
        figures = [
            ("Held-out accuracy", f"{snapshot.latest.accuracy:.1%}", f"of {count} classes"),
            ("Samples that look like their label", f"{agreed:.0%}", "judged by the nearest training image"),
            ("Held-out images, redrawn", f"{snapshot.latest.psnr_x:.2f} dB", "from their label and style"),
            ("Values in z", str(model.config.bottleneck), f"{model.parameter_count:,} parameters"),
        ]

        def draw() -> None:
            self._tiles.rows = figures
            for field, index in zip(self._labels, ends, strict=True):
                field.display(dict(enumerate(model.classes)), index)
            self._samples.update({str(row): part for row, part in enumerate(samples.split(COLUMNS), 1)})
            self._blends.update(blends, columns=[f"{share:.2f}" for share in shares[:, 0]])
            self._styles.update(styles, columns=["image", *(model.classes[index][:8] for index in shown)])
            self._simplex.update(chosen.alpha, "printed" if model.config.head == "printed" else "exact")

        return draw

    def _prepare_latent(self, chosen: GenerateConfig, snapshot: Snapshot, watched: Pairs) -> Draw:
        model, order = snapshot.model, most_detailed(watched.x, chosen.image)
        x, y = watched.x[order[-1:]], watched.y[order[-1:]]
        samples = model.sample(y.expand(DRAWS, -1, -1, -1), chosen.temperature, chosen.draw)
        plain, spread, size = "bicubic" if model.plan.factor > 1 else "y", samples.std(0)[0], tuple(x.shape[-2:])
        naive = problem_for(snapshot.config.problem).seen_by(model.config).input_image
        given = torch.cat([torch.nn.functional.interpolate(y, size), naive(y), model.inverse(y), x])
        one_draw = metrics.psnr(model.sample(watched.y, chosen.temperature, chosen.draw), watched.x)
        figures = [
            ("With z = 0", f"{snapshot.latest.psnr_x:.2f} dB", "on held-out images"),
            (
                "Bicubic" if plain != "y" else "The input",
                f"{metrics.psnr(naive(watched.y), watched.x):.2f} dB",
                "on the same",
            ),
            ("With a drawn z", f"{one_draw:.2f} dB", "a guess at detail costs PSNR"),
            (
                "A draw, encoded again",
                f"{metrics.relative_error(model(samples), y.expand(DRAWS, -1, -1, -1)):.1e}",
                "its relative distance from y",
            ),
        ]

        def draw() -> None:
            self._tiles.rows = figures
            self._given.update({"": given}, columns=["y", plain, "z = 0", "truth x"])
            self._versions.update({"": samples[:4]})
            self._spread.show(spread, 0, top := max(float(spread.max()), 1e-3), "magnitude")
            self._spread.figure.title.text = f"Spread of each pixel, up to {top:.2g}"

        return draw


def _nearest_labels(samples: torch.Tensor, problem: Problem) -> torch.Tensor:
    """The model cannot be the judge: it is invertible, so it reads any label back, even from noise."""
    known = problem.images.train[:JUDGING_IMAGES]
    return problem.labels.train[torch.cdist(samples.flatten(1), known.flatten(1)).argmin(1)]


def _generates(snapshot: Snapshot) -> bool:
    return snapshot.config.model.latent or snapshot.config.train.objective == "generate"
