"""Runs in a batch, against the same runs made alone."""

import pytest
import torch

from invenc.config import RunConfig, with_starting_point
from invenc.config.parts.activations import ACTIVATIONS
from invenc.config.parts.families import FAMILIES
from invenc.training import Trainer
from invenc.training.batched import BatchedRuns, gains_from_batch, outline

CODED = {"model.layer": "dense", "model.bottleneck": 4, "train.objective": "reconstruct"}
SHARED = [
    *(
        {"model.family": family, "model.layer": layer}
        for family in FAMILIES
        for layer in ("conv", "patch")
        if family != "residual"
    ),
    *({"model.activation": name} for name in ACTIVATIONS),
    {"model.learnable": True},
    {"model.family": "residual", "model.terms": 3},
    {"model.family": "orthogonal", "model.layer": "dense", "model.retraction": "exp"},
    {"model.family": "flow", "model.latent": True, "model.width": 4},
    {"train.objective": "round_trip", "train.loss": "logcosh"},
    CODED | {"model.depth": 1, "train.ordering": "masked"},
]
APART = [{"model.family": "residual", "model.layer": "patch"}, CODED | {"model.stochastic": True}]


def runs(changes, **columns):
    base = with_starting_point(
        RunConfig().with_values({"problem.data": "digits", "train.device": "cpu"} | changes), changes
    )
    return [Trainer(base.with_values({path: own[i] for path, own in columns.items()})) for i in range(4)]


NUMBERS = {
    "model.k": [1, 1.2, 1.5, 1.7],
    "model.lam": [4, 1.2, 2, 3],
    "model.beta": [0.3, 0.5, 1, 2],
    "model.bound": [30, 20, 40, 50],
    "problem.noise": [0, 0.01, 0.1, 0.05],
    "train.seed": [0, 1, 2, 3],
    "train.weight_penalty": [0, 1e-3, 0, 1e-2],
}


def gradient(trainer):
    return torch.cat([each.grad.flatten() for each in trainer.model.parameters() if each.grad is not None])


@pytest.mark.parametrize("changes", SHARED + APART, ids=lambda changes: "-".join(map(str, changes.values())))
def test_each_run_gets_its_own_loss_and_gradient(changes):
    together, alone = runs(changes, **NUMBERS), runs(changes, **NUMBERS)
    assert all(outline(each) == outline(together[0]) for each in together)
    batch = BatchedRuns(together)
    for step in range(2):  # At the second, no weight is zero any longer, so every number counts.
        for ours, theirs in zip(together, alone, strict=True):
            theirs.model.load_state_dict(ours.model.state_dict())
            theirs.step()
        batch.step()
        for ours, theirs in zip(together, alone, strict=True):
            assert ours.step_count == step + 1
            assert (gradient(ours) - gradient(theirs)).norm() < 1e-4 * gradient(theirs).norm()
            torch.testing.assert_close(ours._losses[-1], theirs._losses[-1], rtol=1e-4, atol=0)
    assert batch.is_batched == (changes in SHARED)


@pytest.mark.filterwarnings("ignore:The model does worse")
def test_a_run_that_diverges_takes_no_other_with_it():
    changes = {"model.family": "hybrid", "train.steps": 14, "train.optimiser": "adam"}
    together, alone = (runs(changes, **{"train.rate": [0.01, 0.02, 0.03, 0.04]}) for _ in range(2))
    batch = BatchedRuns(together)
    batch.step()
    with torch.no_grad():
        for parameter in together[1].model.parameters():
            parameter.fill_(torch.nan)
    for _ in range(14):
        batch.step()
    assert [each.status for each in together] == ["finished", "diverged", "finished", "finished"]
    for index in (0, 3):
        expected = alone[index].fit().model.state_dict()
        torch.testing.assert_close(together[index].model.state_dict(), expected, rtol=0, atol=1e-3)


def test_runs_whose_losses_differ_in_more_than_numbers_have_other_outlines():
    first, *others = runs(
        {},
        **{
            "train.loss": ["mse", "absolute", "mse", "mse"],
            "model.activation": ["bicelu", "bicelu", "bielu", "bicelu"],
            "train.batch": [8, 8, 8, 4],
        },
    )
    assert [outline(each) == outline(first) for each in others] == [False] * 3


def test_only_small_runs_are_batched():
    sizes = {"model.width": [2, 8, 64, 8], "train.batch": [8, 8, 8, 512]}
    assert list(map(gains_from_batch, runs({}, **sizes))) == [True, True, False, False]
