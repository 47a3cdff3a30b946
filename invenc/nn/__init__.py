"""Reversible layers: each has `forward`, `inverse` and Lipschitz bounds for both."""

from invenc.nn.activations import BiCELU, BiELU, BiReLU
from invenc.nn.base import Reversible, Sequential, Untied
from invenc.nn.dirichlet import DirichletSoftmax
from invenc.nn.elementwise import Bias, Diagonal, SeparableDiagonal
from invenc.nn.linear import Conv2d, Dense, Linear, Orthogonal, Patch, Resolvent, ResolventConv2d
from invenc.nn.orthogonal import OrthogonalWeight, rebase
from invenc.nn.resolvent import ResolventWeight
from invenc.nn.shapes import PatchMerge, PatchSplit, Reshape
from invenc.nn.weights import TiedWeight, UntiedWeight, Weight

__all__ = [
    "BiCELU",
    "BiELU",
    "BiReLU",
    "Bias",
    "Conv2d",
    "Dense",
    "Diagonal",
    "DirichletSoftmax",
    "Linear",
    "Orthogonal",
    "OrthogonalWeight",
    "Patch",
    "PatchMerge",
    "PatchSplit",
    "Reshape",
    "Resolvent",
    "ResolventConv2d",
    "ResolventWeight",
    "Reversible",
    "SeparableDiagonal",
    "Sequential",
    "TiedWeight",
    "Untied",
    "UntiedWeight",
    "Weight",
    "rebase",
]
