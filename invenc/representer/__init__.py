"""Unser's representer theorems: the norm that regularises a fit decides the form of the solution.

Each estimator minimises Σ (yₘ − f(xₘ))² + `lam` × a norm of f, or the same with another loss. A Hilbert norm puts one
kernel at every point, and an ℓ1 or total-variation norm gives few, at places of their own. With `lam=0` most of them
interpolate, and the objective is then the norm alone.

The estimators follow scikit-learn's conventions (`fit`, `predict`, and fitted attributes that end in `_`) and work in
float64 NumPy. The convex ones certify their answer: `objective_` is above the least possible by at most `duality_gap_`,
and a gap that did not close raises a `ConvergenceWarning`.

The source is M. Unser, "Representer theorems for machine learning and inverse problems" (slides, 2020).
"""

from invenc.representer.deep import DeepSpline, NormalisedLinear, SplineActivation
from invenc.representer.duality import duality_map
from invenc.representer.functionals import Functional, average, fourier, point
from invenc.representer.kernels import Kernel
from invenc.representer.lasso import L1Path, l1_path
from invenc.representer.losses import Loss
from invenc.representer.lp import LpRegression
from invenc.representer.rkhs import KernelClassifier, KernelRegression, Tikhonov
from invenc.representer.sparse_kernels import SparseKernels
from invenc.representer.splines import SmoothSpline, SparseSpline

__all__ = [
    "DeepSpline",
    "Functional",
    "Kernel",
    "KernelClassifier",
    "KernelRegression",
    "L1Path",
    "Loss",
    "LpRegression",
    "NormalisedLinear",
    "SmoothSpline",
    "SparseKernels",
    "SparseSpline",
    "SplineActivation",
    "Tikhonov",
    "average",
    "duality_map",
    "fourier",
    "l1_path",
    "point",
]
