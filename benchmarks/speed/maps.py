"""The Map page beside another tab's sliders, and its batched cells beside the same runs made alone."""

import math
import time
from statistics import median

import torch

from benchmarks.speed.serving import IMAGE, slider, within
from benchmarks.speed.timing import Row, Rows, Setting, race
from invenc.config import RunConfig, with_starting_point
from invenc.experiments import axes
from invenc.experiments.grids import Point
from invenc.experiments.score_map import ScoreMap, map_points
from invenc.problems import Problem
from invenc.training import Trainer
from invenc.training.batched import BatchedRuns
from tests.browser import Tab, chromium, serving
from tests.clients import Classroom

STEPS, SEEDS = 150, 5


def _points(changes: dict[str, str]) -> list[Point]:
    base = RunConfig().with_values({"model.family": "hybrid", "train.steps": STEPS, "train.device": "cpu"} | changes)
    base = with_starting_point(base)
    return map_points(base, {path: axes.suggested(base, path, 4) for path in ("model.k", "model.lam")})


def batched(data: str) -> Row:
    """Whole steps, with their images and their optimisers."""
    points = _points({"problem.data": data})
    problem = Problem(points[0].config.problem)
    apart, together = ([Trainer(point.config, problem) for point in points] for _ in range(2))
    steps = {"batched": BatchedRuns(together).step, "apart": lambda: [trainer.step() for trainer in apart]}
    result = "{batched:.0f} ms against {apart:.0f}".format(**race(steps))
    assert together[0].status == apart[0].status == "ready"
    return Row(f"A step of {len(points)} cells on {data}, as one batched model and one by one", result)


def beside_seeds() -> Row:
    """How far each cell ends from the same run made alone, beside the range of that run's score over seeds."""
    points = _points({})
    problem = Problem(points[0].config.problem)
    cells = ScoreMap(points, lambda run: Trainer(run, problem))
    while not cells.is_over:
        cells.advance()
    gaps, spreads = [], []
    for cell in cells.cells:
        runs = (cell.point.config.with_values({"train.seed": seed}) for seed in range(SEEDS))
        alone = [list(Trainer(run, problem).run(math.inf))[-1].latest.psnr_x for run in runs]
        gaps.append(abs(cell.result.scores["psnr_x"] - alone[0]))
        spreads.append(max(alone) - min(alone))
    inside = sum(gap <= spread for gap, spread in zip(gaps, spreads, strict=True))
    result = f"{inside} of {len(gaps)}: {median(gaps):.2f} dB (most {max(gaps):.2f}) against {median(spreads):.2f}"
    return Row(f"Cells nearer to their run made alone than {SEEDS} seeds spread", result, "all", inside == len(gaps))


def rows(setting: Setting) -> Rows:
    with serving() as server, chromium() as browser:
        tab, firsts, wholes = Tab(browser, server.url), [], []
        tab.data(IMAGE)
        for turn in range(3):  # Another noise level for each, so that no baseline is cached.
            with Classroom(f"{server.url}?page=map&problem.noise={0.01 + turn / 1000}", 1, "Press Train") as room:
                began = time.perf_counter()
                room.press_train()
                room.wait_for("every cell is at step 10 of 150")
                firsts.append(1000 * (time.perf_counter() - began))
                moved = slider(tab, "beside a map", 400)
                room.wait_for("Finished 16")
                wholes.append(time.perf_counter() - began)
        yield within("Ten steps in every cell of a 4×4 map", firsts, 10_000)
        yield Row("The whole map, while the sliders move", f"{min(wholes):.0f} to {max(wholes):.0f} s")
        yield moved
        assert not server.errors(), server.errors()
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # As on the server.
    yield from map(batched, ("photos", "digits"))
    yield beside_seeds()
    torch.set_num_threads(threads)
