"""Train the model that the dashboard opens on: its default settings, run to the end."""

import torch

from invenc.app.runs import STARTER, encoder_configs
from invenc.app.settings import DEFAULTS
from invenc.training import Trainer
from invenc.training.folders import save_checkpoint

torch.set_num_threads(1)
trainer = Trainer(encoder_configs(DEFAULTS)[0])
for snapshot in trainer.run(every=0.25):
    print(f"step {snapshot.latest.step}: {snapshot.latest.psnr_x:.2f} dB", end="\r")
save_checkpoint(trainer, STARTER)
print(f"\nWrote {STARTER}")
