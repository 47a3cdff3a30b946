import numpy as np
import pytest
import torch
from PIL import Image
from torch.testing import assert_close

from invenc import data
from invenc.config import ProblemConfig
from invenc.problems import Problem, baselines

RANDOM = np.random.default_rng(0)


@pytest.fixture
def pairs(tmp_path):
    """Dim 16-bit images, whose measurements are 40 counts brighter and saved in another format."""
    for side in ("x", "Y"):
        (tmp_path / side).mkdir()
    for index in range(5):
        x = RANDOM.integers(400, 900, (20 + index, 24), dtype=np.uint16)
        x[0, :2] = 400, 900
        Image.fromarray(x).save(tmp_path / "x" / f"celle_ø{index}.png")
        Image.fromarray(x + 40).save(tmp_path / "Y" / f"celle_ø{index}.TIF")
    return tmp_path


def test_paired_folders_are_matched_by_name_and_share_a_scale(pairs):
    for images in (data.load_set(str(pairs), 8), data.load_set(str(pairs / "x"), 8, measured=str(pairs / "Y"))):
        problem = Problem(ProblemConfig(), images)
        assert (problem.operator, problem.config.operator.kind) == (None, "unknown")
        for x, y, _ in (problem.batch(16, torch.Generator().manual_seed(0)), problem.held_out(3)):
            assert_close(y - x, torch.full_like(x, 40 / 500))
        assert baselines(problem, problem.held_out())[:2] == (pytest.approx(-20 * np.log10(0.08), abs=1e-3), None)


def test_broken_pairs_name_the_file(pairs):
    Image.new("L", (23, 20)).save(pairs / "Y" / "celle_ø0.TIF")
    with pytest.raises(ValueError, match=r"celle_ø0.*whole factor"):
        data.load_set(str(pairs), 8)
    (pairs / "Y" / "celle_ø3.TIF").unlink()
    with pytest.raises(ValueError, match=r"celle_ø3\.png has no partner"):
        data.load_set(str(pairs), 8)


def test_a_folder_of_mixed_images_holds_out_whole_files(tmp_path):
    for level in range(1, 7):
        Image.new("RGB" if level % 2 else "L", (9 + level, 20), (level,) * (3 if level % 2 else 1)).save(
            tmp_path / f"{level}.PNG"
        )
    (tmp_path / "._1.PNG").write_text("metadata")
    images = data.load_set(str(tmp_path), patch=8)
    train, test = (set((255 * part).round().unique().tolist()) for part in (images.train, images.test))
    assert (len(test), train ^ test, images.shape) == (1, {1, 2, 3, 4, 5, 6}, (1, 8, 8))
    with pytest.raises(ValueError, match=r"1\.PNG is smaller"):
        data.load_set(str(tmp_path), patch=12)
