"""A GPU that fails, or is full. Without one, `meta` stands in: it takes tensors, and fails when a value is read."""

import pytest
import torch

from invenc import _devices, inspection, workflows
from invenc.config import OperatorConfig, RunConfig
from invenc.data.picture import Picture
from invenc.training import Trainer, devices, losses
from invenc.workflows import train

SMALL = RunConfig().with_values({"problem.data": "digits", "train.steps": 12})


@pytest.fixture
def broken(monkeypatch):
    monkeypatch.setattr(_devices, "choose_device", lambda name: torch.device("cpu" if name == "cpu" else "meta"))


def weights(model):
    return torch.cat([each.flatten().cpu() for each in model.state_dict().values()])


def test_auto_trains_on_the_cpu_if_a_first_batch_fails(broken):
    with pytest.warns(UserWarning, match="The GPU failed .* so the CPU is used"):
        trainer = Trainer(SMALL)
    expected = Trainer(SMALL.with_values({"train.device": "cpu"})).fit().model
    assert (trainer.device.type, "invenc devices" in trainer.fallback) == ("cpu", True)
    assert torch.equal(weights(trainer.fit().model), weights(expected))
    with pytest.raises(RuntimeError):
        Trainer(SMALL.with_values({"train.device": "cuda"}))


def test_restoring_and_inspecting_fall_back_too(broken, generator):
    picture, blur = Picture(torch.rand(24, 24, generator=generator).numpy(), "YX"), OperatorConfig.parse("box:3")
    (found, outcome), (expected, plain) = (
        workflows.classical(blur, device=device)(picture, lambda _: None) for device in ("auto", "cpu")
    )
    assert (found.pixels == expected.pixels).all()
    assert [each[:14] for each in outcome.warnings if each not in plain.warnings] == ["The GPU failed"]
    weight = torch.randn(300, 200, generator=generator)
    with pytest.warns(UserWarning, match="The GPU failed"):
        assert inspection.inspect(weight, device="auto").rows[0]["largest"] == pytest.approx(
            float(torch.linalg.norm(weight, 2))
        )


def test_the_users_own_error_is_not_blamed_on_the_gpu(broken, recwarn):
    with pytest.raises(ZeroDivisionError):
        _devices.attempt("auto", lambda device: 1 / 0)
    assert not recwarn


def test_a_full_gpu_costs_no_step(monkeypatch, tmp_path):
    config, objective = SMALL.with_values({"train.device": "cpu"}), losses.objective

    def full_at_step_five(model, *rest):
        if model.progress is not None and model.progress.step == 5:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")
        return objective(model, *rest)

    with monkeypatch.context() as patch, train.started(config, tmp_path) as trainer:
        patch.setattr(losses, "objective", full_at_step_five)
        with pytest.raises(ValueError, match=r"ran out of memory.*stands at step 5.*saved, for --resume"):
            list(train.train(trainer, tmp_path, 60))
    with train.resumed(tmp_path) as resumed:
        expected = weights(Trainer(config).fit().model)
        assert [torch.equal(weights(each.fit().model), expected) for each in (trainer, resumed)] == [True, True]


@pytest.mark.gpu
def test_a_real_one_says_so_and_then_goes_on():
    trainer = Trainer(RunConfig().with_values({"train.device": "cuda", "train.batch": 1024, "train.steps": 3}))
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e-6)
    try:
        with pytest.raises(ValueError, match=r"ran out of memory.*stands at step 0"):
            trainer.step()
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert trainer.fit().latest.loss == pytest.approx(Trainer(trainer.config).fit().latest.loss, rel=1e-2)


def test_the_check_reports_a_failure_in_place_of_raising_it(monkeypatch):
    monkeypatch.setattr(devices, "FAMILIES", ["bounded"])
    [sound], [missing, _] = (devices.checks(torch.device(name)) for name in ("cpu", "cuda:99"))
    assert (sound.failure, sound.milliseconds > 0, "no device" in missing.failure) == ("", True, True)


@pytest.mark.gpu
def test_every_family_passes_the_check():
    assert [each for each in devices.checks(torch.device("cuda", 0)) if each.failure] == []
