"""The runs whose models a tab keeps: those that it has moved on from, and those that it has pinned."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from invenc.app.state import datasets
from invenc.app.state.settings import SERVER_SIDE
from invenc.config import RunConfig
from invenc.config.dashboard import DashboardConfig
from invenc.config.differences import differences
from invenc.experiments.results import Result
from invenc.models import Encoder, Progress
from invenc.models.progress import assumed_finished
from invenc.training import Snapshot

SHIPPED = "invenc's own model"
"""Stands for a file's name, for the models that the pages open on."""
NAMED_SETTINGS = 3
UNNAMED = ("model.family", *SERVER_SIDE)


@dataclass(frozen=True, eq=False)
class KeptRun:
    """A model, and the run that made it.

    Attributes:
        config: The run's settings.
        model: The model, which no longer changes.
        opened: The name of the file or the pin that the weights came from, if they did.
        state: What lets training go on exactly, if it is at hand: see `Trainer.state`.
        dataset: The run's data, if it is not built in. An upload lasts as long as something refers to it.
        settings: For a model that was replaced, the tab's settings until then. Twins share the one object.
        number: For a pin, its number, from 1.
        result: For a pin, its row on the Compare page.
    """

    config: RunConfig
    model: Encoder
    opened: str = ""
    state: dict[str, Tensor] | None = None
    dataset: datasets.Dataset | None = None
    settings: DashboardConfig | None = None
    number: int = 0
    result: Result | None = None

    @classmethod
    def of(cls, snapshot: Snapshot, opened: str = "", state: dict[str, Tensor] | None = None) -> "KeptRun":
        """The run as it stood at a snapshot."""
        return cls(snapshot.config, snapshot.model, opened, state, datasets.held(snapshot.config.problem.data[0]))

    @property
    def progress(self) -> Progress:
        """How far it was trained."""
        return self.model.progress or assumed_finished(self.config.train.steps)

    @property
    def step(self) -> int:
        return self.progress.step

    @property
    def is_over(self) -> bool:
        """Whether it has finished or diverged."""
        return self.step >= self.config.train.steps or bool(self.progress.divergence)

    @property
    def is_shipped(self) -> bool:
        """Whether it is a model that a page opens on, with no further step taken."""
        return self.opened == SHIPPED and self.step == self.config.train.steps

    def repeats(self, other: "KeptRun") -> bool:
        """Whether the two have the same settings and the same weights."""
        if (self.step, self.config) != (other.step, other.config):
            return False
        return all(map(torch.equal, self.model.state_dict().values(), other.model.state_dict().values()))

    def describe(self, present: RunConfig) -> str:
        """Its family, origin and age, and what else sets it apart from the present run."""

        def shown(path: str, value: Any) -> Any:
            if path == "problem.data":
                return self.dataset.label if self.dataset else value[0]
            return "automatic" if value is None else value

        changed = [
            f"{name.replace('_', ' ')} {shown(path, value)}"
            for path, name, value in differences(present, self.config)
            if not path.startswith(UNNAMED)
        ]
        listed = [*changed[:NAMED_SETTINGS], *["…"] * (len(changed) > NAMED_SETTINGS)]
        age = f"step {self.step:,}" if self.progress.counted else ""
        family = self.config.model.traits.label
        return ", ".join(filter(None, [family, self.opened, age, *listed]))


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

    def add(self, runs: Iterable[KeptRun], as_oldest: bool = False) -> list[KeptRun]:
        """Keep these too, and return the older ones that had to go.

        The least finished go first, since a slider that is dragged in mid-run leaves many.
        """
        new = list(runs)
        old, dropped = [each for each in self if not any(map(each.repeats, new))], []
        while old and not self.has_room_for(old + new):
            dropped.append(min(old, key=lambda run: min(1, run.step / run.config.train.steps)))
            old.remove(dropped[-1])
        self.runs = (*new, *old) if as_oldest else (*old, *new)
        return dropped

    def remove(self, *runs: KeptRun | None) -> None:
        """Let go of these runs, if they are here."""
        self.runs = tuple(each for each in self if each not in runs)

    def memory(self) -> dict[int, int]:
        """The bytes that each model takes, by its identity. Those that invenc ships can be had again for nothing."""
        return {
            id(run.model): 4 * run.model.parameter_count + sum(each.nbytes for each in (run.state or {}).values())
            for run in self
            if not run.is_shipped
        }
