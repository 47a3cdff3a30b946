import pytest
import torch

from invenc import nn


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: nn.BiReLU(0.5), "at least 1"),
        (lambda: nn.BiCELU(2, 0), "positive"),
        (lambda: nn.Resolvent(4, lam=1), "above 1"),
        (lambda: nn.Resolvent(4, terms=0), "at least 1"),
        (lambda: nn.Orthogonal(4, 4, "qr"), "retraction"),
        (lambda: nn.Orthogonal(4, 4)(torch.zeros(5)), "must end in"),
        (lambda: nn.Conv2d(nn.OrthogonalWeight(2, 2)), "kernel_size"),
        (lambda: nn.Conv2d(nn.ResolventWeight(2, 3), stride=2), "square"),
        (lambda: nn.Conv2d(nn.TiedWeight(1, 1, 3), 2)(torch.zeros(1, 5, 4)), "does not divide"),
        (lambda: nn.PatchSplit((1, 7, 8), 4), "do not tile"),
    ],
)
def test_bad_input_names_the_cause(build, message):
    with pytest.raises(ValueError, match=message):
        build()
