import numpy as np
import pytest
import torch

from invenc import notebook, views
from invenc.config import RunConfig
from invenc.data import ImageSet
from invenc.problems import Problem
from invenc.training import Trainer

TINY = RunConfig().with_values({"problem.data": "digits", "model.depth": 2, "model.width": 2, "train.steps": 6})


def test_a_map_trains_on_the_users_images_and_gives_the_chosen_model(show, generator):
    images = ImageSet(*torch.rand(2, 6, 1, 8, 8, generator=generator))
    run = TINY.with_values({"train.optimiser": "adam"})  # It magnifies rounding less than SOAP does.
    cell = show(live := notebook.score_map(run, {"model.k": np.array([1, 2]), "train.seed": [0, 1]}, images))
    with pytest.raises(ValueError, match="no model yet"):
        _ = live.model
    live.play()
    scores = [each.scores["psnr_x"] for each in live.wait()]
    alone = Trainer(run.with_values({"train.seed": 1}), Problem(TINY.problem, images)).fit()
    assert scores[3] == pytest.approx(alone.latest.psnr_x, abs=1e-3)
    cell.choose("map-cell", "k 2, seed 1")
    assert live.model is live.model_at(2, 1)
    assert cell.tiles["Held-out PSNR of x̂ (dB)"] == f"{scores[3]:.2f}"
    assert [row[2] for row in cell.plots["Map"].table().rows] == scores
    assert sorted(views.heat_map(live, "model.k", "train.seed")["psnr_x"]) == sorted(scores)
