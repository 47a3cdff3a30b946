import pytest
import torch
from torch.testing import assert_close

from invenc import analysis, operators, solvers

BLUR = operators.Blur(operators.kernels.gaussian(0.8), (8, 8))


@pytest.mark.parametrize(("name", "penalty"), [("Tikhonov", "identity"), ("Tikhonov, gradient", "gradient")])
def test_the_learned_filter_of_tikhonov_is_tikhonovs(name, penalty, randn):
    learned = analysis.learned_filter(lambda y: solvers.tikhonov(BLUR, y, 0.01, penalty).x, BLUR, randn(2, 1, 8, 8))
    nearest = analysis.nearest_filters(learned, BLUR)
    assert min(nearest, key=lambda key: nearest[key].distance) == name
    assert nearest[name].parameter == pytest.approx(0.01, rel=0.07)
    if penalty == "identity":
        squares = torch.linalg.svdvals(BLUR.matrix().double()) ** 2
        assert_close(learned.factors, squares / (squares + 0.01))
