"""Reversible layers: each has `forward`, `inverse` and Lipschitz bounds for both."""

from invenc.nn.activations import BiCELU, BiELU, BiReLU
from invenc.nn.base import Reversible, Sequential, Untied
from invenc.nn.bounded import BoundedResponse, BoundedWeight
from invenc.nn.caching import cached
from invenc.nn.coupling import AffineCoupling, ConditionalCoupling
from invenc.nn.dirichlet import DirichletSoftmax, Leads, Softmax
from invenc.nn.elementwise import Bias, Diagonal, SeparableDiagonal
from invenc.nn.latent import Concatenate, Split, Stochastic
from invenc.nn.linear import Conv2d, Dense, Linear, Patch
from invenc.nn.named import SVD, FrequencyConv2d, Orthogonal, OrthogonalConv2d, Resolvent, ResolventConv2d
from invenc.nn.orthogonal import OrthogonalKernel, OrthogonalWeight, rebase
from invenc.nn.residual import Residual
from invenc.nn.resolvent import ResolventWeight
from invenc.nn.shapes import PatchMerge, PatchSplit, Reshape, Squeeze
from invenc.nn.spline import BiSpline
from invenc.nn.weights import TiedWeight, UntiedWeight, Weight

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
