"""Unser's representer theorems: the norm decides the form of the solution. All of it is float64 NumPy."""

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
