"""A user's family and activation, each with settings of its own."""

from typing import Literal

import pytest
import torch
from torch.testing import assert_close

import invenc
from invenc import config, nn, register
from invenc.config import ModelConfig
from invenc.models import Classifier, Encoder
from invenc.training import Trainer
from invenc.workflows.tiling import decode_tiled

RUN = """
[problem]
data = "digits"

[model]
family = "scaled"
activation = "kinked"
depth = 2
k = 3
gain = 1.5
strength = "half"

[train]
steps = 5
"""


class Gain(config.Config):
    gain: float = config.number(1.0, "Gain", 0.5, 2, "A fixed factor beside the learned one.")


class Kink(config.Config):
    strength: Literal["full", "half"] = config.choice("full", "Strength", "How much of k to use.")


class Scaled(nn.Reversible):
    def __init__(self, shape, gain):
        super().__init__()
        self.logs, self.gain = torch.nn.Parameter(torch.zeros(shape)), gain

    def forward(self, x):
        return x * self.gain * self.logs.exp()

    def inverse(self, y):
        return y / self.gain / self.logs.exp()


@pytest.fixture(autouse=True)
def parts(forget_registered_parts):
    register.layer("scaled", square=True, settings=Gain)(lambda before, _, generator, own: Scaled(before, own.gain))
    register.activation("kinked", settings=Kink)(lambda k, own: nn.BiReLU(k / 2 if own.strength == "half" else k))


def test_settings_go_from_a_toml_file_to_the_builders_and_survive_saving(tmp_path):
    (tmp_path / "run.toml").write_text(RUN)
    run = config.read_config(tmp_path / "run.toml")
    x = torch.linspace(-1, 1, 64).view(1, 8, 8)
    assert_close(Encoder(run.model, x.shape, x.shape)(x), 1.5**2 * torch.where(x > 0, 1.5 * x, x / 1.5))

    trained = Trainer(run).fit().model
    invenc.models.save(trained, tmp_path / "model.safetensors")
    loaded = invenc.load(tmp_path)
    assert (loaded.config.gain, loaded.config.strength, loaded.run) == (1.5, "half", run)
    assert torch.equal(loaded(x), trained(x))
    assert_close(loaded.inverse(loaded(x)), x)


def test_settings_are_checked_and_belong_to_their_part():
    with pytest.raises(ValueError, match="less than or equal to 2"):
        ModelConfig(family="scaled", gain=3)
    with pytest.raises(ValueError, match="gain"):
        ModelConfig(family="tied", gain=1.5)
    own = ModelConfig(family="scaled", activation="kinked", gain=1.5)
    assert own.replace(family="tied") == ModelConfig(activation="kinked")
    assert {"width", "kernel_size", "init", "beta"} <= own.unused().keys()
    assert not {"gain", "strength", "k"} & own.unused().keys()
    assert "strength" in own.replace(depth=1).unused()


def test_it_classifies_and_restores_in_tiles_of_the_size_that_it_was_built_for(randn):
    own = ModelConfig(family="scaled", gain=2, activation="identity")
    assert Classifier(own, (1, 8, 8), "abc").classify(torch.zeros(2, 1, 8, 8)).shape == (2, 3)
    y = randn(1, 21, 30).float()
    assert_close(decode_tiled(Encoder(own, (1, 8, 8), (1, 8, 8)), y), y / 2**3)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda before, after, generator: torch.nn.Identity(), "must give an invenc.nn.Reversible, not Identity"),
        (lambda before, after, generator: Scaled(before, 1), r"must map \(1, 8, 8\) to \(8, 8, 8\)"),
    ],
)
def test_a_layer_that_does_not_fit_is_refused(build, message):
    register.layer("wrong")(build)
    with pytest.raises(ValueError, match=message):
        Encoder(ModelConfig(family="wrong"), (1, 8, 8), (1, 8, 8))
