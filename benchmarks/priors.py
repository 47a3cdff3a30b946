"""The learned priors beside total variation (TV), on what none of them was trained or tuned on.

Usage: priors.py SECTION…, where a section is one of these:

- `shake SET12_FOLDER LEVIN_KERNELS.npz`: the cases of restoration.py. Two ridges are trained here, on two threads.
- `operators`: the three held-out photographs at 256×256, under other operators.
- `convex`: the convex solver's energy beside that of SciPy's L-BFGS-B, run in float64 until it stalls.
- `encoder`: the preset deblur-best on two threads, on the Train page's default problem.
- `large`: `invenc restore` on 16 megapixels, for its memory and its seams.

The priors estimate the noise. PSNR is the mean over images, of the output clipped to [0, 1].
"""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from scipy import optimize
from skimage import io
from torch import Tensor

from invenc import analysis, data, metrics, models, nn, operators, problems, solvers, workflows
from invenc.config import PRESETS, OperatorConfig, RestoreConfig
from invenc.config.problem import HELD_OUT_PHOTOS
from invenc.data.picture import Picture
from invenc.solvers.path import least_by_octaves
from invenc.training import Trainer
from invenc.workflows.deconvolve import TILE

OPERATORS = {"radon:60": 0.002, "mri:4": 0.01, "mask:0.5": 0.01, "downsample:2": 0.01}
"""Each with its noise."""


def trained(preset: str, changes: dict[str, object]) -> Trainer:
    torch.set_num_threads(2)
    began = time.perf_counter()
    (trainer := Trainer(PRESETS[preset].with_values(changes))).fit()
    print(f"{preset} {changes}: {trainer.step_count} steps, {time.perf_counter() - began:.0f} s in all")
    torch.set_num_threads(1)
    return trainer


def psnr(estimate: Tensor, x: Tensor) -> float:
    return metrics.psnr(estimate.clamp(0, 1), x)


def shake(folder: str, file: str) -> None:
    images = [torch.tensor(io.imread(path) / 255).float() for path in sorted(Path(folder).glob("*.png"))]
    kernels, priors = (
        np.load(file),
        {
            "cosines": nn.Ridge(),
            "ridge, 30 s": trained("prior", {"train.seconds": 28}).model,
            "convex ridge": trained("prior", {"model.prior.convex": True}).model,
            "ridge": "ridge",
            "photographs": "photographs",
        },
    )
    methods = {"TV": solvers.total_variation} | {
        key: partial(solvers.with_prior, prior=each) for key, each in priors.items()
    }
    rows: dict[str, list[tuple[float, float]]] = {name: [] for name in methods}
    for noise in (0.01, 0.03, 0.05):
        for index, x in enumerate(images):
            op = operators.Blur(kernels[f"kernel_{index % 8 + 1}"], x.shape, "valid")
            y = operators.gaussian_noise(op(x), noise, index)
            for name, method in methods.items():
                began = time.perf_counter()
                estimate = method(op, y).x
                rows[name].append((psnr(op.observed(estimate), op.observed(x)), time.perf_counter() - began))
    small = np.array([len(x) == 256 for x in images])
    for name, row in rows.items():
        scores, seconds = np.array(row).reshape(3, -1, 2).transpose(2, 0, 1)
        took, base = np.median(seconds[:, small]), np.median(np.array(rows["TV"])[:, 1].reshape(3, -1)[:, small])
        print(
            f"{name}:", *(f"{each:.2f}" for each in scores.mean(1)), f"dB; 256×256 in {took:.3f} s, {took / base:.1f}×"
        )
    for name in ("cosines", "ridge", "photographs"):
        denoise = (models.load_prior(name) if name != "cosines" else priors[name]).denoise
        noisy = (operators.gaussian_noise(x, 25 / 255, index) for index, x in enumerate(images))
        scores = [psnr(denoise(y, 25 / 255).detach(), x) for y, x in zip(noisy, images, strict=True)]
        print(f"{name} denoises σ = 25/255 to {np.mean(scores):.2f} dB")


def best_variation(op: operators.Operator, y: Tensor, x: Tensor, start: float) -> float:
    """With the weight chosen by the truth, and the better of a free and a non-negative result."""

    def score(lam: float, positive: bool = False) -> float:
        return psnr(solvers.total_variation(op, y, lam, positive=positive, tolerance=5e-4).x, x)

    best = least_by_octaves(lambda lam: -score(lam), start, (-8, 8))
    return max(score(best), score(best, True))


def other_operators() -> None:
    for spec, noise in OPERATORS.items():
        op, rows = operators.from_config(OperatorConfig.parse(spec), (256, 256)), []
        for index, x in enumerate(data.photograph(name, 256) for name in HELD_OUT_PHOTOS):
            y = operators.gaussian_noise(op(x), noise, index)
            found = (psnr(solvers.with_prior(op, y, prior).x, x) for prior in ("ridge", "photographs"))
            rows.append([psnr(op.back_project(y), x), best_variation(op, y, x, noise * op.norm() / 8), *found])
        print("{}: input {:.2f}, best TV {:.2f}, ridge {:.2f}, photographs {:.2f} dB".format(spec, *np.mean(rows, 0)))


def independent_minimum(energy: Callable[[Tensor], Tensor], start: Tensor) -> float:
    def with_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        value = energy(at := torch.tensor(flat).view(start.shape).requires_grad_())
        return value.item(), torch.autograd.grad(value, at)[0].flatten().numpy()

    options = {"maxiter": 5000, "ftol": 1e-13, "gtol": 0}
    return optimize.minimize(with_gradient, start.flatten().numpy(), jac=True, method="L-BFGS-B", options=options).fun


def convex() -> None:
    prior, x = trained("prior", {"model.prior.convex": True}).model.frozen(), data.photograph("camera", 48)
    precise = prior.frozen().double()
    for spec, noise in ({"gaussian:1.5": 0.01, "motion:9:30:reflect": 0.03} | OPERATORS).items():
        op = operators.from_config(OperatorConfig.parse(spec), x.shape[1:])
        y = operators.gaussian_noise(op(x), noise, 0)
        ours = solvers.with_prior(op, y, prior)
        energy = partial(solvers.prior_energy, op, y.double(), prior=precise, lam=ours.parameter)
        least = independent_minimum(energy, op.back_project(y.double()))
        print(f"{spec}: {ours.iterations} steps, {float(energy(ours.x.double())) / least - 1:+.1e} from SciPy's energy")


def encoder() -> None:
    for seed in range(3):
        trainer = trained("deblur-best", {"train.seed": seed})
        for pairs in (trainer.watched, trainer.problem.held_out()):
            ours, theirs = analysis.score(trainer.model, pairs), problems.baselines(trainer.problem, pairs).psnr_tv
            print(
                f"{len(pairs.x)} patches: {ours.psnr_x:.2f} dB, TV {theirs:.2f};",
                f"ŷ {ours.psnr_y:.1f} dB; round trip {ours.round_trip_error:.0e}",
            )


def large() -> None:
    """A seam would show as a difference from the same part, restored in one piece with the same λ."""
    kernel, side = operators.kernels.motion(9, 30), 4000
    scene = data.photograph("astronaut")[0].repeat(8, 8)[: side + len(kernel) - 1, : side + len(kernel) - 1]
    camera = operators.Blur(kernel, scene.shape, "valid")
    y, truth = operators.gaussian_noise(camera(scene), 0.01, 0), camera.observed(scene)
    cut = round(side / np.ceil(side / TILE))
    near = (slice(cut - 200, cut + 200),) * 2
    for prior in ("ridge", "photographs"):
        with tempfile.TemporaryDirectory() as folder:
            np.save(source := f"{folder}/y.npy", y.numpy())
            command = [
                "restore",
                source,
                "--psf",
                "motion:9:30",
                "--prior",
                prior,
                "--lam",
                "1e-4",
                "-o",
                f"{folder}/x.npy",
            ]
            began = time.perf_counter()
            subprocess.run([Path(sys.executable).with_name("invenc"), *command], check=True)
            took, tiled = time.perf_counter() - began, torch.tensor(np.load(f"{folder}/x.npy"))
        restorer = workflows.classical(kernel, RestoreConfig(method="prior", prior=prior, lam=1e-4))
        whole = restorer(Picture(y[near].numpy(), "YX"), lambda _: None)[0].planes()[0, 0]
        on_seam, beside = (slice(40, -40), slice(192, 208)), (slice(40, -40), slice(100, 116))
        differences = [float((tiled[near] - whole)[part].std()) for part in (on_seam, beside)]
        errors = [psnr(each[on_seam], truth[near][on_seam]) for each in (tiled[near], whole)]
        print(
            f"{prior}: {took:.0f} s, {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6:.2f} GB,",
            "differing by {:.4f} on a seam and {:.4f} beside it;".format(*differences),
            "there {:.2f} dB in tiles and {:.2f} in one piece".format(*errors),
        )


torch.set_num_threads(1)
words = iter(sys.argv[1:])
for word in words:
    if word == "shake":
        shake(next(words), next(words))
    else:
        {"operators": other_operators, "convex": convex, "encoder": encoder, "large": large}[word]()
