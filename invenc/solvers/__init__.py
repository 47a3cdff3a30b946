"""Inverses of a linear operator: the classical ones, and those by a learned prior."""

from invenc._progress import progress
from invenc.solvers.fitted_inverse import FittedInverse, fit_inverse
from invenc.solvers.general_form import GeneralForm
from invenc.solvers.iterative import cgls, landweber, liouville_neumann
from invenc.solvers.methods import methods, solve
from invenc.solvers.noise import estimate_noise
from invenc.solvers.parameter_choice import Curve
from invenc.solvers.prior import prior_energy, with_prior
from invenc.solvers.richardson_lucy import richardson_lucy
from invenc.solvers.solution import Solution
from invenc.solvers.spectral_filters import Spectral, spectral
from invenc.solvers.tikhonov import general_form, pseudo_inverse, tikhonov
from invenc.solvers.total_variation import total_variation
from invenc.solvers.tsvd import tsvd

__all__ = [
    "Curve",
    "FittedInverse",
    "GeneralForm",
    "Solution",
    "Spectral",
    "cgls",
    "estimate_noise",
    "fit_inverse",
    "general_form",
    "landweber",
    "liouville_neumann",
    "methods",
    "prior_energy",
    "progress",
    "pseudo_inverse",
    "richardson_lucy",
    "solve",
    "spectral",
    "tikhonov",
    "total_variation",
    "tsvd",
    "with_prior",
]
