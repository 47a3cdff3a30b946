"""Guaranteed limits on how far a model can stretch or shrink a distance."""

import copy
import math
from collections.abc import Sequence
from typing import NamedTuple

import torch

from invenc._tensors import Shape, require_finite
from invenc.analysis.chains import Step, is_as_built, steps_of, upper_bound
from invenc.analysis.torch_layers import described, has_torch_layers
from invenc.models import Encoder
from invenc.nn.base import Bounds, Reversible, multiply, reciprocal

MARGIN = 1e-5
"""Covers the float32 rounding of weights that are derived from their parameters, such as rotations."""
ROUNDING = 1e-6
"""How far such a weight may lie from its float64 copy, as a share of its norm."""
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


def _tighter(bounds: Bounds, steps: list[Step], effort: float, gain: float = 1.0) -> Bounds:
    if not effort or not 0 < bounds[1] < math.inf:
        return bounds
    found = gain * upper_bound(steps, effort)
    # Layers may cancel each other, but their rounding does not. So its share is taken of the product.
    return bounds[0], min(bounds[1], found * (1 + MARGIN) + ROUNDING * bounds[1])


def _one_way(network: torch.nn.Module, shape: Shape | None, effort: float) -> Certificate:
    layers = described(copy.deepcopy(network).eval().cpu().double())
    forward = _tighter(_round_outwards(layers.lipschitz_bounds(shape)), steps_of(layers, shape, False), effort)
    return Certificate(forward, (0.0, math.inf), (0.0, math.inf))


def _in_float64(model: Reversible) -> Reversible:
    return copy.deepcopy(model).cpu().double()


def _is_exact(model: Reversible) -> bool:
    """A model with a latent z is exact only if it is given that z back, and `inverse(y)` takes z = 0."""
    return (model.network if isinstance(model, Encoder) else model).exact


@torch.no_grad()
def tightened(product: Certificate, model: Reversible, shape: Shape | None, effort: float = 1.0) -> Certificate:
    """Improve on `product`, which is the model's certificate at an effort of 0."""
    if not effort or not is_as_built(model):
        return product
    model = _in_float64(model)
    network, gain = (model.network, model.plan.gain) if isinstance(model, Encoder) else (model, 1.0)
    there, back = (steps_of(network, shape, inverse) for inverse in (False, True))
    forward, inverse = _tighter(product.forward, there, effort, 1 / gain), _tighter(product.inverse, back, effort, gain)
    if not _is_exact(model):
        return Certificate(forward, inverse, _tighter(multiply([forward, inverse]), there + back, effort))
    # If the decoder undoes the encoder, neither can shrink a distance by more than the other can stretch it.
    if shape is not None and math.prod(network.output_shape(shape)) == math.prod(shape):
        inverse = max(inverse[0], reciprocal(forward)[0]), inverse[1]
    return Certificate((max(forward[0], reciprocal(inverse)[0]), forward[1]), inverse, product.round_trip)


@torch.no_grad()
def certificate(model: torch.nn.Module, shape: Sequence[int] | None = None, effort: float = 1.0) -> Certificate:
    """Give guaranteed limits on how far a model can shrink or stretch the distance between any two inputs.

    The simplest such limits are the products of the layers' own. They are loose, because no input is the worst for
    every layer at once. So a chain of linear layers and activations is bounded as a whole, by the semidefinite program
    LipSDP, which knows only the activations' least and largest slopes. Any other layer counts by its own bounds.

    A layer that narrows has a lower bound of 0. A flow has no bounds, and nor has a user's layer that states none. With
    a latent z the inverse is that at z = 0, and for a classifier the bounds cover the code, not the probabilities.

    The bounds hold in exact arithmetic. They are checked in float64 and rounded outwards.

    Args:
        model: A model, or any reversible layer. Or a `torch.nn.Sequential` of `Linear`, `Conv2d`, `Flatten` and common
            activations such as `ReLU`, which is taken in evaluation mode and has only `forward` bounds.
        shape: The shape of one input x. By default it is the model's `x_shape`, or for a layer, every shape.
            Convolutions are bounded as a chain only if the shape is known.
        effort: How much arithmetic the search for a tighter bound may take. At 1, each direction takes a few
            seconds at most, and a chain past about three layers of 1,024 units is left at the product of norms. 0
            always gives that product. The bounds are valid whatever the effort.

    Returns:
        The bounds of each direction, and of a round trip.

    Raises:
        ValueError: If `model` has a torch layer of another kind, or a parameter that is not finite.

    Example:
        >>> from invenc import nn
        >>> [round(bound, 3) for bound in certificate(nn.BiReLU(k=2.0)).forward]
        [0.5, 2.0]
        >>> wide, narrow = torch.tensor([[1.0, 0.0], [0.0, 3.0]]), torch.tensor([[3.0, 1.0]])
        >>> first, last = nn.Dense(nn.TiedWeight(2, 2, init=wide)), nn.Dense(nn.TiedWeight(2, 1, init=narrow))
        >>> network = nn.Sequential(first, nn.BiReLU(k=2.0), last)
        >>> round(certificate(network, effort=0).forward[1], 1), round(certificate(network).forward[1], 1)
        (19.0, 8.5)
    """
    if not isinstance(model, torch.nn.Module):
        raise ValueError(
            f"A certificate needs a model, a reversible layer or a torch network, not {type(model).__name__}."
        )
    if not 0 <= effort < math.inf:
        raise ValueError(f"effort must be at least 0, not {effort}.")
    for parameter in model.parameters():
        require_finite(parameter, "The model")
    size = getattr(model, "x_shape", None) if shape is None else tuple(shape)
    if has_torch_layers(model) or not isinstance(model, Reversible):
        return _one_way(model, size, effort)
    # Float32 can miss a small singular value entirely, so the looser of two precisions counts.
    halved = any(parameter.element_size() < 4 for parameter in model.parameters())
    versions = copy.deepcopy(model).float() if halved else model, _in_float64(model)
    forward = _round_outwards(*(version.lipschitz_bounds(size) for version in versions))
    inverse = _round_outwards(*(version.inverse_lipschitz_bounds(size) for version in versions))
    round_trip = _round_outwards((1.0, 1.0)) if _is_exact(model) else multiply([forward, inverse])
    return tightened(Certificate(forward, inverse, round_trip), model, size, effort)
