import pytest
import torch
from scipy import ndimage
from torch.testing import assert_close

from invenc import data
from invenc.config import ProblemConfig
from invenc.problems import Problem


@pytest.mark.parametrize("spec", ["motion:5:30", "box:4"])
def test_real_edges_are_a_crop_of_a_larger_blurred_scene(spec):
    scenes = torch.rand(4, 1, 20, 20, generator=torch.Generator().manual_seed(0))
    config = ProblemConfig(operator=spec, edges="real", patch=8, noise=0)
    problem = Problem(config, data.ImageSet(scenes, scenes))
    kernel = problem.operator.kernel.numpy()
    inside = slice((len(kernel) - 1) // 2, (len(kernel) - 1) // 2 + 8)
    x, y, _ = problem.held_out()
    assert_close(x, scenes[..., inside, inside])
    assert_close(y, torch.tensor(ndimage.convolve(scenes, kernel[None, None]))[..., inside, inside])
    assert (y - problem.operator(x)).abs().max() > 0.05
