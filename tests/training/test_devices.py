"""Training on a GPU, and as much of that as can be checked without one."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from invenc import _tensors, metrics
from invenc.config import PRESETS, RunConfig, with_starting_point
from invenc.nn.numerics.convolution import _exactly, conv2d, conv_transpose2d
from invenc.training import Optimiser, Trainer, losses, steps
from tests.devices import NoWaiting, Repeated

SMALL = RunConfig().with_values({"problem.data": "digits", "train.batch": 4, "train.device": "cpu"})
FAMILIES = "untied", "tied", "orthogonal", "resolvent", "hybrid", "bounded", "residual", "flow"
CHANGES = [
    *({"model.family": family, "model.layer": layer} for family in FAMILIES for layer in ("conv", "dense")),
    *({"model.family": "orthogonal", "model.layer": layer, "model.retraction": "exp"} for layer in ("conv", "patch")),
    *({"model.family": "orthogonal", "model.layer": "dense", "model.width": width} for width in (160, 400)),
    {"model.family": "hybrid", "model.layer": "dense", "model.width": 160},
    {"model.activation": "spline", "train.tv2": 0.1, "problem.flips": True},
    {"model.learnable": True, "train.parseval": 0.1, "train.weight_penalty": 0.1, "train.loss": "logcosh"},
    {"problem.noise_kind": "poisson"},
    {"train.shuffle": True, "problem.operator": "radon:6"},
    {"problem.operator": "downsample:2", "model.family": "flow", "model.latent": True},
    *(
        {"model.layer": "dense", "model.depth": depth, "model.bottleneck": 4, "train.objective": "reconstruct"}
        | {"train.ordering": ordering}
        for ordering, depth in (("nested", 1), ("nested", 2), ("masked", 1))
    ),
]
CONFIGS = [SMALL.with_values(changes) for changes in CHANGES] + [
    PRESETS[name].with_values({"train.device": "cpu", "model.head": head})
    for name in ("classify", "generate")
    for head in ("softmax", "dirichlet")
]
CONFIGS.append(PRESETS["prior"].with_values({"train.device": "cpu", "train.batch": 2}))


@cache
def trained(config):
    """A few steps away from the start, where many gradients are zero, and then in float64."""
    trainer = Trainer(config.with_values({"train.steps": 3}))
    for _ in range(3):
        trainer.step()
    trainer.model.double()
    return trainer


@pytest.mark.parametrize("config", CONFIGS)
class TestStep:
    def test_it_never_waits_for_the_device(self, config):
        trainer = Trainer(config)
        trainer.optimiser = Optimiser(trainer.model.to("meta").parameters())
        trainer.continue_from(1, 0.0, [], "")
        trainer.step()  # The first sends the data and the tables over.
        with NoWaiting():
            trainer.step()
        assert trainer.step_count == 3

    def test_the_devices_methods_give_the_same_gradients(self, config, monkeypatch):
        trainer = trained(config)

        def gradients():
            loss = trainer._objective(torch.Generator().manual_seed(0))
            return loss, torch.autograd.grad(loss, list(trainer.model.parameters()), materialize_grads=True)

        expected = gradients()
        monkeypatch.setattr(_tensors, "HOST", None)
        assert_close(gradients(), expected, atol=1e-4, rtol=1e-3)

    def test_steps_that_take_their_values_from_a_tape_are_the_same_steps(self, config, monkeypatch):
        config = config.with_values({"train.graphs": True, "train.steps": 20})
        plain, taped = Trainer(config), Trainer(config)
        for _ in range(4):
            plain.step()
        monkeypatch.setattr(steps, "can_replay", lambda device: True)
        monkeypatch.setattr(steps, "Graph", Repeated)
        for _ in range(4):
            taped.step()
        assert taped._steps.are_replayed != (config.problem.noise_kind == "poisson")
        assert_close(taped.model.state_dict(), plain.model.state_dict(), rtol=0, atol=0)
        assert_close(taped.state(), plain.state(), rtol=0, atol=0)

    @pytest.mark.gpu
    @pytest.mark.parametrize("graphs", [False, True])
    def test_cuda_follows_the_cpu(self, config, graphs):
        config = config.with_values({"train.optimiser": "adam", "train.rate": 1e-3, "train.steps": 12})
        cuda = Trainer(config.with_values({"train.device": "cuda", "train.graphs": graphs}))
        assert cuda.fit().latest.psnr_x == pytest.approx(Trainer(config).fit().latest.psnr_x, abs=0.05)

    @pytest.mark.gpu
    def test_a_replay_takes_the_same_steps(self, config, monkeypatch):
        config = config.with_values({"train.device": "cuda", "train.rate": 1e-3, "train.steps": 30})
        monkeypatch.delenv("INVENC_FULL_GPU", raising=False)
        replayed, eager = Trainer(config.with_values({"train.graphs": True})), Trainer(config)
        for _ in range(13):
            replayed.step()
            eager.step()
        assert replayed._steps.are_replayed != (config.problem.noise_kind == "poisson")
        assert not eager._steps.are_replayed
        assert_close(torch.stack(replayed._losses), torch.stack(eager._losses), rtol=1e-2, atol=0)

    @pytest.mark.gpu
    def test_cuda_never_waits(self, config):
        trainer = Trainer(config.with_values({"train.device": "cuda"}))
        trainer.step()
        torch.cuda.set_sync_debug_mode("error")
        try:
            trainer.step()
        finally:
            torch.cuda.set_sync_debug_mode("default")
        assert trainer.step_count == 2


def test_the_stand_in_notices_waiting():
    x = torch.ones(2, 2, device="meta")
    for waits in (
        lambda: torch.linalg.eigh(x),
        lambda: torch.ones(2).to(x),
        lambda: x.index_select(0, torch.tensor([0])),
    ):
        with NoWaiting(), pytest.raises(AssertionError):
            waits()


@pytest.mark.parametrize("config", CONFIGS[:19])
def test_caching_changes_no_gradient(config):
    trainer = trained(config)
    model, generator = trainer.model, torch.Generator()
    x, y, _ = trainer.problem.batch(4, generator, model.y_mean)
    both = (
        objective(model, x, y, config.train, generator)
        for objective in (losses.objective, losses.objective.__wrapped__)
    )
    assert_close(*(torch.autograd.grad(loss, list(model.parameters()), materialize_grads=True) for loss in both))


@pytest.mark.gpu
def test_runs_on_several_threads_do_not_disturb_each_other():
    """Their graphs share memory, and each is recorded while the others replay."""
    configs = [
        SMALL.with_values({"train.device": "cuda", "train.steps": 60, "model.width": width, "train.rate": 1e-3})
        for width in range(2, 14)
    ]

    def last_loss(config):
        trainer = Trainer(config.with_values({"train.graphs": True}))
        trainer.step()
        assert trainer._steps.are_replayed
        return trainer.fit().latest.loss

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(last_loss, configs)) == pytest.approx(list(map(last_loss, configs)), rel=1e-3)


@pytest.mark.gpu
@pytest.mark.parametrize("family", ["flow", "residual", "orthogonal", "resolvent"])
def test_exact_layers_stay_exact_and_the_process_keeps_its_settings(family):
    config = with_starting_point(RunConfig().with_values({"model.family": family, "train.steps": 40}))
    errors = [Trainer(config.with_values({"train.device": on})).fit().latest.round_trip_error for on in ("cuda", "cpu")]
    assert errors[0] < 3 * errors[1] + 3e-7
    assert torch.backends.cudnn.allow_tf32


@pytest.mark.gpu
def test_a_convolution_keeps_its_digits(randn):
    x, kernel = randn(8, 64, 32, 32), randn(64, 64, 3, 3)
    for ours, theirs in ((conv2d, functional.conv2d), (conv_transpose2d, functional.conv_transpose2d)):
        assert metrics.relative_error(ours(x.float().cuda(), kernel.float().cuda()).cpu(), theirs(x, kernel)) < 1e-5


def test_the_call_that_a_gpu_convolves_by_is_torchs_convolution(randn):
    x, kernel, bias = randn(2, 3, 8, 8).requires_grad_(), randn(3, 3, 3, 3).requires_grad_(), randn(3)
    ours = _exactly(_exactly(x, kernel, bias, 2, 1, None), kernel, None, 2, 1, 1)
    theirs = functional.conv_transpose2d(functional.conv2d(x, kernel, bias, 2, 1), kernel, None, 2, 1, 1)
    assert_close(*((each, torch.autograd.grad(each.square().sum(), (x, kernel))) for each in (ours, theirs)))
