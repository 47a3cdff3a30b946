"""The architecture of an encoder."""

from collections.abc import Mapping
from typing import Literal, Self

from pydantic import Field, model_validator

from invenc.config.base import choice, number
from invenc.config.layout import Layout
from invenc.config.parts.activations import ACTIVATIONS, Activation
from invenc.config.parts.families import FAMILIES, Family
from invenc.config.prior import PRIOR_TRAITS, PriorConfig
from invenc.config.with_parts import WithParts

MAX_CHANNELS = 64
LAID_OUT = ("depth", "width", "bottleneck", "kernel_size", "patch_size")


class ModelConfig(WithParts):
    """The architecture of an encoder: a network that maps x to y, and whose decoder maps y back to x.

    An encoder is weight, bias, activation, and so on, then an optional diagonal and a last weight and bias. The
    decoder undoes these in reverse. Two choices combine freely: the `family` says how a weight is undone, and the
    `layer` type says how it meets the image. The settings of a registered family or activation are fields too.

    To undo a weight W, an autoencoder (AE) learns a second weight, a pseudo-invertible encoder (PIE) uses Wᵀ, an
    invertible encoder (IE) uses the Wᵀ of an orthogonal W, and an invertible resolvent encoder (IRE) inverts
    W = I − U/λ. Each family's `traits.about` says more.

    Example:
        >>> config = ModelConfig(family="resolvent", depth=4)
        >>> config.traits.label, config.square
        ('IRE: invertible resolvent encoder', True)
        >>> config.unused()["width"]
        'This family has no such setting.'
    """

    family: str = choice(
        "tied", "Weight family", "The kind of weight W, which decides how the decoder undoes it.", kind=FAMILIES.kind
    )
    layer: Literal["conv", "patch", "dense"] = choice(
        "conv",
        "Layer type",
        "How a weight meets the image: as a convolution, across and within patches, or as one matrix.",
        {"conv": "Convolution", "patch": "Patch"},
    )
    depth: int = number(3, "Depth", 1, 8, "The number of weight layers.", step=1)
    width: int | None = number(
        None, "Width", 1, 4096, "The hidden layers' channels (convolution), values a patch (patch) or units (dense)."
    )
    bottleneck: int = number(
        0, "Bottleneck", 0, 4096, "A narrow width for the middle layer, the code, or a label's style z. 0 is none."
    )
    diagonal: Literal["none", "full", "separable"] = choice(
        "none", "Diagonal", "A learned scaling before the last layer: of each value (full), or of rows and columns."
    )
    kernel_size: int = number(5, "Kernel side", 1, 11, "The side of each convolution's kernel, in pixels.", step=2)
    patch_size: int = number(4, "Patch side", 2, 16, "The side of the patches that the image is cut into.", step=2)
    activation: str = choice(
        "bicelu", "Activation", "An invertible nonlinearity whose slope stays between 1/k and k.", kind=ACTIVATIONS.kind
    )
    k: float = number(2.0, "Lipschitz constant k", 1, 8, "The activation's steepest slope; 1 is linear.", step=0.1)
    beta: float = number(0.5, "Softness β", 0.02, 4, "How wide the bend of the BiCELU activation is.")
    learnable: bool = choice(False, "Learn k and β", "Train the activation's constants along with the weights.")
    lam: float = number(
        2.0, "Resolvent λ", 1.01, 10, "The λ in W = I − U/λ, with ‖U‖ ≤ 1. Near 1, W is freer but harder to invert."
    )
    terms: int = number(
        0, "Neumann terms K", 0, 256, "How many terms of I + U/λ + (U/λ)² + … invert a layer. 0 inverts exactly."
    )
    retraction: Literal["cayley", "exp"] = choice(
        "cayley", "Retraction", "The map that turns free parameters into an orthogonal weight.", {"exp": "Exponential"}
    )
    init: Literal["identity", "orthogonal", "uniform", "fitted"] | None = choice(
        None,
        "Initialisation",
        "The weights before training. If unset, the start that suits the family is chosen; the thesis's is uniform. "
        "For a convolution, orthogonal describes only the flattened kernels, not the operator.",
        {
            "identity": "Near the identity",
            "orthogonal": "Random orthogonal",
            "uniform": "Random uniform",
            "fitted": "Least squares",
        },
    )
    bias: bool = choice(True, "Biases", "Add a learned offset after each weight.")
    centre: bool = choice(True, "Centre the data", "Subtract the training images' mean before the first layer.")
    bound: float = number(
        30.0, "Network's bound", 1, 10_000, "The most by which the whole model, either way, may stretch a distance."
    )
    inner_depth: int = number(2, "Layers in a coupling", 1, 12, "The depth of the network in a flow's layer.", step=1)
    latent: bool = choice(False, "Latent z", "Encode x to y and to a z that holds what y lost. Decoding takes z = 0.")
    stochastic: bool = choice(
        False, "Variational", "Train on a noisy code, kept near N(0, I) so that new codes can be drawn."
    )
    head: Literal["dirichlet", "printed", "softmax"] = choice(
        "dirichlet",
        "Probabilities by",
        "The map from the code to class probabilities. As printed in the thesis, it is not one-to-one.",
        {"dirichlet": "Dirichlet-Softmax", "printed": "Dirichlet-Softmax, as printed"},
    )
    alpha: float = number(1.0, "Dirichlet α", 0.5, 10, "A small α favours one class; a large, an even mix.", step=0.1)
    learn_alpha: bool = choice(False, "Learn α", "Train the Dirichlet-Softmax's α along with the weights.")
    layout: Layout | None = Field(None, description="The layers listed one by one, in place of a depth and a width.")
    prior: PriorConfig | None = Field(None, description="Make the model a prior, in place of all the other settings.")

    @model_validator(mode="after")
    def _prior_stands_alone(self) -> Self:
        if self.prior is not None:
            for name, field in self.declared().items():
                if name != "prior" and getattr(self, name) != field.default:
                    raise ValueError(f"A prior has no model.{name}. Its settings are those under model.prior.")
        return self

    @property
    def traits(self) -> Family:
        """The description of the chosen family: its label, its help and what it can do."""
        return FAMILIES[self.family] if self.prior is None else PRIOR_TRAITS[self.prior.kind]

    @property
    def activation_traits(self) -> Activation:
        """The description of the chosen activation."""
        return ACTIVATIONS[self.activation]

    @property
    def layer_count(self) -> int:
        """The number of weight layers: the `depth`, or the length of the layout's trunk."""
        return 1 if self.prior else self.depth if self.layout is None else len(self.layout.sizes)

    @property
    def has_resolvent(self) -> bool:
        """Whether a Neumann series inverts some layers, so that λ (`lam`) and K (`terms`) apply."""
        return self.traits.has_series

    @property
    def square(self) -> bool:
        """Whether every layer keeps the size of its input."""
        return self.layer in self.traits.square

    @property
    def can_narrow(self) -> bool:
        """Whether the layers can narrow to a bottleneck."""
        return not self.square and not self.traits.middle

    @property
    def has_blocks(self) -> bool:
        """Whether the layers bring their own biases and nonlinearity."""
        return self.traits.blocks

    @property
    def by_frequency(self) -> bool:
        """Whether each layer holds one gain for each frequency. It can then start from least squares, and may ring."""
        return self.traits.by_frequency and self.layer == "conv"

    @property
    def start(self) -> Literal["identity", "orthogonal", "uniform", "fitted"]:
        """How the weights start: `init`, or if that is unset, the start from which this architecture learns fastest."""
        if self.init or self.layer != "conv":
            return self.init or "identity"
        return "fitted" if self.by_frequency else "identity" if self.square else "orthogonal"

    def unused(self) -> dict[str, str]:
        """Return the settings that have no effect on this architecture, each with the reason."""
        if self.prior is not None:
            return dict.fromkeys(self.declared().keys() - {"prior"}, "A prior has settings of its own.")
        single, bend = self.layer_count == 1, self.activation_traits
        bending = ("activation", *bend.uses, *self.settings_for(bend).declared())
        rules = [
            (True, _left_out_by(self.traits, FAMILIES), "This family has no such setting."),
            (True, _left_out_by(bend, ACTIVATIONS), "This activation has no such setting."),
            (single and not self.square, ("width",), "One layer has nothing hidden."),
            (single, bending, "One layer has nothing hidden."),
            (self.layer != "conv", ("kernel_size",), "Only convolutions have a kernel."),
            (self.layer != "patch", ("patch_size",), "Only patch layers cut the image."),
            (self.has_blocks, (*bending, "bias"), "Each block has its own."),
            (self.head == "softmax", ("alpha", "learn_alpha"), "Softmax has no α."),
            (self.layout is not None, LAID_OUT, "The layout fixes it."),
        ]
        return {name: reason for applies, names, reason in rules if applies for name in names}


def _left_out_by(part: Family | Activation, others: Mapping[str, Family | Activation]) -> list[str]:
    """The settings that some part of this kind uses, but not this one."""
    return [name for other in others.values() for name in other.uses if name not in part.uses]
