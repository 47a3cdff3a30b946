import numpy as np
import pytest
from scipy import stats

from invenc import analysis


def test_the_bootstrap_agrees_with_scipys():
    values = np.random.default_rng(0).lognormal(size=60)
    expected = stats.bootstrap([values], np.mean, method="percentile", random_state=0).confidence_interval
    assert analysis.bootstrap(values)[1:] == pytest.approx(expected, rel=0.03)
