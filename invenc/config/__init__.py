"""Frozen, validated descriptions of a problem, a model and a run. Nothing here imports torch."""

from invenc.config.base import Config, choice, explain, number
from invenc.config.layout import Layout
from invenc.config.model import ModelConfig
from invenc.config.presets import PRESETS, read_config, with_starting_point
from invenc.config.prior import PriorConfig
from invenc.config.problem import OperatorConfig, ProblemConfig
from invenc.config.representer import RepresenterConfig
from invenc.config.restore import RestoreConfig
from invenc.config.run import RunConfig, TrainConfig

__all__ = [
    "PRESETS",
    "Config",
    "Layout",
    "ModelConfig",
    "OperatorConfig",
    "PriorConfig",
    "ProblemConfig",
    "RepresenterConfig",
    "RestoreConfig",
    "RunConfig",
    "TrainConfig",
    "choice",
    "explain",
    "number",
    "read_config",
    "with_starting_point",
]
