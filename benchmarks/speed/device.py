"""A GPU beside the same machine's CPU. A first call is timed apart, since CUDA loads its libraries at first use."""

import statistics
import time
from collections.abc import Callable

import torch

from benchmarks.speed.timing import Row, Rows, Setting, seconds
from invenc import data, inspection, operators, solvers, workflows
from invenc.config import PRESETS, RestoreConfig, RunConfig, with_starting_point
from invenc.config.parts.families import FAMILIES
from invenc.data.picture import Picture
from invenc.experiments import axes
from invenc.experiments.score_map import ScoreMap, map_points
from invenc.problems import Problem
from invenc.training import Trainer


def beside(work: str, job: Callable[[str], object], device: str, least: float | None = None, rounds: int = 1) -> Row:
    first = seconds(lambda: job(device))
    ours = statistics.median(seconds(lambda: job(device)) for _ in range(3))
    theirs = statistics.median(seconds(lambda: job("cpu")) for _ in range(rounds))
    result = f"{theirs / ours:.1f}×: {ours:.3g} s against {theirs:.3g}; the first call took {first:.2g}"
    return Row(work, result, *(() if least is None else (f"≥ {least}×", theirs / ours >= least)))


def replaying(name: str, config: RunConfig, device: str) -> Row:
    times = []
    for on, graphs in ((device, True), (device, False), ("cpu", False)):
        trainer = Trainer(config.with_values({"train.device": on, "train.graphs": graphs, "train.steps": 1000}))
        seconds(trainer.step, 2)
        times.append(1000 * seconds(trainer.step, 100 if graphs else 10))
    return Row(f"A step of {name}: replayed, eager, on the CPU", "{:.2f}, {:.2f}, {:.1f} ms".format(*times))


def five_by_five(device: str, problem: Problem) -> Row:
    base = RunConfig().with_values({"model.family": "hybrid", "train.steps": 150, "train.device": device})
    base, began = with_starting_point(base.with_values({"train.graphs": True})), time.perf_counter()
    points = map_points(base, {path: axes.suggested(base, path, 5) for path in ("model.k", "model.lam")})
    cells = ScoreMap(points, lambda run: Trainer(run, problem))
    while not cells.is_over:
        cells.advance()
    taken = time.perf_counter() - began
    assert [cell.result.status for cell in cells.cells] == ["finished"] * 25
    return Row("A 5×5 map of 150-step runs", f"{taken:.1f} s", "< 30 s", taken < 30)


def rows(setting: Setting) -> Rows:
    if setting.device.type == "cpu":
        return
    device, problem = str(setting.device), Problem(RunConfig().problem)

    def default_run(on: str) -> object:
        return Trainer(RunConfig().with_values({"train.device": on, "train.graphs": True}), problem).fit()

    yield beside("The default run, from its config to its last score", default_run, device, 10, rounds=3)
    yield five_by_five(device, problem)
    scene = data.photograph("camera").repeat(1, 4, 4)
    blur = operators.from_config("gaussian:1.5", scene.shape[1:])
    y = operators.gaussian_noise(blur(scene), 0.01, 0)
    yield beside("`total_variation` on 4 MP", lambda on: solvers.total_variation(blur, y.to(on)).x.cpu(), device, 20)
    for method, side in (("tv", 2048), ("prior", 1024)):
        picture, config = Picture(y[0, :side, :side].numpy(), "YX"), RestoreConfig(method=method)
        yield beside(
            f"Restoring {side}×{side} pixels by `{method}`",
            lambda on: workflows.classical(blur.kernel, config, on)(picture, lambda _: None),  # noqa: B023
            device,
        )
    weights = {f"{index}.weight": torch.randn(3072, 768) for index in range(12)}
    yield beside("Inspecting twelve 3072×768 weights", lambda on: inspection.inspect(weights, device=on), device)
    for family in FAMILIES:
        yield replaying(family, with_starting_point(RunConfig().with_values({"model.family": family})), device)
    for name in ("prior", "generate", "upscale"):
        yield replaying(f"the preset `{name}`", PRESETS[name], device)
