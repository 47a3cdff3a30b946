"""Train the priors that invenc ships.

Usage: make_priors.py NAME FOLDER. NAME is `ridge` or `photographs`; the second takes about an hour on one core. FOLDER
holds the run's checkpoints, and the same command continues a run that was stopped.
"""

import sys
from pathlib import Path

import torch
from prior_images import patches

from invenc import data, models
from invenc.config import PRESETS
from invenc.problems import Problem
from invenc.training import Trainer, folders
from invenc.workflows.train import train

SHIPPED = Path(models.__file__).with_name("shipped")
DEEP = {
    "model.prior": {"kind": "unet", "width": 48, "bfloat16": True},
    "problem.patch": 64,
    "train.batch": 16,
    "train.steps": 22_000,
    "train.optimiser": "soap",
    "train.rate": 0.0015,
}

torch.set_num_threads(1)
name, folder = sys.argv[1], Path(sys.argv[2])
config = PRESETS["prior"].with_values({"ridge": {}, "photographs": DEEP}[name])
images = data.photos(side := config.problem.patch)
if name == "photographs":
    images = data.ImageSet(patches(56_000, side), images.test)
problem, checkpoint = Problem(config.problem, images), folder / folders.CHECKPOINT_FILE
folder.mkdir(parents=True, exist_ok=True)
trainer = folders.load_checkpoint(checkpoint, problem) if checkpoint.exists() else Trainer(config, problem)
for _ in train(trainer, folder, every=config.train.steps / 300):
    pass
if trainer.divergence:
    sys.exit(trainer.divergence)
# Half precision keeps the deep prior's file under 2 MB. It is widened again when it is loaded.
models.save(trainer.model.half() if name == "photographs" else trainer.model, SHIPPED / f"{name}.safetensors")
print(f"{name}: {trainer.history[-1]}")
