"""The built-in activations: the invertible nonlinearities between a model's layers."""

from dataclasses import dataclass

import invenc
from invenc.config.registry import Part, Registry


@dataclass(frozen=True, eq=False)
class Activation(Part):
    """A nonlinearity. `build(config, settings)` gives an elementwise `Reversible`, where `config` is the `ModelConfig`.

    Attributes:
        uses: The settings of `ModelConfig` that it reads, of those that only some activations read.
        linear: Whether it changes nothing, so that no layer is built for it.
        has_knots: Whether it is a learned spline, whose changes of slope the penalty `train.tv2` weighs.
        rectifier: The ordinary activation that it makes invertible, if there is one.
    """

    uses: tuple[str, ...] = ("k",)
    linear: bool = False
    has_knots: bool = False
    rectifier: str | None = None


ACTIVATIONS = Registry(
    "activation",
    Activation(
        "bicelu",
        "BiCELU",
        "Bi-Lipschitz continuously differentiable exponential linear unit: a smooth bend, as wide as β says.",
        lambda config, _: invenc.nn.BiCELU(config.k, config.beta, config.learnable),
        uses=("k", "beta", "learnable"),
        rectifier="CELU",
    ),
    Activation(
        "bielu",
        "BiELU",
        "Bi-Lipschitz exponential linear unit: an exponential bend between the slopes 1/k and k.",
        lambda config, _: invenc.nn.BiELU(config.k, config.learnable),
        uses=("k", "learnable"),
        rectifier="ELU",
    ),
    Activation(
        "birelu",
        "BiReLU",
        "Bi-Lipschitz rectified linear unit: two straight pieces, of slopes 1/k and k.",
        lambda config, _: invenc.nn.BiReLU(config.k, config.learnable),
        uses=("k", "learnable"),
        rectifier="ReLU",
    ),
    Activation(
        "spline",
        "Learned spline",
        "Straight pieces whose slopes are all learned, each between 1/k and k.",
        lambda config, _: invenc.nn.BiSpline(config.k),
        has_knots=True,
    ),
    Activation(
        "identity",
        "None (linear)",
        "No activation, so that the whole model is linear.",
        lambda config, _: invenc.nn.Sequential(),
        uses=(),
        linear=True,
    ),
)
