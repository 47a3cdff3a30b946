"""The training loop."""

import copy
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from invenc import metrics, nn
from invenc._devices import attempt, memory_explained, wait_for
from invenc._tape import fresh
from invenc._turns import clock
from invenc.analysis.scores import score_model
from invenc.config import RunConfig
from invenc.models import Encoder, Prior
from invenc.models.classifier import build
from invenc.models.plan import Plan, suggested_rate
from invenc.models.planning import make_plan
from invenc.models.progress import Progress, Record, assumed_finished
from invenc.nn.layers.elementwise import Scaling
from invenc.problems import Pairs, Problem
from invenc.training import losses, schedules
from invenc.training.optimiser import Optimiser
from invenc.training.snapshot import Snapshot, Status
from invenc.training.steps import Steps, is_replayed
from invenc.training.verdicts import worse_than_input

WATCHED_IMAGES = 64
WATCHED_LABELS = 512
FITTED_VALUES = 2**21
CHECK_EVERY = 10
"""Steps between looks at the loss. Looking makes a GPU wait, so it is not done every step."""
BLOW_UP = 1000
REBASE_NORM = 1.0
SNAPSHOT_SHARE = 0.06
LESS_MEMORY = "Go on when more is free, or choose a smaller batch or model, or the device cpu."


def plan_for(config: RunConfig, problem: Problem) -> Plan:
    """The layers of a run's model, and their sizes, before any weight is made."""
    problem = problem.seen_by(config.model)
    classes = len(problem.labels.names) if config.train.uses_labels else 0
    return make_plan(config.model, problem.x_shape, problem.y_shape if config.train.uses_operator else None, classes)


def parameter_groups(model: Encoder, soap: bool) -> list[dict[str, Any]]:
    """The optimiser's groups. Parameters that hold one value for each entry of a signal are never rotated."""
    pointwise = nn.Bias, Scaling, nn.BoundedResponse
    owners = (module for module in model.modules() if soap and not isinstance(module, pointwise))
    rotated = {array for module in owners for array in module.parameters(recurse=False) if array.ndim > 1}
    return [
        {"params": [array for array in model.parameters() if (array in rotated) == rotate], "rotated": rotate}
        for rotate in (False, True)
    ]


class Trainer:
    """Builds the model that a config describes, and trains it.

    Call `fit` to train to the end, go through `run` to watch, or call `step` and `snapshot` yourself. It draws only
    from its own random generators, so the same config gives the same weights, and runs with the same seed see the
    same batches, whatever their models. If the loss blows up, it goes back to the last good weights and stops.

    It computes on `train.device`, by default a GPU if there is one, and keeps the data there. Only every tenth step
    waits for the device, to look at the loss. If "auto" chose a GPU on which a first step fails, the trainer warns
    and uses the CPU.

    Args:
        config: The problem, the model and the training. A short trial turns a budget in `train.seconds` into steps.
        problem: The data and the operator, if you have them already or want other images than the config's.

    Attributes:
        config: The run's settings, with the number of steps filled in.
        problem: The problem as the model meets it: see `Problem.seen_by`.
        model: The model that is being trained. It changes at every step.
        start: A copy of the model at step 0.
        optimiser: The `Optimiser`.
        optimiser_bytes: The memory that the optimiser's state takes.
        rate: The peak learning rate.
        generator: The source of the batches and their noise.
        watched: The 64 held-out pairs that snapshots are scored on.
        step_count: The steps taken.
        seconds: The time that they took.
        history: A `Record` for each snapshot so far.
        divergence: Why the run diverged. It is empty if it did not.
        fallback: Why it trains on the CPU although "auto" chose a GPU. Otherwise it is empty.
        pace: The seconds of training, from 0.3 to 2, beside which the cost of a snapshot is small.

    Raises:
        ValueError: If the model does not fit the data or is past the limits on size, or there is no such device.

    Example:
        >>> config = RunConfig().with_values({"problem.data": "digits", "train.steps": 20})
        >>> last = Trainer(config).fit()
        >>> last.status, last.latest.step, last.latest.psnr_x > last.history[0].psnr_x
        ('finished', 20, True)
    """

    def __init__(self, config: RunConfig, problem: Problem | None = None) -> None:
        self.problem = (problem or Problem(config.problem)).seen_by(config.model)
        if self.problem.operator is None:
            if config.model.prior:
                raise ValueError("A prior learns from clean images alone, but these data are pairs. Leave out the y.")
            config = config.replace(problem=self.problem.config)
        self.config = config if config.train.seconds is None else _with_calibrated_steps(config, self.problem)
        train, plan = self.config.train, plan_for(config, self.problem)
        plan.require_within(train.batch)
        self.generator = torch.Generator().manual_seed(2 * train.seed)
        start = torch.Generator().manual_seed(2 * train.seed + 1)
        classes = self.problem.labels.names if plan.classes else ()
        self.model = build(config.model, plan.x_shape, plan.y_shape, classes, start)
        self.model.run = self.config
        if isinstance(self.model, Prior):
            self.model.denoiser.noise.fill_(config.problem.noise)
        if config.model.centre:
            self.model.centre_on(self.problem.images.train, self.problem.mean_measurement())
        if config.model.start == "fitted" and train.uses_operator:
            self.model.fit_start(*self.problem.batch(max(8, FITTED_VALUES // math.prod(plan.x_shape)), start)[:2])
        self.start = self.model.frozen()
        self.rate = train.rate or suggested_rate(config.model, plan.x_shape, train.uses_labels)
        self.watched: Pairs = self.problem.held_out(WATCHED_IMAGES)
        self.step_count, self.seconds = 0, 0.0
        self.history: list[Record] = []
        self.divergence = ""
        self._progress, self._resumed_at = Progress(), 0
        self._losses: list[Tensor] = []
        self._steps: Steps | None = None
        self.pace, self.fallback = 0.0, ""
        attempt(train.device, partial(self._settle, self.model, start.get_state()), self._fall_back)
        self._note()

    def _settle(self, built: Encoder, draws: Tensor, device: torch.device) -> None:
        """Put the model on the device, and try a batch. A GPU takes a whole step of length 0, to see that it can."""
        train, remote = self.config.train, device.type != "cpu"
        self.model = copy.deepcopy(built).to(device) if remote else built
        # A rotation would spread a masked gradient over the other rows.
        soap = train.optimiser == "soap" and train.ordering != "masked"
        with torch.set_grad_enabled(remote):
            loss = self._objective(torch.Generator().set_state(draws))
            if loss.requires_grad:
                loss.backward()
                Optimiser(parameter_groups(self.model, soap), lr=0).step()
                self.model.zero_grad()
        self._first_loss = self._last_loss = float(loss.detach())
        self.optimiser = Optimiser(parameter_groups(self.model, soap), self.rate)
        self.optimiser_bytes = sum(value.nbytes for value in self.optimiser_tensors().values())
        self._keep_as_good()

    def _fall_back(self, message: str) -> None:
        self.fallback = message
        warnings.warn(message, stacklevel=4)

    @property
    def device(self) -> torch.device:
        """Where the model trains."""
        return self.model.y_mean.device

    def _note(self, **changes: Any) -> None:
        """Tell the model how far it has got."""
        now: dict[str, Any] = {"step": self.step_count, "seconds": self.seconds, "divergence": self.divergence}
        self._progress = self.model.progress = replace(self._progress, **now | changes)

    def optimiser_tensors(self) -> dict[str, Tensor]:
        """Return the optimiser's own tensors, named as in a checkpoint: "3.mean" is for the model's parameter 3."""
        states = enumerate(map(self.optimiser.state_of, self.model.parameters()))
        return {f"{index}.{name}": value for index, state in states for name, value in state.items() if name != "step"}

    def state(self) -> dict[str, Tensor]:
        """Return a copy of what the run remembers beside its model: the optimiser's tensors and the random generator.

        Given to `take_weights` with the model, it lets the run go on exactly as if it had never stopped.
        """
        tensors = {name: value.clone() for name, value in self.optimiser_tensors().items()}
        return tensors | {"generator": self.generator.get_state()}

    @property
    def status(self) -> Status:
        """Where the run stands: "ready" while steps are left, and then "finished" or "diverged"."""
        if self.divergence:
            return "diverged"
        return "finished" if self.step_count >= self.config.train.steps else "ready"

    def continue_from(self, step: int, seconds: float, history: Sequence[Record], divergence: str) -> None:
        """Carry on an earlier run, whose weights have already been loaded into `model`.

        Args:
            step: The steps that it had taken.
            seconds: The time that they took.
            history: Its records.
            divergence: Why it diverged, or "" if it did not.
        """
        self.step_count, self.seconds, self.history, self.divergence = step, seconds, list(history), divergence
        for parameter in self.model.parameters():
            self.optimiser.state_of(parameter)["step"] = step
        self._last_loss, self._steps = history[-1].loss if history else self._first_loss, None
        self._keep_as_good()
        self._note(history=tuple(history))

    def take_weights(self, model: Encoder, state: Mapping[str, Tensor] | None = None) -> None:
        """Put the run where a trained model stands: at its weights, and at the step and history of its `progress`.

        A model that does not say how far it got is taken as finished. Training can go on from here. The optimiser's
        memory is not part of a model, so the learning rate rises again over a few steps while that is rebuilt.

        Args:
            model: A model of the same architecture.
            state: What `state` returned at the same step, if you have it. Nothing is then lost.
        """
        self.model.load_state_dict(model.state_dict())
        reached = self._progress = model.progress or assumed_finished(self.config.train.steps)
        self.continue_from(reached.step, reached.seconds, reached.history, reached.divergence)
        if not any(record.step == reached.step for record in reached.history):
            self._last_loss = self._probed_loss()
        self._resumed_at = 0 if state else reached.step
        if state:
            self.generator.set_state(state["generator"])
            for name, value in self.optimiser_tensors().items():
                value.copy_(state[name])
        elif reached.step:
            self.optimiser.state.clear()
            # The first batches are not shown again.
            self.generator.manual_seed(2 * self.config.train.seed + (reached.step << 32) + reached.step)

    def set_terms(self, terms: int) -> None:
        """Change how the resolvent layers are inverted, in mid-run. The weights stay as they are.

        Args:
            terms: The number of terms of the Neumann series, or 0 for the exact inverse.
        """
        changes = self._progress.term_changes
        first = self._progress.first_terms if changes else self.config.model.terms
        self.model.set_terms(terms)
        self._note(term_changes=(*changes, (self.step_count, terms)), first_terms=first)
        self.config = self.config.replace(model=self.model.config)

    def _batch(self, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        train, like = self.config.train, self.model.y_mean
        chosen: int | Tensor = train.batch
        if train.shuffle:
            count = len(self.problem.images.train)
            chosen = fresh(lambda: schedules.shuffled(self.step_count, train.batch, count, train.seed), like)
        if train.uses_labels:
            return self.problem.labelled(chosen, generator, like)
        if train.objective == "reconstruct" or self.config.model.prior:
            return (x := self.problem.sample(chosen, generator, like)), x
        return self.problem.batch(chosen, generator, like)[:2]

    def _objective(self, generator: torch.Generator) -> Tensor:
        return losses.objective(self.model, *self._batch(generator), self.config.train, generator)

    @torch.no_grad()
    def _probed_loss(self) -> float:
        """The loss on one fixed batch, which leaves the run's own draws as they are."""
        return float(self._objective(torch.Generator().manual_seed(0)))

    def step(self, past_end: bool = False) -> None:
        """Train on one batch, unless the run is over.

        Args:
            past_end: Take the step even if the run has finished. It has the learning rate of the last planned step.
        """
        if self.status == "ready" or (self.status == "finished" and past_end):
            self._step()

    def _step(self, loss: Tensor | None = None, spent: float = 0.0) -> None:
        """If a `loss` is given, its gradient is in the parameters already, and took `spent` seconds."""
        began = clock() - spent
        try:
            with memory_explained(f"The run stands at step {self.step_count}. {LESS_MEMORY}"):
                self._descend(loss)
        except torch.linalg.LinAlgError:  # Factorisations refuse weights that are no longer finite.
            self._diverge("the weights stopped being finite")
        if self.status != "ready":
            self._steps = None  # Its graphs hold memory.
            wait_for(self.model.y_mean)
        self.seconds += clock() - began
        self._note()

    def _descend(self, loss: Tensor | None) -> None:
        train = self.config.train
        if self._steps is None or not self._steps.serve(self.optimiser, self.config):
            replayed = self.status == "ready" and is_replayed(self.config, self.problem, self.device)
            self._steps = Steps(self.optimiser, self.config, self.device, replayed)
        draws = self.generator.get_state()
        try:
            loss = self._steps.backpropagate(partial(self._objective, self.generator)) if loss is None else loss
        except torch.OutOfMemoryError:  # Nothing has changed yet, so the step can be tried again.
            self.generator.set_state(draws)
            raise
        if self.step_count % CHECK_EVERY == 0:
            if not self._is_sound(float(loss)):
                return
            if float(loss) <= 2 * max(self._first_loss, 0.01):
                self._keep_as_good()
        if train.ordering == "masked":
            schedules.mask_gradients(self.model, self.step_count, train.steps)
        share = schedules.one_cycle(self.step_count, train.steps) if train.schedule == "cycle" else 1.0
        if self._resumed_at:
            share *= schedules.recovery(self.step_count - self._resumed_at)
            self._note(repeatable=False)
        for group in self.optimiser.param_groups:
            group["lr"] = share * self.rate
        self._steps.move()
        self.step_count += 1
        self._losses.append(loss)
        if train.rebase and self.step_count % CHECK_EVERY == 0:
            nn.rebase(self.model, REBASE_NORM)

    def _is_sound(self, loss: float) -> bool:
        if not loss <= BLOW_UP * max(self._first_loss, 0.01):
            self._diverge(f"the loss went from {self._first_loss:.3g} to {loss:.3g}")
        return not self.divergence

    def _keep_as_good(self) -> None:
        self._good = self.step_count, {name: value.clone() for name, value in self.model.state_dict().items()}

    def _diverge(self, cause: str) -> None:
        step, weights = self._good
        self.divergence = (
            f"Training diverged at step {self.step_count}: {cause}. The weights of step {step} were kept. "
            f"Lower the learning rate (it was {self.rate:.3g})."
        )
        self.model.load_state_dict(weights)
        self.history = [record for record in self.history if record.step < step]
        self.step_count, self._losses = step, []
        self._last_loss = self._probed_loss()

    def _record(self) -> Record:
        if self._losses:
            self._last_loss, self._losses = float(torch.stack(self._losses).mean()), []
        scores = score_model(self.model, self.problem, WATCHED_LABELS, pairs=self.watched, ssim=False)
        recorded = {name: value for name, value in scores.items() if name in Record._fields}
        return Record(self.step_count, self.seconds, self._last_loss, **recorded)

    def snapshot(self) -> Snapshot:
        """Score the model on `watched`, add that to `history`, and return a copy of the run as it now stands."""
        with memory_explained(LESS_MEMORY):
            return self._snapshot()

    def _snapshot(self) -> Snapshot:
        began = clock()
        if self.step_count > self._good[0]:  # The steps since the last look may have gone wrong.
            try:
                self._is_sound(self._probed_loss())
            except torch.linalg.LinAlgError:
                self._diverge("the weights stopped being finite")
        self.history = [*(record for record in self.history if record.step < self.step_count), self._record()]
        self._note(history=tuple(self.history))
        model, history, changes = self.model.frozen(), self._progress.history, self._progress.term_changes
        self.pace = min(max(0.3, (clock() - began) / SNAPSHOT_SHARE), 2.0)
        return Snapshot(self.config, self.status, self.divergence, model, self.start, history, changes, self._doubt())

    def _doubt(self) -> str:
        if self.status != "finished" or not self.config.train.uses_operator:
            return ""
        given = metrics.psnr(self.problem.input_image(self.watched.y), self.watched.x)
        return worse_than_input(self.config, self.history[-1].psnr_x, given)

    def run(self, every: float | None = None) -> Iterator[Snapshot]:
        """Train to the end, and pause now and then to show how it goes.

        Args:
            every: The seconds of training between snapshots. 0 gives one at every step. By default, `pace`.

        Yields:
            A `Snapshot` before the first step, after each stretch of training, and at the end.
        """
        yield self.snapshot()
        while self.status == "ready":
            until = self.seconds + (self.pace if every is None else every)
            self.step()
            while self.status == "ready" and self.seconds < until:
                self.step()
            yield self.snapshot()

    def fit(self) -> Snapshot:
        """Train to the end and return the last snapshot. If that has a `warning`, it is raised as one."""
        *_, last = self.run(every=math.inf)
        if last.warning:
            warnings.warn(last.warning, stacklevel=2)
        return last


def _with_calibrated_steps(config: RunConfig, problem: Problem) -> RunConfig:
    """Turn a budget in seconds into steps by timing a throwaway model for a twentieth of it."""
    seconds = config.train.seconds or 0.0
    trial = Trainer(config.with_values({"train.seconds": None, "train.steps": 100_000}), problem)
    trial.step()
    trial.step_count, trial.seconds, taken = 0, 0.0, 0
    while trial.status == "ready" and trial.seconds < min(2.0, seconds / 20):
        trial.step()
        taken += 1
    steps = min(10_000_000, max(1, int(0.95 * seconds * taken / max(trial.seconds, 1e-9))))
    return config.with_values({"train.seconds": None, "train.steps": steps})
