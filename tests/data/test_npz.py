import numpy as np
import pytest
import torch
from torch.testing import assert_close

from invenc import data
from tests.data.samples import LABELS, PIXELS, scaled

OBLONG = np.random.default_rng(0).integers(0, 256, (20, 6, 7), dtype=np.uint8)


def test_y_in_an_archive_is_a_measurement_or_a_label(tmp_path):
    np.savez(tmp_path / "pairs.npz", x=PIXELS, y=255 - PIXELS)
    np.savez(tmp_path / "classes.npz", X=PIXELS, y=LABELS)
    images = data.load_set(str(tmp_path / "pairs.npz"))
    assert_close(images.measured.train, 1 - images.train)
    images = data.load_set(str(tmp_path / "classes.npz"))
    assert_close(images.train[:, 0], scaled(PIXELS)[images.labels.train])


def test_a_small_archive_cannot_unpack_past_the_limit(tmp_path):
    np.savez_compressed(tmp_path / "zeros.npz", np.zeros((100, 100, 100), np.uint8))
    for limit in (10**4, 5 * 10**5):
        with pytest.raises(ValueError, match="the limit"):
            data.load_set(str(tmp_path / "zeros.npz"), limit=limit)


@pytest.mark.parametrize(
    "array",
    [OBLONG, OBLONG[:, None], OBLONG[..., None], OBLONG / 255, (OBLONG.astype("u2") * 257).astype(">u2")],
)
def test_npz_layouts_read_alike(tmp_path, array):
    np.savez(tmp_path / "latest.npz", array)
    np.savez_compressed(tmp_path / "my_Test.npz", images=array[:3], labels=np.arange(3))
    images = data.load_set([str(tmp_path / "latest.npz"), str(tmp_path / "my_Test.npz")])
    assert_close(images.train, torch.tensor(OBLONG[:, None] / 255).float())
    assert_close(images.test, images.train[:3])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": OBLONG, "b": OBLONG}, "name the one"),
        ({"images": OBLONG[0]}, "shape"),
        ({"images": OBLONG[:1]}, "at least two"),
        ({"images": OBLONG.astype(float)}, "scale is unknown"),
        ({"images": OBLONG * np.nan}, "NaN"),
        ({"images": np.array([{}], dtype=object)}, "not a readable"),
        (None, "not a readable"),
    ],
)
def test_bad_archives_name_the_cause(tmp_path, arrays, message):
    path = tmp_path / "bad.npz"
    np.savez(path, **(arrays or {"images": OBLONG}))
    if arrays is None:
        path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(ValueError, match=message):
        data.load_set(str(path))


def test_reference_sets(shared):
    emnist = data.load_set([str(shared / "data" / f"emnist47_{part}.npz") for part in ("train", "test")])
    assert (emnist.train.shape, len(emnist.test)) == ((35250, 1, 28, 28), 7050)
