"""Instruments for looking at a model or a data set. None of them trains anything."""

from invenc.analysis.gramians import WeightView, gramian, random_start_reid, reid, weight_views
from invenc.analysis.principal import (
    Alignment,
    PrincipalComponents,
    align,
    code_vectors,
    jacobian_vectors,
    principal_components,
    project,
)
from invenc.analysis.scores import Scores, reconstruct, score

__all__ = [
    "Alignment",
    "PrincipalComponents",
    "Scores",
    "WeightView",
    "align",
    "code_vectors",
    "gramian",
    "jacobian_vectors",
    "principal_components",
    "project",
    "random_start_reid",
    "reconstruct",
    "reid",
    "score",
    "weight_views",
]
