import numpy as np
import pytest
import torch
from PIL import Image

from invenc import data, operators

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("clutter", ["none", "hot pixel", "second bead"])
def test_a_bead_loses_its_background_and_is_centred(tmp_path, clutter):
    frame, truth = np.full((50, 60), 100.0), operators.kernels.gaussian(1.5)
    frame[8:21, 35:48] += 40_000 * truth.numpy()
    frame[30, 20] += 60_000 * (clutter == "hot pixel")
    frame[30:43, 5:18] += 20_000 * truth.numpy() * (clutter == "second bead")
    Image.fromarray(RANDOM.normal(frame, 3).round().astype(np.uint16)).save(tmp_path / "bead.png")
    kernel = data.read_kernel(tmp_path / "bead.png", bead=True)
    point = torch.zeros(21, 21).double()
    point[10, 10] = 1
    found, expected = (operators.Blur(each, (21, 21))(point) for each in (kernel, truth))
    assert (found - expected).abs().sum() < 0.02
