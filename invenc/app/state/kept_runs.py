"""The runs whose models a tab keeps: those that it has moved on from, and those that it has pinned."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from invenc.config import RunConfig
from invenc.experiments.results import Result
from invenc.models import Encoder
from invenc.training import Snapshot


@dataclass(frozen=True, eq=False)
class KeptRun:
    """A model, and the run that made it.

    Attributes:
        config: The run's settings.
        step: How many steps the model was trained for.
        opened: The name of the file that the weights came from, if they did.
        model: The model, which no longer changes.
        number: For a pin, its number, from 1.
        result: For a pin, its row on the Compare page.
    """

    config: RunConfig
    step: int
    opened: str
    model: Encoder
    number: int = 0
    result: Result | None = None

    @classmethod
    def of(cls, snapshot: Snapshot, opened: str) -> "KeptRun":
        """The run as it stood at a snapshot."""
        return cls(snapshot.config, snapshot.latest.step, opened, snapshot.model)

    def repeats(self, other: "KeptRun") -> bool:
        """Whether the two have the same weights. Runs are seeded, so the same settings give the same weights."""
        return (self.config, self.step, self.opened) == (other.config, other.step, other.opened)


class KeptRuns:
    """At most `most` runs, whose models have at most `most_weights` weights in all."""

    def __init__(self, most: int, most_weights: int) -> None:
        self.most, self.most_weights = most, most_weights
        self.runs: tuple[KeptRun, ...] = ()
        """Oldest first. It is replaced whole, so any thread may read it."""

    def __iter__(self) -> Iterator[KeptRun]:
        return iter(self.runs)

    def __len__(self) -> int:
        return len(self.runs)

    def has_room_for(self, runs: Sequence[KeptRun]) -> bool:
        """Whether these runs, in place of the present ones, would be within the limits."""
        return len(runs) <= self.most and sum(run.model.parameter_count for run in runs) <= self.most_weights

    def add(self, runs: Iterable[KeptRun]) -> None:
        """Keep these too. Past the limits the least finished go, since a slider dragged in mid-run leaves many."""
        new = list(runs)
        kept = [old for old in self if not any(map(old.repeats, new))] + new
        while not self.has_room_for(kept):
            kept.remove(min(kept, key=lambda run: run.step / run.config.train.steps))
        self.runs = tuple(kept)

    def remove(self, run: KeptRun | None) -> None:
        """Let go of a run, if it is here."""
        self.runs = tuple(each for each in self if each is not run)

    def memory(self) -> dict[int, int]:
        """The bytes that each model takes, by its identity."""
        return {id(run.model): 4 * run.model.parameter_count for run in self}
