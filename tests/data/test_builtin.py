from torch.testing import assert_close

from invenc import data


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
