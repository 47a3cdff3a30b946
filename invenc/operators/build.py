"""An operator from its config."""

from collections.abc import Sequence

import torch
from torch import Tensor

from invenc.config import OperatorConfig
from invenc.config.base import REGISTERED
from invenc.operators import fredholm, kernels
from invenc.operators.base import Operator, image_shape
from invenc.operators.blur import Blur
from invenc.operators.dense import Separable
from invenc.operators.sampling import Downsample, Identity, Mask


def kernel_of(config: OperatorConfig) -> Tensor:
    match config.kind:
        case "box":
            return kernels.box(config.size)
        case "gaussian":
            return kernels.gaussian(config.sigma)
        case "motion":
            return kernels.motion(config.length, config.angle)
        case "disc":
            return kernels.disc(config.radius)
        case "airy":
            return kernels.airy(config.radius)
        case "kernel":
            return torch.tensor(config.kernel, dtype=torch.float64)
    raise ValueError(f"The operator {config.kind!r} is not a blur, so it has no kernel.")


def from_config(config: OperatorConfig | str, shape: Sequence[int]) -> Operator:
    """Build the operator for images of `shape`, from a config or a spec such as "gaussian:1.5".

    A Fredholm kernel acts along each row of the image, scaled to norm 1 like a blur.
    """
    if isinstance(config, str):
        config = OperatorConfig.parse(config)
    height, width = image_shape(shape)
    if own := REGISTERED["operator"].get(config.kind):
        op = own.build((height, width))
        if not isinstance(op, Operator) or op.domain_shape != (height, width) or len(op.range_shape) != 2:
            raise ValueError(f"{config.kind!r} must give an Operator from {height}×{width} images to images: {op!r}.")
        return op
    match config.kind:
        case "identity":
            return Identity(shape)
        case "unknown":
            raise ValueError("The operator is unknown, so the data must be pairs: name their measurements too.")
        case "downsample":
            return Downsample(config.factor, shape)
        case "mask":
            return Mask.random(shape, config.keep)
        case "shaw" | "phillips" | "deriv2":
            row = getattr(fredholm, config.kind)(width).operator
            # deriv2's kernel is negative throughout; a measured intensity should not be.
            return Separable(torch.eye(height), row.matrix().abs() / row.norm())
    return Blur(kernel_of(config), shape, config.boundary)
