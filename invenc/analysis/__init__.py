"""Instruments for looking at a model or a data set. None of them trains anything."""

from invenc.analysis.assessment import Assessment
from invenc.analysis.certificates import Certificate, certificate
from invenc.analysis.conditioning import Condition, cna, cnj
from invenc.analysis.filters import LearnedFilter, NearestFilter, learned_filter, nearest_filters
from invenc.analysis.gramians import WeightView, gramian, random_start_reid, reid, weight_views
from invenc.analysis.intervals import Interval, bootstrap
from invenc.analysis.jacobians import Spectrum, jacobian_spectrum
from invenc.analysis.maps import model_map
from invenc.analysis.principal import (
    Alignment,
    PrincipalComponents,
    align,
    code_vectors,
    jacobian_vectors,
    principal_components,
    project,
)
from invenc.analysis.scores import Scores, accuracy, reconstruct, score, score_model
from invenc.analysis.stability import PathPoint, TradeOff, classical_paths, noise_curve, trade_off, variation_path

__all__ = [
    "Alignment",
    "Assessment",
    "Certificate",
    "Condition",
    "Interval",
    "LearnedFilter",
    "NearestFilter",
    "PathPoint",
    "PrincipalComponents",
    "Scores",
    "Spectrum",
    "TradeOff",
    "WeightView",
    "accuracy",
    "align",
    "bootstrap",
    "certificate",
    "classical_paths",
    "cna",
    "cnj",
    "code_vectors",
    "gramian",
    "jacobian_spectrum",
    "jacobian_vectors",
    "learned_filter",
    "model_map",
    "nearest_filters",
    "noise_curve",
    "principal_components",
    "project",
    "random_start_reid",
    "reconstruct",
    "reid",
    "score",
    "score_model",
    "trade_off",
    "variation_path",
    "weight_views",
]
