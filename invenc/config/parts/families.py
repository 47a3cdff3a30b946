"""The built-in families: the kinds of layer that a model is made of, and how each is undone."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import invenc
from invenc.config.registry import Part, Registry, on_first_use

if TYPE_CHECKING:
    from torch import Generator

    from invenc.config.model import ModelConfig
    from invenc.models.plan import LayerPlan, Plan
    from invenc.nn import Reversible, Weight

LAYER_TYPES = ("conv", "patch", "dense")
BLOCK_WIDTHS = {"conv": 16, "patch": 64, "dense": 128}


@dataclass(frozen=True, eq=False)
class Family(Part):
    """A kind of layer. `build(plan, layer, generator, settings)` gives the `Reversible` for one `LayerPlan`.

    The defaults promise nothing, which is what holds for a plugin's family.

    Attributes:
        uses: The settings of `ModelConfig` that it reads, of those that only some families read.
        square: The layer types in which its output must have the size of its input.
        fixed_size: Whether it refuses a width, and down-sampling without a latent z.
        exact: Whether decoding undoes encoding whatever the weights, unless a layer narrows or a series is cut short.
        blocks: Whether each layer brings its own biases and nonlinearity. The width is then the size inside a layer.
        free: Whether its weights are unconstrained, as zero padding and masked gradients need.
        own_decoder: Whether the decoder has its own copy of every parameter, biases and activations included.
        unbounded: Whether its slope has no limit, so that it has no Lipschitz bounds.
        keeps_lengths: Whether its weights can stretch no distance, in either direction.
        by_frequency: Whether, as a convolution, it holds one gain for each frequency. It can then start from the
            least-squares fit, and may ring on an image whose edges do not wrap round.
        interchangeable: Whether a width and a start mean the same in it as in the other families with this trait.
        in_layouts: Whether a run may give its layers one by one, in a `Layout`.
        ends: For a mixture, the family of the first and the last layer.
        middle: For a mixture, the family of the layers between, which are square.
        label_layer: Where it is square, the family of the last layer of a classifier, which has to narrow.
        starts: By layer type, the settings of a run that suit it better than the usual ones.
        widths: Gives, by layer type, the widths that suit it better than the usual ones, from the input's size.
        rate: The learning rate that suits it, if the usual ones do not.
        weights: Counts the entries of one layer's matrices and kernels. None if that is not known.
        inner_layers: Gives how many signals of the model's width a block holds for the backward pass.
        reach: Gives how many pixels away one convolution's inverse still looks, from the config, the kernel's side
            and the side of the training images. None if the model works only at the size that it was trained on.
        factorisations: Gives what keeping a weight invertible costs in each step, counted in linear solves. The
            dashboard's limit on arithmetic uses it.
    """

    uses: tuple[str, ...] = ()
    square: tuple[str, ...] = ()
    fixed_size: bool = False
    exact: bool = False
    blocks: bool = False
    free: bool = False
    own_decoder: bool = False
    unbounded: bool = False
    keeps_lengths: bool = False
    by_frequency: bool = False
    interchangeable: bool = False
    in_layouts: bool = False
    ends: str | None = None
    middle: str | None = None
    label_layer: str = "tied"
    starts: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    widths: Callable[[int], Mapping[str, int]] = lambda size: {}
    rate: float | None = None
    weights: "Callable[[Plan, LayerPlan], int] | None" = None
    inner_layers: "Callable[[ModelConfig], int]" = lambda config: 0
    reach: "Callable[[ModelConfig, int, int], int] | None" = None
    factorisations: "Callable[[ModelConfig], int]" = lambda config: 0

    @property
    def has_series(self) -> bool:
        """Whether a Neumann series inverts it, so that λ and K apply."""
        return "terms" in self.uses

    @property
    def has_error_bound(self) -> bool:
        """Whether it is linear and only a series that was cut short can make it inexact, by a known `error_bound`."""
        return self.exact and self.has_series and not self.blocks


def _linear(name: str, label: str, about: str, weight: "Callable[..., Weight]", **traits: Any) -> Family:
    """A family whose layers each apply `weight(plan, layer, generator)` as a convolution, to patches or as a matrix."""
    usual: dict[str, Any] = {
        "uses": ("width", "kernel_size", "init"),
        "in_layouts": True,
        "weights": lambda plan, layer: layer.entries,
        "reach": lambda config, kernel_size, side: kernel_size // 2 + 1,
    }
    return Family(name, label, about, partial(on_first_use("models.assembly:linear"), weight), **(usual | traits))


def _fading_reach(config: "ModelConfig", kernel_size: int, side: int) -> int:
    """An inverse that solves an equation reaches further than the kernel does, though it fades quickly."""
    return 3 * (kernel_size // 2 + 1)


def _untied(plan: "Plan", layer: "LayerPlan", generator: "Generator | None") -> "Weight":
    return invenc.nn.UntiedWeight(layer.in_size, layer.out_size, layer.kernel_size, layer.init, generator)


def _tied(plan: "Plan", layer: "LayerPlan", generator: "Generator | None") -> "Weight":
    return invenc.nn.TiedWeight(layer.in_size, layer.out_size, layer.kernel_size, layer.init, generator)


def _orthogonal(plan: "Plan", layer: "LayerPlan", generator: "Generator | None") -> "Weight":
    options = plan.config.retraction, layer.init, generator
    if layer.kernel_size:
        return invenc.nn.OrthogonalKernel(layer.in_size, layer.kernel_size, *options)
    return invenc.nn.OrthogonalWeight(layer.in_size, layer.out_size, *options)


def _resolvent(plan: "Plan", layer: "LayerPlan", generator: "Generator | None") -> "Weight":
    series = plan.config.lam, plan.config.terms or None
    return invenc.nn.ResolventWeight(layer.in_size, layer.kernel_size, *series, layer.init, generator)


def _bounded(plan: "Plan", layer: "LayerPlan", generator: "Generator | None") -> "Weight":
    bound, start = on_first_use("models.assembly:bound_of_a_layer")(plan), (layer.init, generator)
    if layer.kernel_size:
        return invenc.nn.BoundedResponse(layer.in_size, layer.before[1:], bound, layer.kernel_size, *start)
    factors = len(layer.before)  # A patch layer has two.
    return invenc.nn.BoundedWeight(layer.in_size, bound ** (1 / factors), "cayley", *start)


def _bounded_weights(plan: "Plan", layer: "LayerPlan") -> int:
    if not layer.kernel_size:
        return 2 * layer.entries + sum(layer.before)
    channels, height, width = layer.before
    return 2 * layer.entries * (channels > 1) + 2 * channels * height * (width // 2 + 1)


def _residual(plan: "Plan", layer: "LayerPlan", generator: "Generator | None", _: object) -> "Reversible":
    series = plan.config.lam, plan.config.terms or None
    return invenc.nn.Residual(layer.in_size, plan.hidden, layer.kernel_size, *series, layer.init, generator)


def _coupling(plan: "Plan", layer: "LayerPlan", generator: "Generator | None", _: object) -> "Reversible":
    return invenc.nn.AffineCoupling(
        layer.in_size,
        plan.hidden,
        layer.kernel_size,
        split=layer.in_size - plan.rest if plan.rest else None,
        swap=(len(plan.layers) - layer.index) % 2 == 0,  # The last coupling, which decodes first, finds z from y.
        depth=plan.config.inner_depth,
        padding="replicate" if plan.squeeze > 1 else "circular",
        generator=generator,
    )


def _coupling_weights(plan: "Plan", layer: "LayerPlan") -> int:
    sizes = layer.in_size, *[plan.hidden] * (plan.config.inner_depth - 1), 2 * layer.in_size
    first, *rest = map(math.prod, pairwise(sizes))
    return layer.taps * first + min(layer.taps, 9) * sum(rest)


FAMILIES = Registry(
    "layer",
    _linear(
        "untied",
        "AE: autoencoder",
        "An autoencoder (AE) is untied: its decoder learns weights of its own.",
        _untied,
        free=True,
        own_decoder=True,
        interchangeable=True,
        weights=lambda plan, layer: 2 * layer.entries,
    ),
    _linear(
        "tied",
        "PIE: pseudo-invertible encoder",
        "A pseudo-invertible encoder (PIE) is tied: it decodes with Wᵀ, which training brings near to an inverse of W.",
        _tied,
        free=True,
        interchangeable=True,
    ),
    _linear(
        "orthogonal",
        "IE: invertible encoder",
        "An invertible encoder (IE) keeps each W orthogonal, so that Wᵀ undoes it exactly.",
        _orthogonal,
        uses=("width", "kernel_size", "init", "retraction"),
        square=("conv",),
        exact=True,
        interchangeable=True,
        label_layer="orthogonal",
        keeps_lengths=True,
        starts={"conv": {"model.k": 1.2}, "patch": {"model.k": 1.05, "model.depth": 2, "train.batch": 64}},
        widths=lambda size: {"conv": 4, "patch": size},
        factorisations=lambda config: 1 if config.layer != "conv" else 12 if config.retraction == "exp" else 3,
        reach=_fading_reach,
    ),
    _linear(
        "resolvent",
        "IRE: invertible resolvent encoder",
        "An invertible resolvent encoder (IRE) has W = I − U/λ with ‖U‖ ≤ 1, which a Neumann series always inverts.",
        _resolvent,
        uses=("kernel_size", "init", "lam", "terms"),
        square=LAYER_TYPES,
        fixed_size=True,
        factorisations=lambda config: 1,
        exact=True,
        starts={  # It cannot widen, and without spare units a bend only adds local minima.
            "conv": {"model.k": 1.0, "model.depth": 4, "model.kernel_size": 7},
            "patch": {"model.k": 1.0},
            "dense": {"model.k": 1.0},
        },
        reach=_fading_reach,
    ),
    _linear(
        "hybrid",
        "PIE-IRE: hybrid",
        "Pseudo-invertible (PIE) layers at both ends change the size, and invertible resolvents (IRE) lie between.",
        _resolvent,
        uses=("width", "kernel_size", "init", "lam", "terms"),
        ends="tied",
        middle="resolvent",
        starts={"dense": {"model.depth": 3, "model.k": 1.0}},
        widths=lambda size: {"conv": 4},
        reach=_fading_reach,
    ),
    _linear(
        "bounded",
        "Bounded singular values",
        "Each W is kept as its singular value decomposition, so that neither direction stretches past a set bound.",
        _bounded,
        uses=("width", "kernel_size", "init", "bound"),
        square=LAYER_TYPES,
        exact=True,
        by_frequency=True,
        in_layouts=False,
        label_layer="orthogonal",
        starts={
            "conv": {"model.depth": 1, "model.k": 1.1},
            "patch": {"model.k": 1.0, "model.depth": 2, "train.batch": 32},
        },
        weights=_bounded_weights,
        factorisations=lambda config: 7 if config.layer == "conv" else 2,
        reach=lambda config, kernel_size, side: side // 2,  # Its kernel is as large as the training images.
    ),
    Family(
        "residual",
        "Residual blocks",
        "Each block is x − g(x)/λ for a small network g: a nonlinear resolvent, inverted by iteration.",
        _residual,
        uses=("width", "kernel_size", "init", "lam", "terms"),
        square=LAYER_TYPES,
        exact=True,
        blocks=True,
        starts={"conv": {"model.depth": 2, "model.kernel_size": 3}, "patch": {"model.lam": 1.1, "train.batch": 32}},
        widths=lambda size: BLOCK_WIDTHS,
        weights=lambda plan, layer: 2 * layer.taps * layer.in_size * plan.hidden,
        inner_layers=lambda config: 1 if config.terms else 4,
        factorisations=lambda config: 5 if config.layer == "conv" else 1,
        reach=_fading_reach,
    ),
    Family(
        "flow",
        "Affine-coupling flow",
        "Each layer scales and shifts one part of the signal by a function of the other part, which is easily undone.",
        _coupling,
        uses=("width", "kernel_size", "inner_depth"),
        square=LAYER_TYPES,
        exact=True,
        blocks=True,
        unbounded=True,
        starts={"conv": {"model.depth": 4}},
        widths=lambda size: BLOCK_WIDTHS,
        rate=0.004,
        weights=_coupling_weights,
        inner_layers=lambda config: config.inner_depth - 1,
        reach=lambda config, kernel_size, side: kernel_size // 2 + config.inner_depth,
    ),
)
