"""What a run shows to the outside."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from invenc.config import RunConfig
from invenc.models import Encoder

Status = Literal["ready", "finished", "diverged"]


class Record(NamedTuple):
    """One point of a run's training curves. The scores are on held-out images.

    Attributes:
        step: The steps taken so far.
        seconds: The time spent on those steps.
        loss: The mean training loss since the point before.
        psnr_x: The peak signal-to-noise ratio (PSNR), in dB, of x as decoded from y. For a model that inverts no
            operator, that of the round trip.
        psnr_y: The PSNR of the encoded x against the noise-free y. None if the model inverts no operator.
        round_trip_error: ‖decode(encode(x)) − x‖ / ‖x‖.
        accuracy: For a classifier, the share of images that it labels rightly.
    """

    step: int
    seconds: float
    loss: float
    psnr_x: float
    psnr_y: float | None
    round_trip_error: float
    accuracy: float | None = None


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A copy of a run at one moment. Later training changes nothing in it.

    Attributes:
        config: The run's settings.
        status: "ready" while steps are left, and then "finished" or "diverged".
        message: Why the run diverged, if it did.
        model: The model, on the CPU and without gradients.
        start: The model at step 0.
        history: A `Record` for each snapshot so far, this one included.
        term_changes: The steps at which the number of Neumann terms was changed, each with the new number.
    """

    config: RunConfig
    status: Status
    message: str
    model: Encoder = field(repr=False)
    start: Encoder = field(repr=False)
    history: tuple[Record, ...] = field(repr=False)
    term_changes: tuple[tuple[int, int], ...] = ()

    @property
    def latest(self) -> Record:
        """The scores at this moment: the last record of `history`."""
        return self.history[-1]
