"""Every kind of model, on the pages that show one."""

import pytest

pytestmark = pytest.mark.browser
ATTACK = "Worst perturbation found/image"


def tour(tab):
    tab.wait_for_text("Untrained")
    tab.press("Train")
    tab.wait_for_text("Finished at step 20")
    tab.open("Weights")
    assert tab.data("Gramian G/image")
    tab.open("Robustness")
    assert tab.data(ATTACK)


@pytest.mark.parametrize(
    "model",
    [
        "model.family=orthogonal&model.activation=spline&twin.on=true&twin.family=bounded",
        "model.family=flow&model.latent=true&problem.operator.kind=downsample&twin.on=true&twin.family=residual",
        "train.objective=generate&model.bottleneck=4&model.stochastic=true&model.layer=dense",
    ],
)
@pytest.mark.thorough
def test_the_pages_show_each_kind_of_model(visit, model):
    tour(visit(f"?page=train&problem.data=digits&train.steps=20&{model}"))


@pytest.mark.thorough
def test_the_pages_show_registered_parts(visit):
    tab = visit("?page=train&problem.data=digits&train.steps=20")
    parts = {"model.family": "shear", "model.activation": "asinh", "train.loss": "huber"}
    for path, name in (parts | {"problem.operator.kind": "streak"}).items():
        tab.choose(path, f"Yours: {name}")
    tab.wait_for_text("Sinh")
    tour(tab)
