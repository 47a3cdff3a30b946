"""The architecture of an encoder."""

from typing import Literal

from invenc.config.base import choice, number
from invenc.config.layout import Layout
from invenc.config.parts.activations import ACTIVATIONS
from invenc.config.parts.families import FAMILIES
from invenc.config.with_parts import WithParts

MAX_CHANNELS = 64
LAID_OUT = ("depth", "width", "bottleneck", "kernel_size", "patch_size")


class ModelConfig(WithParts):
    family: str = choice(
        "tied",
        "Weight family",
        "How the decoder undoes a weight W: with a weight of its own (AE), with Wᵀ (PIE), with the Wᵀ of an "
        "orthogonal W (IE), or by inverting W = I − U/λ (IRE). The hybrid has tied ends and resolvents between. "
        "Bounded weights are kept as their SVD, residual blocks are nonlinear resolvents, and a flow changes one "
        "part of the signal by a function of the other.",
        kind=FAMILIES.kind,
    )
    layer: Literal["conv", "patch", "dense"] = choice(
        "conv",
        "Layer type",
        "How a weight meets the image: as a convolution, across and within patches, or as one matrix.",
        {"conv": "Convolution", "patch": "Patch"},
    )
    depth: int = number(3, "Depth", 1, 8, "Number of weight layers.", step=1)
    width: int | None = number(
        None, "Width", 1, 4096, "Hidden channels (convolution), values a patch (patch) or units (dense)."
    )
    bottleneck: int = number(
        0,
        "Bottleneck",
        0,
        4096,
        "Size of the code when only reconstructing, of the style z beside a label, and else of the middle layer, in "
        "the width's unit. 0 is none.",
    )
    diagonal: Literal["none", "full", "separable"] = choice(
        "none", "Diagonal", "A learned scaling before the last layer, in the role of the singular values."
    )
    kernel_size: int = number(5, "Kernel side", 1, 11, "Side of each convolution's kernel.", step=2)
    patch_size: int = number(4, "Patch side", 2, 16, "Side of the patches that the image is cut into.", step=2)
    activation: str = choice(
        "bicelu",
        "Activation",
        "An invertible nonlinearity whose slope stays between 1/k and k.",
        kind=ACTIVATIONS.kind,
    )
    k: float = number(2.0, "Lipschitz constant k", 1, 8, "The steepest slope; 1 is linear.", step=0.1)
    beta: float = number(0.5, "Softness β", 0.02, 4, "How wide BiCELU's bend is.")
    learnable: bool = choice(False, "Learn k and β", "Train the activation's constants too.")
    lam: float = number(
        2.0, "Resolvent λ", 1.01, 10, "W = I − U/λ with ‖U‖ ≤ 1. Near 1, W is freer and worse conditioned."
    )
    terms: int = number(
        0,
        "Neumann terms K",
        0,
        256,
        "Terms of the series that inverts a resolvent or a residual block. 0 inverts exactly.",
    )
    retraction: Literal["cayley", "exp"] = choice(
        "cayley", "Retraction", "The map from skew matrices to rotations.", {"exp": "Exponential"}
    )
    init: Literal["identity", "orthogonal", "uniform", "fitted"] | None = choice(
        None,
        "Initialisation",
        "The weights at step 0. The thesis starts from uniform ones. For a convolution, orthogonal describes only "
        "the flattened kernels, not the operator.",
        {
            "identity": "Near the identity",
            "orthogonal": "Random orthogonal",
            "uniform": "Random uniform",
            "fitted": "Least squares",
        },
    )
    bias: bool = choice(True, "Biases", "Add a learned offset after each weight.")
    centre: bool = choice(True, "Centre the data", "Subtract the training mean before the first layer.")
    bound: float = number(
        30.0, "Network's bound", 1, 10_000, "Neither direction of the whole model stretches a distance by more."
    )
    inner_depth: int = number(2, "Layers in a coupling", 1, 12, "Depth of the network inside each coupling.", step=1)
    latent: bool = choice(False, "Latent z", "Encode x to y and a z that holds what y lost. Decoding takes z = 0.")
    stochastic: bool = choice(False, "Variational", "Train on a code drawn round the last layer's, under a KL term.")
    head: Literal["dirichlet", "printed", "softmax"] = choice(
        "dirichlet",
        "Probabilities by",
        "The map from the code to class probabilities.",
        {"dirichlet": "Dirichlet-Softmax", "printed": "Dirichlet-Softmax, as printed"},
    )
    alpha: float = number(1.0, "Dirichlet α", 0.5, 10, "Small favours one class; large, an even mixture.", step=0.1)
    learn_alpha: bool = choice(False, "Learn α", "Train the Dirichlet-Softmax's α too.")
    layout: Layout | None = None
    """The layers one by one, in place of `depth`, `width`, `kernel_size` and `patch_size`."""

    @property
    def layer_count(self) -> int:
        return self.depth if self.layout is None else len(self.layout.sizes)

    @property
    def has_resolvent(self) -> bool:
        """Whether λ and K apply."""
        return self.family in ("resolvent", "hybrid", "residual")

    @property
    def square(self) -> bool:
        """Whether every layer keeps the size of its input."""
        own = FAMILIES[self.family]
        turning = self.family == "orthogonal" and self.layer == "conv"
        return turning or self.family in ("resolvent", "bounded", "residual", "flow") or own.square

    @property
    def can_narrow(self) -> bool:
        return not self.square and self.family != "hybrid"

    @property
    def has_blocks(self) -> bool:
        """Whether the layers bring their own biases and nonlinearity."""
        return self.family in ("residual", "flow")

    @property
    def start(self) -> Literal["identity", "orthogonal", "uniform", "fitted"]:
        """`init`, or if that is unset, the start from which this architecture learns fastest."""
        if self.init or self.layer != "conv":
            return self.init or "identity"
        return "fitted" if self.family == "bounded" else "identity" if self.square else "orthogonal"

    def unused(self) -> dict[str, str]:
        single = self.layer_count == 1
        linear = self.activation == "identity" or single
        own = not FAMILIES[self.family].built_in
        rules = [
            (single, ("activation",), "One layer has nothing hidden."),
            (single and not self.square, ("width",), "One layer has nothing hidden."),
            (self.family == "resolvent" or (own and self.square), ("width",), "It keeps the input's size."),
            (self.layer != "conv" or own, ("kernel_size",), "Only the built-in convolutions have a kernel."),
            (self.layer != "patch", ("patch_size",), "Only patch layers cut the image."),
            (self.activation != "bicelu", ("beta",), "Only BiCELU has a β."),
            (not ACTIVATIONS[self.activation].built_in, ("learnable",), "Your activation decides that."),
            (self.activation == "spline", ("learnable",), "A spline learns its whole shape, within k."),
            (linear, ("k", "beta", "learnable"), "This model has no activation."),
            (self.has_blocks, ("activation", "k", "beta", "learnable", "bias"), "Each block has its own."),
            (self.family == "flow" or own, ("init",), "These layers set their own start."),
            (not self.has_resolvent, ("lam", "terms"), "Only resolvents and residual blocks have it."),
            (self.family != "orthogonal", ("retraction",), "Only IE has a retraction."),
            (self.family != "bounded", ("bound",), "Only bounded weights share one."),
            (self.family != "flow", ("inner_depth",), "Only a flow has couplings."),
            (self.head == "softmax", ("alpha", "learn_alpha"), "Softmax has no α."),
            (self.layout is not None, LAID_OUT, "The layout fixes it."),
        ]
        return {name: reason for applies, names, reason in rules if applies for name in names}
