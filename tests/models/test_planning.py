import pytest

from invenc.config import Layout, ModelConfig, RunConfig, TrainConfig
from invenc.models import Encoder
from invenc.models.planning import make_plan

X, HALF = (1, 8, 8), (1, 4, 4)


@pytest.mark.parametrize("kind", [ModelConfig, TrainConfig, RunConfig, Layout])
def test_every_setting_has_a_description(kind):
    assert [name for name, field in kind.model_fields.items() if not field.description] == []


def test_a_model_too_large_to_allocate_is_counted_and_refused():
    config, shape = ModelConfig(layer="dense", depth=2), (1, 1000, 1000)
    assert make_plan(config, shape, shape).weight_count == 2 * 10**12
    with pytest.raises(ValueError, match="past the limit"):
        Encoder(config, shape, shape)


@pytest.mark.parametrize(
    ("settings", "y_shape", "message"),
    [
        ({}, (1, 3, 5), "not in a whole ratio"),
        ({"layer": "patch", "patch_size": 6}, X, "must divide"),
        ({"latent": True}, None, "needs a y_shape"),
        ({"layout": {"sizes": [1]}}, X, "needs `patches` for patch layers, and `kernels`"),
        ({"layout": {"sizes": [1], "kernels": [3], "strides": [3]}}, X, "strides do not divide"),
        ({"layout": {"sizes": [1], "kernels": [3]}}, HALF, r"ends in shape \(1, 8, 8\)"),
        ({"family": "resolvent", "layout": {"sizes": [2, 1], "kernels": [3, 3]}}, X, "is square"),
        ({"family": "resolvent", "layout": {"sizes": [1], "kernels": [3], "padding": "zeros"}}, X, "Zero padding"),
        ({"layer": "dense", "layout": {"sizes": [9], "head": [4], "style": [4]}}, X, "must add up"),
        ({"family": "hybrid", "bottleneck": 2}, X, "must map"),
    ],
)
def test_what_cannot_be_built_says_why(settings, y_shape, message):
    with pytest.raises(ValueError, match=message):
        Encoder(ModelConfig(**settings), X, y_shape)
