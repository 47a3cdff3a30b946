"""Train the priors that invenc ships.

Usage: make_priors.py NAME FOLDER. NAME is `ridge`, or `photographs`, which takes an hour and a half on one core.
FOLDER holds the checkpoints, and the same command continues a run that was stopped.
"""

import sys
from pathlib import Path

import torch
from prior_images import patches
from prior_practice import Practice

from invenc import data, models
from invenc.config import PRESETS
from invenc.models.shipped_priors import FOLDER
from invenc.problems import Problem
from invenc.training import Trainer, folders
from invenc.workflows.train import train

DENOISING = PRESETS["prior"].with_values(
    {
        "model.prior": {"kind": "unet", "width": 48, "bfloat16": True},
        "problem.patch": 64,
        "train.batch": 16,
        "train.steps": 22_000,
        "train.optimiser": "soap",
        "train.rate": 0.0015,
    }
)
PRACTICE = DENOISING.with_values({"train.batch": 4, "train.steps": 3000, "train.rate": 0.0003, "train.seed": 1})


def finished(trainer: Trainer, folder: Path) -> models.Encoder:
    folder.mkdir(parents=True, exist_ok=True)
    if (checkpoint := folder / folders.CHECKPOINT_FILE).exists():
        earlier = folders.load_checkpoint(checkpoint, trainer.problem)
        trainer.take_weights(earlier.model, earlier.state())
    for _ in train(trainer, folder, every=60):
        pass
    if trainer.divergence:
        sys.exit(trainer.divergence)
    print(trainer.history[-1])
    return trainer.model


torch.set_num_threads(1)
name, folder = sys.argv[1], Path(sys.argv[2])
if name == "ridge":
    prior = finished(Trainer(PRESETS["prior"]), folder)
else:
    problem = Problem(DENOISING.problem, data.ImageSet(patches(56_000, 64), data.photos(64).test))
    practice = Practice(PRACTICE, problem)
    practice.model.load_state_dict(finished(Trainer(DENOISING, problem), folder).state_dict())
    prior = finished(practice, folder / "practice").half()  # That keeps the file under 2 MB. Loading widens it again.
models.save(prior, FOLDER / f"{name}.safetensors")
