import numpy as np
import pytest
import torch
from PIL import Image
from torch.testing import assert_close

from invenc import data

PIXELS = np.random.default_rng(0).integers(0, 256, (20, 6, 7), dtype=np.uint8)


def test_held_out_photographs_are_tiled_whole_and_never_trained_on():
    photos = data.load_set("photos")
    assert not set(data.HELD_OUT_PHOTOS) & set(data.TRAINING_PHOTOS)
    assert photos.test.shape == (16 * 16 + 16 * 16 + 9 * 12, 1, 32, 32)
    assert_close(photos.test[17], data.photograph("camera")[:, 32:64, 32:64])
    assert 0 <= photos.train.min() < photos.train.max() <= 1 + 1e-6


def test_digits():
    digits = data.load_set("digits")
    assert (len(digits.train) + len(digits.test), digits.shape, digits.train.max()) == (1797, (1, 8, 8), 1)
    assert_close(data.digit_sheet()[:, 8:16, :8], digits.test[8])


@pytest.mark.parametrize(
    "array",
    [PIXELS, PIXELS[:, None], PIXELS[..., None], PIXELS / 255, (PIXELS.astype("u2") * 257).astype(">u2")],
)
def test_npz_layouts_read_alike(tmp_path, array):
    np.savez(tmp_path / "latest.npz", array)
    np.savez_compressed(tmp_path / "my_Test.npz", images=array[:3], labels=np.arange(3))
    images = data.load_set([str(tmp_path / "latest.npz"), str(tmp_path / "my_Test.npz")])
    assert_close(images.train, torch.tensor(PIXELS[:, None] / 255).float())
    assert_close(images.test, images.train[:3])


def test_whole_images_are_held_out_before_cropping(tmp_path):
    np.savez(
        tmp_path / "flat.npz",
        images=np.arange(10, dtype=np.uint8).reshape(10, 1, 1) * np.ones((20, 20), np.uint8),
    )
    images = data.load_set(str(tmp_path / "flat.npz"), patch=8)
    train, test = (set(part.unique().tolist()) for part in (images.train, images.test))
    assert (len(train), len(test), train & test, images.shape) == (9, 1, set(), (1, 8, 8))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": PIXELS, "b": PIXELS}, "name the one"),
        ({"images": PIXELS[0]}, "shape"),
        ({"images": PIXELS[:1]}, "at least two"),
        ({"images": PIXELS.astype(float)}, "scale is unknown"),
        ({"images": PIXELS * np.nan}, "NaN"),
        ({"images": np.array([{}], dtype=object)}, "not a readable"),
        (None, "not a readable"),
    ],
)
def test_bad_archives_name_the_cause(tmp_path, arrays, message):
    path = tmp_path / "bad.npz"
    np.savez(path, **(arrays or {"images": PIXELS}))
    if arrays is None:
        path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(ValueError, match=message):
        data.load_set(str(path))


def test_reference_sets(shared):
    emnist = data.load_set([str(shared / "data" / f"emnist47_{part}.npz") for part in ("train", "test")])
    assert (emnist.train.shape, len(emnist.test)) == ((35250, 1, 28, 28), 7050)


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
