import numpy as np
import pytest
import torch
from torch.testing import assert_close

from invenc.config import RunConfig
from invenc.config.parts.losses import LOSSES
from invenc.config.presets import principal_run
from invenc.training import Trainer, log_cosh, losses

SMALL = RunConfig().with_values({"problem.data": "digits", "train.device": "cpu"})
POINTWISE = {"mse": torch.square, "absolute": torch.abs, "logcosh": lambda e: (6 * e).cosh().log() / 6}
"""Each loss as its textbook formula. A new loss needs a line here."""


@pytest.fixture(scope="module")
def trainer():
    return Trainer(SMALL)


@pytest.mark.parametrize("loss", list(LOSSES))
class TestEveryLoss:
    def test_objectives_are_the_three_equations(self, loss, trainer, generator):
        assert loss in POINTWISE, f"The loss {loss!r} has no independent reference."
        model, (x, y, _) = trainer.model, trainer.watched
        errors = model(x) - y, model.inverse(y) - x, model.inverse(model(x)) - x
        forward, back, trip = (POINTWISE[loss](error).mean() for error in errors)
        norms = sum(parameter.norm() for parameter in model.parameters())
        for name, expected in (("reconstruct", trip), ("round_trip", trip + forward), ("direct", back + forward)):
            config = SMALL.train.replace(objective=name, loss=loss, weight_penalty=0.01)
            assert_close(losses.objective(model, x, y, config, generator), expected + 0.01 * norms)

    def test_its_traits_are_true(self, loss, randn):
        part, (estimate, target), config = LOSSES[loss], randn(2, 5, 3), SMALL.train
        cost = part.build(estimate, target, config)
        assert part.quadratic == torch.allclose(cost, (estimate - target).square().mean())
        assert ("loss_beta" in part.uses) == (part.build(estimate, target, config.replace(loss_beta=1)) != cost)


def test_log_cosh_matches_the_reference(reference):
    for row in reference["lhc"]:
        np.testing.assert_allclose(log_cosh(row["error"], row["beta"]), row["elementwise"], 1e-9, 1e-18)
        single = torch.tensor(row["error"], requires_grad=True)
        np.testing.assert_allclose(log_cosh(single, row["beta"]).detach(), row["elementwise"], 1e-5)
        assert_close(torch.autograd.grad(log_cosh(single, row["beta"]).sum(), single)[0], (row["beta"] * single).tanh())


@pytest.mark.parametrize("depth", [1, 2])
def test_the_nested_objective_averages_all_prefixes(depth, generator):
    config = principal_run(SMALL.problem, 5, "untied", "nested")
    config = config.with_values({"model.depth": depth, "model.bias": True, "train.weight_penalty": 0})
    trainer = Trainer(config)
    model, x = trainer.model, trainer.watched.x.repeat(200, 1, 1, 1)
    costs = [(model.inverse(model(x) * (torch.arange(5) <= last)) - x).square().mean() for last in range(5)]
    tolerance = 1e-5 if depth == 1 else 5e-3  # A closed form, or a sample.
    ours = losses.objective(model, x, x, config.train, generator)
    assert_close(ours, sum(costs) / 5, rtol=tolerance, atol=0)
