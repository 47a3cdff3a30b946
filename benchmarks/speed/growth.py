"""How a training step's time and memory grow with the width and with the image, each in a fresh process."""

import multiprocessing
import resource
from concurrent.futures import ProcessPoolExecutor

import torch

from benchmarks.speed.timing import Row, Rows, Setting, race
from invenc.config import RunConfig
from invenc.training import Trainer

DENSE = {"model.layer": "dense", "model.depth": 3, "train.batch": 32}
SERIES = {
    "Convolutional PIE, by channels": ({}, "model.width", (4, 12, 40)),
    "Convolutional PIE, by image side": ({}, "problem.patch", (24, 76, 240)),
    "Dense PIE, by width": (DENSE, "model.width", (200, 640, 2000)),
    "Dense IE, by width": (DENSE | {"model.family": "orthogonal", "problem.patch": 8}, "model.width", (200, 640, 2000)),
}


def cost(config: RunConfig, threads: int) -> str:
    torch.set_num_threads(threads)
    trainer = Trainer(config)
    taken = race({"ten": lambda: [trainer.step() for _ in range(10)]}, rounds=1)["ten"] / 10
    on_gpu = trainer.model.y_mean.is_cuda
    peak = torch.cuda.max_memory_allocated() if on_gpu else 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return f"{taken:.3g} ms, {peak / 1e6:.0f} MB"


def rows(setting: Setting) -> Rows:
    for work, (changes, path, sizes) in SERIES.items():
        base, results = RunConfig().with_values(changes | {"train.device": str(setting.device)}), []
        for size in sizes:
            with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
                found = pool.submit(cost, base.with_values({path: size}), torch.get_num_threads()).result()
            results.append(f"{size}: {found}")
        yield Row(work, "; ".join(results))
