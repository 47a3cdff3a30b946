"""Reversible layers: each has `forward`, `inverse` and Lipschitz bounds for both."""

from invenc.nn.activations.bi_lipschitz import BiCELU, BiELU, BiReLU
from invenc.nn.activations.softmax import DirichletSoftmax, Leads, Softmax
from invenc.nn.activations.spline import BiSpline
from invenc.nn.base import Reversible, Sequential, Untied
from invenc.nn.layers.coupling import AffineCoupling, ConditionalCoupling
from invenc.nn.layers.elementwise import Bias, Diagonal, SeparableDiagonal
from invenc.nn.layers.latent import Concatenate, Split, Stochastic
from invenc.nn.layers.linear import Conv2d, Dense, Linear, Patch
from invenc.nn.layers.linear_shortcuts import (
    SVD,
    FrequencyConv2d,
    Orthogonal,
    OrthogonalConv2d,
    Resolvent,
    ResolventConv2d,
)
from invenc.nn.layers.reshaping import PatchMerge, PatchSplit, Reshape, Squeeze
from invenc.nn.layers.residual import Residual
from invenc.nn.numerics.caching import cached
from invenc.nn.weights.base import TiedWeight, UntiedWeight, Weight
from invenc.nn.weights.bounded import BoundedResponse, BoundedWeight
from invenc.nn.weights.orthogonal import OrthogonalKernel, OrthogonalWeight, rebase
from invenc.nn.weights.resolvent import ResolventWeight

__all__ = [
    "SVD",
    "AffineCoupling",
    "BiCELU",
    "BiELU",
    "BiReLU",
    "BiSpline",
    "Bias",
    "BoundedResponse",
    "BoundedWeight",
    "Concatenate",
    "ConditionalCoupling",
    "Conv2d",
    "Dense",
    "Diagonal",
    "DirichletSoftmax",
    "FrequencyConv2d",
    "Leads",
    "Linear",
    "Orthogonal",
    "OrthogonalConv2d",
    "OrthogonalKernel",
    "OrthogonalWeight",
    "Patch",
    "PatchMerge",
    "PatchSplit",
    "Reshape",
    "Residual",
    "Resolvent",
    "ResolventConv2d",
    "ResolventWeight",
    "Reversible",
    "SeparableDiagonal",
    "Sequential",
    "Softmax",
    "Split",
    "Squeeze",
    "Stochastic",
    "TiedWeight",
    "Untied",
    "UntiedWeight",
    "Weight",
    "cached",
    "rebase",
]
