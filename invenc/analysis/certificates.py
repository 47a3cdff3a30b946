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
    """Each is (lower, upper), with lower ‖a − b‖ ≤ ‖f(a) − f(b)‖ ≤ upper ‖a − b‖. (0, ∞) guarantees nothing."""

    forward: Bounds
    inverse: Bounds
    round_trip: Bounds


def _widened(*estimates: Bounds) -> Bounds:
    if any(math.isnan(bound) for estimate in estimates for bound in estimate):
        return 0.0, math.inf
    lower, upper = min(low for low, _ in estimates), max(high for _, high in estimates)
    doubt = FLOOR * upper if upper < math.inf else 0.0
    return max(lower * (1 - MARGIN) - doubt, 0.0), upper * (1 + MARGIN)


@torch.no_grad()
def certificate(model: Reversible, shape: Sequence[int] | None = None) -> Certificate:
    """Lipschitz bounds for inputs x of `shape`, by default the model's `x_shape`.

    A layer's own bounds are only as accurate as its dtype, and float32 can miss a small singular value entirely.
    So these take the looser of the model's and a float64 copy's, and are rounded outwards.
    """
    if not isinstance(model, Reversible):
        raise ValueError(f"A certificate needs a model or a reversible layer, not {type(model).__name__}.")
    for parameter in model.parameters():
        require_finite(parameter, "The model")
    size = getattr(model, "x_shape", None) if shape is None else tuple(shape)
    versions = model, copy.deepcopy(model).cpu().double()
    forward = _widened(*(version.lipschitz_bounds(size) for version in versions))
    inverse = _widened(*(version.inverse_lipschitz_bounds(size) for version in versions))
    # A model with a latent z is exact only if it is given that z back, and `inverse(y)` takes z = 0.
    exact = (model.network if isinstance(model, Encoder) else model).exact
    return Certificate(forward, inverse, _widened((1.0, 1.0)) if exact else multiply([forward, inverse]))
