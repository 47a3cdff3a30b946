"""Every family from its starting point, beside its input, Tikhonov's method and total variation.

Usage: families.py [LAYER…]. Each run has the Train page's 500 steps, and is scored on all the held-out patches.
"""

import sys
import warnings

import torch

from invenc import analysis, problems
from invenc.config import ProblemConfig, RunConfig, with_starting_point
from invenc.config.parts.families import FAMILIES, LAYER_TYPES
from invenc.training import Trainer

torch.set_num_threads(1)
warnings.filterwarnings("ignore", "The model does worse")
posed = [problems.Problem(ProblemConfig()), problems.Problem(ProblemConfig(operator="gaussian:1.5", noise=0.02))]
references = [problems.baselines(problem, problem.held_out()) for problem in posed]
for name in ("psnr_input", "psnr_tikhonov", "psnr_tv"):
    print(f"{name}:", *(f"{getattr(each, name):.2f}" for each in references))
for layer in sys.argv[1:] or LAYER_TYPES:
    for family in FAMILIES:
        scores = []
        for problem in posed:
            run = RunConfig(problem=problem.config).with_values({"model.family": family, "model.layer": layer})
            last = Trainer(with_starting_point(run), problem).fit()
            scores.append(f"{analysis.score(last.model, problem.held_out()).psnr_x:.2f}")
        print(f"{family}, {layer}:", *scores, f"({last.latest.seconds:.0f} s)", flush=True)
