"""The models that a tab has trained and moved on from."""

from typing import NamedTuple

from invenc.config import RunConfig
from invenc.models import Encoder
from invenc.training import Snapshot

KEPT_MODELS = 32
KEPT_WEIGHTS = 20_000_000


class Trained(NamedTuple):
    config: RunConfig
    step: int
    opened: str
    """The name of the file that the weights came from, if they did."""
    model: Encoder

    @classmethod
    def of(cls, snapshot: Snapshot, opened: str) -> "Trained":
        return cls(snapshot.config, snapshot.latest.step, opened, snapshot.model)

    def repeats(self, other: "Trained") -> bool:
        """Runs are seeded, so the same settings give the same weights."""
        return self[:3] == other[:3]


class Archive:
    def __init__(self) -> None:
        self.entries: tuple[Trained, ...] = ()
        """Oldest first. It is replaced whole, so any thread may read it."""

    def add(self, snapshots: tuple[Snapshot, ...], opened: str) -> None:
        """Past the limits the least finished go first, since a slider dragged in mid-run leaves many of those."""
        new = [Trained.of(snapshot, opened) for snapshot in snapshots if snapshot.latest.step]
        kept = [old for old in self.entries if not any(map(old.repeats, new))] + new
        while len(kept) > KEPT_MODELS or sum(each.model.parameter_count for each in kept) > KEPT_WEIGHTS:
            kept.remove(min(kept, key=lambda each: each.step / each.config.train.steps))
        self.entries = tuple(kept)

    def memory(self) -> dict[int, int]:
        return {id(each.model): 4 * each.model.parameter_count for each in self.entries}
