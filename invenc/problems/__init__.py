"""Data, an operator and noise together: pairs to train on, and classical results to beat."""

from invenc.problems.baselines import Baseline, Baselines, baseline, baselines
from invenc.problems.pairs import Pairs, Problem, measure

__all__ = ["Baseline", "Baselines", "Pairs", "Problem", "baseline", "baselines", "measure"]
