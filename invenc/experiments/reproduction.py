"""Running recipes into a folder. What is finished there is kept, and what was stopped goes on."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from torch import Tensor

from invenc import analysis
from invenc._claims import claim
from invenc._devices import choose_device
from invenc._files import require_folder
from invenc.config import ProblemConfig, RunConfig
from invenc.experiments import thesis_data
from invenc.experiments.image_sheets import save_sheet
from invenc.experiments.outcomes import OUTCOME_FILE, Outcome, read_outcome
from invenc.experiments.recipes import Example, Recipe, choose
from invenc.experiments.thesis_scores import probe_counts, thesis_figures
from invenc.experiments.worked_examples import fitted_count, work_out
from invenc.models import Classifier, Encoder
from invenc.problems import Problem
from invenc.training import Trainer, folders
from invenc.workflows.train import train

SCORE_EVERY = 30.0
"""Seconds between the points of a run's curves, and between its checkpoints."""
SHOWN_IMAGES = 8


class Progress(NamedTuple):
    """Where a reproduction stands.

    Attributes:
        job: The place of the present job in `Reproduction.jobs`, from 0.
        label: Its experiment and model.
        step: The steps taken. A job at its last step that has no outcome yet is being scored.
        steps: The steps in all.
        outcome: Its scores, once it is done.
    """

    job: int
    label: str
    step: int = 0
    steps: int = 0
    outcome: Outcome | None = None


def _rows(model: Encoder, config: RunConfig, problem: Problem) -> dict[str, Tensor]:
    pairs = problem.held_out(SHOWN_IMAGES)
    if config.train.objective == "classify":
        return {}
    result = analysis.reconstruct(model, pairs)
    if config.train.uses_operator:
        return {"y": pairs.y, "x̂, decoded from y": result.x, "x": pairs.x}
    rows = {"x": pairs.x, "x̂, its round trip": result.x}
    if isinstance(model, Classifier):
        rows["drawn from its label"] = model.generate(problem.held_out_labelled(SHOWN_IMAGES)[1], generator=0)
    return rows


def _differences(recipe: Recipe, trainer: Trainer, share: float) -> Iterator[str]:
    corpus, images, ours = recipe.corpus, trainer.problem.images, trainer.config.train
    if (len(images.train), len(images.test)) != (corpus.train, corpus.test):
        yield (
            f"The data has {len(images.train):,} training and {len(images.test):,} test images, where the thesis had "
            f"{corpus.train:,} and {corpus.test:,}. The budget is counted in steps, not epochs."
        )
    if ours.steps != recipe.config.train.steps:
        yield f"The budget is {ours.steps:,} of the published {recipe.config.train.steps:,} steps."
    if ours.seed != recipe.config.train.seed:
        yield f"The seed is {ours.seed}, not {recipe.config.train.seed}."
    yield "Condition numbers are over {} test images. CNA's δ was sought on {} training images.".format(
        *probe_counts(trainer.problem, share)
    )
    if trainer.divergence:
        yield f"{recipe.name}: {trainer.divergence}"


def _conclude(recipe: Recipe, trainer: Trainer, folder: Path) -> Outcome:
    config, problem, model = trainer.config, trainer.problem, trainer.model.requires_grad_(False)
    share, rows = trainer.step_count / recipe.config.train.steps, _rows(model, config, problem)
    folders.save_run(trainer, folder, analysis.score_model(model, problem, stability=True))
    return Outcome(
        experiment=recipe.experiment,
        figures={recipe.name: thesis_figures(model, config, problem, share)},
        share=share,
        budget=f"{trainer.step_count:,} steps, seed {config.train.seed}",
        differences=tuple(_differences(recipe, trainer, share)),
        sheet=save_sheet(rows, folder) if rows else "",
        diverged=trainer.status == "diverged",
    )


class Reproduction:
    """Runs experiments of the thesis into a folder, as `invenc reproduce` does.

    Go through `run()`, and then call `write_report(out)`. A run that is finished in the folder is kept, and one that
    was stopped goes on. All the data is looked for before anything runs.

    Args:
        identifiers: The experiments, as `choose` takes them.
        out: The folder for the runs.
        data_dir: A folder that holds data with "emnist", "cifar100" or "coco" in its name. Downloaded sets need none.
        fraction: The share of the published steps to take, or of a worked example's images. Below 1, the result can
            neither confirm nor refute a published figure.
        seed: A seed in place of the published one.
        device: "auto", "cpu", "cuda" or "cuda:N".

    Attributes:
        jobs: The recipes and worked examples, in the order in which they run.
        out: The folder.

    Raises:
        ValueError: If an experiment, its data or the device is not found, or the fraction is not in (0, 100].
    """

    def __init__(
        self,
        identifiers: Iterable[str],
        out: str | Path,
        data_dir: str | Path | None = None,
        fraction: float = 1.0,
        seed: int | None = None,
        device: str = "auto",
    ) -> None:
        if not 0 < fraction <= 100:
            raise ValueError(f"The fraction of the published budget is above 0 and at most 100, not {fraction}.")
        choose_device(device)
        require_folder(Path(out))
        self.jobs, self.out, self._fraction = choose(identifiers), Path(out), fraction
        folder = None if data_dir is None else Path(data_dir)
        corpora = dict.fromkeys(job.corpus for job in self.jobs)
        sources = {corpus: thesis_data.locate(corpus, folder) for corpus in corpora}
        changes = {"train.device": device} | ({} if seed is None else {"train.seed": seed})
        self._configs = [
            job.config.with_values(
                {"problem.data": sources[job.corpus], **changes}
                | ({"train.steps": job.steps(fraction)} if isinstance(job, Recipe) else {})
            )
            for job in self.jobs
        ]
        self._loaded: tuple[ProblemConfig, Problem] | None = None

    def _problem(self, job: Recipe | Example, config: RunConfig) -> Problem:
        if self._loaded is None or self._loaded[0] != config.problem:
            self._loaded = config.problem, thesis_data.load(job.corpus, config.problem)
        return self._loaded[1]

    def _trainer(self, recipe: Recipe, config: RunConfig, folder: Path) -> Trainer:
        problem, checkpoint = self._problem(recipe, config), folder / folders.CHECKPOINT_FILE
        if checkpoint.exists():
            return folders.load_checkpoint(checkpoint, problem, config.train.device)
        return Trainer(config, problem)

    def _place(self, job: Recipe | Example, config: RunConfig) -> Path:
        if isinstance(job, Example):
            return self.out / job.experiment / f"{fitted_count(job, self._problem(job, config), self._fraction)}-images"
        folder = self.out / job.experiment / f"{job.name}-{config.train.steps}-steps-seed-{config.train.seed}"
        if (folder / folders.CHECKPOINT_FILE).exists():
            names = [[Path(source).name for source in each.problem.data] for each in (folders.run_in(folder), config)]
            if names[0] != names[1]:
                raise ValueError(f"{folder} holds a run on other data ({', '.join(names[0])}). Choose another --out.")
            folders.require_same_data(folder, self._problem(job, config))
        return folder

    def run(self) -> Generator[Progress, None, None]:
        """Train and score each job in turn. Closing the generator saves the run in hand.

        Yields:
            A named tuple before every step, and when a job is done. It has the `job`'s index, its `label`, the `step`
            out of `steps`, and an `outcome`, which is None until the job is done and then holds its `figures`.

        Raises:
            ValueError: If another process is writing to the folder, or the data has changed since a run there began.
        """
        with claim(self.out):
            for number, (job, config) in enumerate(zip(self.jobs, self._configs, strict=True)):
                yield from self._do(number, job, config)

    def _do(self, number: int, job: Recipe | Example, config: RunConfig) -> Iterator[Progress]:
        at, folder = Progress(number, job.experiment), self._place(job, config)
        if isinstance(job, Recipe):
            at = Progress(number, f"{job.experiment} {job.name}", config.train.steps, config.train.steps)
        lost_model = (folder / folders.CHECKPOINT_FILE).exists() and not folders.has_whole_model(folder)
        if (folder / OUTCOME_FILE).exists() and not lost_model:  # The checkpoint gives a lost model back.
            yield at._replace(outcome=read_outcome(folder))
            return
        if isinstance(job, Recipe):
            with claim(folder):  # `invenc train --resume` can go on with it too.
                trainer = self._trainer(job, config, folder)
                with closing(train(trainer, folder, SCORE_EVERY)) as steps:
                    yield from (at._replace(step=step) for step in steps)
                yield at
                outcome = _conclude(job, trainer, folder)
        else:
            yield at
            outcome = work_out(job, self._problem(job, config), self._fraction, folder)
        outcome.write(folder)
        yield at._replace(outcome=outcome)
