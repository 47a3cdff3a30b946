"""From an untrained start, how soon do the default Train settings beat the blurred input by 2 dB?

The clock covers all that the dashboard does after a click: building the model, steps and snapshots.
"""

import time

import torch

from invenc import data, metrics, operators
from invenc.analysis import score
from invenc.config import RunConfig
from invenc.problems import Problem, baselines, measure
from invenc.training import Trainer

BUDGET, MARGIN = 15.0, 2.0
torch.set_num_threads(1)
problem = Problem(RunConfig().problem)
patches = problem.held_out()
reference = baselines(problem, patches)
print(
    f"{len(patches.x)} held-out patches: input {reference.psnr_input:.2f} dB,",
    f"Tikhonov {reference.psnr_tikhonov:.2f} dB, total variation {reference.psnr_tv:.2f} dB",
)

for seed in range(3):
    began, timeline = time.perf_counter(), []
    for snapshot in Trainer(RunConfig().with_values({"train.seed": seed}), problem).run(every=0.3):
        timeline.append((time.perf_counter() - began, snapshot.model))
    elapsed, model = [entry for entry in timeline if entry[0] <= BUDGET][-1]
    passed = (at for at, earlier in timeline if score(earlier, patches).psnr_x >= reference.psnr_input + MARGIN)
    gains = []
    for name in data.HELD_OUT_PHOTOS:
        x = data.photograph(name)
        y = measure(problem.config, operators.from_config(problem.config.operator, x.shape[1:]), x, 0).y
        gains.append(f"{name} {metrics.psnr(model.inverse(y), x) - metrics.psnr(y, x):+.2f}")
    print(
        f"seed {seed}: +{MARGIN} dB after {next(passed, float('nan')):.1f} s; "
        f"{score(model, patches).psnr_x - reference.psnr_input:+.2f} dB at {elapsed:.1f} s; "
        f"whole photographs: {', '.join(gains)} dB"
    )
