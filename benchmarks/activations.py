"""The learned spline against BiCELU, in the default network, trained for 1,000 steps.

Usage: activations.py TRAIN.npz… TEST.npz. Both get the same k, seeds and steps. BiCELU is quicker a step, so it runs
once more with the steps that fit into the spline's time.
"""

import sys

import torch

from invenc import analysis
from invenc.config import RunConfig
from invenc.problems import Problem
from invenc.training import Trainer

torch.set_num_threads(1)
config = RunConfig().with_values({"problem.data": sys.argv[1:], "train.steps": 1000})
problem = Problem(config.problem)


def run(activation: str, seed: int, steps: int) -> float:
    changes = {"model.activation": activation, "train.seed": seed, "train.steps": steps}
    last = Trainer(config.with_values(changes), problem).fit()
    psnr = analysis.score(last.model, problem.held_out()).psnr_x
    print(f"seed {seed}, {activation}, {steps} steps, {last.latest.seconds:.0f} s: {psnr:.2f} dB", flush=True)
    return last.latest.seconds


for seed in range(3):
    spline, bicelu = (run(name, seed, config.train.steps) for name in ("spline", "bicelu"))
    run("bicelu", seed, round(config.train.steps * spline / bicelu))
