"""From a random start, does the nested objective find the top 8 principal vectors of a data set?

Usage: principal.py TRAIN.npz. The reference is NumPy's SVD of the whole centred file.
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch

from invenc import analysis
from invenc.config import ProblemConfig
from invenc.config.presets import principal_run
from invenc.data import ImageSet
from invenc.data.npz import read_npz
from invenc.problems import Problem
from invenc.training import Trainer

torch.set_num_threads(1)
images = read_npz(Path(sys.argv[1])).x
centred = (images - images.mean(0)).flatten(1).double().numpy()
_, values, vectors = np.linalg.svd(centred, full_matrices=False)
components = analysis.PrincipalComponents(images.mean(0), torch.tensor(vectors), torch.tensor(values**2))
problem = Problem(ProblemConfig(), ImageSet(images, images[:64]))

for ordering, seeds in (("nested", range(3)), ("masked", [0])):
    for seed in seeds:
        began = time.perf_counter()
        model = Trainer(principal_run(problem.config, 8, "tied", ordering, seed), problem).fit().model
        elapsed = time.perf_counter() - began
        alignment = analysis.align(analysis.code_vectors(model, components.mean, 8), components)
        print(
            f"{ordering}, seed {seed}: {elapsed:.1f} s; least |cos| {alignment.tied_cosines.min():.4f} "
            f"({alignment.cosines.min():.4f} with no allowance for near ties)"
        )
