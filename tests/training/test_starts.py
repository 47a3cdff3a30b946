"""Where an architecture starts, and what is said if it ends below its input."""

import pytest
import torch

from invenc import analysis, metrics
from invenc.config import RunConfig, read_config, with_starting_point
from invenc.config.parts.families import FAMILIES
from invenc.experiments import grid, read_grid
from invenc.training import Trainer
from invenc.training.verdicts import gain_limit

NOISY = {"model.family": "resolvent", "problem.operator": "gaussian:1.5", "problem.noise": 0.02, "train.steps": 20}


def first_score(**model):
    changes = {f"model.{name}": value for name, value in model.items()}
    return Trainer(RunConfig().with_values({"model.family": "bounded"} | changes)).snapshot().latest.psnr_x


@pytest.mark.parametrize("model", [{}, {"activation": "birelu"}, {"depth": 4, "k": 1.5, "bound": 100}])
def test_a_deep_bounded_model_starts_as_well_as_one_layer_does(model):
    assert first_score(**model) == pytest.approx(first_score(depth=1), abs=0.3)


def test_a_model_that_ends_below_its_input_says_so():
    with pytest.warns(UserWarning, match=r"worse than its input: .* against 23\.8 dB.*with_starting_point"):
        last = Trainer(RunConfig().with_values(NOISY)).fit()
    assert (last.message, last.warning[:14]) == ("", "The model does")
    assert Trainer(RunConfig().with_values(NOISY | {"model.family": "bounded"})).fit().warning == ""


def test_files_and_grids_take_starting_points_for_what_they_do_not_name(tmp_path):
    def sizes(config):
        return config.model.depth, config.model.k

    (path := tmp_path / "run.toml").write_text('starting_point = true\n[model]\nfamily = "resolvent"\ndepth = 3')
    assert sizes(read_config(path)) == (3, 1.0)
    path.write_text('starting_point = true\n[model]\nk = 2\n[grid]\nmodel.family = ["tied", "bounded"]')
    assert [sizes(point.config) for point in read_grid(path)] == [(3, 2), (1, 2)]
    axes = {"model.family": ["bounded"], "model.depth": [3]}
    assert [sizes(grid(RunConfig(), axes, starting_point=each)[0].config) for each in (True, False)] == [
        (3, 1.1),
        (3, 2),
    ]


def test_an_orthogonal_model_is_told_what_it_cannot_do():
    run = with_starting_point(RunConfig().with_values(NOISY | {"model.family": "orthogonal", "train.steps": 1}))
    with pytest.warns(UserWarning, match=r"keep every length.*at most 1\.44 times"):
        model = Trainer(run).fit().model
    assert analysis.certificate(model, effort=0).inverse[1] == pytest.approx(1.44, rel=0.01)


@pytest.mark.thorough
@pytest.mark.parametrize("family", FAMILIES)
def test_from_its_starting_point_every_family_ends_above_its_input(family):
    trainer = Trainer(
        with_starting_point(RunConfig().with_values(NOISY | {"model.family": family, "train.steps": 500}))
    )
    assert trainer.fit().latest.psnr_x > metrics.psnr(trainer.watched.y, trainer.watched.x) + 0.5


@pytest.mark.parametrize("family", FAMILIES)
def test_the_page_blames_the_patches_just_where_they_never_meet(family):
    config = RunConfig().with_values({"problem.data": "digits", "model.family": family, "model.layer": "patch"})
    model = Trainer(config.with_values({"model.init": "uniform", "train.device": "cpu"})).start
    y = torch.rand(1, 1, 8, 8, generator=torch.Generator().manual_seed(0), requires_grad=True)
    [reached] = torch.autograd.grad(model.inverse(y)[..., :4, :4].square().sum(), y)
    assert ("patch alone" in gain_limit(config.model)) == (int(reached.count_nonzero()) <= 16)
