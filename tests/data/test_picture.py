from dataclasses import replace

import numpy as np
import pytest
import torch

from invenc.data.picture import Picture
from invenc.data.writing import require_writable


def warnings_of(pixels, values):
    picture = Picture(pixels, "IYX"[-pixels.ndim :])
    return picture.with_planes(torch.tensor(values / picture.full_scale).float()).warnings


def test_float32_results_are_in_the_files_units_and_not_clipped():
    counts = np.arange(2**16, dtype="u2").reshape(256, 256)
    plain = Picture(counts, "YX")
    picture = replace(plain.for_float32(), tags={}).region(0, slice(None), slice(None))
    assert torch.equal(picture.planes(), plain.planes())
    np.testing.assert_array_equal(picture.with_planes(picture.planes()).pixels[0], counts.astype("f4"), strict=True)
    result = picture.with_planes(2.5 * picture.planes() - 1)
    np.testing.assert_allclose(result.pixels[0], 2.5 * counts - 65535, atol=0.05)
    torch.testing.assert_close(result.planes(), 2.5 * picture.planes() - 1)
    assert (result.warnings, result.saturation, picture.saturation) == ((), None, 65535)


def test_clipping_is_measured_against_the_light_above_the_offset():
    field = np.random.default_rng(0).normal(2000, 3, (128, 128)).round()
    measured, sharp = field.copy(), field.copy()
    measured[60:62, 60:62], sharp[60, 60] = 2000 + 50_000, 2000 + 200_000
    assert (sharp[60, 60] - 65535) / sharp.sum() < 0.01
    (warning,) = warnings_of(measured.astype("u2"), sharp)
    assert "at 65535 removes 6" in warning
    assert "--dtype float32" in warning


@pytest.mark.parametrize(("excess", "warned"), [(40, False), (60, True)])
def test_the_two_ends_do_not_cancel_and_other_planes_do_not_dilute(excess, warned):
    measured = np.full((9, 10, 10), 100, "u1")
    values = measured.astype(float)
    values[4, 0, :2] = 255 + excess, -excess
    assert [warning[:80] for warning in warnings_of(measured, values)] == warned * [
        "Clipping to uint8 at 255 removes 0.6% and at 0 adds 0.6% of the light above the "
    ]


def test_clipping_makes_no_new_gaps():
    picture = Picture(np.array([[0, 5, 9]], "u1"), "YX", no_data=0)
    assert picture.with_planes(torch.tensor([0, -0.1, 1])).pixels.tolist() == [[0, 1, 255]]
    with pytest.raises(ValueError, match="NaN"):
        picture.with_planes(torch.tensor([0, torch.nan, 1]))


@pytest.mark.parametrize(
    ("shape", "name", "message"),
    [((1, 16384), "a.webp", "16384×1"), ((16384, 3), "a.webp", "3×16384"), ((3, 65501), "a.jpg", "65501×3")],
)
def test_a_formats_largest_size_is_known_beforehand(tmp_path, shape, name, message):
    require_writable(Picture(np.zeros(np.minimum(shape, max(shape) - 1), "u1"), "YX"), tmp_path / name)
    with pytest.raises(ValueError, match=message):
        require_writable(Picture(np.zeros(shape, "u1"), "YX"), tmp_path / name)


def test_the_results_type_and_metadata_are_judged_beforehand(tmp_path):
    picture = Picture(np.zeros((4, 4), "u1"), "YX")
    with pytest.raises(ValueError, match="cannot hold float32"):
        require_writable(picture.for_float32(), tmp_path / "a.png")
    with pytest.raises(ValueError, match="EXIF data is too long"):
        require_writable(replace(picture, tags={"pillow": {"exif": bytes(70_000)}}), tmp_path / "a.jpg")
