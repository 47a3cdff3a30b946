"""Train, pause, step, reset and undo."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import panel as pn
import param
from panel.custom import JSComponent

from invenc.app.state.kept_runs import SHIPPED, KeptRun
from invenc.app.state.runs import RunSlot
from invenc.app.widgets.button import ICONS, Button
from invenc.app.widgets.field import ASSETS
from invenc.app.widgets.layout import Text
from invenc.training.background import Frame


def _place(models: Sequence[KeptRun]) -> str:
    steps, planned = dict.fromkeys(run.step for run in models), models[0].config.train.steps
    return f"step {' | '.join(f'{step:,}' for step in steps)} of {planned:,}{' planned' * (max(steps) > planned)}"


def describe(frame: Frame, models: Sequence[KeptRun]) -> str:
    """The line beside the buttons."""
    if not frame.snapshots:
        return "Cannot train these settings." if frame.state == "failed" else "Preparing the model…"
    first, place = models[0], _place(models)
    seconds = max(run.progress.seconds for run in models)
    opened = f"Opened {first.opened}. " if first.opened not in ("", SHIPPED) else ""
    if frame.state == "training":
        return f"Training: {place}, {seconds:.0f} s."
    if frame.state == "diverged":
        return f"{opened}Diverged. Showing the weights of {place}."
    if not first.progress.counted:
        return f"{opened}It does not say how long it was trained. Train starts its settings afresh."
    if frame.state == "finished" and first.opened == SHIPPED:
        return f"Trained beforehand, {place}. Press Train to watch it learn."
    if frame.state == "finished":
        return f"{opened}Finished at {place}, after {seconds:.1f} s."
    if any(run.step for run in models):
        return f"{opened}Paused at {place}."
    if first.config.model.start == "fitted" and first.config.train.uses_operator:
        return f"{opened}Fitted by least squares, with no steps yet. Train refines it."
    return f"{opened}Untrained. Press Train."


class History(JSComponent):
    """The Undo button, and beside it the list of all earlier models."""

    entries = param.List(doc="A key and a description for each model, newest first.")

    _esm = (ASSETS / "history.js").read_text(encoding="utf-8")
    _stylesheets = [(ASSETS / name).read_text(encoding="utf-8") for name in ("button.css", "history.css")]  # noqa: RUF012

    def __init__(self, choose: Callable[[str], None]) -> None:
        """`choose` gets an entry's key, or an empty one for Undo."""
        super().__init__(margin=3, width=96)
        self._choose = choose

    def _handle_msg(self, data: str) -> None:
        self._choose(str(data))


class RunControls:
    """Buttons for whichever run `slot` gives. `pressed` is called after each has done its job."""

    def __init__(self, slot: Callable[[], RunSlot], say: Callable[[str], None], pressed: Callable[[], None]) -> None:
        self._slot, self._say, self._after = slot, say, pressed

        def button(action: Callable[[RunSlot], None], label: str, icon: str, **options: Any) -> Button:
            return Button(partial(self._pressed, action), label=label, icon=ICONS[icon], margin=3, **options)

        self._play = button(RunSlot.toggle, "Train", "play", width=86, look="prominent", once=True)
        self._step = button(RunSlot.step, "Step", "step", width=74, look="tall")
        reset = button(RunSlot.reset, "Reset", "reset", width=80, look="tall")
        self._history = History(lambda key: self._pressed(partial(_bring_back, key=key)))
        self._listed: object = None
        self.buttons = pn.Row(self._play, self._step, reset, self._history, margin=0)
        self.status = Text(margin=(0, 8), css_classes=["run-status"])

    def _pressed(self, action: Callable[[RunSlot], None]) -> None:
        try:
            action(self._slot())
        except ValueError as error:
            self._say(str(error))
        self._after()

    def play(self) -> None:
        if not self._slot().playing:
            self._pressed(RunSlot.toggle)

    def show(self, frame: Frame) -> None:
        slot = self._slot()
        models = slot.models(frame)
        self._play.param.update(
            label="Pause" if slot.playing else "Train", icon=ICONS["pause" if slot.playing else "play"]
        )
        self._play.disabled, self._step.disabled = frame.state == "failed", frame.state in ("failed", "diverged")
        waiting = f" Sharing the server: place {place} in the queue." if (place := slot.place) else ""
        self.status.text = describe(frame, models) + waiting
        present, earlier = next((run.config for run in models), None), slot.earlier
        if (present, earlier) != self._listed:
            self._listed = present, earlier
            self._history.entries = [[str(id(run)), run.describe(present or earlier[0].config)] for run in earlier]
        if slot.forgotten:
            lost = "; ".join(run.describe(present or run.config) for run in slot.forgotten)
            slot.forgotten = []
            self._say(f"The history is full, so it let go of: {lost}. Pin or save a model to keep it for longer.")


def _bring_back(slot: RunSlot, key: str) -> None:
    if not key:
        slot.undo()
    for run in [each for each in slot.earlier if str(id(each)) == key]:
        slot.bring_back(run)
