"""The layers of an architecture and their sizes, worked out before anything is allocated."""

import math
from dataclasses import dataclass

from invenc._tensors import Shape
from invenc.config import ModelConfig, limits
from invenc.config.parts.families import Family
from invenc.nn.weights.initialisation import Init


def suggested_width(config: ModelConfig, x_shape: Shape) -> int:
    """Return the hidden size that is used when none is given."""
    size = {"conv": x_shape[0], "patch": x_shape[0] * config.patch_size**2, "dense": math.prod(x_shape)}[config.layer]
    usual = size if config.square else {"conv": 8, "patch": 3 * size, "dense": size}[config.layer]
    return config.traits.widths(size).get(config.layer, usual)


def suggested_rate(config: ModelConfig, x_shape: Shape, labels: bool = False) -> float:
    """Return the learning rate that is used when none is given. It was chosen on validation photographs."""
    if config.start == "fitted" and not labels:
        return 0.001
    if config.traits.rate:
        return config.traits.rate
    if config.layer == "dense":
        return 0.001 if max(math.prod(x_shape), config.width or 0) > 256 else 0.02
    return 0.004 if labels else 0.04 if config.layer == "conv" else 0.02


def features(shape: Shape) -> int:
    """Return what a weight mixes in a signal of this shape: its channels, the values of a patch, or its units."""
    return shape[0] if len(shape) == 3 else shape[-1]


@dataclass(frozen=True)
class LayerPlan:
    """The description of one weight layer. A shape is (channels, height, width), (patches, values) or (units,).

    Attributes:
        family: What builds it.
        index: Its place in its branch of the model.
        source: The shape of the signal that arrives.
        after: The shape of its output.
        kernel_size: The side of its kernel, or None if it is not a convolution.
        init: How its weights start.
        last: Whether it ends its branch, so that the diagonal comes before it and no activation after it.
        stochastic: Whether it gives a mean and a variance to draw from.
        conditional: Whether its offset depends on the label.
    """

    family: Family
    index: int
    source: Shape
    after: Shape
    kernel_size: int | None
    init: Init
    last: bool
    stochastic: bool
    conditional: bool

    @property
    def before(self) -> Shape:
        """The shape of its input: that of `source`, flattened if the output is flat."""
        return (math.prod(self.source),) if len(self.after) == 1 else self.source

    @property
    def in_size(self) -> int:
        """The channels, values a patch or units that it takes."""
        return features(self.before)

    @property
    def out_size(self) -> int:
        """The channels, values a patch or units that it gives."""
        return features(self.after)

    @property
    def taps(self) -> int:
        """The entries of one kernel, or 1."""
        return (self.kernel_size or 1) ** 2

    @property
    def entries(self) -> int:
        """The entries of one plain weight of these shapes. A patch layer has a second matrix, across the patches."""
        across = self.before[0] * self.after[0] if len(self.after) == 2 else 0
        return self.taps * self.in_size * self.out_size + across


@dataclass(frozen=True)
class Plan:
    """The description of a whole network, from which its size is known.

    Attributes:
        config: The architecture.
        x_shape: The shape of an image.
        y_shape: The shape of a measurement, or None if the output is a code.
        classes: The number of labels, or 0.
        factor: How many times smaller y's sides are than x's.
        entry: The image's shape as the layers see it. Zeros fill it up to the first layer's size.
        exit: The shape of y, or of the code, as the layers give it.
        rest: The features that the layers give beyond `exit`: the latent z, or spare width that is cropped.
        layers: The trunk, from x onwards.
        head: A layout's branch that gives the labels or y.
        style: A layout's branch that gives z.
        squeeze: The side of the cells that become channels first, so that square layers can down-sample.
    """

    config: ModelConfig
    x_shape: Shape
    y_shape: Shape | None
    classes: int
    factor: int
    entry: Shape
    exit: Shape
    rest: int
    layers: tuple[LayerPlan, ...]
    head: tuple[LayerPlan, ...] = ()
    style: tuple[LayerPlan, ...] = ()
    squeeze: int = 1

    @property
    def gain(self) -> int:
        """What the encoder's output is divided by. The thesis's layouts have no such step."""
        return 1 if self.config.layout else self.factor

    @property
    def hidden(self) -> int:
        """The width, whether given or suggested."""
        return self.config.width or suggested_width(self.config, self.x_shape)

    @property
    def weight_count(self) -> int:
        """The entries of the matrices, kernels and diagonals. A plugin's layer counts as one plain weight."""
        config, layers, scaled = self.config, self.layers + self.head + self.style, self.layers[-1].source
        count = sum(each.family.weights(self, each) if each.family.weights else each.entries for each in layers)
        more = {"none": 0, "full": math.prod(scaled), "separable": 0 if config.layout else sum(scaled[-2:])}
        # A layout starts each patch layer's bias as a matrix.
        biases = sum(math.prod(each.after) for each in layers if config.layout and config.bias and len(each.after) == 2)
        return count + (more[config.diagonal] + biases) * (2 if config.traits.own_decoder else 1)

    def require_within(
        self, batch: int = 1, weights: int = limits.MODEL_WEIGHTS, values: int = limits.BATCH_VALUES
    ) -> None:
        """Raise `ValueError` if the model has over `weights` weights, or holds over `values` values for one batch."""
        config, first = self.config, self.layers[0].source
        if self.weight_count > weights:
            raise ValueError(
                f"This model has {self.weight_count:,} weights, past the limit of {weights:,}. "
                "Lower the width or the depth."
            )
        passes = 1 + config.terms // 4 if config.has_resolvent else 1
        held = math.prod(first) + sum(math.prod(layer.after) for layer in self.layers)
        held += held // features(first) * self.hidden * config.traits.inner_layers(config)
        if (held := batch * passes * held) > values:
            raise ValueError(
                f"A batch through this model holds {held:,} values, past the limit of {values:,}. "
                f"Lower the batch size, the width{', the Neumann terms' if passes > 1 else ''} or the depth."
            )
