"""What a run shows to the outside."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from invenc.config import RunConfig
from invenc.models import Encoder

Status = Literal["ready", "finished", "diverged"]


class Record(NamedTuple):
    """One point of a run's curves. `loss` is the mean since the point before; scores are held-out."""

    step: int
    seconds: float
    loss: float
    psnr_x: float
    psnr_y: float | None
    round_trip_error: float
    accuracy: float | None = None


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A moment of a run. Later training changes nothing in it."""

    config: RunConfig
    status: Status
    message: str
    model: Encoder = field(repr=False)
    start: Encoder = field(repr=False)
    """The model at step 0."""
    history: tuple[Record, ...] = field(repr=False)
    term_changes: tuple[tuple[int, int], ...] = ()
    """The steps at which the Neumann terms were changed, each with the new number."""

    @property
    def latest(self) -> Record:
        return self.history[-1]
