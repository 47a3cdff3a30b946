"""The peak memory and time of CNJ, CNA and the Jacobian's leading values, on 384×384 photographs.

Usage: robustness.py [PRESET]. Each row runs in a fresh process, and its memory includes Python and torch.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import torch

from invenc import analysis, data, operators
from invenc.config.presets import read_config
from invenc.config.problem import HELD_OUT_PHOTOS
from invenc.models import Encoder
from invenc.problems import measure

SIDE = 384
JOBS = {
    "CNJ, inverse": ("inverse", lambda function, inputs: analysis.cnj(function, inputs).mean),
    "CNJ, round trip": ("round_trip", lambda function, inputs: analysis.cnj(function, inputs).mean),
    "CNA, inverse": ("inverse", lambda function, inputs: analysis.cna(function, inputs).mean),
    "Spectrum, inverse": (
        "inverse",
        lambda function, inputs: analysis.jacobian_spectrum(function, inputs[0]).values[0],
    ),
}


def run(preset: str, job: str) -> str:
    torch.set_num_threads(1)
    config, generator = read_config(preset), torch.Generator().manual_seed(0)
    x = torch.stack([data.photograph(name, SIDE) for name in HELD_OUT_PHOTOS])
    pairs = measure(config.problem, operators.from_config(config.problem.operator, (SIDE, SIDE)), x, generator)
    # Memory does not depend on the values of the weights, so the model is left untrained.
    model = Encoder(config.model, x.shape[1:], pairs.y.shape[1:], generator).frozen()
    direction, score = JOBS[job]
    began = time.perf_counter()
    value = score(*analysis.model_map(model, pairs, direction))
    elapsed = time.perf_counter() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return f"{job}: {value:.4g}, in {elapsed:.1f} s with a peak of {peak / 1e6:.0f} MB"


if __name__ == "__main__":
    print(f"One float32 Jacobian of a grey {SIDE}×{SIDE} image would take {4 * SIDE**4 / 1e9:.0f} GB.")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in JOBS:
            print(pool.submit(run, sys.argv[1] if sys.argv[1:] else "deblur", name).result(), flush=True)
