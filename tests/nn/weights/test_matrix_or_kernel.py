import pytest
import torch

from invenc.nn.weights.matrix_or_kernel import MatrixAction


@pytest.mark.parametrize("size", [20, 200])
@pytest.mark.parametrize("kind", ["gaussian", "flat", "zero", "hidden-from-lanczos"])
def test_norm_bound_is_close_and_never_low(size, kind, randn):
    weight = {"gaussian": randn(size, size), "flat": torch.eye(size).double()}.get(
        kind, torch.zeros(size, size).double()
    )
    if kind == "hidden-from-lanczos":
        start = torch.randn(size, generator=torch.Generator().manual_seed(0)).double()
        hidden = torch.linalg.qr(torch.stack([start, randn(size)], 1)).Q[:, 1]
        weight = torch.eye(size) + torch.outer(hidden, hidden)
    bound, exact = (MatrixAction().norm_direction(weight) * weight).sum(), torch.linalg.matrix_norm(weight, 2)
    assert exact * (1 - 1e-12) <= bound <= 1.003 * exact
