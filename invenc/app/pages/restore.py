"""Restore: the visitor's own blurred images."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import panel as pn
from bokeh.events import Tap

from invenc.app.pages.base import Page
from invenc.app.server.refresh import Draw, Refresher
from invenc.app.server.scratch_files import Files, hiding
from invenc.app.state import restore_preview
from invenc.app.state.exports import Export, portable
from invenc.app.state.restore_jobs import Job, Original
from invenc.app.state.restore_preview import Preview
from invenc.app.state.runs import RunSlot
from invenc.app.state.session import NamedModel, Session
from invenc.app.state.settings import OWN_PRIORS
from invenc.app.widgets import menu, upload_handlers
from invenc.app.widgets.cards import Card
from invenc.app.widgets.controls import Control, part_widgets
from invenc.app.widgets.field import Field
from invenc.app.widgets.layout import Text, Tiles, action, bar, column, grid, heading, pair, words
from invenc.config import OperatorConfig, limits
from invenc.config.dashboard import DashboardConfig
from invenc.config.parts.methods import METHODS
from invenc.data.picture import Picture
from invenc.data.psf import Psf
from invenc.data.writing import write_picture
from invenc.models import Prior
from invenc.models.files import MODEL_FILE
from invenc.models.shipped_priors import require_prior
from invenc.plots.images import OverviewPlot, PhotoPlot, PsfPlot
from invenc.workflows import scripts
from invenc.workflows.advice import Advised
from invenc.workflows.psf import inspected
from invenc.workflows.restoration import Restoration, remarks
from invenc.workflows.restore import by_method, by_model, untiled_operator
from invenc.workflows.restore_files import as_saved, read_measurement, result_names

LARGE = "max(380px, min(100vh - 330px, 50vw - 200px))"
TOO_LARGE = "This operator is no blur, so the image is restored in one piece. It is too large to preview."
NOTHING_MEASURED = "No pixel of the previewed part holds a measurement. Choose another plane or part."


def _controls(session: Session) -> pn.Column:
    def with_model() -> str:
        return "" if session.settings["viewer.using"] == "classical" else "A model has no such setting."

    return column(
        words("Here the operator is what measured your image. The noise above only makes the example."),
        pair(*menu.psf_buttons(session)),
        heading("Restoration"),
        Control(session.settings, "viewer.using").widget,
        Control(session.settings, "restore.method", why_unused=with_model, hide_unused=True).widget,
        *part_widgets(session.settings, "restore", {"prior": {"more": OWN_PRIORS.copy}}, why_unused=with_model),
        upload_handlers.button(
            session, upload_handlers.restoring_model, "Upload a model", "An encoder's or a prior's file."
        ),
        Control(session.settings, "viewer.dtype").widget,
    )


def _read(files: Files, path: Path) -> Picture:
    with hiding(files.folder):
        return read_measurement(path)


class RestorePage(Page):
    controls = staticmethod(_controls)

    def layout(self) -> list[Any]:
        self._held: tuple[object, Preview | None] = None, None
        self._tiles, self._overview = Tiles(), OverviewPlot()
        self._before = PhotoPlot(
            "Before", "Your measurement. Drag a box to zoom both; the tools that appear above undo it."
        )
        self._after = PhotoPlot(
            "After", "Grain or halos mean too little regularisation; flat patches, too much.", linked=self._before
        )
        self._psf = PsfPlot()
        self._psf_card, self._after_card = Card(self._psf), Card(self._after, LARGE)
        self._overview.figure.on_event(Tap, self._move)
        self._file = Field(lambda index: self.settings.update({"viewer.file": index}), kind="list", label="Image")
        self._file.css_classes = ["viewer-file"]
        self._plane = Control(self.settings, "viewer.plane", highest=self._plane_count)
        self._save = action("Restore and download", self._pressed, look="prominent")
        self._status = Text(css_classes=["job-status"], margin=(0, 8), tone="info")
        self._cancel = action("Cancel", self._cancelled, visible=False, sizing_mode=None, width=90)
        status = pn.Row(self._status, self._cancel, sizing_mode="stretch_width", margin=0)
        self._job_warnings = Text(css_classes=["job-warnings"], tone="warning")
        self._following = Refresher(lambda: self._show_status, self.report, screen=self.session.screen)
        about = "PNG, JPEG, TIFF, BMP, WebP or .npy; one or many."
        upload = upload_handlers.button(
            self.session, upload_handlers.images, "Upload images", about, multiple=True, look="prominent"
        )
        return [
            column(
                bar("170px 1fr 170px 210px", upload, self._file, self._plane.widget, self._save),
                status,
                self._job_warnings,
            ),
            self._tiles,
            grid("1fr 1fr", Card(self._before, LARGE).view, self._after_card.view),
            grid("2fr 1fr", Card(self._overview).view, self._psf_card.view),
        ]

    def _plane_count(self) -> int:
        return 1 if self._held[1] is None else self._held[1].picture.plane_count

    def _move(self, event: Any) -> None:
        if (shown := self._held[1]) is not None:
            shares = {"viewer.across": event.x / shown.width, "viewer.down": event.y / shown.height}
            self.settings.update({path: round(min(max(share, 0), 1), 3) for path, share in shares.items()})

    def _originals(self, config: DashboardConfig) -> list[Original]:
        if (files := self.session.images) is None:
            floats = restore_preview.example(config.problem).pixels.dtype != "uint8"
            return [Original(f"example.{'tif' if floats else 'png'}", partial(restore_preview.example, config.problem))]
        return [Original(path.name, partial(_read, files, path)) for path in sorted(files.paths)]

    def _model(self, config: DashboardConfig) -> NamedModel | None:
        if config.viewer.using == "classical":
            return None
        if config.viewer.using == "uploaded":
            if self.session.model is None:
                raise ValueError("Press Upload a model, in the sidebar.")
            return self.session.model
        frame = self.session.encoder.frame
        if not frame.snapshots:
            raise ValueError(frame.message or "The Train page's model is being prepared.")
        return NamedModel(MODEL_FILE, frame.snapshots[0].model)

    def _own_prior(self, config: DashboardConfig) -> Prior | None:
        """The visitor's prior, if the method is to use one."""
        if config.viewer.using != "classical" or not config.restore.part.learned:
            return None
        if config.restore.prior == "uploaded":
            if self.session.model is None:
                raise ValueError("Press Upload a model, in the sidebar, and choose your prior's file.")
            return require_prior(self.session.model.model, self.session.model.name)
        if config.restore.prior != "learned":
            return None
        if not (frame := self.session.prior.frame).snapshots:
            raise ValueError(frame.message or "The Prior page's prior is being prepared.")
        return require_prior(frame.snapshots[0].model, "It")

    def _followed(self) -> RunSlot | None:
        """The run whose model restores, if any does."""
        config = self.settings.config
        if config.viewer.using == "classical" and config.restore.part.learned and config.restore.prior == "learned":
            return self.session.prior
        return self.session.encoder if config.viewer.using == "trained" else None

    def _operator(self, config: DashboardConfig) -> Psf | OperatorConfig:
        return uploaded.psf if (uploaded := self.session.psf_in_use(config)) else config.problem.operator

    def _restorer(self, config: DashboardConfig, share: float = 1.0) -> Advised:
        """`share` is the part of the image that it will be given, since a rank counts pixels."""
        if (named := self._model(config)) is not None:
            name = "The Train page's model" if config.viewer.using == "trained" else named.name
            return by_model(named.model, name, self._operator(config))
        chosen = config.restore
        if chosen.part.is_filter and chosen.rank:
            chosen = chosen.replace(rank=max(1, round(share * chosen.rank)))
        return by_method(self._operator(config), chosen, self._own_prior(config))

    def _in_one_piece(self, config: DashboardConfig) -> bool:
        """Whether a part of the image cannot be restored without the rest."""
        if (named := self._model(config)) is not None:
            return untiled_operator(named.model) is not None
        return not config.problem.operator.is_blur

    def prepare(self, config: DashboardConfig) -> Draw:
        originals = self._originals(config)
        index = min(config.viewer.file, len(originals) - 1)
        names = {place: original.name for place, original in enumerate(originals)}
        key = self.session.images or config.problem, index
        psf, dtype = inspected(self._operator(config)), config.viewer.dtype
        after, outcome, shown = None, None, None
        try:
            if self._held[0] != key:
                self._held = None, None  # Let go of one large image before reading the next.
                self._held = key, Preview(originals[index].name, originals[index].read())
            shown = self._held[1]
            assert shown is not None
            part, box = shown.region(config.viewer)
            before, overview, _ = part.planes()[0], shown.overview(config.viewer), shown.noise
            whole = as_saved(shown.picture, Path(result_names([shown.name], dtype)[shown.name]), dtype)
            if self._in_one_piece(config):
                if shown.height * shown.width > limits.LIVE_UNTILED_PIXELS:
                    raise ValueError(TOO_LARGE)
                part, box = shown.region(config.viewer, whole=True)
                before = part.planes()[0]
            if (lost := part.defects()) is not None and lost.all():
                raise ValueError(NOTHING_MEASURED)
            restorer = self._restorer(config, box[2] * box[3] / (shown.height * shown.width))
            after, outcome = restorer(
                replace(part, float32_scale=whole.float32_scale, warnings=whole.warnings), lambda _: None
            )
            warnings = outcome.warnings
        except ValueError as error:
            warnings = str(error), *(psf.warnings if psf else ())

        def draw() -> None:
            self._file.display(names, index)
            self._plane.sync()
            self._plane.widget.reason = "" if self._plane_count() > 1 else " "
            self.report("\n".join(warnings), stale=shown is None)
            self._show_status()
            self._psf_card.withdraw("This operator is not a blur." if psf is None else "")
            if psf is not None:
                self._psf.update(psf.kernel)
            if shown is not None:
                self._tiles.rows = _figures(shown, box, outcome, self.session.images is None, dtype)
                frame, window = box, shown.window
                if after and not after.inherited_window:  # y is no picture, and is stretched over x to share its zoom.
                    frame = (0, 0, after.samples().shape[-1], after.samples().shape[-2])
                    window = window if window == (0, 1) else after.window()
                self._before.update(before, *shown.window, frame)
                self._after_card.withdraw("" if after else "There is no result, for the reason above.")
                if after:
                    self._after.update(after.planes()[0], *window, frame)
                self._overview.update(overview, *shown.window, (0, 0, shown.width, shown.height))
                self._overview.mark(box)

        return draw

    def _job_key(self, config: DashboardConfig) -> object:
        """What a restoration is made from."""
        source = self.session.images or config.problem, config.viewer.dtype, self._operator(config)
        models = [each.model for each in slot.frame.snapshots] if (slot := self._followed()) else self.session.model
        if config.viewer.using == "classical":
            return source, config.restore, config.restore.part.learned and models
        return source, models

    def _pressed(self, _: Any) -> None:
        session, config = self.session, self.settings.config
        try:
            job, key = session.job, self._job_key(config)
            if job is None or not (job.busy or (job.key == key and job.result)):
                originals, restorer = self._originals(config), self._restorer(config)
                job = session.job = Job(originals, restorer, key, session.notify, config.viewer.dtype)
            job.delivered = False
        except ValueError as error:
            session.say(str(error))
        session.notify()

    def _cancelled(self, _: Any) -> None:
        if self.session.job is not None:
            self.session.job.cancel()

    def _show_status(self) -> None:
        job, text, warnings = self.session.job, "", []
        if job is not None and job.busy:
            text = f"Restoring, {job.share:.0%}." if job.state == "running" else "Waiting for its turn."
        elif job is not None:
            key = self._job_key(self.settings.config)
            job.first_shown = job.first_shown or key  # The settings may have moved on while it ran.
            if key in (job.key, job.first_shown):
                previewed = self.notice.text.splitlines()
                text, warnings = job.message, [each for each in job.warnings if each not in previewed]
        self._status.text, self._job_warnings.text = text, "\n".join(warnings)
        # The main button stays enabled: if a short job disabled it for a moment, the browser could leave it so.
        self._cancel.visible = job is not None and job.busy

    def activate(self) -> None:
        if slot := self._followed():
            slot.wake()
        self._following.request()
        super().activate()

    def on_frame(self) -> None:
        self._following.request()
        if self._followed():
            self._refresher.request()

    def script(self, config: DashboardConfig, export: Export) -> str:
        self._restorer(config)
        model = ""
        if named := self._model(config):
            trained = config.viewer.using == "trained"
            model = export.model(portable(self.session.encoder.models()[0]) if trained else named.model)
        chosen = config.restore
        if prior := self._own_prior(config):
            chosen = chosen.replace(
                prior=export.model(portable(slot.models()[0]) if (slot := self._followed()) else prior)
            )
        if (files := self.session.images) is None:
            [example] = self._originals(config)
            files = Files([example.name])
            write_picture(example.read(), files.paths[0])
            names = [export.file(f"images/{example.name}", files.paths[0].read_bytes())]
        else:
            names = [export.file(f"images/{path.name}", path) for path in sorted(files.paths)]
        operator: OperatorConfig | scripts.PsfFile = config.problem.operator
        if uploaded := self.session.psf_in_use(config):
            [path] = uploaded.files.paths
            operator = scripts.PsfFile(export.file(f"psf/{path.name}", path), uploaded.bead)
        return scripts.restoration(names, operator, chosen, model, config.viewer.dtype)

    def close(self) -> None:
        self._following.close()
        super().close()


def _noise(shown: Preview, outcome: Restoration | None) -> tuple[str, str, str]:
    """What the method took the noise to be, or a quick estimate if it did not look."""
    if not (levels := [each for each in (outcome.noise if outcome else ()) if math.isfinite(each)]):
        return "Estimated noise σ", "–" if shown.noise is None else f"{shown.noise:.2g}", "as a share of that range"
    span = " to ".join(dict.fromkeys(f"{end(levels):.2g}" for end in (min, max)))
    kinds = " and ".join(dict.fromkeys(outcome.noise_kinds if outcome else ()))
    return "Estimated noise σ", span, f"{kinds} noise".lstrip() + ", as the method took it"


def _figures(
    shown: Preview, box: tuple[int, ...], outcome: Restoration | None, is_example: bool, dtype: str
) -> list[tuple[str, str, str]]:
    picture = shown.picture
    planes = f", {picture.plane_count} planes" if picture.plane_count > 1 else ""
    low, high = (f"{level * picture.full_scale:.5g}" for level in shown.window)
    method, details = "–", ""
    if outcome is not None:
        method = METHODS[outcome.method].label if outcome.method in METHODS else "The model"
        details = ", ".join(remarks(outcome.method, outcome.parameters, outcome.converged))
    saved = "the same way" if dtype == "same" else f"as {dtype}"
    partial_view = box[2:] != (shown.width, shown.height)
    return [
        (
            "Image",
            f"{shown.width:,} × {shown.height:,}",
            "simulated; upload your own" if is_example else f"{shown.height * shown.width / 1e6:.2g} megapixels",
        ),
        (
            "Stored as",
            f"{picture.pixels.dtype}",
            f"{'colour' if picture.samples().shape[-3] > 2 else 'grey'}{planes}; saved {saved}",
        ),
        ("Black to white", f"{low} to {high}", "as stored" if shown.window == (0, 1) else "stretched for display only"),
        _noise(shown, outcome),
        ("Previewed by" if partial_view else "Restored by", method, details),
    ]
