import torch

from invenc.config import ModelConfig
from invenc.models import Encoder

SHAPE = (1, 4, 4)


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def shaken(model, generator, size=0.1):
    """With every parameter moved at random, as training might: a start near the identity hides most mistakes."""
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(size * torch.randn(parameter.shape, generator=generator))
    return model.double().requires_grad_(False)


def small(**settings):
    return ModelConfig(**{"kernel_size": 3, "patch_size": 2, "k": 1.2} | settings)


def built(config, shape=SHAPE):
    return shaken(Encoder(config, shape, shape, seeded()), seeded(1))


def behaviour(config):
    model, x = built(config), torch.randn(2, *SHAPE, generator=seeded(2), dtype=torch.float64)
    return model.parameter_count, model(x).tolist(), model.inverse(x).tolist()


def effective(config, changes):
    """The settings whose change alters what the model computes, or what it can learn."""
    before = behaviour(config)
    return {name for name, value in changes.items() if behaviour(config.replace(**{name: value})) != before}


def is_affine(function, a, b):
    return torch.allclose(function((a + b) / 2), (function(a) + function(b)) / 2)
