from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from invenc import analysis, metrics
from invenc.config import PRESETS, ProblemConfig, RunConfig
from invenc.config.presets import principal_run
from invenc.problems import Problem, baselines
from invenc.training import Trainer, folders, schedules

SMALL = RunConfig().with_values({"problem.data": "digits", "train.steps": 24, "train.device": "cpu"})
TINY = SMALL.with_values({"model.depth": 2, "model.width": 2})
ROTATING = SMALL.with_values({"model.family": "orthogonal", "model.layer": "dense", "model.retraction": "exp"})


def assert_same_weights(first, second):
    assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0)


def test_a_parseval_penalty_makes_weights_orthogonal():
    config = SMALL.with_values({"model.layer": "dense", "model.init": "uniform", "train.steps": 150})
    plain, pulled = (Trainer(config.with_values({"train.parseval": weight})).fit().model for weight in (0, 3))
    assert analysis.weight_views(pulled)[0].reid() < 0.1 < analysis.weight_views(plain)[0].reid()


@pytest.mark.parametrize("config", [SMALL, ROTATING])
def test_concurrent_runs_equal_their_solo_runs(config):
    configs = [config.with_values({"train.seed": seed}) for seed in (1, 2)]
    state = torch.get_rng_state()
    solo = [Trainer(each).fit().model for each in configs]
    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(lambda each: list(Trainer(each).run(every=0))[-1].model, configs))
    for pair in zip(solo, together, strict=True):
        assert_same_weights(*pair)
    assert not torch.equal(*(next(model.parameters()) for model in solo))
    assert torch.equal(state, torch.get_rng_state())


def test_twins_see_the_same_batches_and_snapshots_stay_still():
    first, twin = Trainer(SMALL), Trainer(SMALL.with_values({"model.family": "untied"}))
    before = first.snapshot()
    for trainer in (first, twin):
        trainer.fit()
    assert torch.equal(first.generator.get_state(), twin.generator.get_state())
    assert_same_weights(before.model, Trainer(SMALL).model)
    assert len(before.history) == 1


@pytest.mark.parametrize("config", [SMALL, ROTATING])
def test_a_resumed_run_ends_as_an_unbroken_one(config, tmp_path):
    broken = Trainer(config)
    for _ in range(17):
        broken.step()
    folders.save_run(broken, tmp_path)
    resumed = folders.load_checkpoint(tmp_path / folders.CHECKPOINT_FILE)
    assert_same_weights(resumed.fit().model, broken.fit().model)


def test_a_budget_in_seconds_is_recorded_as_steps():
    timed = Trainer(SMALL.with_values({"train.seconds": 0.3})).fit()
    assert (timed.config.train.seconds, timed.latest.step) == (None, timed.config.train.steps)
    assert_same_weights(timed.model, Trainer(timed.config).fit().model)


@pytest.mark.parametrize("steps", [3, 200])
@pytest.mark.parametrize(
    "changes", [{}, {"model.layer": "dense"}, {"model.family": "hybrid", "model.diagonal": "full"}]
)
def test_divergence_stops_with_a_reason_and_good_weights(changes, steps):
    trainer = Trainer(SMALL.with_values({"train.rate": 10, "train.steps": steps} | changes))
    first, *_, last = trainer.run()
    assert last.status == "diverged"
    assert "Lower the learning rate" in last.message
    assert last.latest.psnr_x >= first.latest.psnr_x - 6


@pytest.mark.parametrize("name", ["deblur", "deblur-exact"])
@pytest.mark.thorough
def test_deblurring_presets_beat_their_input(name):
    trainer = Trainer(PRESETS[name].with_values({"train.steps": 400}))
    last = trainer.fit()
    assert last.latest.psnr_x > baselines(trainer.problem, trainer.watched).psnr_input + 0.5
    assert last.model.exact == (name == "deblur-exact")


def test_the_autoencoder_preset_comes_close_to_the_svd():
    trainer = Trainer(PRESETS["autoencode"].with_values({"train.steps": 300}))
    components, x = analysis.principal_components(trainer.problem.images.train), trainer.watched.x
    best = analysis.principal.project(x, components.vectors[:48], components.mean)
    assert trainer.fit().latest.psnr_x > metrics.psnr(best, x) - 2


@pytest.mark.parametrize(("ordering", "ordered"), [("nested", True), ("masked", True), ("none", False)])
def test_orderings_find_principal_vectors(ordering, ordered, tmp_path):
    spreads = np.array([0.5, 0.3, 0.18] + [0.03] * 13)
    np.savez(
        tmp_path / "x.npz",
        (np.random.default_rng(0).normal(size=(4000, 16)) * spreads + 0.5).reshape(-1, 4, 4),
    )
    config = principal_run(ProblemConfig(data=str(tmp_path / "x.npz")), 3, "tied", ordering)
    model = Trainer(config.with_values({"train.steps": 1000, "train.rate": 0.01})).fit().model
    vectors = analysis.code_vectors(model, torch.zeros(1, 4, 4), 3).flatten(1)
    assert vectors[:, 3:].norm() < 0.2
    assert (vectors.diagonal().abs().min() > 0.95) == ordered


def test_the_tikhonov_baseline_inpaints_and_scales_poisson_noise():
    problem = Problem(ProblemConfig(operator="mask:0.7", noise=0.05, noise_kind="poisson"))
    pairs = problem.held_out(32)
    assert (pairs.y - pairs.clean).var() == pytest.approx(0.05**2 * float(pairs.clean.mean()), rel=0.05)
    reference = baselines(problem, pairs)
    assert reference.penalty == "gradient"
    assert reference.psnr_tikhonov > reference.psnr_input + 10


def test_the_tv2_penalty_straightens_a_spline():
    def bent(weight):
        changes = {"model.activation": "spline", "train.tv2": weight, "train.steps": 120}
        model = Trainer(TINY.with_values(changes)).fit().model
        return sum(layer.tv2() for layer in model.modules() if hasattr(layer, "tv2"))

    assert bent(0.1) < 0.02 * bent(0)


def test_shuffling_shows_every_image_once_an_epoch():
    order = torch.cat([schedules.shuffled(step, 7, 5, seed=3) for step in range(5)]).view(7, 5)
    assert order.sort().values.tolist() == 7 * [[0, 1, 2, 3, 4]]
    assert len(order.unique(dim=0)) > 4


def test_a_trainer_steps_an_optimiser_that_was_put_in_its_place():
    trainer = Trainer(RunConfig().with_values({"problem.data": "digits", "train.device": "cpu"}))
    trainer.optimiser = torch.optim.Adam(trainer.model.parameters())
    trainer.step()
    assert {int(state["step"]) for state in trainer.optimiser.state.values()} == {1}
