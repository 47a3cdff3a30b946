"""Train the models that the dashboard opens on: its default settings, run to the end."""

import torch

from invenc import models
from invenc.app.state.runs import STARTER, STARTERS, encoder_configs
from invenc.app.state.settings import DEFAULTS
from invenc.training import Trainer
from invenc.training.folders import save_checkpoint

torch.set_num_threads(1)
for path, [config] in ({STARTER: encoder_configs(DEFAULTS)} | STARTERS).items():
    trainer = Trainer(config)
    *_, last = trainer.run(every=0.25)
    # The Train page also draws the run's history.
    save_checkpoint(trainer, path) if path == STARTER else models.save(last.model, path)
    print(f"{path.name}: {last.latest}")
