import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.autograd.functional import jacobian

from invenc import analysis, nn
from invenc.config import ModelConfig
from invenc.config.parts.families import FAMILIES
from invenc.models import Encoder


@given(
    family=st.sampled_from(list(FAMILIES)),
    layer=st.sampled_from(["conv", "patch", "dense"]),
    activation=st.sampled_from(["bicelu", "bielu", "birelu", "spline", "identity"]),
    task=st.sampled_from(["same", "smaller", "latent", "code"]),
    terms=st.sampled_from([0, 2]),
    seed=st.integers(0, 999),
)
def test_no_search_breaks_a_certificate(family, layer, activation, task, terms, seed):
    generator = torch.Generator().manual_seed(seed)
    fixed = {"kernel_size": 3, "patch_size": 2, "k": 1.5, "latent": task == "latent", "terms": terms}
    config = ModelConfig(family=family, layer=layer, activation=activation, **fixed)
    model = Encoder(config, (1, 4, 4), {"same": (1, 4, 4), "code": None}.get(task, (1, 2, 2)), generator)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(0.2 * torch.randn(parameter.shape, generator=generator))
    certified, x = analysis.certificate(model), torch.randn(4, 1, 4, 4, generator=generator).double()
    model.double().requires_grad_(False)
    maps = (model, x), (model.inverse, model(x)), (lambda v: model.inverse(model(v)), x)
    for (lower, upper), (function, inputs) in zip(certified, maps, strict=True):
        slopes = jacobian(function, inputs[0]).view(-1, inputs[0].numel())
        extremes = torch.linalg.eigvalsh(slopes.T @ slopes).clamp(min=0).sqrt()
        gains = torch.cat([extremes, analysis.cna(function, inputs, 2.0, steps=5).gains])
        assert lower - 1e-7 * gains.max() <= gains.min() <= gains.max() <= upper


def test_a_linear_layers_certificate_is_tight(generator):
    layer = nn.Resolvent(6, 1.2, generator=generator)
    values = torch.linalg.svdvals(layer.matrix()).tolist()
    assert analysis.certificate(layer, (6,)).inverse == pytest.approx((1 / values[0], 1 / values[-1]), rel=1e-4)
