"""The fast paths under autocast and `torch.func`."""

import copy
import math

import pytest
import torch
from torch.func import functional_call, grad, jacfwd, stack_module_state, vmap
from torch.testing import assert_close

from invenc import nn

LAYERS = {
    "cayley": (lambda g: nn.Orthogonal(130, 130, generator=g), (130,)),
    "cayley-thin": (lambda g: nn.Orthogonal(4, 140, generator=g), (4,)),
    "exp": (lambda g: nn.Orthogonal(16, 16, "exp", generator=g), (16,)),
    "exp-thin": (lambda g: nn.Orthogonal(3, 40, "exp", generator=g), (3,)),
    "resolvent": (lambda g: nn.Resolvent(6, generator=g), (6,)),
    "conv": (lambda g: nn.Conv2d(nn.TiedWeight(2, 3, 3, generator=g)), (2, 4, 4)),
}


class ThereAndBack(torch.nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x):
        return self.layer.inverse(nn.BiCELU()(self.layer(x))).square().sum()


@pytest.fixture(params=LAYERS)
def case(request, generator):
    build, shape = LAYERS[request.param]

    def make():
        model = ThereAndBack(build(generator))
        for parameter in model.parameters():
            parameter.data += 0.03 * torch.randn(parameter.shape, generator=generator)
        return model

    return make, torch.randn(2, *shape, generator=generator)


def test_autocast_changes_neither_values_nor_gradients(case):
    make, x = case
    plain = copy.deepcopy(model := make())
    with torch.autocast("cpu"):
        value = model(x)
    assert_close(value, plain(x))
    assert_close(
        *(torch.autograd.grad(each(x) if each is plain else value, each.parameters()) for each in (model, plain))
    )
    assert_close(model(x), value)


def test_per_sample_gradients_need_no_plain_call_first(case):
    make, x = case
    model = make()
    [(name, parameter)] = model.named_parameters()
    found = vmap(grad(lambda at, row: functional_call(model, {name: at}, row)), (None, 0))(parameter.detach(), x)
    assert_close(found, torch.stack([torch.autograd.grad(model(row), parameter)[0] for row in x]), atol=2e-4, rtol=1e-3)


def test_an_ensemble_is_its_members(case):
    make, x = case
    models = [make(), make()]
    found = vmap(lambda *state: functional_call(models[0], state, x))(*stack_module_state(models))
    assert_close(found, torch.stack([model(x) for model in models]), atol=1e-4, rtol=1e-4)


def test_forward_mode_nests():
    assert float(jacfwd(jacfwd(nn.BiCELU()))(torch.tensor(0.1))) == pytest.approx(2 * math.exp(0.2))
