"""Reversible layers: each has `forward`, `inverse`, and Lipschitz bounds for both.

A linear layer is a layer type (`Dense`, `Patch` or `Conv2d`) that holds a `Weight`. The layer type says where the
weight acts, and the weight says how it is undone:

| Weight | Family | Undone by | Layer types |
|---|---|---|---|
| `UntiedWeight` | Autoencoder (AE) | A second weight | All; strided too |
| `TiedWeight` | Pseudo-invertible encoder (PIE) | Wᵀ | All; strided too |
| `OrthogonalWeight` | Invertible encoder (IE) | Wᵀ, exactly unless it narrows | `Dense`, `Patch` |
| `OrthogonalKernel` | Invertible encoder (IE) | Wᵀ, exactly | `Conv2d` |
| `BoundedWeight` | Bounded | V Σ⁻¹ Uᵀ | `Dense`, `Patch` |
| `BoundedResponse` | Bounded | The reciprocal response | `Conv2d` |
| `ResolventWeight` | Invertible resolvent encoder (IRE) | A linear solve, or a series | All |

Layers take tensors or NumPy arrays with any leading batch axes, and answer in the input's device and dtype. They ignore
autocast and keep their own precision. Under `torch.func` they take plain, slower operations. In your own training loop,
compute each loss inside `cached`, and call `rebase` now and then, outside it.
"""

from invenc.nn.activations.bi_lipschitz import BiCELU, BiELU, BiReLU
from invenc.nn.activations.softmax import DirichletSoftmax, Leads, Softmax
from invenc.nn.activations.spline import BiSpline
from invenc.nn.base import Reversible, Sequential, Untied
from invenc.nn.denoisers.base import Denoiser
from invenc.nn.denoisers.ridge import Ridge
from invenc.nn.denoisers.unet import UNet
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
    "Denoiser",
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
    "Ridge",
    "SeparableDiagonal",
    "Sequential",
    "Softmax",
    "Split",
    "Squeeze",
    "Stochastic",
    "TiedWeight",
    "UNet",
    "Untied",
    "UntiedWeight",
    "Weight",
    "cached",
    "rebase",
]
