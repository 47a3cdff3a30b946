import math

import pytest
import torch
from sklearn.svm import SVC
from torch.autograd.functional import jacobian
from torch.testing import assert_close

import invenc
from invenc import analysis, metrics, operators
from invenc.config import PRESETS, ModelConfig, RunConfig
from invenc.config.parts.families import FAMILIES
from invenc.models import Encoder
from invenc.nn.layers.latent import gaussian_kl
from invenc.training import Trainer
from invenc.workflows.tiling import decode_tiled
from tests.models.conftest import shaken

EXACT = [name for name, family in FAMILIES.items() if family.exact]


@pytest.mark.parametrize("layer", ["conv", "patch", "dense"])
@pytest.mark.parametrize("family", EXACT)
def test_with_z_down_sampling_is_exact_and_its_log_det_is_the_jacobians(family, layer, generator, randn):
    config = ModelConfig(family=family, layer=layer, latent=True, depth=2, kernel_size=3, patch_size=2)
    model, x = shaken(Encoder(config, (1, 4, 4), (1, 2, 2), generator), generator), randn(2, 1, 4, 4)
    assert_close(model.inverse(*model.encode(x)), x)
    whole = jacobian(lambda image: torch.cat([part.flatten() for part in model.encode(image)]), x[:1]).view(16, 16)
    assert_close(model.log_det(x)[0], torch.linalg.slogdet(whole).logabsdet)
    draws = model.sample(y := model(x[:1]).expand(2, -1, -1, -1), generator=0)
    assert_close(model(draws), y)
    assert not torch.allclose(*draws)


@pytest.mark.parametrize("layer", ["conv", "patch", "dense"])
@pytest.mark.parametrize("depth", [1, 2, 3])
def test_sparing_a_flows_couplings_changes_no_value_and_no_gradient(layer, depth, generator, randn):
    config = ModelConfig(family="flow", layer=layer, latent=True, depth=depth, kernel_size=3, patch_size=2)
    model, (x, y) = shaken(Encoder(config, (1, 4, 4), (1, 4, 4), generator), generator), randn(2, 2, 1, 4, 4)
    model.requires_grad_()
    spared = model.encode_for_training(x)[0], model.inverse(y)
    whole = model(x), model.inverse(y, torch.zeros_like(model.encode(x)[1]))
    assert_close(spared, whole)
    weights = list(model.network.parameters())
    assert_close(*(torch.autograd.grad((code + image).square().sum(), weights) for code, image in (spared, whole)))


@pytest.mark.parametrize("layer", ["conv", "patch", "dense"])
def test_the_networks_bound_holds_whatever_the_weights(layer, generator, randn):
    config = ModelConfig(family="bounded", layer=layer, bound=5, k=1.2, kernel_size=3, patch_size=2)
    model = shaken(Encoder(config, (1, 4, 4), (1, 4, 4), generator), generator, 3)
    for function in (model, model.inverse):
        values = torch.linalg.svdvals(jacobian(function, randn(1, 4, 4)).view(16, 16))
        assert 1 / 5 <= values[-1] < values[0] <= 5
    assert max(analysis.certificate(model).inverse) <= 5.001
    with pytest.raises(ValueError, match="past the network's bound"):
        Encoder(config.replace(k=3), (1, 4, 4), (1, 4, 4))


def test_without_noise_the_least_squares_start_identifies_the_blur(randn):
    model = Trainer(PRESETS["deblur-exact"].with_values({"problem.noise": 0})).start
    x = randn(3, 1, 32, 32)
    assert metrics.relative_error(model.double().inverse(operators.from_config("box:3", (32, 32))(x)), x) < 1e-3


@pytest.mark.parametrize(("noise", "gain"), [(0, 8), (0.01, -0.5)])
def test_a_bounded_convolution_still_deblurs_at_another_size(noise, gain):
    model = Trainer(PRESETS["deblur-exact"].with_values({"problem.noise": noise})).start
    x = invenc.data.photograph("camera")[:, 100:356, 100:301]
    y = operators.gaussian_noise(operators.from_config("box:3", x.shape[1:])(x), noise, 0)
    assert metrics.psnr(model.inverse(y), x) > metrics.psnr(y, x) + gain
    assert metrics.relative_error(model.inverse(model(x)), x) < 1e-4


def test_a_change_for_each_image_does_no_less_harm_than_one_for_all():
    trainer = Trainer(RunConfig().with_values({"model.family": "flow", "problem.patch": 8, "train.steps": 100}))
    judged = analysis.Assessment(trainer.fit().model, trainer.problem)
    assert (judged.cna(radius=5).gains >= judged.cna(radius=5, shared=True).gains * (1 - 1e-5)).all()


def test_the_kl_term_is_torchs(randn):
    mean, log_variance, normal = randn(9), randn(9), torch.distributions.Normal
    expected = torch.distributions.kl_divergence(normal(mean, (log_variance / 2).exp()), normal(0, 1))
    assert_close(gaussian_kl(mean, log_variance), expected)


@pytest.mark.parametrize("family", ["tied", "untied"])
def test_a_variational_code_is_about_standard_normal(family):
    changes = {"problem.data": "digits", "model.family": family, "model.stochastic": True, "model.width": 32}
    trainer = Trainer(PRESETS["autoencode"].with_values(changes | {"model.bottleneck": 4, "train.steps": 300}))
    mean, log_variance = trainer.fit().model.moments(trainer.problem.images.test)
    assert_close(mean.square().mean(0) + log_variance.exp().mean(0), torch.ones(4), atol=0.35, rtol=0)
    assert mean.std(0).max() > 0.5


@pytest.mark.parametrize("head", ["dirichlet", "printed", "softmax"])
@pytest.mark.thorough
def test_generated_digits_are_recognised_by_a_support_vector_machine(head, tmp_path):
    changes = {"model.width": 48, "model.head": head, "model.learn_alpha": True, "train.steps": 400, "train.rate": 0.01}
    trainer = Trainer(PRESETS["generate"].with_values(changes))
    invenc.models.save((last := trainer.fit()).model, tmp_path / "model.safetensors")
    model, images = invenc.load(tmp_path), trainer.problem.images
    labels = torch.arange(10).repeat(20)
    made = model.generate(labels, generator=0)
    assert SVC().fit(images.train.flatten(1), images.labels.train).score(made.flatten(1), labels) > 0.85
    assert last.latest.accuracy > 0.9
    assert made.view(20, 10, -1).std(0).mean() > 0.03
    assert_close(model.classify(made).sum(1), torch.ones(200))
    assert head == "softmax" or not math.isclose(model.simplex[1].alpha, 1, rel_tol=0.01)
    assert torch.equal(model.generate(["3", "7"], generator=0), model.generate([3, 7], generator=0))
    for message, call in {
        "from 0 to 9": lambda: model.generate([10]),
        "no class 'x'": lambda: model.generate(["x"]),
        "negative share": lambda: model.generate(-torch.eye(10)),
        "does not go with": lambda: model.generate([1, 2], torch.zeros(3, 8)),
        "must end in": lambda: model.classify(torch.zeros(2, 1, 9, 9)),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("family", ["flow", "bounded", "orthogonal", "residual"])
def test_tiles_agree_with_one_pass(family):
    changes = {"model.family": family, "model.depth": 1, "model.latent": family == "flow", "train.steps": 30}
    model = Trainer(RunConfig().with_values(changes)).fit().model
    y = invenc.data.photograph("coins")[:, :290, :300]
    least = 35 if family == "bounded" else 55  # Its gains are interpolated anew for each size.
    assert metrics.psnr(*(each[:, 40:-40, 40:-40] for each in (decode_tiled(model, y), model.inverse(y)))) > least


def test_flips_show_all_eight_turns_of_an_image(generator):
    image = torch.rand(1, 1, 8, 8, generator=generator)
    config = invenc.config.ProblemConfig(flips=True, noise=0)
    problem = invenc.problems.Problem(config, invenc.data.ImageSet(image, image))
    batches = [problem.batch(1, generator) for _ in range(80)]
    assert len(torch.cat([pairs.x for pairs in batches]).unique(dim=0)) == 8
    assert all(torch.equal(problem.operator(pairs.x), pairs.y) for pairs in batches)
