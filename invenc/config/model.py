"""The architecture of an encoder."""

from typing import Literal

from invenc.config.base import Config, choice, number

FAMILIES = {
    "untied": "AE: untied",
    "tied": "PIE: tied",
    "orthogonal": "IE: orthogonal",
    "resolvent": "IRE: resolvent",
    "hybrid": "PIE-IRE: hybrid",
}
MAX_CHANNELS = 64


class ModelConfig(Config):
    family: Literal["untied", "tied", "orthogonal", "resolvent", "hybrid"] = choice(
        "tied",
        "Weight family",
        "How the decoder undoes a weight W: with a weight of its own (AE), with Wᵀ (PIE), with the Wᵀ of an "
        "orthogonal W (IE), or by inverting W = I − U/λ (IRE). The hybrid has tied ends and resolvents between.",
        FAMILIES,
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
        "Size of the code when only reconstructing, else of the middle layer, in the width's unit. 0 is none.",
    )
    diagonal: Literal["none", "full", "separable"] = choice(
        "none", "Diagonal", "A learned scaling before the last layer, in the role of the singular values."
    )
    kernel_size: int = number(5, "Kernel side", 1, 11, "Side of each convolution's kernel.", step=2)
    patch_size: int = number(4, "Patch side", 2, 16, "Side of the patches that the image is cut into.", step=2)
    activation: Literal["bicelu", "bielu", "birelu", "identity"] = choice(
        "bicelu",
        "Activation",
        "An invertible nonlinearity whose slope stays between 1/k and k.",
        {"bicelu": "BiCELU", "bielu": "BiELU", "birelu": "BiReLU", "identity": "None (linear)"},
    )
    k: float = number(2.0, "Lipschitz constant k", 1, 8, "The steepest slope; 1 is linear.", step=0.1)
    beta: float = number(0.5, "Softness β", 0.02, 4, "How wide BiCELU's bend is.")
    learnable: bool = choice(False, "Learn k and β", "Train the activation's constants too.")
    lam: float = number(
        2.0, "Resolvent λ", 1.01, 10, "W = I − U/λ with ‖U‖ ≤ 1. Near 1, W is freer and worse conditioned."
    )
    terms: int = number(
        0, "Neumann terms K", 0, 256, "Terms of the series that inverts a resolvent. 0 inverts exactly."
    )
    retraction: Literal["cayley", "exp"] = choice(
        "cayley", "Retraction", "The map from skew matrices to rotations.", {"exp": "Exponential"}
    )
    init: Literal["identity", "orthogonal", "uniform"] | None = choice(
        None,
        "Initialisation",
        "The weights at step 0. The thesis starts from uniform ones. For a convolution, orthogonal describes only "
        "the flattened kernels, not the operator.",
        {"identity": "Near the identity", "orthogonal": "Random orthogonal", "uniform": "Random uniform"},
    )
    bias: bool = choice(True, "Biases", "Add a learned offset after each weight.")
    centre: bool = choice(True, "Centre the data", "Subtract the training mean before the first layer.")

    @property
    def has_resolvent(self) -> bool:
        return self.family in ("resolvent", "hybrid")

    @property
    def start(self) -> Literal["identity", "orthogonal", "uniform"]:
        """`init`, or if that is unset, the start from which this architecture learns fastest."""
        return self.init or ("orthogonal" if self.layer == "conv" and self.family != "resolvent" else "identity")

    def unused(self) -> dict[str, str]:
        linear = self.activation == "identity" or self.depth == 1
        rules = [
            (self.depth == 1, ("width", "activation"), "One layer has nothing hidden."),
            (self.family == "resolvent", ("width",), "A resolvent is square: it keeps the input's size."),
            (self.has_resolvent, ("bottleneck",), "A resolvent is square, so it cannot narrow."),
            (self.layer != "conv", ("kernel_size",), "Only convolutions have a kernel."),
            (self.layer != "patch", ("patch_size",), "Only patch layers cut the image."),
            (self.activation != "bicelu", ("beta",), "Only BiCELU has a β."),
            (linear, ("k", "beta", "learnable"), "This model has no activation."),
            (not self.has_resolvent, ("lam", "terms"), "Only IRE and PIE-IRE have resolvents."),
            (self.family != "orthogonal", ("retraction",), "Only IE has a retraction."),
        ]
        return {name: reason for applies, names, reason in rules if applies for name in names}
