"""Data, an operator and noise together: pairs to train on, and classical results to beat."""

from invenc.problems.baselines import Baselines, baselines
from invenc.problems.pairs import Pairs, Problem, measure

__all__ = ["Baselines", "Pairs", "Problem", "baselines", "measure"]
