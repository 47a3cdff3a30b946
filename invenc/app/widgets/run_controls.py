"""Train, pause, step and reset."""

from collections.abc import Callable
from functools import partial
from typing import Any

import panel as pn
import panel_material_ui as pmui

from invenc.app.state.runs import RunSlot
from invenc.app.widgets.layout import Text
from invenc.training.background import Frame


def describe(frame: Frame, untouched: bool, opened: str) -> str:
    if not frame.snapshots:
        return "Cannot train these settings." if frame.state == "failed" else "Preparing the model…"
    snapshot = frame.snapshots[0]
    last = snapshot.latest
    place = f"step {last.step:,} of {snapshot.config.train.steps:,}"
    if opened:
        return f"Opened {opened}. Train starts its settings afresh."
    if frame.state == "finished":
        return (
            f"Trained beforehand, {place}. Press Train to watch it learn."
            if untouched
            else f"Finished at {place}, after {last.seconds:.1f} s."
        )
    if frame.state == "paused":
        return f"Paused at {place}." if last.step else "Untrained. Press Train."
    return (
        f"Training: {place}, {last.seconds:.0f} s."
        if frame.state == "training"
        else f"Diverged. Showing the weights of {place}."
    )


class RunControls:
    """Buttons for whichever run `slot` gives."""

    def __init__(self, slot: Callable[[], RunSlot], refused: Callable[[str], None]) -> None:
        self._slot, self._refused = slot, refused
        self._play = pmui.Button(label="Train", icon="play_arrow", width=104, margin=4)
        self._step = step = pmui.Button(label="Step", icon="skip_next", variant="outlined", width=90, margin=4)
        reset = pmui.Button(label="Reset", icon="replay", variant="outlined", width=96, margin=4)
        for button, action in ((self._play, RunSlot.toggle), (step, RunSlot.step), (reset, RunSlot.reset)):
            button.on_click(partial(self._pressed, action))
        self.buttons = pn.Row(self._play, step, reset, margin=0)
        self.status = Text(margin=(0, 8), css_classes=["run-status"])

    def _pressed(self, action: Callable[[RunSlot], None], _: Any) -> None:
        try:
            action(self._slot())
        except ValueError as error:
            self._refused(str(error))
        self.show(self._slot().frame)

    def play(self) -> None:
        if not self._slot().playing:
            self._pressed(RunSlot.toggle, None)

    def show(self, frame: Frame) -> None:
        slot = self._slot()
        self._play.param.update(
            label="Pause" if slot.playing else "Train", icon="pause" if slot.playing else "play_arrow"
        )
        self._play.disabled = self._step.disabled = frame.state == "failed"
        waiting = f" Sharing the server: place {place} in the queue." if (place := slot.place) else ""
        self.status.text = describe(frame, slot.untouched, slot.opened) + waiting
