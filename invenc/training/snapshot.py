"""What a run shows to the outside."""

from dataclasses import dataclass, field
from typing import Literal

from invenc.config import RunConfig
from invenc.models import Encoder
from invenc.models.progress import Record

Status = Literal["ready", "finished", "diverged"]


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
        warning: If the run has finished and the model's x̂ is worse than its own input, a sentence that says so.
    """

    config: RunConfig
    status: Status
    message: str
    model: Encoder = field(repr=False)
    start: Encoder = field(repr=False)
    history: tuple[Record, ...] = field(repr=False)
    term_changes: tuple[tuple[int, int], ...] = ()
    warning: str = ""

    @property
    def latest(self) -> Record:
        """The scores at this moment: the last record of `history`."""
        return self.history[-1]
