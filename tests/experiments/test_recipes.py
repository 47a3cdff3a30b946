import csv
import math
import re
from functools import cache

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from invenc import models, nn
from invenc.config import RunConfig
from invenc.experiments import choose
from invenc.experiments import thesis_data as finding
from invenc.experiments.published import published
from invenc.experiments.recipes import packaged, recipes
from invenc.problems import Problem
from invenc.training import Trainer, losses

ALL = [recipe for own in recipes().values() for recipe in own.values()]
problem_of = cache(Problem)


def trainer_of(recipe, folder, **changes):
    changes = {"problem.data": finding.locate(recipe.corpus, folder), "train.batch": 1} | changes
    config = recipe.config.with_values(changes)
    return Trainer(config, problem_of(config.problem))


def test_all_32_experiments_are_there():
    letters = {"7": "ABC", "8": "ABCDEFGHIJKLMNOPQRST", "9": "ABCDEFGHI"}
    assert list(recipes()) == [f"{chapter}.{letter}" for chapter in letters for letter in letters[chapter]]


@pytest.mark.parametrize("recipe", ALL, ids=lambda recipe: f"{recipe.experiment}-{recipe.name}")
def test_every_recipe_has_its_published_size_and_trains(recipe, corpora):
    trainer = trainer_of(recipe, corpora, **{"train.steps": 2})
    model = trainer.model
    assert recipe.parameters in (None, model.parameter_count)
    assert model.plan.weight_count <= model.parameter_count < 2 * model.plan.weight_count
    trainer.step()
    trainer.step()
    assert trainer.status == "finished"
    pairs = list(zip(model.parameters(), trainer.start.parameters(), strict=True))
    assert all(after.isfinite().all() for after, _ in pairs)
    # A tied round trip takes its last bias off again, so that one stays.
    assert sum(after.equal(before) for after, before in pairs) <= 1


def test_the_sizes_and_figures_are_the_published_ones(shared):
    protocols = (shared / "spec" / "protocols.md").read_text()
    for recipe in ALL:
        size = recipe.parameters
        assert size is None or f"{size:,}" in protocols or (recipe.name == "AE" and f"{size // 2:,}" in protocols)
    with (shared / "spec" / "published.csv").open() as file:
        for experiment, model, metric, value, _ in list(csv.reader(file))[1:]:
            metric = metric.replace("_W", "_V") if model == "AE decoder" else metric
            model = re.sub(" (en|de)coder", "", model).replace("alpha", "α")
            if experiment != "9.C":
                assert packaged("published.toml")["printed"][experiment][model][metric] == float(value)
                assert experiment not in recipes() or model in recipes()[experiment]


def test_cna_is_put_on_its_right_scale():
    assert published("8.A", "PIE", "CNA").value == pytest.approx(published("8.A", "PIE", "CNJ").value, abs=1e-3)
    assert published("9.A", "IEL", "CNA_x").value == published("9.C", "IELD", "CNA_x").value == 1
    assert published("9.D", "IRE", "CNA_y") == (None, 122.439)


@pytest.mark.parametrize(("name", "weight", "drawn"), [("8.M", 96, 47), ("8.N", 48, 784), ("8.P", 24, 256 * 540)])
def test_the_kl_weights_are_the_thesiss(name, weight, drawn):
    recipe = recipes()[name]["PIE"]
    on_the_mean = recipe.config.train.kl * drawn / recipe.config.problem.patch**2
    assert on_the_mean == pytest.approx(weight * 32 / recipe.corpus.train, rel=1e-3)


def test_8s_is_the_plain_strided_network(corpora):
    model = trainer_of(recipes()["8.S"]["PIE"], corpora).model.requires_grad_(False)
    arrays, bend = list(model.parameters()), nn.BiCELU(2, 0.5)
    stages = list(enumerate(zip(arrays[::2], arrays[1::2], (1, 2, 2, 1, 1, 1), strict=True)))
    y = x = torch.rand(1, 1, 16, 16, generator=torch.Generator().manual_seed(0))
    for index, (kernel, bias, stride) in stages:
        y = functional.conv2d(
            bend(y) if index else y, kernel, bias.flatten(), stride, "same" if stride == 1 else kernel.shape[2] // 2
        )
    assert_close(model(x), y)
    # Without biases and bends, the way back is the adjoint of the way there.
    linear = nn.Sequential(*(layer for layer in model.network if hasattr(layer, "stride")))
    assert_close(linear.inverse(y), torch.func.vjp(linear, x)[1](y)[0])


def test_8n_is_conditioned_on_its_own_classes_and_saves(corpora, tmp_path):
    trainer = trainer_of(recipes()["8.N"]["AE"], corpora)
    model, x = trainer.model.requires_grad_(False), trainer.problem.images.test[:3]
    *trunk, heads = model.network
    rest, code = nn.Sequential(*trunk)(x)[:, 47:], model(x)
    first, coupling, bend, diagonal, last = heads.style
    shares = nn.DirichletSoftmax(47, 1.4)(code[:, :47])[:, :47]
    hidden = diagonal(bend(rest @ first.weight.weight.T + shares @ coupling.encoder.weight.T))
    assert_close(code[:, 47:], hidden @ last.mean[0].weight.weight.T + shares @ last.mean[1].encoder.weight.T)
    models.save(model, tmp_path / "model.safetensors")
    assert_close(models.load(tmp_path).rebuild(x), model.rebuild(x))


def test_square_heads_invert_exactly(randn):
    layout = {"sizes": [64], "head": [10, 10], "style": [54, 54]}
    config = RunConfig().model.replace(layout=layout, layer="dense", family="orthogonal", bottleneck=54, init="uniform")
    model, x = models.Classifier(config, (1, 8, 8), "0123456789").double(), randn(2, 1, 8, 8)
    assert model.exact
    assert_close(model.inverse(model(x)), x)


@pytest.mark.parametrize("name", ["7.A:ReLU", "7.C:DST"])
def test_the_label_losses_are_torchs(name, corpora):
    trainer = trainer_of(*choose([name]), corpora)
    model, (x, labels) = trainer.model, trainer.problem.held_out_labelled(5)
    shares = model(x).sigmoid() if name == "7.A:ReLU" else model.classify(x)
    wanted = functional.binary_cross_entropy(shares, functional.one_hot(labels, 47).float())
    assert_close(losses.objective(model, x, labels, trainer.config.train, None), wanted)


def test_starts_follow_the_protocol(corpora):
    weight, bias, *_ = trainer_of(recipes()["8.E"]["PIE"], corpora).start.parameters()
    assert (float(weight.max()), float(bias.max())) == pytest.approx((1 / math.sqrt(784), 0.1), rel=0.02)
    for array in trainer_of(recipes()["8.J"]["PIE"], corpora).start.parameters():
        assert_close(array.T @ array, torch.eye(array.shape[1]))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"layout": {"sizes": [5]}, "layer": "dense"}, r"ends in shape \(5,\)"),
        ({"layout": {"sizes": [1]}}, "needs `patches` for patch layers, and `kernels`"),
        ({"layout": {"sizes": [1], "kernels": [4]}}, "odd sides"),
        ({"layout": {"sizes": [1, 1], "kernels": [3]}}, "one entry for each"),
        ({"layout": {"sizes": [2, 1], "kernels": [3, 3]}, "family": "resolvent"}, "is square"),
        ({"layout": {"sizes": [1], "kernels": [3], "strides": [3]}}, "strides do not divide"),
        ({"layout": {"sizes": [1], "kernels": [3]}, "family": "flow"}, "takes the families"),
        ({"layout": {"sizes": [8192] * 9 + [64]}, "layer": "dense"}, "past the limit"),
    ],
)
def test_an_impossible_layout_says_why(changes, cause):
    with pytest.raises(ValueError, match=cause):
        Trainer(RunConfig().with_values({"problem.data": "digits"} | {f"model.{k}": v for k, v in changes.items()}))
