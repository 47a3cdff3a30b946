import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from invenc import data
from invenc.data.stacks import Stack


def pooled(x, factor):
    return torch.nn.functional.avg_pool2d(x, factor)


@given(st.integers(1, 3), st.integers(3, 9), st.integers(3, 9), st.integers(3, 12))
def test_pairs_stay_in_line_however_they_are_cut(factor, rows, columns, patch):
    x = torch.rand(3, 1, factor * rows, factor * columns, generator=torch.Generator().manual_seed(0))
    stack = Stack(x, pooled(x, factor))
    images = data.ImageSet.cut([stack], [stack], patch)
    assert_close(images.measured.train, pooled(images.train, factor))
    assert_close(images.measured.test, pooled(images.test, factor))
