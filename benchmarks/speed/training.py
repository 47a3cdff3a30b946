"""The trainer's overhead, and the quality that the presets reach on grey CIFAR-100 within two minutes."""

import statistics
import time

from benchmarks.speed.timing import Row, Rows, Setting, race, seconds
from invenc import analysis
from invenc.config import PRESETS, RunConfig
from invenc.problems import Problem
from invenc.training import Trainer, losses

BUDGET = 120


def bare_loop(trainer: Trainer) -> None:
    train, model = trainer.config.train, trainer.model
    for group in trainer.optimiser.param_groups:
        group["lr"] = trainer.rate / 2
    for _ in range(train.steps):
        x, y, _ = trainer.problem.batch(train.batch, trainer.generator, model.y_mean)
        trainer.optimiser.zero_grad()
        losses.objective(model, x, y, train, trainer.generator).backward()
        trainer.optimiser.step()


def overhead(config: RunConfig) -> Row:
    problem, ratios = Problem(config.problem), []
    for _ in range(5):
        bare, whole = Trainer(config, problem), Trainer(config, problem)
        ratios.append(seconds(lambda: list(whole.run())) / seconds(lambda: bare_loop(bare)))  # noqa: B023
    share = statistics.median(ratios) - 1
    return Row("Trainer overhead, with the dashboard's snapshots", f"{share:.1%}", "≤ 10%", share <= 0.1)


def quality(work: str, config: RunConfig, least: float) -> Row:
    problem, began = Problem(config.problem), time.perf_counter()
    # The budget is met by an estimate, so it keeps a margin.
    last = Trainer(config.with_values({"train.seconds": 0.85 * BUDGET}), problem).fit()
    taken, psnr = time.perf_counter() - began, analysis.score(last.model, problem.held_out()).psnr_x
    result = f"{psnr:.2f} dB after {taken:.0f} s ({last.latest.step} steps)"
    return Row(work, result, f"≥ {least} dB in {BUDGET} s", psnr >= least and taken <= BUDGET)


def residual(layer: str, setting: Setting) -> Row:
    base = RunConfig().with_values({"model.layer": layer, "train.device": str(setting.device), "train.steps": 2000})
    times = race({name: Trainer(base.with_values({"model.family": name})).step for name in ("residual", "tied")})
    return Row(f"A residual step beside a tied one, {layer}", "{residual:.1f} ms against {tied:.1f}".format(**times))


def rows(setting: Setting) -> Rows:
    device = {"train.device": str(setting.device)}
    yield overhead(RunConfig().with_values(device))
    yield from (residual(layer, setting) for layer in ("conv", "dense", "patch"))
    if setting.cifar:
        config = PRESETS["deblur"].with_values(
            device | {"problem.data": sorted(map(str, setting.cifar.glob("cifar100*.npz")))}
        )
        yield quality("A PIE on CIFAR-100, no noise", config.with_values({"problem.noise": 0}), 32.6)
        yield quality("`deblur` on CIFAR-100, noise 0.01", config, 29.5)
