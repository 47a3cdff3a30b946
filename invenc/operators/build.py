"""An operator from its config."""

from collections.abc import Sequence

import torch
from torch import Tensor

from invenc.config import OperatorConfig
from invenc.operators.base import Operator, image_shape


def kernel_of(config: OperatorConfig) -> Tensor:
    """The float64 kernel of an operator that is a blur."""
    if not config.is_blur:
        raise ValueError(f"The operator {config.kind!r} is not a blur, so it has no kernel.")
    return torch.as_tensor(config.part.kernel(config.settings), dtype=torch.float64)


def from_config(config: OperatorConfig | str, shape: Sequence[int]) -> Operator:
    """Build a registered operator for images of a given size.

    Args:
        config: An `OperatorConfig`, or a spec such as "gaussian:1.5".
        shape: The (height, width) of x.

    Returns:
        The operator. A Fredholm kernel acts along each row of the image, scaled to norm 1 like a blur.

    Example:
        >>> from_config("downsample:2", (8, 6))
        Downsample((8, 6) → (4, 3))
    """
    config, sides = OperatorConfig.parse(config) if isinstance(config, str) else config, image_shape(shape)
    op = config.part.build(sides, config.settings)
    if not isinstance(op, Operator) or op.domain_shape != sides or len(op.range_shape) != 2:
        raise ValueError(f"{config.kind!r} must give an Operator from images of {sides} to rows and columns: {op!r}.")
    return op
