"""Guaranteed limits on how far a model can stretch or shrink a distance."""

import copy
import math
from collections.abc import Sequence
from typing import NamedTuple

import torch

from invenc._tensors import require_finite
from invenc.models import Encoder
from invenc.nn.base import Bounds, Reversible, multiply

MARGIN = 1e-5
"""Covers the float32 rounding of weights that are derived from their parameters, such as rotations."""
FLOOR = 1e-12
"""A float64 singular value is uncertain by less than this share of the largest, however small it is."""


class Certificate(NamedTuple):
    """A model's guaranteed Lipschitz bounds, as `certificate` gives them.

    Each is (lower, upper), with lower ‖a − b‖ ≤ ‖f(a) − f(b)‖ ≤ upper ‖a − b‖ for all a and b. (0, ∞) promises nothing.

    Attributes:
        forward: The bounds of the encoder, from x to y.
        inverse: The bounds of the decoder, from y to x.
        round_trip: The bounds of the one after the other.
    """

    forward: Bounds
    inverse: Bounds
    round_trip: Bounds


def _round_outwards(*estimates: Bounds) -> Bounds:
    if any(math.isnan(bound) for estimate in estimates for bound in estimate):
        return 0.0, math.inf
    lower, upper = min(low for low, _ in estimates), max(high for _, high in estimates)
    doubt = FLOOR * upper if upper < math.inf else 0.0
    return max(lower * (1 - MARGIN) - doubt, 0.0), upper * (1 + MARGIN)


@torch.no_grad()
def certificate(model: Reversible, shape: Sequence[int] | None = None) -> Certificate:
    """Give guaranteed limits on how far a model can shrink or stretch the distance between any two inputs.

    They are the products of the layers' bounds, so they are tight for one linear layer and loose for a deep network. A
    layer that narrows has a lower bound of 0. A flow has no bounds, and nor has a user's layer that states none. With a
    latent z the inverse is that at z = 0, and for a classifier the bounds cover the code, not the probabilities.

    The bounds hold in exact arithmetic. Since float32 can miss a small singular value entirely, they are the looser of
    the model's own and a float64 copy's, rounded outwards.

    Args:
        model: A model, or any reversible layer.
        shape: The shape of one input x. By default it is the model's `x_shape`, or for a layer, every shape.

    Returns:
        The bounds of each direction, and of a round trip.

    Raises:
        ValueError: If `model` is not reversible, or has a parameter that is not finite.

    Example:
        >>> from invenc import nn
        >>> [round(bound, 3) for bound in certificate(nn.BiReLU(k=2.0)).forward]
        [0.5, 2.0]
    """
    if not isinstance(model, Reversible):
        raise ValueError(f"A certificate needs a model or a reversible layer, not {type(model).__name__}.")
    for parameter in model.parameters():
        require_finite(parameter, "The model")
    size = getattr(model, "x_shape", None) if shape is None else tuple(shape)
    versions = model, copy.deepcopy(model).cpu().double()
    forward = _round_outwards(*(version.lipschitz_bounds(size) for version in versions))
    inverse = _round_outwards(*(version.inverse_lipschitz_bounds(size) for version in versions))
    # A model with a latent z is exact only if it is given that z back, and `inverse(y)` takes z = 0.
    exact = (model.network if isinstance(model, Encoder) else model).exact
    return Certificate(forward, inverse, _round_outwards((1.0, 1.0)) if exact else multiply([forward, inverse]))
