import numpy as np
import pytest

from invenc import data
from invenc.data.sources import find_sets


def test_sets_in_a_folder_are_told_apart(tmp_path):
    root = tmp_path / "offer"
    for name in ("a_train_0.npz", "a_train_1.npz", "a_test.npz", "contest.npz", "cells/1.png", "m/t10k-idx3-ubyte"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    assert {name: len(paths) for name, paths in find_sets(root).items()} == {"a": 3, "contest": 1, "cells": 1, "m": 1}
    with pytest.raises(ValueError, match="several data sets"):
        data.load_set(str(root))


def test_whole_images_are_held_out_before_cropping(tmp_path):
    np.savez(
        tmp_path / "flat.npz",
        images=np.arange(10, dtype=np.uint8).reshape(10, 1, 1) * np.ones((20, 20), np.uint8),
    )
    images = data.load_set(str(tmp_path / "flat.npz"), patch=8)
    train, test = (set(part.unique().tolist()) for part in (images.train, images.test))
    assert (len(train), len(test), train & test, images.shape) == (9, 1, set(), (1, 8, 8))
