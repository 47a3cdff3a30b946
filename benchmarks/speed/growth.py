"""How a training step's time and memory grow with the width and with the image, each in a fresh process."""

import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import torch

from benchmarks.speed.timing import Row, Rows, Setting, seconds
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
    seconds(trainer.step, 2)
    taken = 1000 * seconds(trainer.step, 10)  # Every tenth step also refreshes SOAP and rebases.
    on_gpu = trainer.model.y_mean.is_cuda
    # getrusage would report the parent's peak, if that is higher.
    resident = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    peak = torch.cuda.max_memory_allocated() if on_gpu else 1024 * int(resident)
    return f"{taken:.3g} ms, {peak / 1e6:.0f} MB"


def rows(setting: Setting) -> Rows:
    for work, (changes, path, sizes) in SERIES.items():
        base, results = RunConfig().with_values(changes | {"train.device": str(setting.device)}), []
        for size in sizes:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                found = pool.submit(cost, base.with_values({path: size}), torch.get_num_threads()).result()
            results.append(f"{size}: {found}")
        yield Row(work, "; ".join(results))
