"""The presets `deblur-exact`, `deblur-latent` and `upscale`, scored on test sets.

Usage: presets.py FOLDER, which holds cifar100_gray_{train_0,train_1,test}.npz and coco_gray384_{train,test}.npz.
The clock covers building and training each model.
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from invenc import analysis, data, metrics
from invenc.config import PRESETS
from invenc.models import Encoder
from invenc.problems import Problem
from invenc.training import Trainer

torch.set_num_threads(1)
folder = Path(sys.argv[1])
cifar, coco = (sorted(map(str, folder.glob(f"{name}*.npz"))) for name in ("cifar100_gray", "coco_gray384"))


def trained(name: str, problem: Problem) -> Encoder:
    began = time.perf_counter()
    model = Trainer(PRESETS[name].replace(problem=problem.config), problem).fit().model
    print(f"{name}, noise {problem.config.noise}, {time.perf_counter() - began:.1f} s: ", end="")
    return model


def deblurring(name: str, problem: Problem) -> None:
    scores = analysis.score(trained(name, problem), problem.held_out())
    print(f"{scores.psnr_x:.2f} dB, round trip {scores.round_trip_error:.1e}", flush=True)


noisy = Problem(PRESETS["deblur"].problem.replace(data=cifar))
train, test = noisy.images.train, noisy.images.test
# Given as pairs, the problem has no operator that a model could look at.
pairs = data.ImageSet(train, test, data.ImageSet(noisy.operator(train), noisy.operator(test)))
deblurring("deblur-exact", Problem(noisy.config, pairs))
deblurring("deblur-exact", noisy)
deblurring("deblur-latent", noisy)

model = trained("upscale", Problem(PRESETS["upscale"].problem.replace(data=coco)))
x = torch.tensor(np.load(folder / "coco_gray384_test.npz")["images"] / 255).float()[:, None]
y = functional.avg_pool2d(x, 4)
ours, bicubic = torch.cat(list(map(model.inverse, y.split(4)))), functional.interpolate(y, 384, mode="bicubic")
print("{:.2f} dB; bicubic {:.2f} dB".format(*(np.mean(list(map(metrics.psnr, each, x))) for each in (ours, bicubic))))
