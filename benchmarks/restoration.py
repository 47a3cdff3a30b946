"""Total variation with its automatic weight, beside scikit-image's Richardson-Lucy.

Usage: restoration.py SET12_FOLDER LEVIN_KERNELS.npz. Image i meets kernel i mod 8 + 1 by `valid` blur, and PSNR
is the mean over images, on the observed region, of the output clipped to [0, 1].
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch
from skimage import io, restoration
from torch import Tensor

from invenc import metrics, operators, solvers, workflows
from invenc.data.picture import Picture

torch.set_num_threads(1)
images = [torch.tensor(io.imread(path) / 255).float() for path in sorted(Path(sys.argv[1]).glob("*.png"))]
kernels = np.load(sys.argv[2])


def ours(op: operators.Blur, y: Tensor, half: int) -> Tensor:
    return solvers.total_variation(op, y).x[half:-half, half:-half]


def as_file(op: operators.Blur, y: Tensor, half: int) -> Tensor:
    return workflows.classical(op.kernel)(Picture(y.numpy(), "YX"), lambda _: None)[0].planes()[0, 0]


def peer(op: operators.Blur, y: Tensor, half: int) -> Tensor:
    margin = 2 * half + 1
    padded = np.pad(y.clamp(min=0).numpy(), margin, "symmetric")
    restored = restoration.richardson_lucy(padded, op.kernel.float().numpy(), 30)
    return torch.tensor(restored[margin:-margin, margin:-margin])


METHODS = {"input": lambda op, y, half: y, "invenc restore": as_file, "total variation": ours, "Richardson-Lucy": peer}
for noise in (0.01, 0.03, 0.05):
    for name, method in METHODS.items():
        rows = []
        for index, x in enumerate(images):
            op = operators.Blur(kernels[f"kernel_{index % 8 + 1}"], x.shape, "valid")
            y, half = operators.gaussian_noise(op(x), noise, index), len(op.kernel) // 2
            began = time.perf_counter()
            estimate = method(op, y, half)
            seconds = time.perf_counter() - began
            rows.append((metrics.psnr(estimate.clamp(0, 1), x[half:-half, half:-half]), seconds))
        print("noise {}, {}: {:.2f} dB, {:.3f} s an image".format(noise, name, *np.mean(rows, 0)))
